"""What the dense and the sparse Gibbs scans share, within one cell of the grid.

A cell caches each topic's coefficient (n_dk + alpha_k) / (n_k + sum eta) for its current document. Most tokens keep
their topic, so that outcome is tried first, and the counts are written only when a token moves.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..layout import LANES
from .jit import inline
from .lanes import count_at_most, lane, prefetch, running_total, to_float
from .simd import load, load_part, splat, store, to_double, total

# How many tokens ahead a word's row is fetched.
AHEAD = 3


class Chain(NamedTuple):
    """`alpha` may have one row for all documents, and `eta` may be a vector over words."""

    word: np.ndarray
    z: np.ndarray
    n_dk: np.ndarray
    n_wk: np.ndarray
    alpha: np.ndarray
    eta: np.ndarray
    eta_total: np.ndarray


class Cell(NamedTuple):
    """A cell's own topic totals, its gain in the log joint apart from their terms, and padded scratch.

    `hole` is all ones but for a zero in the middle, so a slice of it leaves out any one topic.
    """

    n_k: np.ndarray
    gain: np.ndarray
    coefficients: np.ndarray
    running: np.ndarray
    hole: np.ndarray


@inline
def enter_document(d: int, segments: np.ndarray, cell: Cell, chain: Chain) -> tuple[np.ndarray, np.ndarray, float]:
    """Cache the coefficients. Returns the document's counts and prior, and the sum of the coefficients."""
    n_dk, alpha, sums = chain.n_dk[d], chain.alpha[min(d, len(chain.alpha) - 1)], splat(0.0)
    following = min(d + 1, len(chain.n_dk) - 1)
    for k in range(0, len(n_dk), LANES):
        if k + LANES <= len(n_dk):  # a masked load is slow
            in_document = to_float(load(n_dk, k)) + load(alpha, k)
            in_corpus = to_float(load(cell.n_k, k)) + load(chain.eta_total, k)
        else:
            in_document = to_float(load_part(n_dk, k, 0)) + load_part(alpha, k, 0)
            in_corpus = to_float(load_part(cell.n_k, k, 0)) + load_part(chain.eta_total, k, 1)
        coefficients = in_document / in_corpus
        store(cell.coefficients, k, coefficients)
        sums += to_double(coefficients)
        prefetch(chain.n_dk, (following, k))
    for i in range(segments[0, following], segments[0, following] + 3 * LANES, LANES):
        prefetch(chain.word, i)
        prefetch(chain.z, i)
    return n_dk, alpha, total(sums)


@inline
def coefficient(cell: Cell, chain: Chain, n_dk: np.ndarray, alpha: np.ndarray, k: Any, taken_out: int) -> Any:
    return (np.float32(n_dk[k] - taken_out) + alpha[k]) / (np.float32(cell.n_k[k] - taken_out) + chain.eta_total[k])


@inline
def advance(bits: Any) -> tuple[Any, Any]:
    """A linear congruential step, with Knuth's constants, and a float32 uniform from its top bits."""
    bits = bits * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return bits, np.float32(np.int32(bits >> np.uint64(40))) * np.float32(2**-24)


@inline
def search(weights: np.ndarray, lane_sums: Any, target: Any) -> int:
    """The index at which the weights, taken lane by lane, add up past `target`; -1 if rounding lands on none."""
    cumulative = running_total(lane_sums)
    found = column = min(count_at_most(cumulative, target), LANES - 1)
    running = lane(cumulative, column - 1) if column else np.float32(0)
    for k in range(0, len(weights) - LANES, LANES):
        running += weights[np.uint64(k + column)]
        found += LANES * (running <= target)
    return found if weights[np.uint64(found)] > 0 else -1


@inline
def search_sums(running: np.ndarray, length: int, lane_sums: Any, target: Any) -> int:
    """`search`, given each lane's running sums in place of its weights. No step then waits for the last."""
    cumulative = running_total(lane_sums)
    column = min(count_at_most(cumulative, target), LANES - 1)
    rest = max(target - lane(cumulative, (column - 1) % LANES) * np.float32(column > 0), np.float32(0))
    found = column
    for k in range(0, length, LANES):
        found += LANES * (running[np.uint64(k + column)] <= rest)
    return found if found < length else -1


@inline
def move(cell: Cell, chain: Chain, n_dk: np.ndarray, alpha: np.ndarray, old: Any, new: Any, gain: float) -> float:
    """Move a token's counts, but not its word's. `gain` is a running product, whose log is taken before overflow."""
    gain *= (n_dk[new] + np.float64(alpha[new])) / (n_dk[old] - 1 + np.float64(alpha[old]))
    for k, change in ((old, -1), (new, 1)):
        n_dk[k], cell.n_k[k] = n_dk[k] + change, cell.n_k[k] + change
        cell.coefficients[k] = coefficient(cell, chain, n_dk, alpha, k, 0)
    if 1e-200 < gain < 1e200:
        return gain
    cell.gain[0] += math.log(gain)
    return 1.0
