"""The documents that a start is fitted to."""

import math

import numpy as np

from ppl_lda.kernels.layout import padded
from ppl_lda.runtime.problem import Problem

# CVB0 stores a phi for every pair, so a corpus that needs more than this is sampled.
_BUDGET_BYTES = 2**29
# With few topics, a pair's indices and their sorting take more room than its phi.
_FEWEST_PAIR_BYTES = 256
# Its tables, and their copies, cost a document about as much as this many pairs.
_PAIRS_PER_DOCUMENT = 8


def sample_rows(problem: Problem) -> np.ndarray:
    """As many random documents as fit in the budget."""
    n_joint_values = math.prod(problem.outline.latents.values())
    size = max(padded(n_joint_values) * problem.dtype.itemsize, _FEWEST_PAIR_BYTES)
    order = problem.shard.permutation(problem.random("sample"))
    starts = problem.corpus.counts.indptr
    order = order[: _BUDGET_BYTES // (_PAIRS_PER_DOCUMENT * size) + 1]
    needed = np.cumsum(starts[order + 1] - starts[order], dtype=np.int64) * size
    return order[: max(np.searchsorted(needed, _BUDGET_BYTES), 1)]
