"""The parallel Gibbs scan: a grid of document blocks by word blocks, a diagonal at a time.

The cells of a diagonal share no document and no word, so only the topic totals go stale: a cell sees its own changes
to them, and the others' once the diagonal ends. The grid and the random stream depend on the data, not on the threads.
"""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
from torch import Tensor

from ..blocks import even_cuts, grid_size
from ..hard_counts import HardCounts
from ..layout import padded, unbroadcast
from ..threads import even_ranges, parallel
from .cells import Cell, Chain
from .dense_scan import scan_dense
from .jit import aligned, as_array
from .sparse_scan import WordRows, scan_sparse, write_counts

_MOST_DENSE_TOPICS = 224


def parallel_scan(state: HardCounts, random: np.random.Generator) -> Callable[[np.random.Generator], None]:
    return _BlockScan(state)


class _BlockScan:
    def __init__(self, state: HardCounts) -> None:
        self.state, (n_chains, n_words, n_topics) = state, state.n_wk.shape
        starts, word = state.tokens.starts.numpy(), state.tokens.word.numpy()
        self.size = size = grid_size(len(word), len(starts))

        is_sparse = n_topics > _MOST_DENSE_TOPICS and _is_shared(state.eta)
        self.frequency = frequency = np.bincount(word, minlength=n_words)
        self.rows = self._word_rows() if is_sparse else []

        # A block is a range of ids, so a document's tokens in a block are adjacent. Common words have long rows.
        cost = frequency * (64 + is_sparse * np.minimum(frequency ** (2 / 3), n_topics))
        self.documents = even_cuts(np.diff(starts), size).tolist()
        keys = state.tokens.document.numpy().astype(np.int64) * n_words + word
        self.segments = keys.searchsorted(even_cuts(cost, size)[:, None] + np.arange(len(starts) - 1) * n_words)

        width = padded(n_topics)
        self.totals = aligned(n_chains, size, width, dtype=np.int32)[..., :n_topics]
        self.gains = np.zeros((n_chains, size, 1))
        hole = np.ones(2 * width, np.float32)
        hole[width] = 0
        self.cells = [
            [Cell(n_k, gain, aligned(width), aligned(width), hole) for n_k, gain in zip(*own, strict=True)]
            for own in zip(self.totals, self.gains, strict=True)
        ]
        self.seconds = [0.0] * size  # that a cell of each block of words last took
        self.prepared_for: object = None

    @property
    def memory(self) -> list[np.ndarray]:
        """The order of a sparse row bears on the draws, so a checkpoint keeps it."""
        return [array for rows in self.rows for array in rows]

    def __call__(self, random: np.random.Generator) -> None:
        from scipy.special import gammaln  # slow to import, and most fits do without

        state, size, n_k = self.state, self.size, self.state.n_k.numpy()
        if self.prepared_for is not state.eta_total:
            self.chains, self.prepared_for = [self._chain(c) for c in range(len(n_k))], state.eta_total
        self.is_sparse = bool(self.rows) and _is_shared(state.eta)
        before, self.gains[:] = gammaln(n_k + state.eta_total.numpy()), 0
        for diagonal, keys in enumerate(random.integers(2**63, size=(size, len(n_k), size)).tolist()):
            self.totals[:] = n_k[:, None]
            # The slowest go first, so that the threads end together. Their order has no bearing on the draws.
            blocks = sorted(range(size), key=lambda block: -self.seconds[block])
            tasks = [(c, (block - diagonal) % size, block) for block in blocks for c in range(len(n_k))]
            parallel(self._scan_cell, tasks, keys)
            n_k += (self.totals - n_k[:, None]).sum(1)
        if self.is_sparse:
            state.catch_up = partial(_write_counts, self.rows)
        elif self.rows:  # eta has changed, and may change back
            self.rows = self._word_rows()
        state.log_joint.numpy()[:] += self.gains.sum((1, 2)) + (before - gammaln(n_k + state.eta_total.numpy())).sum(1)

    def _scan_cell(self, c: int, row: int, block: int, keys: list[list[int]]) -> None:
        began = perf_counter()
        documents = self.documents[row : row + 2]
        segments = self.segments[block : block + 2]
        arguments = *documents, segments, keys[c][row], self.cells[c][row], self.chains[c]
        if self.is_sparse:
            scan_sparse(*arguments, self.rows[c])
        else:
            scan_dense(*arguments)
        self.seconds[block] = perf_counter() - began

    def _word_rows(self) -> list[WordRows]:
        return [WordRows.of(n_wk, self.frequency) for n_wk in self.state.n_wk.numpy()]

    def _chain(self, c: int) -> Chain:
        state, (n_words, n_topics) = self.state, self.state.n_wk.shape[1:]
        alpha, eta = unbroadcast(state.alpha[c]).expand(-1, n_topics), unbroadcast(state.eta[c]).expand(n_words, -1)
        counts = (table.numpy() for table in (state.tokens.word, state.z[c], state.n_dk[c], state.n_wk[c]))
        return Chain._make([*counts, *map(as_array, (alpha, eta.squeeze(1), state.eta_total[c]))])


def _is_shared(eta: Tensor) -> bool:
    """By all topics. The sparse scan factors eta out of its sum over them."""
    return not eta.stride(2)


def _write_counts(rows: list[WordRows], n_wk: Tensor) -> None:
    for own, table in zip(rows, n_wk.numpy(), strict=True):
        parallel(write_counts, even_ranges(*table.shape), own, table)
