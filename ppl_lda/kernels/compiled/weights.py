"""Tables of exp(log weight), and their products over (document, word) pairs."""

import math

import numpy as np
import torch
from torch import Tensor

from ..layout import LANES, padded
from ..reference.e_step import log_normalisers as exact_log_normalisers
from ..threads import even_ranges, parallel
from .jit import aligned, as_array, kernel
from .simd import largest, load, load_part, maximum, splat, store, store_part, total
from .special import floored_exp, log

# A normaliser this small may be made of floored weights, so it is computed again in log space.
_LOG_DOUBTFUL = math.log(1e-9)


def weights(log_rows: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """exp(row - max(row)), padded to the vector width, and each row's maximum."""
    table = as_array(log_rows)
    result, shifts = aligned(len(table), padded(table.shape[1])), np.empty(len(table))
    parallel(_shift_and_exp, even_ranges(*table.shape), table, result, shifts)
    return result, shifts


def log_normalisers(document: Tensor, word: Tensor, log_mixes: Tensor, log_topics: Tensor) -> Tensor:
    theta, doc_shifts = weights(log_mixes)
    beta, word_shifts = weights(log_topics.T)
    logs = np.empty(len(word))
    tasks = even_ranges(len(word), beta.shape[1])
    parallel(_log_products, tasks, document.numpy(), word.numpy(), theta, doc_shifts, beta, word_shifts, logs)

    result, doubtful = torch.from_numpy(logs), torch.from_numpy(np.flatnonzero(np.isnan(logs)))
    result[doubtful] = exact_log_normalisers(document[doubtful], word[doubtful], log_mixes, log_topics)
    return result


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
def _log_products(
    first: int,
    last: int,
    document: np.ndarray,
    word: np.ndarray,
    theta: np.ndarray,
    doc_shifts: np.ndarray,
    beta: np.ndarray,
    word_shifts: np.ndarray,
    logs: np.ndarray,
) -> None:
    """The log of each pair's product, or NaN where it is doubtful."""
    for start in range(first, last, LANES):
        group = logs[start : min(start + LANES, last)]
        for i in range(len(group)):
            d, w = document[start + i], word[start + i]
            product = splat(np.float32(0))
            for k in range(0, beta.shape[1], LANES):
                product += load(theta, (d, k)) * load(beta, (w, k))
            group[i] = total(product)
        store_part(group, 0, log(load_part(group, 0, 1)))
        for i in range(len(group)):
            shift = doc_shifts[document[start + i]] + word_shifts[word[start + i]]
            group[i] = group[i] + shift if group[i] > _LOG_DOUBTFUL else np.nan
