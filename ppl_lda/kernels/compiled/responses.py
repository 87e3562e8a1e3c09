"""The E-step for a document that has a response. A phi is computed in log space, since its tilt has no bound."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..layout import LANES, padded
from ..pairs import Pairs
from ..quadratic import Quadratic
from ..threads import parallel, ranges
from .jit import aligned, as_array, inline, kernel
from .simd import absolute, largest, load, load_part, maximum, splat, store, total
from .special import digamma, floored_exp, log

# A document takes about this many iterations.
_ITERATIONS = 16


class Padded(NamedTuple):
    """A `Quadratic` with rows of whole vectors, and its Hessian's diagonal."""

    slope: np.ndarray
    curvature: np.ndarray
    direction: np.ndarray
    diagonal: np.ndarray

    @classmethod
    def of(cls, response: Quadratic) -> "Padded":
        return cls(
            _pad(response.slope), as_array(response.curvature), _pad(response.direction), _pad(response.diagonal)
        )


class _Documents(NamedTuple):
    """`gamma` is updated."""

    starts: np.ndarray
    word: np.ndarray
    n_dw: np.ndarray
    log_beta: np.ndarray
    alpha: np.ndarray
    gamma: np.ndarray


class _Scratch(NamedTuple):
    """One document's rows over the topics."""

    log_theta: np.ndarray
    n_k: np.ndarray
    previous: np.ndarray
    phi: np.ndarray


def mean_e_step(
    pairs: Pairs,
    log_topics: Tensor,
    alpha: Tensor | None,
    gamma: Tensor,
    response: Quadratic,
    iterations: int,
    tolerance: float,
    plug_in: bool = False,
) -> tuple[Tensor, Tensor]:
    documents = _documents(pairs, log_topics, gamma if alpha is None else alpha, gamma)
    n_topics = len(log_topics)
    width = padded(n_topics)
    rank = response.curvature.shape[1]
    phi = aligned(len(pairs.word), width)
    others = np.zeros((len(phi), rank), np.float32)
    shared = (Padded.of(response), phi, others, iterations, float(tolerance), alpha is None, plug_in)

    def converge(first: int, last: int) -> None:
        _converge_means(first, last, documents, _Scratch(*aligned(4, width)), aligned(rank), *shared)

    parallel(converge, ranges(documents.starts, _ITERATIONS * width))
    return torch.from_numpy(documents.gamma), torch.from_numpy(phi[:, :n_topics])


def mix_e_step(
    pairs: Pairs,
    log_topics: Tensor,
    alpha: Tensor,
    gamma: Tensor,
    response: Quadratic,
    iterations: int,
    tolerance: float,
) -> Tensor:
    documents = _documents(pairs, log_topics, alpha, gamma)
    width = padded(len(log_topics))
    shared = (Padded.of(response), iterations, float(tolerance))

    def converge(first: int, last: int) -> None:
        _converge_mixes(first, last, documents, _Scratch(*aligned(4, width)), *np.empty((3, len(log_topics))), *shared)

    parallel(converge, ranges(documents.starts, _ITERATIONS * width))
    return torch.from_numpy(documents.gamma)


def _documents(pairs: Pairs, log_topics: Tensor, alpha: Tensor, gamma: Tensor) -> _Documents:
    words = pairs.starts.numpy(), pairs.word.numpy(), as_array(pairs.count)
    return _Documents(*words, as_array(log_topics.T), as_array(alpha), as_array(gamma).copy())


def _pad(table: Tensor) -> np.ndarray:
    n_topics = table.shape[-1]
    return as_array(torch.nn.functional.pad(table, (0, padded(n_topics) - n_topics)))


@inline
def dot(first: np.ndarray, second: np.ndarray) -> float:
    sums = splat(np.float32(0))
    for k in range(0, len(first), LANES):
        sums += load(first, k) * load(second, k)
    return total(sums)


