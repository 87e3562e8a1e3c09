"""Where mean-field inference begins. From a random start it stalls in a poor optimum; from CVB0's it does not."""

import numpy as np

from ppl_lda.engines.cvb0 import Collapsed
from ppl_lda.engines.problem import Params, Problem
from ppl_lda.kernels.layout import padded

# Each start, and the tolerance that suits it: a random one crosses plateaus on its way, and needs a tight one.
STARTS = {"collapsed": 1e-3, "random": 1e-5}

_SWEEPS = 100
# CVB0 stores a phi for every pair, so a corpus that needs more than this is sampled.
_BUDGET_BYTES = 2**29


def begin(problem: Problem, start: str) -> tuple[Params, str]:
    """The first parameters, and the start that gave them: only a model of LDA's shape has a collapsed one."""
    params = problem.start()
    for name, table in problem.outline.learned_priors.items():
        if table.local:  # a large alpha makes all topics alike, and they then keep alpha large
            params[name] = params[name].clamp(max=1)
    if start == "random" or problem.outline.lda is None:
        return params, "random"
    order, [n_topics] = problem.random("sample").permutation(len(problem.corpus)), problem.outline.latents.values()
    needed = np.cumsum(np.diff(problem.corpus.counts.indptr)[order]) * padded(n_topics) * problem.dtype.itemsize
    batch = problem.batch(order[: max(np.searchsorted(needed, _BUDGET_BYTES), 1)])
    with problem.reading(params, batch) as structure:
        if structure.lda is None:
            return params, "random"
    collapsed = Collapsed(problem, params, batch)
    for _ in range(_SWEEPS):
        collapsed.sweep(_SWEEPS)
    collapsed.write()
    return params, "collapsed"
