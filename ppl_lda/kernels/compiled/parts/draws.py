"""Drawing from an array of weights, and turning one into a phi."""

from typing import Any

import numpy as np

from ...first_phi import HEAVY, SPREAD_OVER
from ...layout import LANES
from ..cells import advance, search
from ..jit import inline, kernel
from ..lanes import without
from ..simd import absolute, load, splat, store, total, where_positive

# Less than this is dropped from a phi, since arithmetic near the smallest float32 is very slow.
_NEGLIGIBLE = 1e-20


@inline
def draw(weights: np.ndarray, size: int, old: int, uniform: float) -> int:
    """If nothing has any weight, the old value stays."""
    target = 0.0
    for k in range(size):
        target += weights[k]
    if not target > 0:
        return old
    target *= uniform
    found = 0
    running = 0.0
    for k in range(size - 1):
        running += weights[k]
        found += running <= target
    return found


@inline
def draw_wide(weights: np.ndarray, old: int, stay: Any, uniform: Any) -> int:
    """The old value, whose weight is `stay`, is tried first, which lets the processor run ahead."""
    others = splat(np.float32(0))
    for k in range(0, len(weights), LANES):
        own = without(load(weights, k), old - k)
        store(weights, k, own)
        others += own
    target = uniform * total(others) - (np.float32(1) - uniform) * stay
    found = search(weights, others, target) if target >= 0 else -1
    return found if found >= 0 else old


@kernel
def scatter_at_random(weights: np.ndarray, count: float, key: int) -> None:
    """Put all the weight on one value, drawn by the weights; or, for a heavy pair, on a random mix of several.

    Until the end, a value that has been drawn keeps its weight and has a minus sign.
    """
    bits = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    whole = 0.0
    for k in range(len(weights)):
        whole += weights[k]
    for _ in range(SPREAD_OVER if count > HEAVY else 1):
        bits, uniform = advance(bits)
        target = uniform * whole
        for k in range(len(weights)):
            target -= abs(weights[k])
            if target < 0:
                weights[k] = -abs(weights[k])
                break
    for k in range(len(weights)):
        if weights[k] < 0:
            bits, uniform = advance(bits)
            weights[k] = -np.log(uniform + 2**-25)
        else:
            weights[k] = 0


@inline
def renew(phi: np.ndarray, weights: np.ndarray, count: float) -> float:
    """Set phi to the weights, normalised. They become what the counts lack, given that one token was taken out.

    Returns the number of tokens that moved.
    """
    sums = moved = splat(np.float32(0))
    for k in range(0, len(phi), LANES):
        sums += load(weights, k)
    inverse = np.float32(1) / total(sums)
    for k in range(0, len(phi), LANES):
        old = load(phi, k)
        new = load(weights, k) * inverse
        new = where_positive(new - _NEGLIGIBLE, new, 0)
        change = count * (new - old)
        store(phi, k, new)
        store(weights, k, old + change)
        moved += absolute(change)
    return total(moved) / 2
