"""SVI's steps for LDA, each in three phases: words are weighed, documents converge, and words take their counts.

Only the words of the minibatch are weighed, and only their counts are added or exchanged. The last phase also adds up
each topic's total, which the next step's weights need.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..layout import LANES, padded, unbroadcast
from ..pairs import Pairs
from ..reference.e_step import pair_counts
from ..reference.natural_steps import Step
from ..threads import one_queue, parallel, pieces
from .dirichlet import add_up_rows
from .e_step import Documents, add_ratios, converger
from .jit import aligned, as_array, inline, kernel
from .lanes import take_next
from .simd import largest, load, load_part, maximum, splat, store, store_part, to_double
from .special import Vector, digamma, floored_exp

# What an entry costs a phase, against the entries that `pieces` counts in.
_COST = 4
_WORDS_IN_CACHE = 32


class _Topics(NamedTuple):
    """Word-major tables, all padded but lambda. `eta` has one row if every word's is the same.

    `log_beta`, `beta` and `sums` hold for the words that are used. A word's counts are its beta times its sums.
    """

    lambda_: np.ndarray
    eta: np.ndarray
    log_beta: np.ndarray
    beta: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, lambda_: Tensor, eta: Tensor) -> "_Topics":
        n_topics, n_words = lambda_.shape
        distinct = as_array(unbroadcast(eta).T)
        priors = np.zeros((len(distinct), padded(n_topics)), np.float32)
        priors[:, :n_topics] = distinct
        tables = (aligned(n_words, padded(n_topics)) for _ in range(3))
        return cls(as_array(lambda_.T), priors, *tables)


class _Counts(NamedTuple):
    """Word w's are row `slots[w]` of `table` times that of `factors`, or its only one. A slot of -1 has none."""

    slots: np.ndarray
    table: np.ndarray
    factors: np.ndarray


