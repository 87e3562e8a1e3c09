"""Dirichlet expectations of large K x V tables, fastest when they are stored word-major.

A zero lies outside the support.
"""

import numpy as np
import torch
from torch import Tensor

from ..layout import LANES, padded, unbroadcast
from ..reference.dirichlet import log_beta
from ..threads import even_ranges, parallel, pieces
from .jit import aligned, as_array, kernel
from .simd import load, load_part, splat, store, store_part, to_double, total, where_positive
from .special import digamma, log_gamma

_ROWS_IN_CACHE = 16


def expected_log(concentration: Tensor) -> Tensor:
    table = as_array(concentration.T)
    result = aligned(*table.shape)
    # The totals go through the same digamma as the entries, so that an entry that is its whole row gets exactly 0.
    totals = as_array(_topic_totals(table))
    _expected_log(0, len(totals), totals, np.zeros(len(totals) + LANES, np.float32), totals)
    tasks = [(first * len(totals), last * len(totals)) for first, last in even_ranges(*table.shape)]
    parallel(_expected_log, tasks, table.ravel(), np.resize(totals, len(totals) + LANES), result.ravel())
    return torch.from_numpy(result).T


def dirichlet_kl(concentration: Tensor, prior: Tensor) -> Tensor:
    flip = concentration.stride(0) < concentration.stride(1)
    table = as_array(concentration.T if flip else concentration)
    priors = as_array(unbroadcast(prior.T if flip else prior), torch.float64)
    is_whole = priors.shape == table.shape
    by_row = np.empty(len(table))
    parallel(_kl_entries, even_ranges(len(table), 4 * table.shape[1]), table, priors, is_whole, by_row)

    totals = _topic_totals(table) if flip else concentration.sum(1, dtype=torch.float64)
    distinct = torch.from_numpy(priors).T if flip else torch.from_numpy(priors)
    prior_totals = distinct.sum(1) * (prior.shape[1] // distinct.shape[1])
    rest = -prior_totals.lgamma().sum() if is_whole else log_beta(prior)
    return by_row.sum() + (totals.lgamma() - (totals - prior_totals) * totals.digamma()).sum() + rest


def _topic_totals(table: np.ndarray) -> Tensor:
    cuts = pieces(*table.shape)
    totals = np.zeros((len(cuts), padded(table.shape[1])))
    parallel(add_up_rows, [(table[first:last], own) for (first, last), own in zip(cuts, totals, strict=True)])
    return torch.from_numpy(totals.sum(0)[: table.shape[1]])


@kernel
def add_up_rows(table: np.ndarray, totals: np.ndarray) -> None:
    for first in range(0, len(table), _ROWS_IN_CACHE):
        for k in range(0, table.shape[1], LANES):
            sums = load(totals, k)
            for row in range(first, min(first + _ROWS_IN_CACHE, len(table))):
                sums += to_double(load_part(table, (row, k), 0))
            store(totals, k, sums)


@kernel
def _expected_log(first: int, last: int, table: np.ndarray, offsets: np.ndarray, result: np.ndarray) -> None:
    """Vectors run on from one row into the next, since masked stores are slow. `offsets` wraps round to match."""
    width, k, whole = len(offsets) - LANES, 0, last - (last - first) % LANES
    step = LANES % width
    for i in range(first, whole, LANES):
        store(result, i, digamma(load(table, i)) - load(offsets, k))
        k = k + step - width * (k + step >= width)
    store_part(result[:last], whole, digamma(load_part(table[:last], whole, 1)) - load(offsets, k))


@kernel
def _kl_entries(
    first: int, last: int, table: np.ndarray, priors: np.ndarray, is_whole: bool, by_row: np.ndarray
) -> None:
    """Sum (a - prior) psi(a) - log Gamma(a) along each row, and log Gamma(prior) too if each cell has its own.

    An axis of `priors` of length one is repeated.
    """
    for row in range(first, last):
        prior_row = row if len(priors) > 1 else 0
        terms = splat(0.0)
        for k in range(0, table.shape[1], LANES):
            a = to_double(load_part(table, (row, k), 0))
            if total(a) == 0:
                continue
            prior = load_part(priors, (prior_row, k), 1) if priors.shape[1] > 1 else splat(priors[prior_row, 0])
            term = (a - prior) * digamma(a) - log_gamma(a)
            if is_whole:
                term += log_gamma(prior)
            terms += where_positive(a, term, a)
        by_row[row] = total(terms)
