"""The E-step, with a program for each document. phi exists only as a tile in registers.

The iterations multiply stored weights. Those in which a pair is stranded, and the last visit, work in log space.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..pairs import Pairs
from ..reference.e_step import log_floor, smallest_normaliser
from .tiles import longest_first, padded_rows, tile_shape

_LOG_FLOOR = tl.constexpr(log_floor(torch.float32))
_SMALLEST_NORMALISER = tl.constexpr(smallest_normaliser(torch.float32))
_LOG_ZERO = tl.constexpr(-math.inf)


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
    n_topics, log_beta = len(log_topics), padded_rows(log_topics.T, -math.inf)
    beta = (log_beta - log_beta.amax(1, keepdim=True)).clamp_(min=_LOG_FLOOR.value).exp_()
    gamma, counts = padded_rows(gamma, 1), torch.zeros_like(beta)
    documents = longest_first(pairs.starts), pairs.starts, pairs.word, pairs.count.float()
    tables, settings = (beta, log_beta, padded_rows(alpha, 1), gamma, counts), (iterations, float(tolerance) * n_topics)
    _converge[(len(gamma),)](*documents, *tables, n_topics, beta.shape[1], *settings, plug_in, **tile_shape(n_topics))
    return gamma[:, :n_topics], counts.mul_(scale)[:, :n_topics].T


def log_likelihoods(pairs: Pairs, log_mixes: Tensor, log_topics: Tensor) -> Tensor:
    log_theta, log_beta = (padded_rows(table, -math.inf) for table in (log_mixes, log_topics.T))
    documents = longest_first(pairs.starts), pairs.starts, pairs.word, pairs.count.double()
    sums, width = log_theta.new_empty(len(log_theta), dtype=torch.float64), log_beta.shape[1]
    _add_logs[(len(sums),)](*documents, log_theta, log_beta, sums, width, **tile_shape(len(log_topics)))
    return sums


@triton.jit(do_not_specialize=["iterations"])
def _converge(
    order: tl.tensor,
    starts: tl.tensor,
    word: tl.tensor,
    n_dw: tl.tensor,
    beta: tl.tensor,
    log_beta: tl.tensor,
    alphas: tl.tensor,
    gammas: tl.tensor,
    counts: tl.tensor,
    n_topics: tl.tensor,
    width: tl.tensor,
    iterations: tl.tensor,
    settled: tl.tensor,
    PLUG_IN: tl.constexpr,
    TOPICS: tl.constexpr,
    PAIRS: tl.constexpr,
) -> None:
    d, k = tl.load(order + tl.program_id(0)), tl.arange(0, TOPICS)
    first, last = tl.load(starts + d), tl.load(starts + d + 1)
    alpha, gamma = tl.load(alphas + d * width + k, k < width, 1.0), tl.load(gammas + d * width + k, k < width, 1.0)
    log_theta = _log_weights(gamma, k < n_topics, PLUG_IN)
    remaining = iterations
    while remaining > 0:
        tokens, smallest = _tokens(first, last, word, n_dw, beta, log_theta, width, TOPICS, PAIRS)
        if smallest < _SMALLEST_NORMALISER:
            tokens = _tokens_in_logs(first, last, word, n_dw, log_beta, log_theta, None, width, TOPICS, PAIRS)
        change = tl.sum(tl.abs(alpha + tokens - gamma))
        gamma, remaining = alpha + tokens, tl.where(change < settled, 0, remaining - 1)
        log_theta = _log_weights(gamma, k < n_topics, PLUG_IN)
    tl.store(gammas + d * width + k, gamma, k < width)
    _tokens_in_logs(first, last, word, n_dw, log_beta, log_theta, counts, width, TOPICS, PAIRS)


@triton.jit
def _tokens(
    first: tl.tensor,
    last: tl.tensor,
    word: tl.tensor,
    n_dw: tl.tensor,
    beta: tl.tensor,
    log_theta: tl.tensor,
    width: tl.tensor,
    TOPICS: tl.constexpr,
    PAIRS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """sum_w n_dw phi_dwk, and the smallest normaliser."""
    theta = tl.where(log_theta > _LOG_ZERO, tl.exp(tl.maximum(log_theta, _LOG_FLOOR)), 0.0)
    sums, smallest = tl.zeros((PAIRS, TOPICS), tl.float32), tl.full((PAIRS,), 1.0, tl.float32)
    while first < last:
        n, cells, inside = _tile(first, last, word, n_dw, width, TOPICS, PAIRS)
        rows = tl.load(beta + cells, inside, 1.0)
        normalisers = tl.sum(rows * theta[None, :], 1)
        sums += rows * (n / tl.maximum(normalisers, _SMALLEST_NORMALISER))[:, None]
        smallest = tl.minimum(smallest, normalisers)
        first += PAIRS
    return theta * tl.sum(sums, 0), tl.min(smallest)


@triton.jit
def _tokens_in_logs(
    first: tl.tensor,
    last: tl.tensor,
    word: tl.tensor,
    n_dw: tl.tensor,
    log_beta: tl.tensor,
    log_theta: tl.tensor,
    counts: tl.tensor,
    width: tl.tensor,
    TOPICS: tl.constexpr,
    PAIRS: tl.constexpr,
) -> tl.tensor:
    """The same sum with no floor. Each pair's tokens are also added to its word's `counts`, unless that is None."""
    sums = tl.zeros((TOPICS,), tl.float32)
    while first < last:
        n, cells, inside = _tile(first, last, word, n_dw, width, TOPICS, PAIRS)
        logits = tl.load(log_beta + cells, inside, 0.0) + log_theta[None, :]
        weights = tl.exp(logits - tl.max(logits, 1)[:, None])
        tokens = weights * (n / tl.sum(weights, 1))[:, None]
        if counts is not None:
            tl.atomic_add(counts + cells, tokens, inside, sem="relaxed")
        sums += tl.sum(tokens, 0)
        first += PAIRS
    return sums


@triton.jit
def _add_logs(
    order: tl.tensor,
    starts: tl.tensor,
    word: tl.tensor,
    n_dw: tl.tensor,
    log_thetas: tl.tensor,
    log_beta: tl.tensor,
    sums: tl.tensor,
    width: tl.tensor,
    TOPICS: tl.constexpr,
    PAIRS: tl.constexpr,
) -> None:
    d, k = tl.load(order + tl.program_id(0)), tl.arange(0, TOPICS)
    first, last = tl.load(starts + d), tl.load(starts + d + 1)
    log_theta, nats = tl.load(log_thetas + d * width + k, k < width, _LOG_ZERO), tl.zeros((PAIRS,), tl.float64)
    while first < last:
        n, cells, inside = _tile(first, last, word, n_dw, width, TOPICS, PAIRS)
        logits = tl.load(log_beta + cells, inside, 0.0) + log_theta[None, :]
        shifts = tl.max(logits, 1)
        nats += n * (shifts.to(tl.float64) + tl.log(tl.sum(tl.exp(logits - shifts[:, None]), 1)))
        first += PAIRS
    tl.store(sums + d, tl.sum(nats))


@triton.jit
def _tile(
    first: tl.tensor,
    last: tl.tensor,
    word: tl.tensor,
    n_dw: tl.tensor,
    width: tl.tensor,
    TOPICS: tl.constexpr,
    PAIRS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The next pairs' counts, their words' cells in a table, and which of those exist."""
    pair, k = first + tl.arange(0, PAIRS), tl.arange(0, TOPICS)
    n, w = tl.load(n_dw + pair, pair < last, 0.0), tl.load(word + pair, pair < last, 0)
    return n, w[:, None] * width + k[None, :], (pair < last)[:, None] & (k < width)[None, :]


@triton.jit
def _log_weights(gamma: tl.tensor, is_topic: tl.tensor, PLUG_IN: tl.constexpr) -> tl.tensor:
    logs = tl.where(is_topic, tl.log(gamma) if PLUG_IN else _digamma(gamma), _LOG_ZERO)
    return logs - tl.max(logs)


@triton.jit
def _digamma(x: tl.tensor) -> tl.tensor:
    """psi(x) = psi(x + 4) - sum_i 1 / (x + i), and the asymptotic series from there."""
    steps = 1 / x + 1 / (x + 1) + 1 / (x + 2) + 1 / (x + 3)
    inverse = 1 / (x + 4)
    square = inverse * inverse
    series = square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
    return tl.log(x + 4) - inverse / 2 - series - steps