@inline
def add_times(row: np.ndarray, factor: float, other: np.ndarray) -> None:
    for k in range(0, len(row), LANES):
        store(row, k, load(row, k) + factor * load(other, k))


@inline
def softmax(row: np.ndarray) -> None:
    top = load(row, 0)
    for k in range(LANES, len(row), LANES):
        top = maximum(top, load(row, k))
    shift = largest(top)
    sums = splat(np.float32(0))
    for k in range(0, len(row), LANES):
        weight = floored_exp(load(row, k) - shift)
        store(row, k, weight)
        sums += weight
    inverse = np.float32(1) / total(sums)
    for k in range(0, len(row), LANES):
        store(row, k, load(row, k) * inverse)


@inline
def _weigh_topics(log_theta: np.ndarray, gamma: np.ndarray, plug_in: bool) -> None:
    for k in range(0, len(log_theta), LANES):
        own = load_part(gamma, k, 1)
        store(log_theta, k, log(own) if plug_in else digamma(own))


@inline
def _set_logits(phi: np.ndarray, log_theta: np.ndarray, log_beta: np.ndarray) -> None:
    for k in range(0, len(phi), LANES):
        store(phi, k, load(log_theta, k) + load_part(log_beta, k, -np.inf))


@kernel
def _converge_means(
    first: int,
    last: int,
    documents: _Documents,
    scratch: _Scratch,
    projections: np.ndarray,
    response: Padded,
    phi: np.ndarray,
    others: np.ndarray,
    iterations: int,
    tolerance: float,
    holds_gamma: bool,
    plug_in: bool,
) -> None:
    """`others` has, for each pair, the projections of the counts of its document's other tokens."""
    log_theta, n_k, previous, _ = scratch
    n_topics = documents.gamma.shape[1]
    for d in range(first, last):
        gamma = documents.gamma[d]
        curvature = response.curvature[d]
        direction = response.direction[d]
        own_pairs = range(documents.starts[d], documents.starts[d + 1])
        _weigh_topics(log_theta, gamma, plug_in)
        n_k[:] = 0
        for pair in own_pairs:
            _set_logits(phi[pair], log_theta, documents.log_beta[documents.word[pair]])
            softmax(phi[pair])
            add_times(n_k, documents.n_dw[pair], phi[pair])

        stiffness = np.float32(0)
        for _ in range(iterations):
            stiffness = max(stiffness, _stiffness(curvature, direction, n_k))
            step = np.float32(1) / (np.float32(1) + stiffness)
            for r in range(len(curvature)):
                projections[r] = dot(direction[r], n_k)
            _weigh_topics(log_theta, gamma, plug_in)
            for k in range(0, len(n_k), LANES):
                tilt = load(response.slope, (d, k)) + 0.5 * load(response.diagonal, (d, k))
                store(log_theta, k, load(log_theta, k) + tilt)
                store(previous, k, load(n_k, k))
            n_k[:] = 0

            # The pairs of a loop do not depend on each other, so short loops let the processor overlap them.
            lags = np.float32(0)
            for r in range(len(curvature)):
                for pair in own_pairs:
                    lag = projections[r] - dot(direction[r], phi[pair]) - others[pair, r]
                    others[pair, r] += step * lag
                    lags += documents.n_dw[pair] * abs(curvature[r] * lag)
            for pair in own_pairs:
                _set_logits(phi[pair], log_theta, documents.log_beta[documents.word[pair]])
                for r in range(len(curvature)):
                    add_times(phi[pair], curvature[r] * others[pair, r], direction[r])
            for pair in own_pairs:
                softmax(phi[pair])
                add_times(n_k, documents.n_dw[pair], phi[pair])

            for k in range(0 if holds_gamma else n_topics):
                gamma[k] = documents.alpha[d, k] + n_k[k]
            change = splat(np.float32(0))
            for k in range(0, len(n_k), LANES):
                change += absolute(load(n_k, k) - load(previous, k))
            if total(change) + lags < tolerance * n_topics:
                break