def natural_steps(
    pairs: Pairs,
    steps: Sequence[Step],
    alpha: Tensor,
    gamma: Tensor,
    eta: Tensor,
    lambda_: Tensor,
    iterations: int,
    tolerance: float,
    add_up: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    documents = Documents.of(pairs, alpha, gamma)
    topics = _Topics.of(lambda_, eta)
    converge = converger(documents, topics.log_beta, topics.beta, iterations, tolerance, plug_in=False)
    n_words, width = topics.beta.shape
    n_topics = len(lambda_)
    offsets = np.full(width, np.inf, np.float32)  # so that the padding is never a word's largest
    cuts = pieces(n_words, _COST * width)
    totals = np.zeros((len(cuts), width))
    ends = np.array(cuts)
    parallel(add_up_rows, [(topics.lambda_[first:last], own) for (first, last), own in zip(cuts, totals, strict=True)])

    slots = _slots(steps[0].rows, documents, n_words)
    pool = _Pool(add_up, slots) if add_up else None
    for (rows, scale, rate), following in zip(steps, [*steps[1:], steps[0]], strict=True):
        words = np.flatnonzero(slots >= 0)
        offsets[:n_topics] = torch.from_numpy(totals.sum(0)[:n_topics]).digamma().numpy()
        parallel(_weigh, one_queue(len(words) * _COST * width), words, offsets, topics)
        converge(rows)
        if documents.has_stranded[rows].any():
            _add_stranded(pairs, rows, documents, topics)
        counts = _Counts(slots, topics.sums, topics.beta)
        slots = _slots(following.rows, documents, n_words)
        if pool:
            parallel(add_ratios, cuts, rows, documents, topics.sums)
            counts = pool.exchange(counts, n_topics, slots)
        uncollected = rows[:0] if pool else rows
        queue = one_queue(n_words * _COST * width)
        parallel(_move, queue, ends, totals, uncollected, documents, topics, counts, scale, rate)

    if not lambda_.T.is_contiguous():  # the steps were taken on a copy
        lambda_.copy_(torch.from_numpy(topics.lambda_).T)
    return torch.from_numpy(documents.gamma)


def _add_stranded(pairs: Pairs, rows: np.ndarray, documents: Documents, topics: _Topics) -> None:
    n_topics = topics.lambda_.shape[1]
    log_beta, beta, sums = (torch.from_numpy(own[:, :n_topics]) for own in (topics.log_beta, topics.beta, topics.sums))
    stranded = documents.stranded(rows)
    words = pairs.word[stranded]
    counts = pair_counts(pairs, stranded, log_beta.T, torch.from_numpy(documents.gamma), plug_in=False)
    sums.index_add_(0, words, counts / beta[words])


class _Pool:
    """Adds up the counts of several processes, for the words that any of them uses."""

    def __init__(self, add_up: Callable[[Tensor], Tensor], slots: np.ndarray) -> None:
        self.add_up = add_up
        self.words = np.flatnonzero(add_up(torch.from_numpy(slots >= 0).float()).numpy())

    def exchange(self, own: _Counts, n_topics: int, following: np.ndarray) -> _Counts:
        """The message also tells which words the following step uses, which saves it a round trip."""
        words = self.words
        size = len(words) * n_topics
        message = aligned(size + len(following) + LANES)
        _pack(words, n_topics, own, message)
        is_used = message[size:-LANES]
        is_used[:] = following >= 0
        self.add_up(torch.from_numpy(message[:-LANES]))
        self.words = np.flatnonzero(is_used > 0)
        slots = np.full_like(following, -1)
        slots[words] = np.arange(len(words))
        return _Counts(slots, message[:size].reshape(-1, n_topics), np.ones_like(own.factors[:1]))


@kernel
def _pack(words: np.ndarray, n_topics: int, counts: _Counts, packed: np.ndarray) -> None:
    """These words' counts, end to end: each row overwrites the padding of the last."""
    for at, w in enumerate(words):
        for k in range(0, n_topics, LANES):
            store(packed, at * n_topics + k, _count(counts, w, k))


@inline
def _count(counts: _Counts, w: int, k: int) -> Vector:
    slot = counts.slots[w]
    if slot < 0:
        return splat(np.float32(0))
    return load_part(counts.table, (slot, k), 0) * load(counts.factors, (min(slot, len(counts.factors) - 1), k))


def _slots(rows: np.ndarray, documents: Documents, n_words: int) -> np.ndarray:
    """Each word's own number if these documents use it, and otherwise -1."""
    slots = np.full(n_words, -1, np.int32)
    _mark_words(rows, documents, slots)
    return slots


@kernel
def _mark_words(rows: np.ndarray, documents: Documents, slots: np.ndarray) -> None:
    for d in rows:
        for w in documents.word[documents.starts[d] : documents.starts[d + 1]]:
            slots[np.uint64(w)] = w


@kernel
def _weigh(queue: np.ndarray, words: np.ndarray, offsets: np.ndarray, topics: _Topics) -> None:
    """log_beta_wk = psi(lambda_kw) - offset_k, and beta is its exponential, divided by the word's largest."""
    log_beta = topics.log_beta
    beta = topics.beta
    while True:
        start = take_next(queue) * _WORDS_IN_CACHE
        if start >= len(words):
            return
        # Each loop is short, so that the processor can begin one word before it has finished the last.
        group = words[start : start + _WORDS_IN_CACHE]
        for k in range(0, beta.shape[1], LANES):
            for w in group:
                store(log_beta, (w, k), digamma(load_part(topics.lambda_, (w, k), 1)) - load(offsets, k))
        for w in group:
            top = load(log_beta, (w, 0))
            for k in range(LANES, beta.shape[1], LANES):
                top = maximum(top, load(log_beta, (w, k)))
            shift = largest(top)
            for k in range(0, beta.shape[1], LANES):
                store(beta, (w, k), load(log_beta, (w, k)) - shift)
                store(topics.sums, (w, k), splat(np.float32(0)))
        for w in group:
            for k in range(0, beta.shape[1], LANES):
                store(beta, (w, k), floored_exp(load(beta, (w, k))))


@kernel
def _move(
    queue: np.ndarray,
    ends: np.ndarray,
    totals: np.ndarray,
    rows: np.ndarray,
    documents: Documents,
    topics: _Topics,
    counts: _Counts,
    scale: float,
    rate: float,
) -> None:
    """For each piece of the vocabulary, collect the documents at `rows` and take the step."""
    while True:
        piece = take_next(queue)
        if piece >= len(ends):
            return
        first, last = ends[piece]
        add_ratios(first, last, rows, documents, topics.sums)
        _blend(first, last, totals[piece], topics, counts, scale, rate)


@inline
def _blend(
    first: int, last: int, totals: np.ndarray, topics: _Topics, counts: _Counts, scale: float, rate: float
) -> None:
    """lambda = (1 - rate) lambda + rate (eta + scale counts), which is then added up by topic."""
    lambda_ = topics.lambda_
    n_topics = lambda_.shape[1]
    totals[:] = 0
    for start in range(first, last, _WORDS_IN_CACHE):
        for k in range(0, n_topics, LANES):
            subtotals = splat(np.float32(0))
            for w in range(start, min(start + _WORDS_IN_CACHE, last)):
                target = load(topics.eta, (min(w, len(topics.eta) - 1), k)) + scale * _count(counts, w, k)
                moved = (1 - rate) * load_part(lambda_, (w, k), 0) + rate * target
                subtotals += moved
                if k + LANES <= n_topics:  # a masked store is slow
                    store(lambda_, (w, k), moved)
                else:
                    store_part(lambda_, (w, k), moved)
            store(totals, k, load(totals, k) + to_double(subtotals))
