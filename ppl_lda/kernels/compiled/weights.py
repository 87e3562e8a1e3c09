"""Tables of exp(log weight), and their products over (document, word) pairs."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..layout import LANES, padded
from ..pairs import Pairs
from ..threads import even_ranges, parallel, ranges
from .jit import aligned, as_array, inline, kernel
from .simd import largest, load, load_part, maximum, splat, store, total
from .special import floored_exp, log

# A normaliser this small may be made of floored weights, so it is computed again in log space.
_LOG_DOUBTFUL = math.log(1e-9)


class _Weights(NamedTuple):
    rows: np.ndarray
    shifts: np.ndarray
    logs: np.ndarray


def weights(log_rows: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """exp(row - max(row)), padded to the vector width, and each row's maximum."""
    table = as_array(log_rows)
    result, shifts = aligned(len(table), padded(table.shape[1])), np.empty(len(table))
    parallel(_shift_and_exp, even_ranges(*table.shape), table, result, shifts)
    return result, shifts


def log_likelihoods(pairs: Pairs, log_mixes: Tensor, log_topics: Tensor) -> Tensor:
    starts, sums = pairs.starts.numpy(), np.empty(pairs.n_documents)
    theta, beta = (_Weights(*weights(table), as_array(table)) for table in (log_mixes, log_topics.T))

    def add_up(first: int, last: int) -> None:
        _add_log_products(
            first, last, starts, pairs.word.numpy(), pairs.count.numpy(), theta, beta, aligned(LANES), sums
        )

    parallel(add_up, ranges(starts, beta.rows.shape[1]))
    return torch.from_numpy(sums)


@kernel
def _shift_and_exp(first: int, last: int, table: np.ndarray, result: np.ndarray, shifts: np.ndarray) -> None:
    for row in range(first, last):
        top = load_part(table, (row, 0), -np.inf)
        for k in range(LANES, table.shape[1], LANES):
            top = maximum(top, load_part(table, (row, k), -np.inf))
        shift = largest(top)
        shifts[row] = shift
        for k in range(0, table.shape[1], LANES):
            store(result, (row, k), floored_exp(load_part(table, (row, k), -np.inf) - shift))


@kernel
def _add_log_products(
    first: int,
    last: int,
    starts: np.ndarray,
    word: np.ndarray,
    count: np.ndarray,
    theta: _Weights,
    beta: _Weights,
    group: np.ndarray,
    sums: np.ndarray,
) -> None:
    for d in range(first, last):
        nats = 0.0
        for start in range(starts[d], starts[d + 1], LANES):
            size = min(LANES, starts[d + 1] - start)
            for i in range(size):
                product = splat(np.float32(0))
                for k in range(0, beta.rows.shape[1], LANES):
                    product += load(theta.rows, (d, k)) * load(beta.rows, (word[start + i], k))
                group[i] = total(product)
            store(group, 0, log(load_part(group[:size], 0, 1)))
            for i in range(size):
                w = word[start + i]
                if group[i] > _LOG_DOUBTFUL:
                    nats += count[start + i] * (group[i] + theta.shifts[d] + beta.shifts[w])
                else:
                    nats += count[start + i] * _log_product(theta.logs[d], beta.logs[w])
        sums[d] = nats


@inline
def _log_product(log_theta: np.ndarray, log_beta: np.ndarray) -> float:
    shift, product = -np.inf, 0.0
    for k in range(len(log_theta)):
        shift = max(shift, np.float64(log_theta[k]) + log_beta[k])
    for k in range(len(log_theta)):
        product += math.exp(log_theta[k] - shift + log_beta[k])
    return shift + math.log(product) if shift > -np.inf else shift
