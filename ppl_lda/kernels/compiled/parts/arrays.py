"""Operations on whole arrays of partial results."""

import numpy as np

from ...layout import LANES
from ..jit import inline, kernel
from ..simd import largest, load, maximum, splat, store, total, where_positive
from ..special import exp_or_zero, log
from .places import add, root, to_single

# Stands for log 0, and for the least number whose log is taken.
_NEVER = -1e30
_TINY = 1e-305


@inline
def clear(array: np.ndarray) -> None:
    for k in range(0, len(array), LANES):
        store(array, k, splat(array.dtype.type(0)))


@inline
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(0, len(source), LANES):
        store(target, k, load(source, k))


@inline
def narrow(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(0, len(source), LANES):
        values = load(source, k)
        store(target, k, to_single(where_positive(values - 1e-30, values, 0)))


@inline
def dot(first: np.ndarray, second: np.ndarray) -> float:
    sums = splat(0.0)
    for k in range(0, len(first), LANES):
        sums += load(first, k) * load(second, k)
    return total(sums)


@inline
def greatest(array: np.ndarray) -> float:
    top = load(array, 0)
    for k in range(LANES, len(array), LANES):
        top = maximum(top, load(array, k))
    return largest(top)


@inline
def divide(above: np.ndarray, below: np.ndarray) -> None:
    """Into `below`, whose zeros stay."""
    for k in range(0, len(above), LANES):
        own = load(below, k)
        store(below, k, where_positive(own - _TINY, load(above, k) / own, 0))


@kernel
def add_logs(logs: np.ndarray, values: np.ndarray, times: float) -> float:
    """Returns the greatest of the values."""
    for k in range(0, len(logs), LANES):
        own = load(values, k)
        add(logs, k, where_positive(own - _TINY, times * log(own), _NEVER))
    return greatest(values)


@kernel
def exponentiate(logs: np.ndarray, valid: np.ndarray) -> float:
    """In place, less the greatest, which comes back. If all are ruled out, all become zero."""
    for k in range(0, len(logs), LANES):
        store(logs, k, where_positive(load(valid, k), load(logs, k), _NEVER))
    shift = max(greatest(logs), _NEVER / 2)
    for k in range(0, len(logs), LANES):
        store(logs, k, exp_or_zero(load(logs, k) - shift))
    return shift


@kernel
def to_roots(logs: np.ndarray) -> None:
    """In place."""
    for k in range(0, len(logs), LANES):
        store(logs, k, root(load(logs, k)))


@kernel
def choose_pairs(
    word: np.ndarray, starts: np.ndarray, low: int, high: int, chosen: np.ndarray, ends: np.ndarray
) -> None:
    """List the pairs whose words lie in a range, and where each document's end in that list."""
    n_chosen = np.uint64(0)
    for d in range(len(ends)):
        for u in range(np.uint64(starts[d]), np.uint64(starts[d + 1])):
            chosen[n_chosen] = u
            n_chosen += np.uint64((low <= word[u]) & (word[u] < high))
        ends[d] = n_chosen