@inline
def _stiffness(curvature: np.ndarray, direction: np.ndarray, n_k: np.ndarray) -> float:
    sums = splat(np.float32(0))
    for r in range(len(curvature)):
        for k in range(0, len(n_k), LANES):
            along = load(direction, (r, k))
            sums += abs(curvature[r]) * along * along * load(n_k, k)
    return total(sums)


@kernel
def _converge_mixes(
    first: int,
    last: int,
    documents: _Documents,
    scratch: _Scratch,
    push: np.ndarray,
    gradient: np.ndarray,
    inverse: np.ndarray,
    response: Padded,
    iterations: int,
    tolerance: float,
) -> None:
    log_theta, n_k, _, phi = scratch
    for d in range(first, last):
        gamma = documents.gamma[d]
        push[:] = 0
        stiffness = 0.0
        for _ in range(iterations):
            _weigh_topics(log_theta, gamma, False)
            n_k[:] = 0
            for pair in range(documents.starts[d], documents.starts[d + 1]):
                _set_logits(phi, log_theta, documents.log_beta[documents.word[pair]])
                softmax(phi)
                add_times(n_k, documents.n_dw[pair], phi)

            stiffness = max(stiffness, _natural_gradient(gamma, response, d, gradient, inverse))
            change = 0.0
            for k in range(len(gamma)):
                push[k] += (gradient[k] - push[k]) / (1 + stiffness)
                conjugate = documents.alpha[d, k] + n_k[k]
                update = max(conjugate + push[k], min(gamma[k] / 2, conjugate))
                change += abs(update - gamma[k]) + abs(gradient[k] - push[k])
                gamma[k] = update
            if change < tolerance * len(gamma):
                break


@inline
def _natural_gradient(gamma: np.ndarray, response: Padded, d: int, gradient: np.ndarray, inverse: np.ndarray) -> float:
    """Into `gradient`, in float64. Returns the stiffness."""
    n_topics = len(gamma)
    gamma_total = 0.0
    for k in range(n_topics):
        gamma_total += gamma[k]
    shrink = 1 / (gamma_total + 1)
    for k in range(n_topics):
        gradient[k] = response.slope[d, k] + shrink * response.diagonal[d, k] / 2

    by_total = 0.0
    stiffness = 0.0
    for r in range(response.curvature.shape[1]):
        curvature = response.curvature[d, r]
        direction = response.direction[d, r]
        at_mean = 0.0
        square = 0.0
        for k in range(n_topics):
            at_mean += gamma[k] / gamma_total * direction[k]
            square += gamma[k] / gamma_total * direction[k] * direction[k]
        for k in range(n_topics):
            gradient[k] += gamma_total * shrink * curvature * at_mean * direction[k]
        by_total -= curvature * (square - at_mean**2) * shrink**2 / 2
        stiffness += abs(curvature) * (square - at_mean**2) * shrink

    average = 0.0
    for k in range(n_topics):
        average += gradient[k] * gamma[k] / gamma_total
    coupling = 1 / _trigamma(gamma_total)
    shared = 0.0
    for k in range(n_topics):
        gradient[k] = (gradient[k] - average) / gamma_total + by_total
        inverse[k] = 1 / _trigamma(np.float64(gamma[k]))
        coupling -= inverse[k]
        shared += gradient[k] * inverse[k]
    shared = shared / coupling if coupling > 0 else 0.0
    for k in range(n_topics):
        gradient[k] = (gradient[k] + shared) * inverse[k]
    return stiffness


@inline
def _trigamma(x: float) -> float:
    """The asymptotic series at x + 4, plus the four steps up to there."""
    steps = 1 / x**2 + 1 / (x + 1) ** 2 + 1 / (x + 2) ** 2 + 1 / (x + 3) ** 2
    r = 1 / (x + 4)
    s = r * r
    return steps + r + s / 2 + r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * (5 / 66)))))
