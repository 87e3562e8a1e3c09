"""The steps of one document's E-step that are the same for every model.

A document's part of a table is `shape` = (groups, lines, length) cells. Either each line is a row, or each group
has a row in each of its columns.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from ...layout import LANES, padded
from ...reference.e_step import log_floor, smallest_normaliser
from ..e_step import divide_counts, sum_ratios
from ..jit import aligned, inline, kernel
from ..simd import absolute, largest, load, maximum, splat, store, total, transpose_tile, where_positive
from ..special import digamma, log
from .arrays import dot, greatest
from .places import from_roots, root, to_single

Shape = tuple[int, int, int]

_FLOOR = math.exp(log_floor(torch.float32))
_SMALLEST_NORMALISER = smallest_normaliser(torch.float32)
# A value is skipped once it holds fewer tokens than this share of the tolerance.
_NEGLIGIBLE = 0.25
_LENGTH, _ACTIVE, _WAS_WHOLE = range(3)


class Kept(NamedTuple):
    """The unit's side of each of a document's units: in float64, in float32, and transposed for LDA's inner loops.

    Slot i of `theta` and `sums` is for the value `topic[i]`, and the active values come first.
    """

    doubles: np.ndarray
    singles: np.ndarray
    block: np.ndarray
    order: np.ndarray
    n_dw: np.ndarray
    ratio: np.ndarray
    topic: np.ndarray
    theta: np.ndarray
    sums: np.ndarray
    state: np.ndarray

    @classmethod
    def empty(cls, n_units: int, n_values: int) -> "Kept":
        # An odd number of vectors per row keeps the block's rows out of each other's cache sets.
        length = padded(n_units) | LANES
        sides = aligned(length, n_values, dtype=np.float64), aligned(length, n_values), aligned(n_values, length)
        per_unit = np.empty(length, np.int64), *aligned(2, length)
        return cls._make(
            [*sides, *per_unit, np.empty(n_values, np.int64), *aligned(2, n_values), np.empty(3, np.int64)]
        )


@inline
def keep(kept: Kept, unit: int, side: np.ndarray, tops: Any, count: float) -> float:
    """`tops` has the greatest of the side's entries in each lane. Returns the greatest of all."""
    top = largest(tops)
    inverse = 1 / top
    for k in range(0, len(side), LANES):
        scaled = load(side, k) * inverse
        store(kept.doubles, (unit, k), scaled)
        store(kept.singles, (unit, k), to_single(maximum(scaled, _FLOOR)))
    kept.n_dw[unit] = count
    return top


@kernel
def begin(kept: Kept, n_units: int) -> None:
    length = -(-n_units // LANES) * LANES
    for n in range(length):
        kept.order[n] = min(n, n_units - 1)
    for n in range(n_units, length):
        kept.n_dw[n] = 0
    for n in range(0, length, LANES):
        for k in range(0, len(kept.topic), LANES):
            transpose_tile(kept.singles, kept.order, kept.block, k, n)
    for k in range(len(kept.topic)):
        kept.topic[k] = k
    kept.state[_LENGTH] = length
    kept.state[_ACTIVE] = len(kept.topic)


@inline
def spread(kept: Kept, side: np.ndarray, slope: np.ndarray, tolerance: float) -> None:
    """The derivative of the units' log evidence by the document's side. A value that is skipped keeps its last."""
    topic = kept.topic
    length = kept.state[_LENGTH]
    active = kept.state[_ACTIVE]
    inverse = 1 / greatest(side)
    for slot in range(active):
        kept.theta[slot] = max(side[topic[slot]] * inverse, _FLOOR)
        slope[topic[slot]] = 0
    for slot in range(active, min(active + 3, len(topic))):
        kept.theta[slot] = _FLOOR
    if divide_counts(kept, active, length) * _SMALLEST_NORMALISER > 1:
        for n in range(length):
            if kept.ratio[n] * _SMALLEST_NORMALISER > kept.n_dw[n]:  # float32 cannot serve this unit
                kept.ratio[n] = 0
                ratio = kept.n_dw[n] / dot(side, kept.doubles[n])
                for slot in range(active):
                    slope[topic[slot]] += ratio * kept.doubles[n, topic[slot]]
    sum_ratios(kept, active, length)
    kept.state[_WAS_WHOLE] = active == len(topic)
    for slot in range(active - 1, -1, -1):
        value = topic[slot]
        slope[value] += kept.sums[slot] * inverse
        if side[value] * slope[value] <= _NEGLIGIBLE * tolerance and active > 1:
            active -= 1
            topic[slot], topic[active] = topic[active], value
    kept.state[_ACTIVE] = active


@inline
def is_finished(kept: Kept, is_settled: bool, remaining: int) -> bool:
    """Every value is visited again before a document finishes."""
    if is_settled or remaining <= 1:
        kept.state[_ACTIVE] = len(kept.topic)
    return is_settled and kept.state[_WAS_WHOLE] == 1


@inline
def update(gamma: np.ndarray, prior: np.ndarray, counts: np.ndarray, shape: Shape, d: int) -> float:
    """gamma = prior + counts, which are then cleared. Returns the total change."""
    size = shape[0] * shape[1] * shape[2]
    change = splat(np.float32(0))
    for k in range(d * size, (d + 1) * size, LANES):
        own = load(counts, k)
        new = load(prior, k) + to_single(where_positive(own - 1e-30, own, 0))
        change += absolute(new - load(gamma, k))
        store(gamma, k, new)
        store(counts, k, splat(0.0))
    return total(change)


@inline
def _log_weight(gamma: Any, plug_in: bool) -> Any:
    gamma = maximum(gamma, 1e-30)
    return log(gamma) if plug_in else digamma(gamma)


@inline
def _weigh(gamma: np.ndarray, weights: np.ndarray, k: int, log_total: Any, plug_in: bool) -> None:
    own = load(gamma, k)
    store(weights, k, from_roots(where_positive(own, root(_log_weight(own, plug_in) - log_total), 0)))


@kernel
def weigh_rows(gamma: np.ndarray, weights: np.ndarray, shape: Shape, d: int, plug_in: bool) -> None:
    """exp E[log x], or the mean if `plug_in`."""
    n_lines = shape[0] * shape[1]
    length = shape[2]
    for first in range(d * n_lines * length, (d + 1) * n_lines * length, length):
        sums = splat(np.float32(0))
        for k in range(first, first + length, LANES):
            sums += load(gamma, k)
        log_total = _log_weight(splat(total(sums)), plug_in)
        for k in range(first, first + length, LANES):
            _weigh(gamma, weights, k, log_total, plug_in)


@kernel
def weigh_columns(gamma: np.ndarray, weights: np.ndarray, shape: Shape, d: int, plug_in: bool) -> None:
    n_groups, n_lines, length = shape
    size = n_lines * length
    for group in range(d * n_groups, (d + 1) * n_groups):
        for first in range(group * size, group * size + length, LANES):
            sums = splat(np.float32(0))
            for k in range(first, first + size, length):
                sums += load(gamma, k)
            log_total = _log_weight(sums, plug_in)
            for k in range(first, first + size, length):
                _weigh(gamma, weights, k, log_total, plug_in)
