"""Gibbs sampling over the topics that a word has tokens in, which is fastest when there are many topics.

A weight is coefficient x n_wk, which is zero for most topics, plus coefficient x eta, whose sum is kept up to date
(Yao, Mimno and McCallum, 2009). The scan keeps to its own rows, since the whole of n_wk is too large for any cache.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..layout import LANES
from .cells import AHEAD, Cell, Chain, advance, coefficient, enter_document, move, search_sums
from .jit import aligned, inline, kernel
from .lanes import first_equal, gather, prefetch, to_float
from .simd import load, splat, store, total


class WordRows(NamedTuple):
    """The nonzero part of n_wk. Word w has `spans[w, 1]` entries from `spans[w, 0]` on, and then counts of zero."""

    spans: np.ndarray
    topics: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, n_wk: np.ndarray, frequency: np.ndarray) -> "WordRows":
        room = -(-np.minimum(frequency, n_wk.shape[1]) // LANES) * LANES
        word, topic = np.divmod(np.flatnonzero(n_wk != 0), n_wk.shape[1])
        starts, sizes = room.cumsum() - room, np.bincount(word, minlength=len(n_wk))
        entries = aligned(2, room.sum(), dtype=np.int32)
        entries[:] = 0
        entries[:, (starts - sizes.cumsum() + sizes)[word] + np.arange(len(word))] = topic, n_wk[word, topic]
        return cls(np.c_[starts, sizes], *entries)


@kernel
def write_counts(first: int, last: int, rows: WordRows, n_wk: np.ndarray) -> None:
    """Bring these words' part of the whole table up to date."""
    for w in range(first, last):
        n_wk[w] = 0
        start, size = rows.spans[w]
        for slot in range(start, start + size):
            n_wk[w, rows.topics[slot]] = rows.counts[slot]


@kernel
def scan_sparse(
    first: int, last: int, segments: np.ndarray, key: int, cell: Cell, chain: Chain, rows: WordRows
) -> None:
    """Resample the tokens from `segments[0, d]` to `segments[1, d]` of each document d."""
    coefficients, bits, gain = cell.coefficients, np.uint64(key), 1.0
    for d in range(first, last):
        if segments[0, d] == segments[1, d]:
            continue
        n_dk, alpha, coefficient_sum = enter_document(d, segments, cell, chain)
        for i in range(np.uint32(segments[0, d]), np.uint32(segments[1, d])):
            _fetch(chain, rows, np.uint64(min(i + AHEAD, len(chain.z) - 1)))
            w, old = np.uint32(chain.word[i]), np.uint32(chain.z[i])
            start, size, eta, cached = rows.spans[w, 0], rows.spans[w, 1], chain.eta[w], coefficients[old]
            coefficients[old], sums = 0, splat(np.float32(0))
            for k in range(0, size, LANES):
                sums += gather(coefficients, load(rows.topics, start + k)) * to_float(load(rows.counts, start + k))
                store(cell.running, k, sums)
            source = _find(rows.topics, start, start + size, old)
            left = rows.counts[source] - 1
            stay = (np.float32(left) + eta) * coefficient(cell, chain, n_dk, alpha, old, 1)
            used, smoothing = total(sums), eta * np.float32(coefficient_sum - cached)
            bits, uniform = advance(bits)
            target, found = uniform * (used + smoothing) - (np.float32(1) - uniform) * stay, -1

            if target >= used:
                found = search_sums(
                    cell.running, len(coefficients), _lane_sums(coefficients, cell.running), (target - used) / eta
                )
            elif target >= 0:
                slot = search_sums(cell.running, -(-size // LANES) * LANES, sums, target)
                found = rows.topics[start + slot] if slot >= 0 else -1
            coefficients[old] = cached
            if found >= 0:
                chain.z[i] = new = np.uint32(found)
                gain *= (_move_in_row(rows, w, source, new) + np.float64(eta)) / (left + np.float64(eta))
                coefficient_sum -= np.float64(cached) + coefficients[new]
                gain = move(cell, chain, n_dk, alpha, old, new, gain)
                coefficient_sum += np.float64(coefficients[old]) + coefficients[new]
    cell.gain[0] += math.log(gain)


@inline
def _fetch(chain: Chain, rows: WordRows, i: Any) -> None:
    w = np.uint32(chain.word[i])
    prefetch(rows.topics, rows.spans[w, 0])
    prefetch(rows.counts, rows.spans[w, 0])


@inline
def _lane_sums(weights: np.ndarray, running: np.ndarray) -> Any:
    sums = splat(np.float32(0))
    for k in range(0, len(weights), LANES):
        sums += load(weights, k)
        store(running, k, sums)
    return sums


@inline
def _move_in_row(rows: WordRows, w: Any, source: int, new: Any) -> int:
    """Returns the count that the new topic had."""
    topics, counts, start = rows.topics, rows.counts, rows.spans[w, 0]
    end = start + rows.spans[w, 1]
    place = _find(topics, start, end, new)
    if place == end and counts[source] == 1:
        topics[source] = new
        return 0
    before = counts[place]
    topics[place], counts[place], end = new, before + 1, max(end, place + 1)
    counts[source] -= 1
    if counts[source] == 0:
        end -= 1
        topics[source], counts[source] = topics[end], counts[end]
        counts[end] = 0
    rows.spans[w, 1] = end - start
    return before


@inline
def _find(topics: np.ndarray, start: int, end: int, topic: Any) -> int:
    """The topic's place in a row, or the row's end."""
    for k in range(start, end, LANES):
        column = first_equal(load(topics, k), np.int32(topic))
        if column < LANES:
            return min(k + column, end)
    return end
