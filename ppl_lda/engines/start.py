"""Where mean-field inference begins. From a random start it stalls in a poor optimum; from CVB0's it does not."""

import numpy as np

from ppl_lda.engines.problem import Params, Problem
from ppl_lda.kernels.layout import padded
from ppl_lda.kernels.soft_counts import SoftCounts

# Each start, and the tolerance that suits it: a random one crosses plateaus on its way, and needs a tight one.
STARTS = {"collapsed": 1e-3, "random": 1e-5}

_SWEEPS = 100
# CVB0 stores a phi for every pair, so a corpus that needs more than this is sampled.
_BUDGET_BYTES = 2**29


def begin(problem: Problem, start: str) -> tuple[Params, str]:
    """The first parameters, and the start that gave them: only a model of LDA's shape has a collapsed one."""
    params = problem.start()
    if start == "random" or problem.outline.lda is None:
        return params, "random"
    random, [n_topics] = problem.random("start"), problem.outline.latents.values()
    order = random.permutation(len(problem.corpus))
    needed = np.cumsum(np.diff(problem.corpus.counts.indptr)[order]) * padded(n_topics) * problem.dtype.itemsize
    batch = problem.batch(order[: max(np.searchsorted(needed, _BUDGET_BYTES), 1)])
    with problem.reading(params, batch) as structure:
        if structure.lda is None:
            return params, "random"
        mixes, topics = structure.lda
        counts = SoftCounts.random(batch.pairs, mixes.prior.detach(), topics.prior.detach(), problem.dtype, random)
        for _ in range(_SWEEPS):
            problem.kernels.cvb0_sweep(counts)
        mixes.concentration.detach().copy_(counts.gamma)
        topics.concentration.detach().copy_(counts.lambda_ + (batch.scale - 1) * (counts.lambda_ - counts.eta).relu())
    return params, "collapsed"
