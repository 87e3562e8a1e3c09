"""SVI's steps on LDA's shape, a run of minibatches at a time.

Where a step moves nothing but the two tables, the priors hold for a whole pass. The graph is then bound once to all
the documents of a run, and one kernel takes its steps.
"""

from dataclasses import replace

import numpy as np
import torch

from ppl_lda.kernels.reference.natural_steps import Step
from ppl_lda.ppl import Batch
from ppl_lda.ppl.parameters import IN_MODULE
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.mean_field import MeanField, positive


def moves_tables_alone(problem: Problem, mean_field: MeanField) -> bool:
    """Whether `step_through` takes the same steps as `NaturalELBO` and `NaturalGradient` would."""
    outline = problem.outline
    is_plain = type(mean_field) is MeanField and not (mean_field.point_topics or mean_field.point_mixes)
    has_more = outline.needs_gradient_steps or outline.sampled or outline.responses or outline.graph.branch
    # A module may treat each minibatch as a whole, as batch normalisation does.
    has_module = any(isinstance(value, torch.nn.Module) for value in vars(problem.model).values())
    has_module = has_module or any(IN_MODULE in name for name in outline.params)
    return problem.backend == "numba" and is_plain and bool(outline.lda) and not (has_more or has_module)


def step_through(
    problem: Problem, params: Params, mean_field: MeanField, run: list[np.ndarray], rates: list[float]
) -> bool:
    """A step on each minibatch of the run. Returns False, and takes none, if its documents lack LDA's shape."""
    own = [problem.shard.own(rows) for rows in run]
    batch = _batch(problem, np.concatenate(own))
    ids = batch.ids.numpy()
    steps = [
        Step(ids.searchsorted(np.sort(own_rows)), len(problem.corpus) / len(rows), rate)
        for own_rows, rows, rate in zip(own, run, rates, strict=True)
    ]
    with problem.reading(params, batch) as structure, torch.no_grad():
        structure.require_params()
        if problem.ranks.any(not structure.lda):
            return False
        assert structure.lda
        mixes, topics = structure.lda
        # Each gamma restarts in a copy, so that Ctrl-C leaves the last pass's.
        restarted = replace(mixes, concentration=torch.ones_like(mixes.concentration))
        gamma = problem.kernels.natural_steps(
            batch.distinct_pairs,
            steps,
            *positive(restarted),
            topics.prior,
            topics.concentration,
            mean_field.iterations,
            mean_field.tolerance,
            problem.ranks.add_up if problem.ranks.size > 1 else None,
        )
        if any(map(len, own)):
            mixes.concentration.copy_(mixes.restrict(gamma))
    return True


def _batch(problem: Problem, rows: np.ndarray) -> Batch:
    """A rank that has no document in the run binds one of its others, which no step visits."""
    own = problem.shard.rows
    if len(rows) == own.stop - own.start and not problem.corpus.on_disk:
        first, *others = problem.chunks
        if not others:
            return first
    return problem.batch(rows if len(rows) else [own.start])
