"""Where mean-field inference begins. From a random start it stalls in a poor optimum; from CVB0's it does not."""

import math
from dataclasses import replace

import numpy as np
import torch

from ppl_lda.graph import Structure
from ppl_lda.graph.prior_mixes import prior_mixes
from ppl_lda.kernels.layout import padded
from ppl_lda.ppl import Batch
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.chains import make_sampler
from ppl_lda.updates.collapsed import Collapsed, is_tuned
from ppl_lda.updates.points.stand_in import break_symmetry, needs_stand_in, start_from_lda

# Each start, and the tolerance that suits it: a random one crosses plateaus on its way, and needs a tight one.
STARTS = {"collapsed": 1e-3, "random": 1e-5}

_SWEEPS = 100
# The interpreter is slower, and a sampler of outer sites settles sooner.
_DERIVED_SWEEPS = 40
# CVB0 stores a phi for every pair, so a corpus that needs more than this is sampled.
_BUDGET_BYTES = 2**29
# With few topics, a pair's indices and their sorting take more room than its phi.
_FEWEST_PAIR_BYTES = 256
# Its tables, and their copies, cost a document about as much as this many pairs.
_PAIRS_PER_DOCUMENT = 8
# A sampler holds every token, so its start takes at most this many of each pair.
_MOST_SAMPLED_COUNT = 100


def begin(problem: Problem, start: str, from_anchors: bool = True) -> tuple[Params, str]:
    """The first parameters, and the start that gave them: a model with no counts to collapse starts at random.

    Anchor words give nearly the same start for every seed, so chains that must start apart do without them.
    """
    params, start = _begin_alone(problem, start, from_anchors)
    # Every rank works out the same start, but two GPUs would round it differently.
    for name in sorted(params.keys() - problem.local_params):
        problem.ranks.copy_from(0, params[name])
    return params, start


def _begin_alone(problem: Problem, start: str, from_anchors: bool) -> tuple[Params, str]:
    params = problem.start()
    for name, table in problem.outline.learned_priors.items():
        if table.local:  # a large alpha makes all topics alike, and they then keep alpha large
            params[name] = params[name].clamp(max=1)
    outline = problem.outline
    if start == "random" or not (needs_stand_in(outline) or _has_collapsed_start(outline)):
        break_symmetry(outline, params)
        return params, "random"
    batch = problem.batch(_sample(problem))
    with problem.reading(params, batch) as structure:
        has_stand_in = needs_stand_in(structure) and not _expects_different_mixes(problem, structure)
    if has_stand_in:
        start_from_lda(problem, params, batch, from_anchors)
        return params, "collapsed"
    break_symmetry(outline, params)
    if not _has_collapsed_start(structure):
        return params, "random"
    if structure.outer_latents:
        _start_from_draws(problem, params, batch)
        return params, "collapsed"
    collapsed = Collapsed(problem, params, batch)
    sweeps = _DERIVED_SWEEPS if collapsed.is_interpreted else _SWEEPS
    try:
        for _ in range(sweeps):
            collapsed.sweep(sweeps)
    finally:  # most of a default fit is spent here, so Ctrl-C must keep it
        collapsed.write()
        problem.started = params
    return params, "collapsed"


def _expects_different_mixes(problem: Problem, structure: Structure) -> bool:
    """Of its documents, before it has seen their words. The collapsed start then numbers its topics to suit."""
    if structure.lda or not is_tuned(structure):
        return False
    mixes = prior_mixes(problem.model.model, structure)
    return not torch.allclose(mixes, mixes[:1])


def _sample(problem: Problem) -> np.ndarray:
    """As many random documents as fit in the budget."""
    n_joint_values = math.prod(problem.outline.latents.values())
    size = max(padded(n_joint_values) * problem.dtype.itemsize, _FEWEST_PAIR_BYTES)
    order = problem.shard.permutation(problem.random("sample"))
    starts = problem.corpus.counts.indptr
    order = order[: _BUDGET_BYTES // (_PAIRS_PER_DOCUMENT * size) + 1]
    needed = np.cumsum(starts[order + 1] - starts[order], dtype=np.int64) * size
    return order[: max(np.searchsorted(needed, _BUDGET_BYTES), 1)]


def _has_collapsed_start(structure: Structure) -> bool:
    if structure.fused:
        return structure.fused[1].table is not None
    is_whole = all(not factor.is_scaled for factor in structure.factors if factor.table)
    return is_whole and bool(structure.latents and structure.global_tables)


def _start_from_draws(problem: Problem, params: Params, batch: Batch) -> None:
    """For an outer site. Gibbs serves with token sites too, and its random moves leave a poor start behind."""
    pairs = replace(batch.pairs, count=batch.count.clamp(max=_MOST_SAMPLED_COUNT))
    batch = replace(batch, pairs=pairs)
    with problem.reading(params, batch) as structure, torch.no_grad():
        sampler = make_sampler(problem, structure, chains=1, scan="sequential")
        for sweep in range(_DERIVED_SWEEPS):
            sampler.sweep(problem.random("start", sweep))
        for name, (prior, counts) in sampler.tables().items():
            table = structure.tables[name]
            table.concentration.copy_(prior[0] + counts[0] * (1 if table.local else batch.scale))
