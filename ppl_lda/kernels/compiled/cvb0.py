"""CVB0 over a diagonal's cells in parallel. A cell reads the counts as they stood when the diagonal began."""

from typing import NamedTuple

import numpy as np

from ..layout import LANES
from ..soft_counts import SoftCounts
from ..threads import parallel
from .jit import aligned, as_array, inline, kernel
from .lanes import prefetch
from .simd import absolute, load, maximum, splat, store, total

# Below this many entries a diagonal takes less time than waking a thread.
_WORTH_THREADS = 200_000
# A word's rows are fetched this many pairs before they are needed.
_AHEAD = 2


class _Arrays(NamedTuple):
    document: np.ndarray
    word: np.ndarray
    n_dw: np.ndarray
    phi: np.ndarray
    doc_table: np.ndarray
    word_table: np.ndarray
    word_change: np.ndarray


def cvb0_sweep(state: SoftCounts) -> float:
    size, width = state.blocks.size, state.phi.shape[1]
    word_change = aligned(*state.word_table.shape)
    word_change[:] = 0
    tensors = (state.document, state.word, state.count, state.phi, state.doc_table, state.word_table)
    arrays = _Arrays._make([*(tensor.numpy() for tensor in tensors), word_change])
    # Per cell: its weights, its current document's change, its change in the totals, and the tokens moved.
    scratch = aligned(size, 4, width)
    moved = 0.0
    for diagonal in range(size):
        scratch[:] = 0
        cells = [(*cell, own) for cell, own in zip(state.blocks.cells(diagonal), scratch, strict=True)]
        shared = (arrays, as_array(state.totals), *state.floors)
        if state.phi.numel() > _WORTH_THREADS * size:
            parallel(_update_cell, cells, *shared)
        else:
            for cell in cells:
                _update_cell(*cell, *shared)
        state.totals.numpy()[:] += scratch[:, 2].sum(0, dtype=float)
        moved += scratch[:, 3].sum(dtype=float) / 2
    return moved


@kernel
def _update_cell(
    first: int,
    last: int,
    words: np.ndarray,
    scratch: np.ndarray,
    arrays: _Arrays,
    totals: np.ndarray,
    alpha_floor: float,
    eta_floor: float,
) -> None:
    document, word, n_dw, phi, doc_table, word_table, word_change = arrays
    weights, doc_change, total_change = scratch[0], scratch[1], scratch[2]
    moved = splat(np.float32(0))
    for pair in range(first, last):
        d, w = document[pair], word[pair]
        upcoming = word[min(pair + _AHEAD, last - 1)]
        normaliser = splat(np.float32(0))
        for k in range(0, len(totals), LANES):
            prefetch(word_table, (upcoming, k))
            prefetch(word_change, (upcoming, k))
            old = load(phi, (pair, k))
            in_document = maximum(load(doc_table, (d, k)) - old, alpha_floor)
            in_topic = maximum(load(word_table, (w, k)) - old, eta_floor)
            weight = in_document * in_topic / maximum(load(totals, k) - old, eta_floor)
            store(weights, k, weight)
            normaliser += weight
        inverse, tokens = np.float32(1) / total(normaliser), n_dw[pair]
        for k in range(0, len(totals), LANES):
            new = load(weights, k) * inverse
            change = tokens * (new - load(phi, (pair, k)))
            store(phi, (pair, k), new)
            store(doc_change, k, load(doc_change, k) + change)
            store(word_change, (w, k), load(word_change, (w, k)) + change)
            moved += absolute(change)
        if pair + 1 == last or document[pair + 1] != d:
            for k in range(0, len(totals), LANES):
                store(total_change, k, load(total_change, k) + load(doc_change, k))
            _apply(doc_change, doc_table[d])
    for w in words:
        _apply(word_change[w], word_table[w])
    store(scratch, (3, 0), moved)


@inline
def _apply(change: np.ndarray, row: np.ndarray) -> None:
    for k in range(0, len(row), LANES):
        store(row, k, load(row, k) + load(change, k))
        store(change, k, splat(np.float32(0)))
