"""Topics refitted from the words alone.

A fit whose prior reads a covariate tilts its topics toward whatever words happen to differ along it. CVB0 with one
prior for all documents, started from that fit, forgets the tilt.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_matrix

from ppl_lda.kernels import Pairs, load_backend
from ppl_lda.kernels.layout import padded
from ppl_lda.kernels.soft_counts import SoftCounts
from ppl_lda.posterior import Posterior
from ppl_lda.updates.fixed_point import fixed_point

# The tilt fades slowly: on short texts, 20 sweeps leave about half of it.
_SWEEPS = 100
_SWEEPS_PER_ALPHA = 10
_FIRST_ALPHA = 0.1
# On a small corpus a learned alpha can grow without end, and make all topics alike.
_LARGEST_ALPHA = 1.0
_ETA = 0.1
# CVB0 stores a phi for every pair, so a corpus that needs more values than this is sampled.
_MOST_VALUES = 2**26
# Taking a larger count out of a float32 table would leave rounding errors the size of a token.
_LARGEST_COUNT = 2**20


class Refit(NamedTuple):
    """The expected counts, topics x words, at the start of the refit and at its end."""

    before: np.ndarray
    after: np.ndarray

    @property
    def votes(self) -> np.ndarray:
        """Words x topics: the probability of each refitted topic, given one word and nothing about its document."""
        sizes = self.after.sum(1) + _ETA
        topics = self.after + _ETA
        joint = sizes * (topics / topics.sum(1, keepdims=True)).T
        return joint / joint.sum(1, keepdims=True)


def refit(result: Posterior, counts: csr_matrix, random: np.random.Generator) -> Refit:
    rows = _sample(counts, result.n_topics, random)
    pairs = Pairs.of_rows(counts, rows)
    pairs = replace(pairs, count=pairs.count.clamp(max=_LARGEST_COUNT))
    alpha = torch.full([result.n_topics], _FIRST_ALPHA, dtype=torch.float32)
    eta = alpha.new_tensor(_ETA).expand(result.topic_word.shape)
    state = SoftCounts.random(pairs, alpha.expand(len(rows), -1), eta, torch.float32, random)
    _start_from(state, result.doc_topic[rows], result.topic_word)
    before = state.expected()[1].double().numpy()

    kernels = load_backend("numba")
    for sweep in range(_SWEEPS):
        if sweep % _SWEEPS_PER_ALPHA == 0:
            alpha = fixed_point(alpha, state.expected()[0]).clamp(max=_LARGEST_ALPHA)
            state.set_priors(alpha.expand(len(rows), -1), eta)
        kernels.cvb0_sweep(state)
    return Refit(before, state.expected()[1].double().numpy())


def _sample(counts: csr_matrix, n_topics: int, random: np.random.Generator) -> np.ndarray:
    """As many random documents with words as fit in the budget, in their own order."""
    n_pairs = np.diff(counts.indptr)
    order = random.permutation(np.flatnonzero(n_pairs))
    needed = np.cumsum(n_pairs[order] + 1, dtype=np.int64) * padded(n_topics)
    return np.sort(order[: max(np.searchsorted(needed, _MOST_VALUES), 1)])


def _start_from(state: SoftCounts, mixes: np.ndarray, topics: np.ndarray) -> None:
    """Give each pair the phi of these mixes and topics, and the tables the counts that follow."""
    n_topics = state.n_topics
    phi = state.phi[:, :n_topics]
    phi.copy_(torch.tensor(mixes, dtype=phi.dtype)[state.document])
    phi.mul_(torch.tensor(topics.T, dtype=phi.dtype)[state.word]).clamp_(min=torch.finfo(phi.dtype).tiny)
    phi.div_(phi.sum(1, keepdim=True))
    tokens = state.count[:, None] * phi
    state.doc_table[:, :n_topics].copy_(state.alpha).index_add_(0, state.document, tokens)
    state.word_table[:, :n_topics].copy_(state.eta.T).index_add_(0, state.word, tokens)
    state.set_priors(state.alpha, state.eta)
