"""CVB0 for documents that have a response. As in plain CVB0, a cell reads the counts that its diagonal began with."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..layout import LANES
from ..quadratic import Quadratic
from ..soft_counts import SoftCounts
from ..threads import parallel
from .jit import aligned, as_array, inline, kernel
from .responses import Padded, add_times, dot
from .simd import absolute, largest, load, maximum, splat, store, total
from .special import floored_exp

# Below this many entries a diagonal takes less time than waking a thread.
_WORTH_THREADS = 100_000


class _Arrays(NamedTuple):
    document: np.ndarray
    word: np.ndarray
    n_dw: np.ndarray
    phi: np.ndarray
    doc_table: np.ndarray
    word_table: np.ndarray
    word_change: np.ndarray
    steps: np.ndarray


class _Scratch(NamedTuple):
    """One cell's rows over the topics. `doc_tilt` is a token's tilt if it is not taken out of the counts."""

    weights: np.ndarray
    doc_tilt: np.ndarray
    doc_change: np.ndarray
    total_change: np.ndarray
    moved: np.ndarray


def response_cvb0_sweep(state: SoftCounts, response: Quadratic, steps: Tensor) -> float:
    size = state.blocks.size
    word_change = aligned(*state.word_table.shape)
    word_change[:] = 0
    tensors = (state.document, state.word, state.count, state.phi, state.doc_table, state.word_table)
    arrays = _Arrays._make([*(tensor.numpy() for tensor in tensors), word_change, as_array(steps)])
    quadratic = Padded.of(response)
    memory = aligned(size, len(_Scratch._fields), state.phi.shape[1])
    scratches = [_Scratch(*rows) for rows in memory]
    moved = 0.0
    for diagonal in range(size):
        memory[:] = 0
        cells = [(*cell, own) for cell, own in zip(state.blocks.cells(diagonal), scratches, strict=True)]
        shared = (arrays, quadratic, as_array(state.totals), *state.floors)
        if state.phi.numel() > _WORTH_THREADS * size:
            parallel(_update_cell, cells, *shared)
        else:
            for cell in cells:
                _update_cell(*cell, *shared)
        state.totals.numpy()[:] += np.sum([own.total_change for own in scratches], 0, dtype=float)
        moved += np.sum([own.moved for own in scratches], dtype=float) / 2
    return moved


@kernel
def _update_cell(
    first: int,
    last: int,
    words: np.ndarray,
    scratch: _Scratch,
    arrays: _Arrays,
    response: Padded,
    totals: np.ndarray,
    alpha_floor: float,
    eta_floor: float,
) -> None:
    document, word, n_dw, phi, doc_table, word_table, word_change, steps = arrays
    weights, doc_tilt, doc_change, total_change, _ = scratch
    width = len(totals)
    moved = splat(np.float32(0))
    for pair in range(first, last):
        d = document[pair]
        w = word[pair]
        if pair == first or document[pair - 1] != d:
            _tilt_document(doc_tilt, response, d, doc_table[d], weights)

        for k in range(0, width, LANES):
            store(weights, k, load(doc_tilt, k))
        for r in range(response.curvature.shape[1]):
            direction = response.direction[d, r]
            add_times(weights, -response.curvature[d, r] * dot(direction, phi[pair]), direction)
        top = load(weights, 0)
        for k in range(LANES, width, LANES):
            top = maximum(top, load(weights, k))
        shift = largest(top)

        normaliser = splat(np.float32(0))
        for k in range(0, width, LANES):
            old = load(phi, (pair, k))
            in_document = maximum(load(doc_table, (d, k)) - old, alpha_floor)
            in_topic = maximum(load(word_table, (w, k)) - old, eta_floor)
            weight = in_document * in_topic / maximum(load(totals, k) - old, eta_floor)
            weight = weight * floored_exp(load(weights, k) - shift)
            store(weights, k, weight)
            normaliser += weight
        inverse = np.float32(1) / total(normaliser)
        for k in range(0, width, LANES):
            old = load(phi, (pair, k))
            way = load(weights, k) * inverse - old
            change = (n_dw[pair] * steps[d]) * way
            store(phi, (pair, k), old + steps[d] * way)
            store(doc_change, k, load(doc_change, k) + change)
            store(word_change, (w, k), load(word_change, (w, k)) + change)
            moved += n_dw[pair] * absolute(way)

        if pair + 1 == last or document[pair + 1] != d:
            add_times(total_change, 1, doc_change)
            _apply(doc_change, doc_table[d])
    for w in words:
        _apply(word_change[w], word_table[w])
    store(scratch.moved, 0, moved)


@inline
def _tilt_document(tilt: np.ndarray, response: Padded, d: int, doc_row: np.ndarray, counts: np.ndarray) -> None:
    for k in range(0, len(tilt), LANES):
        store(tilt, k, load(response.slope, (d, k)) + 0.5 * load(response.diagonal, (d, k)))
        store(counts, k, maximum(load(doc_row, k), 0))  # a forbidden topic's entry is minus infinity
    for r in range(response.curvature.shape[1]):
        add_times(tilt, response.curvature[d, r] * dot(response.direction[d, r], counts), response.direction[d, r])


@inline
def _apply(change: np.ndarray, row: np.ndarray) -> None:
    add_times(row, 1, change)
    change[:] = 0
