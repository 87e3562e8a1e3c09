"""Coordinate ascent on the shared tables: an E-step over the whole corpus, and then each table's optimum."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.kernels.layout import unbroadcast, word_major
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.mean_field import MeanField

_SMALLEST_PROBABILITY = math.exp(-100)


def maximise_tables(
    problem: Problem,
    params: Params,
    mean_field: MeanField,
    *,
    afresh: bool = True,
    smoothed: bool = True,
    check: Callable[[Structure], None] | None = None,
) -> None:
    """Converge every document, and set each shared table to its prior plus its expected counts.

    Args:
        afresh: restart each document's gamma.
        smoothed: if False, a table is a point: its normalised counts, with no prior.
        check: is shown each chunk first, and may refuse it.
    """
    totals: Params = {}

    def e_step(structure: Structure) -> None:
        if check:
            check(structure)
        for name, counts in mean_field.converge(structure, afresh).items():
            table = structure.tables[name]
            param = str(table.param)
            if param not in totals:
                totals[param] = torch.zeros_like(table.concentration)
                if smoothed and problem.ranks.is_first:
                    totals[param] += unbroadcast(table.prior.detach()).to(counts.dtype)
            totals[param].add_(counts, alpha=1 / structure.batch.scale)

    problem.visit(params, e_step, by_kernels=True)
    for param, total in totals.items():
        problem.ranks.add_up(total)
        optimum = total if smoothed else _probabilities(total)
        params[param] = optimum.reshape(params[param].shape)


def set_tables(problem: Problem, params: Params, counts: dict[str, Tensor], smoothed: bool = True) -> None:
    """As `maximise_tables`, from the whole corpus's counts of each shared table."""
    with problem.reading(params, problem.outline.batch) as structure:
        for table in structure.global_tables:
            own = counts.get(table.name, torch.zeros_like(table.concentration)).to(table.concentration.dtype)
            optimum = own + unbroadcast(table.prior.detach()).to(own.dtype) if smoothed else _probabilities(own)
            shaped = optimum.reshape(params[str(table.param)].shape)
            params[str(table.param)] = word_major(shaped) if shaped.dim() == 2 else shaped


def start_as_points(outline: Structure, params: Params, unfitted: Params, at_random: bool) -> None:
    """Turn the shared tables into points. Their priors then play no part, and go back to their `unfitted` values."""
    for table in outline.global_tables:
        param = str(table.param)
        topics = params[param]
        if at_random:
            topics = 1 / topics.shape[-1] + torch.rand_like(topics)
        params[param] = _probabilities(topics)
        if table.prior_param:
            params[table.prior_param] = unfitted[table.prior_param]


def _probabilities(counts: Tensor) -> Tensor:
    """In float64, which can hold the floor. A topic with no tokens is uniform."""
    counts = counts.double().clamp(min=torch.finfo(torch.float64).tiny)
    probabilities = (counts / counts.sum(-1, keepdim=True)).clamp(min=_SMALLEST_PROBABILITY)
    return word_major(probabilities) if counts.dim() == 2 else probabilities
