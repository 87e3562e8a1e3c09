"""Collapsed Gibbs and CVB0 for any indexed model, in float64. From the same uniforms, Gibbs matches the reference."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from ..reads import Assignments, Expectations, Indexed, Reads
from ..reference.block_cvb0 import block_cvb0_sweep
from ..threads import even_ranges, parallel
from .exact_scans import draw
from .jit import inline, kernel

# A sweep returns to Python, which then sees Ctrl-C, after about this many weights.
_WEIGHTS_AT_ONCE = 20_000_000


class _Reads(NamedTuple):
    """`constants` is the exp of `log_constants`, shifted."""

    cell: np.ndarray
    row: np.ndarray
    pattern: np.ndarray
    cell_steps: np.ndarray
    row_steps: np.ndarray
    constant: np.ndarray
    log_constants: np.ndarray
    constants: np.ndarray


class _Model(NamedTuple):
    tokens: _Reads
    outer: _Reads
    n_c: int
    n_z: int
    entangled: bool


class _Chain(NamedTuple):
    """`mass` caches prior + count by cell, and `inverse` its reciprocal by row."""

    c: np.ndarray
    z: np.ndarray
    n_cell: np.ndarray
    n_row: np.ndarray
    prior_cell: np.ndarray
    prior_row: np.ndarray
    mass: np.ndarray
    inverse: np.ndarray


def derived_scan(state: Assignments, uniforms: Tensor) -> None:
    model, starts, pair, log_joint = _model(state.indexed), state.starts.numpy(), state.pair.numpy(), state.log_joint
    arrays = [x.numpy() for x in (state.c, state.z, state.n_cell, state.n_row, state.prior_cell, state.prior_row)]
    arrays += [arrays[2] + arrays[4], 1 / (arrays[3] + arrays[5])]
    scratch, cost = np.empty((len(log_joint), 2, max(model.n_c, model.n_z))), model.n_c + model.n_z

    def scan(first: int, last: int, units: tuple[int, int]) -> None:
        for at in range(first, last):
            chain, own = _Chain._make(array[at] for array in arrays), uniforms.numpy()[at]
            log_joint.numpy()[at] += _scan(*units, starts, pair, model, chain, own, *scratch[at])

    for units in _pieces(starts, cost):
        parallel(scan, even_ranges(len(log_joint), cost * len(pair)), units)


def derived_cvb0_sweep(state: Expectations) -> float:
    if state.indexed.n_c > 1:
        return block_cvb0_sweep(state)
    reads, count, phi = _model(state.indexed).tokens, state.indexed.pairs.count.numpy(), state.phi.numpy()
    tables = [x.numpy() for x in (state.n_cell, state.n_row, state.prior_cell, state.prior_row)]
    pieces = _pieces(np.arange(len(phi) + 1), phi.shape[1])
    return sum(_update_pairs(*piece, count, phi, reads, *tables, np.empty(phi.shape[1])) for piece in pieces)


def _pieces(starts: np.ndarray, cost: int) -> Iterator[tuple[int, int]]:
    step = _WEIGHTS_AT_ONCE // cost + 1
    return pairwise(sorted({0, *starts.searchsorted(np.arange(step, starts[-1], step)).tolist(), len(starts) - 1}))


def _model(indexed: Indexed) -> _Model:
    def arrays(reads: Reads) -> _Reads:
        return _Reads._make(x.contiguous().numpy() for x in (*reads, reads.log_constants.softmax(1)))

    if "numba" not in indexed.prepared:
        own = indexed.n_c, indexed.n_z, indexed.entangled
        indexed.prepared["numba"] = _Model(arrays(indexed.tokens), arrays(indexed.outer), *own)
    return indexed.prepared["numba"]


@inline
def _place(reads: _Reads, unit: Any, f: int, value: Any) -> tuple[Any, Any]:
    pattern, value = np.uint32(reads.pattern[unit, f]), np.uint64(value)
    cell, row = (
        reads.cell[unit, f] + reads.cell_steps[pattern, value],
        reads.row[unit, f] + reads.row_steps[pattern, value],
    )
    return np.uint64(max(cell, 0)), np.uint64(max(row, 0))


@inline
def _count(chain: _Chain, reads: _Reads, unit: Any, value: Any, change: int) -> None:
    """Put a unit's reads into the counts, or take them out."""
    for f in range(reads.cell.shape[1]):
        cell, row = _place(reads, unit, f, value)
        chain.n_cell[cell] += change
        chain.n_row[row] += change
        chain.mass[cell] = chain.n_cell[cell] + chain.prior_cell[cell]
        chain.inverse[row] = 1 / (chain.n_row[row] + chain.prior_row[row])


@inline
def _try(chain: _Chain, reads: _Reads, unit: Any, value: Any, change: int) -> float:
    """The same for a trial that will be undone, so the caches stay. Going in, it gives the reads' probability."""
    above = below = 1.0
    for f in range(reads.cell.shape[1]):
        cell, row = _place(reads, unit, f, value)
        above *= chain.n_cell[cell] + chain.prior_cell[cell]
        below *= chain.n_row[row] + chain.prior_row[row]
        chain.n_cell[cell] += change
        chain.n_row[row] += change
    return above / below


@inline
def _count_unit(chain: _Chain, model: _Model, d: int, pair: np.ndarray, z: np.ndarray, change: int) -> None:
    _count(chain, model.outer, d, chain.c[d], change)
    for i in range(len(z)):
        _count(chain, model.tokens, np.uint64(pair[i]), chain.c[d] * model.n_z + z[i], change)


