"""Learning a Dirichlet prior. A start of one number stays symmetric."""

from collections import defaultdict

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.runtime.on_disk import blocks
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.mean_field import MeanField, has_quick_densities
from ppl_lda.updates.search import search

_ITERATIONS = 200
_SETTLED = 1e-9
# Data that leave a component unused, or show no spread, would otherwise drive it to zero or to infinity.
LIMITS = (1e-10, 1e6)


def maximise_priors(problem: Problem, params: Params, mean_field: MeanField) -> None:
    """The M-step: move each learned prior to the maximum of the bound, and any other parameter toward it."""
    for name, table in problem.outline.learned_priors.items():
        if table.local or not mean_field.point_topics:
            params[name] = newton(params[name], _mean_log(problem, params[str(table.param)], table.local))

    counts_by_chunk: dict[int, dict[str, Tensor]] = defaultdict(dict)

    def bound(structure: Structure) -> Tensor:
        names = structure.free_params
        if has_quick_densities(structure) and not problem.corpus.on_disk:  # the counts take a row for each document
            own = mean_field.with_counts_held(structure, counts_by_chunk[int(structure.batch.ids[0])])
        else:
            own = mean_field.local_objective(structure, {}, names)
        return own + mean_field.global_objective(structure, names) if structure.batch.ids[0] == 0 else own

    if not problem.outline.needs_gradient_steps and not problem.at_points:
        search(problem, params, bound, lambda: problem.kernel_chunks, problem.ranks)


def _mean_log(problem: Problem, table: Tensor, is_local: bool) -> Tensor:
    """The mean of E[log x] over a table's rows."""
    if not is_local:
        return problem.kernels.expected_log(table.view(-1, table.shape[-1])).mean(0, dtype=torch.float64)
    own_rows = (table[rows].flatten(0, -2).to(problem.device) for rows in blocks(problem.shard.rows))
    total = sum(problem.kernels.expected_log(rows).sum(0, dtype=torch.float64) for rows in own_rows)
    return problem.ranks.add_up(torch.as_tensor(total)) / table[..., 0].numel()


def newton(start: Tensor, mean_log: Tensor) -> Tensor:
    """The prior a that maximises log Gamma(sum a) - sum log Gamma(a) + sum a mean_log, in linear time."""
    size = len(mean_log)
    prior = start.double().flatten()
    if size == 1:
        return start
    # A symmetric prior is one component that stands for all of them.
    copies = size // len(prior)
    mean_log = mean_log.view(len(prior), copies).mean(1)

    def objective(a: Tensor) -> Tensor:
        return (copies * a.sum()).lgamma() + copies * (a * mean_log - a.lgamma()).sum()

    for _ in range(_ITERATIONS):
        total = copies * prior.sum()
        gradient = total.digamma() - prior.digamma() + mean_log
        diagonal = -torch.polygamma(1, prior)
        coupling = copies * torch.polygamma(1, total)
        shared = (gradient / diagonal).sum() / (1 / coupling + (1 / diagonal).sum())
        step = (gradient - shared) / diagonal
        before = objective(prior)
        while (step / prior).abs().max() > _SETTLED:
            if (step < prior).all() and objective(proposal := (prior - step).clamp(*LIMITS)) > before:
                break
            step = step / 2
        else:
            break
        prior = proposal
    return prior.view_as(start).to(start.dtype)
