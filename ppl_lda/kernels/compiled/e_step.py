"""The E-step in two phases: documents converge in parallel, then words collect their counts in parallel.

A document's word rows are gathered once into a topic-major block, so that both products run along words.
Topics whose gamma has fallen to alpha are skipped, and all are visited again before the document finishes.
Each word adds up its documents in order, so the result does not depend on the thread count.
"""

import math
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..layout import LANES, padded
from ..pairs import Pairs
from ..reference.e_step import pair_counts, smallest_normaliser
from ..threads import even_ranges, parallel, queues
from .jit import aligned, as_array, inline, kernel
from .lanes import prefetch, take_next
from .simd import absolute, largest, load, load_part, maximum, splat, store, total, transpose_tile
from .special import digamma, floored_exp, log
from .weights import weights

# Topics are handled four at a time, which keeps four independent sums in flight.
_GROUP = 4
# A topic is skipped once it holds fewer tokens than this share of the tolerance.
_NEGLIGIBLE = 0.25
_SMALLEST_NORMALISER = smallest_normaliser(torch.float32)


class Documents(NamedTuple):
    """The batch. `gamma` is updated; `theta` and `ratio` (n_dw / normaliser; 0 if stranded) are written."""

    starts: np.ndarray
    word: np.ndarray
    n_dw: np.ndarray
    alpha: np.ndarray
    gamma: np.ndarray
    theta: np.ndarray
    ratio: np.ndarray
    has_stranded: np.ndarray

    @classmethod
    def of(cls, pairs: Pairs, alpha: Tensor, gamma: Tensor) -> "Documents":
        n_documents, n_topics = gamma.shape
        return cls(
            starts=pairs.starts.numpy(),
            word=pairs.word.numpy(),
            n_dw=as_array(pairs.count),
            alpha=as_array(alpha),
            gamma=as_array(gamma).copy(),
            theta=aligned(n_documents, padded(n_topics)),
            ratio=aligned(len(pairs.word)),
            has_stranded=np.zeros(n_documents, bool),
        )

    def stranded(self, rows: np.ndarray) -> Tensor:
        """The positions of these documents' stranded pairs."""
        found = [np.empty(0, np.int64)]
        for d in rows[self.has_stranded[rows]]:
            start, end = self.starts[d : d + 2]
            found.append(start + np.flatnonzero(self.ratio[start:end] == 0))
        return torch.from_numpy(np.concatenate(found))


class _Scratch(NamedTuple):
    """One document. Slot i of the per-topic arrays is for topic `topic[i]`; the active topics come first."""

    block: np.ndarray
    word: np.ndarray
    n_dw: np.ndarray
    ratio: np.ndarray
    topic: np.ndarray
    alpha: np.ndarray
    gamma: np.ndarray
    log_theta: np.ndarray
    theta: np.ndarray
    sums: np.ndarray
    phi: np.ndarray
    stranded: np.ndarray

    @classmethod
    def empty(cls, width: int, most_words: int) -> "_Scratch":
        # An odd number of vectors per row keeps the block's rows out of each other's cache sets.
        length = padded(most_words) | LANES
        per_word = aligned(length, dtype=np.int64), *aligned(2, length)
        per_topic = np.empty(width, np.int64), *aligned(7, width)
        return cls(aligned(width, length), *per_word, *per_topic)


