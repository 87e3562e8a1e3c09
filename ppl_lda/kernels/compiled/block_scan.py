"""The parallel Gibbs scan: a grid of document blocks by word blocks, a diagonal at a time.

The cells of a diagonal share no document and no word, so only the topic totals go stale: a cell sees its own changes
to them, and the others' once the diagonal ends. The grid and the random stream depend on the data, not on the threads.
"""

from collections.abc import Callable

import numpy as np

from ..blocks import even_cuts, grid_size
from ..hard_counts import HardCounts
from ..layout import padded, unbroadcast
from ..threads import parallel
from .cells import Cell, Chain
from .dense_scan import scan_dense
from .jit import aligned, as_array
from .sparse_scan import WordRows, scan_sparse

_MOST_DENSE_TOPICS = 224


def parallel_scan(state: HardCounts, random: np.random.Generator) -> Callable[[np.random.Generator], None]:
    return _BlockScan(state)


class _BlockScan:
    def __init__(self, state: HardCounts) -> None:
        self.state, (n_chains, n_words, n_topics) = state, state.n_wk.shape
        starts, word = state.tokens.starts.numpy(), state.tokens.word.numpy()
        self.size = size = grid_size(len(word), len(starts))

        # The sparse scan factors eta out of the sum over topics, so eta must not depend on the topic.
        is_sparse = n_topics > _MOST_DENSE_TOPICS and not state.eta.stride(2)
        frequency = np.bincount(word, minlength=n_words)
        self.scan = scan_sparse if is_sparse else scan_dense
        self.rows = [(WordRows.of(n_wk, frequency),) if is_sparse else () for n_wk in state.n_wk.numpy()]

        # A block is a range of ids, so a document's tokens in a block are adjacent. Common words have long rows.
        cost = frequency * (64 + is_sparse * np.minimum(frequency ** (2 / 3), n_topics))
        self.documents = even_cuts(np.diff(starts), size).tolist()
        keys = state.tokens.document.numpy().astype(np.int64) * n_words + word
        self.segments = keys.searchsorted(even_cuts(cost, size)[:, None] + np.arange(len(starts) - 1) * n_words)

        self.totals = aligned(n_chains, size, padded(n_topics), dtype=np.int32)[..., :n_topics]
        self.gains = np.zeros((n_chains, size, 1))
        self.cells = [
            [Cell(n_k, gain, *aligned(2, padded(n_topics))) for n_k, gain in zip(*own, strict=True)]
            for own in zip(self.totals, self.gains, strict=True)
        ]
        self.prepared_for: object = None

    @property
    def memory(self) -> list[np.ndarray]:
        """The order of a sparse row bears on the draws, so a checkpoint keeps it."""
        return [array for own in self.rows for rows in own for array in rows]

    def __call__(self, random: np.random.Generator) -> None:
        from scipy.special import gammaln  # slow to import, and most fits do without

        state, size, n_k = self.state, self.size, self.state.n_k.numpy()
        if self.prepared_for is not state.eta_total:
            self.chains, self.prepared_for = [self._chain(c) for c in range(len(n_k))], state.eta_total
        before, self.gains[:] = gammaln(n_k + state.eta_total.numpy()), 0
        for diagonal, keys in enumerate(random.integers(2**63, size=(size, len(n_k), size)).tolist()):
            self.totals[:] = n_k[:, None]
            tasks = [
                (*self.documents[row:][:2], self.segments[(row + diagonal) % size :][:2], key, cell, chain, *rows)
                for own_keys, cells, chain, rows in zip(keys, self.cells, self.chains, self.rows, strict=True)
                for row, (key, cell) in enumerate(zip(own_keys, cells, strict=True))
            ]
            parallel(self.scan, tasks)
            n_k += (self.totals - n_k[:, None]).sum(1)
        state.log_joint.numpy()[:] += self.gains.sum((1, 2)) + (before - gammaln(n_k + state.eta_total.numpy())).sum(1)

    def _chain(self, c: int) -> Chain:
        state, (n_words, n_topics) = self.state, self.state.n_wk.shape[1:]
        alpha, eta = unbroadcast(state.alpha[c]).expand(-1, n_topics), unbroadcast(state.eta[c]).expand(n_words, -1)
        counts = (table.numpy() for table in (state.tokens.word, state.z[c], state.n_dk[c], state.n_wk[c]))
        return Chain._make([*counts, *map(as_array, (alpha, eta.squeeze(1), state.eta_total[c]))])
