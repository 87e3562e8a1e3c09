"""Where mean-field inference begins. From a random start it stalls in a poor optimum; from CVB0's it does not."""

from dataclasses import replace
from functools import partial

import torch

from ppl_lda.graph import Structure
from ppl_lda.graph.prior_mixes import prior_mixes
from ppl_lda.ppl import Batch
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.chains import make_sampler
from ppl_lda.updates.collapsed import Collapsed, is_tuned
from ppl_lda.updates.points.stand_in import break_symmetry, needs_stand_in, start_from_lda
from ppl_lda.updates.pooling.handover import Counts, pooled_counts
from ppl_lda.updates.sample import sample_rows

# Each start, and the tolerance that suits it: a random one crosses plateaus on its way, and needs a tight one.
STARTS = {"collapsed": 1e-3, "random": 1e-5}

_SWEEPS = 100
# The interpreter is slower, and a sampler of outer sites settles sooner.
_DERIVED_SWEEPS = 40
# Pooled topics are most of the way there, so the sweeps stop once one moves less than this share of the tokens,
_SETTLED = 3e-3
# though not before so many. Priors take longer to learn, and other parameters need all the sweeps.
_POOLED_SWEEPS = 30
_POOLED_SWEEPS_WITH_PRIORS = 60
# A sampler holds every token, so its start takes at most this many of each pair.
_MOST_SAMPLED_COUNT = 100


def begin(problem: Problem, start: str, is_apart: bool = False) -> tuple[Params, str]:
    """The first parameters, and the start that gave them: a model with no counts to collapse starts at random.

    Anchor words and pooling give nearly the same start for every seed, so a chain that `is_apart` does without them.
    """
    params, start = _begin_alone(problem, start, is_apart)
    # Every rank works out the same start, but two GPUs would round it differently.
    for name in sorted(params.keys() - problem.local_params):
        problem.ranks.copy_from(0, params[name])
    return params, start


def _begin_alone(problem: Problem, start: str, is_apart: bool) -> tuple[Params, str]:
    params = problem.start()
    for name, table in problem.outline.learned_priors.items():
        if table.local:  # a large alpha makes all topics alike, and they then keep alpha large
            params[name] = params[name].clamp(max=1)
    outline = problem.outline
    if start == "random" or not (needs_stand_in(outline) or _has_collapsed_start(outline)):
        break_symmetry(problem, params)
        return params, "random"
    batch = problem.batch(sample_rows(problem))
    with problem.reading(params, batch) as structure:
        has_stand_in = needs_stand_in(structure) and not _expects_different_mixes(problem, structure)
    if has_stand_in:
        start_from_lda(problem, params, batch, is_apart)
        return params, "collapsed"
    break_symmetry(problem, params)
    if not _has_collapsed_start(structure):
        return params, "random"
    if structure.outer_latents:
        _start_from_draws(problem, params, batch, None if is_apart else pooled_counts(problem, params))
        return params, "collapsed"
    salvage = partial(_start_from_sweeps, problem, params, batch, is_cut_short=True)
    _start_from_sweeps(problem, params, batch, None if is_apart else pooled_counts(problem, params, salvage=salvage))
    return params, "collapsed"


def _start_from_sweeps(
    problem: Problem, params: Params, batch: Batch, pooled: Counts | None, is_cut_short: bool = False
) -> None:
    collapsed = Collapsed(problem, params, batch)
    sweeps = _DERIVED_SWEEPS if collapsed.is_interpreted else _SWEEPS
    outline = problem.outline
    fewest = _POOLED_SWEEPS_WITH_PRIORS if outline.learned_priors else _POOLED_SWEEPS
    may_stop_early = pooled and not outline.free_params
    n_tokens = float(batch.count.sum())
    try:
        if pooled:
            collapsed.take_up(pooled)
        for _ in range(0 if is_cut_short else sweeps):
            moved = collapsed.sweep(sweeps) / n_tokens
            if may_stop_early and collapsed.sweeps >= fewest and moved < _SETTLED:
                break
    finally:  # most of a default fit is spent in the start, so Ctrl-C must keep it
        collapsed.write()
        problem.started = params


def _expects_different_mixes(problem: Problem, structure: Structure) -> bool:
    """Of its documents, before it has seen their words. The collapsed start then numbers its topics to suit."""
    if structure.lda or not is_tuned(structure):
        return False
    mixes = prior_mixes(problem.model.model, structure)
    return not torch.allclose(mixes, mixes[:1])


def _has_collapsed_start(structure: Structure) -> bool:
    if structure.fused:
        return structure.fused[1].table is not None
    is_whole = all(not factor.is_scaled for factor in structure.factors if factor.table)
    return is_whole and bool(structure.latents and structure.global_tables)


def _start_from_draws(problem: Problem, params: Params, batch: Batch, pooled: Counts | None) -> None:
    """For an outer site. Gibbs serves with token sites too, and its random moves leave a poor start behind."""
    pairs = replace(batch.pairs, count=batch.count.clamp(max=_MOST_SAMPLED_COUNT))
    batch = replace(batch, pairs=pairs)
    with problem.reading(params, batch) as structure, torch.no_grad():
        sampler = make_sampler(problem, structure, chains=1, scan="sequential")
        if pooled:
            sampler.take_up(structure, pooled, problem.random("take up"))
        for sweep in range(_DERIVED_SWEEPS):
            sampler.sweep(problem.random("start", sweep))
        for name, (prior, counts) in sampler.tables().items():
            table = structure.tables[name]
            table.concentration.copy_(prior[0] + counts[0] * (1 if table.local else batch.scale))
