"""CVB0, with a program for each tile of a diagonal's pairs. All read the counts as they stood when it began."""

import torch
import triton
import triton.language as tl

from ..soft_counts import SoftCounts
from .tiles import tile_shape


def cvb0_sweep(state: SoftCounts) -> float:
    shape, tables = tile_shape(state.n_topics), (state.doc_table, state.word_table)
    moved, pairs = torch.empty_like(state.count), (state.document, state.word, state.count, state.phi)
    for diagonal in map(state.blocks.diagonal, range(state.blocks.size)):
        doc_change, word_change = map(torch.zeros_like, tables)
        arrays = *pairs, *tables, state.totals.float(), doc_change, word_change, moved
        grid = (triton.cdiv(diagonal.stop - diagonal.start, shape["PAIRS"]),)
        _update[grid](diagonal.start, diagonal.stop, *arrays, state.phi.shape[1], *state.floors, **shape)
        state.doc_table += doc_change
        state.word_table += word_change
        state.totals += doc_change.sum(0, dtype=torch.float64)
    return float(moved.sum(dtype=torch.float64)) / 2


@triton.jit(do_not_specialize=["first", "last"])
def _update(
    first: tl.tensor,
    last: tl.tensor,
    document: tl.tensor,
    word: tl.tensor,
    n_dw: tl.tensor,
    phi: tl.tensor,
    doc_table: tl.tensor,
    word_table: tl.tensor,
    totals: tl.tensor,
    doc_change: tl.tensor,
    word_change: tl.tensor,
    moved: tl.tensor,
    width: tl.tensor,
    alpha_floor: tl.tensor,
    eta_floor: tl.tensor,
    TOPICS: tl.constexpr,
    PAIRS: tl.constexpr,
) -> None:
    pair, k = first + tl.program_id(0).to(tl.int64) * PAIRS + tl.arange(0, PAIRS), tl.arange(0, TOPICS)[None, :]
    exists = pair < last
    inside, own = exists[:, None] & (k < width), pair[:, None] * width + k
    by_document = tl.load(document + pair, exists, 0)[:, None] * width + k
    by_word = tl.load(word + pair, exists, 0)[:, None] * width + k

    old = tl.load(phi + own, inside, 0.0)
    in_document = tl.maximum(tl.load(doc_table + by_document, inside, 1.0) - old, alpha_floor)
    in_topic = tl.maximum(tl.load(word_table + by_word, inside, 1.0) - old, eta_floor)
    weights = in_document * in_topic / tl.maximum(tl.load(totals + k, k < width, float("inf")) - old, eta_floor)
    new = weights * (1 / tl.sum(weights, 1))[:, None]

    change = tl.load(n_dw + pair, exists, 0.0)[:, None] * (new - old)
    tl.store(phi + own, new, inside)
    tl.atomic_add(doc_change + by_document, change, inside, sem="relaxed")
    tl.atomic_add(word_change + by_word, change, inside, sem="relaxed")
    tl.store(moved + pair, tl.sum(tl.abs(change), 1), exists)