@inline
def _weigh_unit(chain: _Chain, model: _Model, d: int, pair: np.ndarray, z: np.ndarray, c: int) -> float:
    """The log probability of an outer unit and all its tokens, which are out of the counts, at the value c."""
    product, log = _try(chain, model.outer, d, c, 1), model.outer.log_constants[model.outer.constant[d], c]
    for i in range(len(z)):
        unit, value = np.uint64(pair[i]), np.uint64(c * model.n_z + z[i])
        product *= _try(chain, model.tokens, unit, value, 1)
        log += model.tokens.log_constants[np.uint32(model.tokens.constant[unit]), value]
        if product < 1e-150:
            log, product = log + math.log(product), 1.0
    _try(chain, model.outer, d, c, -1)
    for i in range(len(z)):
        _try(chain, model.tokens, np.uint64(pair[i]), c * model.n_z + z[i], -1)
    return log + math.log(product)


@inline
def _resample_unit(
    chain: _Chain, model: _Model, d: int, pair: np.ndarray, z: np.ndarray, uniform: float, logs: Any, weights: Any
) -> float:
    old, top = chain.c[d], -np.inf
    _count_unit(chain, model, d, pair, z, -1)
    for c in range(model.n_c):
        logs[c] = _weigh_unit(chain, model, d, pair, z, c)
        top = max(top, logs[c])
    for c in range(model.n_c):
        weights[c] = math.exp(logs[c] - top)
    chain.c[d] = new = draw(weights, weights, uniform) if top > -np.inf else old
    _count_unit(chain, model, d, pair, z, 1)
    return logs[new] - logs[old]


@inline
def _weigh_token(chain: _Chain, model: _Model, unit: Any, first: int, weights: np.ndarray) -> None:
    reads, constant = model.tokens, np.uint32(model.tokens.constant[unit])
    for z in range(len(weights)):
        weights[z] = reads.constants[constant, np.uint64(first + z)]
    if model.entangled:
        for z in range(len(weights)):
            weights[z] *= _try(chain, reads, unit, first + z, 1)
            _try(chain, reads, unit, first + z, -1)
        return
    for f in range(reads.cell.shape[1]):
        for z in range(len(weights)):
            cell, row = _place(reads, unit, f, first + z)
            weights[z] *= chain.mass[cell] * chain.inverse[row]


@kernel
def _scan(
    first: int,
    last: int,
    starts: np.ndarray,
    pair: np.ndarray,
    model: _Model,
    chain: _Chain,
    uniforms: np.ndarray,
    weights: np.ndarray,
    cumulative: np.ndarray,
) -> float:
    """Returns the gain in the log joint."""
    gain, ratio, own = 0.0, 1.0, weights[: model.n_z]
    for d in range(first, last):
        if model.n_c > 1:
            pairs, z = pair[starts[d] : starts[d + 1]], chain.z[starts[d] : starts[d + 1]]
            gain += _resample_unit(chain, model, d, pairs, z, uniforms[d], weights, cumulative[: model.n_c])
        for i in range(starts[d], starts[d + 1] if model.n_z > 1 else 0):
            unit, offset, old = np.uint64(pair[i]), chain.c[d] * model.n_z, chain.z[i]
            _count(chain, model.tokens, unit, offset + old, -1)
            _weigh_token(chain, model, unit, offset, own)
            chain.z[i] = new = draw(own, cumulative, uniforms[len(chain.c) + i])
            _count(chain, model.tokens, unit, offset + new, 1)
            ratio *= own[new] / own[old]
            if not 1e-100 < ratio < 1e100:
                gain, ratio = gain + math.log(ratio), 1.0
    return gain + math.log(ratio)


@inline
def _add(reads: _Reads, unit: int, amounts: np.ndarray, n_cell: np.ndarray, n_row: np.ndarray) -> None:
    for f in range(reads.cell.shape[1]):
        for z in range(len(amounts)):
            cell, row = _place(reads, unit, f, z)
            n_cell[cell] += amounts[z]
            n_row[row] += amounts[z]


@kernel
def _update_pairs(
    first: int,
    last: int,
    count: np.ndarray,
    phi: np.ndarray,
    reads: _Reads,
    n_cell: np.ndarray,
    n_row: np.ndarray,
    prior_cell: np.ndarray,
    prior_row: np.ndarray,
    weights: np.ndarray,
) -> float:
    moved = 0.0
    for unit in range(first, last):
        for z in range(len(weights)):
            weights[z] = -phi[unit, z]
        _add(reads, unit, weights, n_cell, n_row)
        for z in range(len(weights)):
            weights[z] = reads.constants[reads.constant[unit], z]
        for f in range(reads.cell.shape[1]):
            for z in range(len(weights)):
                cell, row = _place(reads, unit, f, z)
                weights[z] *= (max(n_cell[cell], 0.0) + prior_cell[cell]) / (max(n_row[row], 0.0) + prior_row[row])
        inverse = 1 / weights.sum()
        for z in range(len(weights)):
            old, phi[unit, z] = np.float64(phi[unit, z]), weights[z] * inverse
            change = count[unit] * (phi[unit, z] - old)
            weights[z], moved = old + change, moved + abs(change) / 2
        _add(reads, unit, weights, n_cell, n_row)
    return moved