def e_step(
    pairs: Pairs,
    log_topics: Tensor,
    alpha: Tensor,
    gamma: Tensor,
    iterations: int,
    tolerance: float,
    scale: float = 1.0,
    plug_in: bool = False,
) -> tuple[Tensor, Tensor]:
    log_beta = as_array(log_topics.T)
    beta, _ = weights(torch.from_numpy(log_beta))
    n_words, width = beta.shape
    documents = Documents.of(pairs, alpha, gamma)
    rows = np.arange(len(gamma))
    converger(documents, log_beta, beta, iterations, tolerance, plug_in)(rows)

    counts = aligned(n_words, width)
    tasks = even_ranges(n_words, width * (1 + len(pairs.word) // n_words))
    parallel(_collect, tasks, rows, documents, beta, np.float32(scale), counts)
    gamma = torch.from_numpy(documents.gamma)
    by_word = torch.from_numpy(counts[:, : len(log_topics)])
    if len(stranded := documents.stranded(rows)):
        by_word.index_add_(0, pairs.word[stranded], scale * pair_counts(pairs, stranded, log_topics, gamma, plug_in))
    return gamma, by_word.T


def converger(
    documents: Documents, log_beta: np.ndarray, beta: np.ndarray, iterations: int, tolerance: float, plug_in: bool
) -> Callable[[np.ndarray], None]:
    """A function that converges the documents at some rows, under whatever the two tables then hold."""
    width = beta.shape[1]
    sizes = np.diff(documents.starts)
    spare: SimpleQueue[_Scratch] = SimpleQueue()

    def work(queue: np.ndarray, last: int, rows: np.ndarray) -> None:
        try:
            scratch = spare.get_nowait()
        except Empty:
            scratch = _Scratch.empty(width, int(sizes.max()))
        _converge(queue, rows[:last], documents, scratch, log_beta, beta, iterations, float(tolerance), plug_in)
        spare.put(scratch)

    def converge(rows: np.ndarray) -> None:
        starts = np.concatenate([[0], sizes[rows].cumsum()])
        parallel(work, queues(starts, 4 * width), rows)

    return converge


@kernel
def _converge(
    queue: np.ndarray,
    rows: np.ndarray,
    documents: Documents,
    scratch: _Scratch,
    log_beta: np.ndarray,
    beta: np.ndarray,
    iterations: int,
    tolerance: float,
    plug_in: bool,
) -> None:
    n_topics = documents.gamma.shape[1]
    while True:
        at = take_next(queue)
        if at >= len(rows):
            return
        d = rows[at]
        length = _gather(d, documents, scratch, beta)
        active, remaining = n_topics, iterations
        while True:
            _weigh_topics(scratch, active, plug_in)
            has_stranded = divide_counts(scratch, active, length) * _SMALLEST_NORMALISER > 1
            if has_stranded:
                _place_stranded(scratch, log_beta, active, length)
            if remaining == 0:
                break
            settled = _update_gamma(scratch, active, length) < tolerance * n_topics
            remaining -= 1
            if settled and active == n_topics:
                remaining = 0
            active = n_topics if settled or remaining <= 1 else _skip_unused(scratch, active, _NEGLIGIBLE * tolerance)

        documents.has_stranded[d] = has_stranded
        documents.theta[d] = 0
        for slot in range(n_topics):
            documents.gamma[d, scratch.topic[slot]] = scratch.gamma[slot]
            documents.theta[d, scratch.topic[slot]] = scratch.theta[slot]
        start = documents.starts[d]
        for n in range(documents.starts[d + 1] - start):
            documents.ratio[start + n] = scratch.ratio[n]


@inline
def _gather(d: int, documents: Documents, scratch: _Scratch, beta: np.ndarray) -> int:
    """Fill the scratch with document d, and return its padded number of distinct words."""
    start = documents.starts[d]
    distinct = documents.starts[d + 1] - start
    length = -(-distinct // LANES) * LANES
    for n in range(length):
        scratch.word[n] = documents.word[start + min(n, distinct - 1)]
        scratch.n_dw[n] = documents.n_dw[start + n] if n < distinct else 0
    for n in range(0, length, LANES):
        for k in range(0, beta.shape[1], LANES):
            for upcoming in scratch.word[n + LANES : min(n + 2 * LANES, distinct)]:
                prefetch(beta, (upcoming, k))
            transpose_tile(beta, scratch.word, scratch.block, k, n)
    for k in range(0, beta.shape[1], LANES):
        store(scratch.alpha, k, load_part(documents.alpha, (d, k), 1))
        store(scratch.gamma, k, load_part(documents.gamma, (d, k), 1))
    for k in range(beta.shape[1]):
        scratch.topic[k] = k
    return length


@inline
def _weigh_topics(scratch: _Scratch, active: int, plug_in: bool) -> None:
    """theta = exp(psi(gamma)), shifted; the slots after the active ones get the smallest weight."""
    live = scratch.log_theta[:active]
    top = splat(np.float32(-np.inf))
    for k in range(0, active, LANES):
        gamma = load(scratch.gamma, k)
        store(scratch.log_theta, k, log(gamma) if plug_in else digamma(gamma))
        top = maximum(top, load_part(live, k, -np.inf))
    shift = largest(top)
    for k in range(0, active, LANES):
        store(scratch.theta, k, floored_exp(load_part(live, k, -np.inf) - shift))
        store(scratch.stranded, k, splat(np.float32(0)))


@inline
def divide_counts(scratch: Any, active: int, length: int) -> float:
    """ratio_w = n_w / sum_k theta_k beta_kw. Returns the largest."""
    block, topic, theta, ratio = scratch.block, scratch.topic, scratch.theta, scratch.ratio
    top = splat(np.float32(0))
    for i in range(0, active, _GROUP):
        a, b, c, d = topic[i], topic[i + 1], topic[i + 2], topic[i + 3]
        theta_a, theta_b, theta_c, theta_d = theta[i], theta[i + 1], theta[i + 2], theta[i + 3]
        for n in range(0, length, LANES):
            sums = load(ratio, n) if i else splat(np.float32(0))
            sums = sums + theta_a * load(block, (a, n)) + theta_b * load(block, (b, n))
            sums = sums + theta_c * load(block, (c, n)) + theta_d * load(block, (d, n))
            if i + _GROUP >= active:
                sums = load(scratch.n_dw, n) / sums
                top = maximum(top, sums)
            store(ratio, n, sums)
    return largest(top)


@inline
def _place_stranded(scratch: _Scratch, log_beta: np.ndarray, active: int, length: int) -> None:
    """Take the stranded words out of `ratio`, and add up their tokens by topic in log space."""
    log_theta, topic, phi = scratch.log_theta, scratch.topic, scratch.phi
    for n in range(length):
        if scratch.ratio[n] * _SMALLEST_NORMALISER <= scratch.n_dw[n]:
            continue
        scratch.ratio[n] = 0
        w, shift, normaliser = scratch.word[n], -np.inf, 0.0
        for slot in range(active):
            shift = max(shift, np.float64(log_theta[slot]) + log_beta[w, topic[slot]])
        for slot in range(active):
            phi[slot] = math.exp(log_theta[slot] - shift + log_beta[w, topic[slot]])
            normaliser += phi[slot]
        for slot in range(active):
            scratch.stranded[slot] += scratch.n_dw[n] * phi[slot] / normaliser


@inline
def sum_ratios(scratch: Any, active: int, length: int) -> None:
    """sums_k = sum_w ratio_w beta_kw."""
    block, topic, sums = scratch.block, scratch.topic, scratch.sums
    for i in range(0, active, _GROUP):
        a, b, c, d = topic[i], topic[i + 1], topic[i + 2], topic[i + 3]
        sum_a = sum_b = sum_c = sum_d = splat(np.float32(0))
        for n in range(0, length, LANES):
            ratio = load(scratch.ratio, n)
            sum_a += ratio * load(block, (a, n))
            sum_b += ratio * load(block, (b, n))
            sum_c += ratio * load(block, (c, n))
            sum_d += ratio * load(block, (d, n))
        sums[i], sums[i + 1], sums[i + 2], sums[i + 3] = total(sum_a), total(sum_b), total(sum_c), total(sum_d)


@inline
def _update_gamma(scratch: _Scratch, active: int, length: int) -> float:
    """gamma_k = alpha_k + theta_k sum_w ratio_w beta_kw + stranded_k. Returns the total change."""
    sum_ratios(scratch, active, length)
    sums = scratch.sums
    change = splat(np.float32(0))
    for k in range(0, active, LANES):
        tokens = load(scratch.theta, k) * load_part(sums[:active], k, 0) + load(scratch.stranded, k)
        gamma = load(scratch.alpha, k) + tokens
        change += absolute(gamma - load_part(scratch.gamma[:active], k, gamma))
        store(scratch.gamma, k, gamma)
    return total(change)


@inline
def _skip_unused(scratch: _Scratch, active: int, negligible: float) -> int:
    """Move the topics that hold no tokens behind the active ones, and return how many stay."""
    gamma, alpha, topic = scratch.gamma, scratch.alpha, scratch.topic
    for slot in range(active - 1, -1, -1):
        if gamma[slot] - alpha[slot] < negligible and active > 1:
            active -= 1
            gamma[slot], gamma[active] = gamma[active], gamma[slot]
            alpha[slot], alpha[active] = alpha[active], alpha[slot]
            topic[slot], topic[active] = topic[active], topic[slot]
    return active


@kernel
def add_ratios(first: int, last: int, rows: np.ndarray, documents: Documents, sums: np.ndarray) -> None:
    """sums_wk += sum_d ratio_dw theta_dk, over the documents at `rows`, for the words from `first` to `last`."""
    starts = documents.starts
    word = documents.word
    for d in rows:
        pair = starts[d] + np.searchsorted(word[starts[d] : starts[d + 1]], first)
        while pair < starts[d + 1] and word[pair] < last:
            w = word[pair]
            ratio = documents.ratio[pair]
            for k in range(0, sums.shape[1], LANES):
                store(sums, (w, k), load(sums, (w, k)) + ratio * load(documents.theta, (d, k)))
            pair += 1


@kernel
def _collect(
    first: int, last: int, rows: np.ndarray, documents: Documents, beta: np.ndarray, scale: float, counts: np.ndarray
) -> None:
    """counts_wk = scale beta_kw sum_d ratio_dw theta_dk, for the words from `first` to `last`."""
    counts[first:last] = 0
    add_ratios(first, last, rows, documents, counts)
    for w in range(first, last):
        for k in range(0, beta.shape[1], LANES):
            store(counts, (w, k), scale * load(counts, (w, k)) * load(beta, (w, k)))
