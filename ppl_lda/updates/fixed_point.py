"""Learning a Dirichlet prior from counts, for the collapsed engines (Minka, 2000)."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.kernels.reference.dirichlet import log_evidence
from ppl_lda.ppl import Batch
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.runtime.ranks import ALONE, Ranks
from ppl_lda.updates.occupancy import Occupancy
from ppl_lda.updates.priors import LIMITS
from ppl_lda.updates.responses.moments import with_expected
from ppl_lda.updates.search import search

_ITERATIONS = 200
_SETTLED = 1e-4
# The sweep of the first update, and the sweeps between two. Random counts show no structure to learn from, so the
# first waits for some. A search traces the model several times, so it comes less often.
_WITHOUT_SEARCH = (20, 10)
_WITH_SEARCH = (40, 30)
# A response's weights have far to go, and the counts may settle long before they get there.
_SEARCHES_FOR_RESPONSES = 4


def is_due(outline: Structure, sweeps: int, most: int) -> bool:
    """Whether to update the priors after this many sweeps. A run too short for the first update ends with one."""
    first, every = _schedule(outline)
    if most < first:
        return outline.learns_params and sweeps == most
    return outline.learns_params and sweeps >= first and (sweeps - first) % every == 0


def has_left_schedule(outline: Structure, sweeps: int, most: int) -> bool:
    """Whether a short run has ended with an update, which a longer one would not have made there."""
    return outline.learns_params and sweeps == most < _schedule(outline)[0]


def _schedule(outline: Structure) -> tuple[int, int]:
    return _WITH_SEARCH if outline.free_params else _WITHOUT_SEARCH


def learn_from_counts(
    problem: Problem, params: Params, batch: Batch, counts: dict[str, Tensor], occupancy: Occupancy, ranks: Ranks
) -> None:
    """Make each table's counts more probable: by the fixed point if its prior is a parameter, or else by search.

    The search also moves the parameters of densities that depend on discrete sites, which makes it stochastic EM.
    Each of the `ranks` has its own batch's counts for the local tables, and everyone's for the others.
    """
    learn_plain_priors(problem.outline, params, counts, ranks)

    def evidence(structure: Structure) -> Tensor:
        structure = with_expected(structure, occupancy.shares)
        free = set(structure.free_params)
        tables = [table for table in structure.tables.values() if free & structure.reaching([table.prior])]
        factors = [factor for factor in structure.factors if free & structure.reaching(factor.inputs)]
        if not ranks.is_first:
            tables = [t for t in tables if t.local]
            factors = [f for f in factors if f.level != "corpus"]
        others = sum(
            occupancy.log_probability(factor, structure) if structure.is_enumerated(factor) else factor.score({}).sum()
            for factor in factors
        )
        collapsed = sum(log_evidence(table.prior, counts[table.name]) for table in tables)
        return torch.as_tensor(collapsed + others)

    if not problem.outline.needs_gradient_steps and not problem.outline.table_params:
        for _ in range(_SEARCHES_FOR_RESPONSES if occupancy.shares else 1):
            search(problem, params, evidence, lambda: [batch], ranks)


def learn_plain_priors(outline: Structure, params: Params, counts: dict[str, Tensor], ranks: Ranks = ALONE) -> None:
    for name, table in outline.learned_priors.items():
        params[name] = fixed_point(params[name], counts[table.name], ranks if table.local else ALONE)


def fixed_point(start: Tensor, counts: Tensor, ranks: Ranks = ALONE) -> Tensor:
    """The prior under which the rows of `counts` are most probable. A start of one number stays symmetric.

    a_k <- a_k sum_d (psi(n_dk + a_k) - psi(a_k)) / sum_d (psi(n_d + sum a) - psi(sum a))
    """
    from scipy.special import digamma  # slow to import, and small fits do without

    if counts.shape[1] == 1 or not ranks.any(counts.any()):
        return start
    table = counts.cpu().numpy()
    prior = start.double().flatten().cpu().numpy()
    copies = table.shape[1] // len(prior)
    by_cell = _histogram(table.reshape(-1, 1, order="A") if copies > 1 else table)
    parts = *by_cell, *np.unique(table.sum(1, dtype=float), return_counts=True)
    value, column, rows, length, length_rows = (ranks.joined(torch.from_numpy(part)).numpy() for part in parts)
    for _ in range(_ITERATIONS):
        total = copies * prior.sum()
        rises = digamma(value + prior[column]) - digamma(prior)[column]
        gains = np.bincount(column, rows * rises, len(prior))
        cost = copies * length_rows @ (digamma(length + total) - digamma(total))
        before = prior
        prior = (prior * gains / cost).clip(*LIMITS)
        if np.abs(prior / before - 1).max() < _SETTLED:
            break
    return torch.as_tensor(prior).view_as(start).to(start)


def _histogram(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each positive count, its column, and the rows that have it. An expected count of 2.3 is 0.7 twos, 0.3 threes."""
    is_small = table < 1
    row, column = np.nonzero(~is_small)
    part, whole = np.modf(table[row, column].astype(float))
    every = np.arange(table.shape[1])
    values = np.r_[whole, whole + 1, np.ones_like(every)].astype(int)
    columns = np.r_[column, column, every]
    weights = np.r_[1 - part, part, (table * is_small).sum(0, dtype=float)]
    # The histogram has a row for each possible count, so large ones are replaced by their ranks.
    if values.max() > len(values):
        counts, values = np.unique(values, return_inverse=True)
    else:
        counts = np.arange(values.max() + 1)
    histogram = csr_matrix((weights, (values, columns))).tocoo()
    return counts[histogram.row], histogram.col, histogram.data
