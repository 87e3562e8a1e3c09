"""The modes of logistic-normal mixes, a document at a time, with its words' rows gathered once as in the E-step."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..blocks import even_cuts
from ..layout import LANES, padded
from ..pairs import Pairs
from ..reference.logistic_normal import DOUBTS, HALVINGS, REACH, Modes
from ..threads import parallel
from .jit import aligned, as_array, inline, kernel
from .simd import load, splat, store, total, transpose_tile
from .special import log
from .weights import weights

# Covariances are added up in this many runs of documents, whatever the threads, so that sums always round alike.
_TASKS = 8
# A Hessian costs about as much as a step for each so many topics, so it serves that many, with BFGS's updates.
_TOPICS_A_STEP = 8
_LOG_FLOOR = -40.0


class _Documents(NamedTuple):
    starts: np.ndarray
    word: np.ndarray
    n_dw: np.ndarray
    mean: np.ndarray
    x: np.ndarray
    variance: np.ndarray
    log_determinant: np.ndarray
    gain: np.ndarray


class _Scratch(NamedTuple):
    """One document. `block` is its topics x words, and `overlap` is sum_w n_w phi_wj phi_wk."""

    block: np.ndarray
    word: np.ndarray
    n_dw: np.ndarray
    normaliser: np.ndarray
    ratio: np.ndarray
    theta: np.ndarray
    trial: np.ndarray
    pull: np.ndarray
    gradient: np.ndarray
    step: np.ndarray
    fall: np.ndarray
    image: np.ndarray
    overlap: np.ndarray
    matrix: np.ndarray


def logistic_normal_modes(
    pairs: Pairs, log_topics: Tensor, mean: Tensor, precision: Tensor, x: Tensor, iterations: int, tolerance: float
) -> Modes:
    beta, _ = weights(log_topics.T)
    n_topics = len(log_topics)
    width = beta.shape[1]
    starts = pairs.starts.numpy()
    modes = as_array(x, torch.float64).copy()
    outputs = modes, np.empty_like(modes), np.empty(len(modes)), np.empty(len(modes))
    documents = _Documents(starts, pairs.word.numpy(), as_array(pairs.count), as_array(mean, torch.float64), *outputs)
    precision_array = as_array(precision, torch.float64)
    cuts = even_cuts(np.diff(starts) + n_topics, _TASKS).tolist()
    covariances = np.zeros((len(cuts) - 1, *precision.shape))

    def converge(first: int, last: int, covariance: np.ndarray) -> None:
        length = padded(int(np.diff(starts[first : last + 1]).max(initial=1))) | LANES
        per_word = aligned(length, dtype=np.int64), *aligned(3, length)
        per_topic = aligned(7, width, dtype=np.float64)
        matrices = aligned(2, n_topics, width, dtype=np.float64)
        scratch = _Scratch(aligned(width, length), *per_word, *per_topic, *matrices)
        _converge(first, last, documents, scratch, beta, precision_array, covariance, iterations, tolerance)

    parallel(converge, zip(cuts, cuts[1:], covariances, strict=False))
    return Modes._make(map(torch.from_numpy, (*outputs, covariances.sum(0))))


@kernel
def _converge(
    first: int,
    last: int,
    documents: _Documents,
    scratch: _Scratch,
    beta: np.ndarray,
    precision: np.ndarray,
    covariance: np.ndarray,
    iterations: int,
    tolerance: float,
) -> None:
    size = len(precision)
    lifetime = 1 + size // _TOPICS_A_STEP
    for d in range(first, last):
        length, n_tokens = _gather(d, documents, scratch, beta)
        x = documents.x[d]
        for k in range(size):
            scratch.trial[k] = x[k]
        height = _objective(scratch, documents.mean[d], precision, length)
        _differentiate(scratch, length, n_tokens)
        age = lifetime
        for iteration in range(iterations + 1):
            gain, rate = _newton_step(scratch, size) if age < lifetime else (0.0, 0.0)
            is_last = iteration == iterations
            if age and (gain < tolerance or is_last):
                _add_up_overlap(scratch, length)
                documents.log_determinant[d] = _invert_curvature(scratch, precision, n_tokens)
                age = 0
                gain, rate = _newton_step(scratch, size)
            documents.gain[d] = gain
            if gain < tolerance or is_last:
                break
            before = height
            for _ in range(HALVINGS):
                for k in range(size):
                    scratch.trial[k] = x[k] + rate * scratch.step[k]
                height = _objective(scratch, documents.mean[d], precision, length)
                if height > before:
                    break
                rate /= 2
            else:
                if not age:  # what is left to gain is lost in rounding
                    documents.gain[d] = 0
                    break
                rate = 0.0
                age = lifetime
                for k in range(size):
                    scratch.trial[k] = x[k]
                height = _objective(scratch, documents.mean[d], precision, length)
            for k in range(size):
                x[k] = scratch.trial[k]
                scratch.step[k] *= rate
                scratch.fall[k] = scratch.gradient[k]
            _differentiate(scratch, length, n_tokens)
            age += 1
            if age < lifetime:
                _bfgs(scratch, size)
        for j in range(size):
            documents.variance[d, j] = scratch.matrix[j, j]
            for k in range(size):
                covariance[j, k] += scratch.matrix[j, k]


@inline
def _gather(d: int, documents: _Documents, scratch: _Scratch, beta: np.ndarray) -> tuple[int, float]:
    """Fill the scratch with document d. Returns its padded number of distinct words, and its number of tokens."""
    start = documents.starts[d]
    distinct = documents.starts[d + 1] - start
    length = -(-distinct // LANES) * LANES
    n_tokens = 0.0
    for n in range(length):
        scratch.word[n] = documents.word[start + min(n, distinct - 1)]
        scratch.n_dw[n] = documents.n_dw[start + n] if n < distinct else 0
        n_tokens += scratch.n_dw[n]
    for n in range(0, length, LANES):
        for k in range(0, beta.shape[1], LANES):
            transpose_tile(beta, scratch.word, scratch.block, k, n)
    return length, n_tokens


@inline
def _objective(scratch: _Scratch, mean: np.ndarray, precision: np.ndarray, length: int) -> float:
    """At the trial, whose theta, normalisers and `pull` toward the mean it leaves in the scratch."""
    size = len(precision)
    n_topics = len(scratch.matrix)
    trial = scratch.trial
    theta = scratch.theta
    top = -np.inf
    for k in range(n_topics):
        theta[k] = trial[k] if k < size else 0
        top = max(top, theta[k])
    whole = 0.0
    for k in range(n_topics):
        theta[k] = math.exp(max(theta[k] - top, _LOG_FLOOR))
        whole += theta[k]
    for k in range(n_topics):
        theta[k] /= whole
        scratch.pull[k] = 0

    for j in range(size):
        offset = mean[j] - trial[j]
        for k in range(size):
            scratch.pull[k] += offset * precision[j, k]
    height = 0.0
    for k in range(size):
        height -= (mean[k] - trial[k]) * scratch.pull[k] / 2

    for n in range(0, length, LANES):
        normaliser = splat(np.float32(0))
        for k in range(n_topics):
            normaliser += np.float32(theta[k]) * load(scratch.block, (k, n))
        store(scratch.normaliser, n, normaliser)
        height += total(load(scratch.n_dw, n) * log(normaliser))
    return height


@inline
def _differentiate(scratch: _Scratch, length: int, n_tokens: float) -> None:
    for n in range(0, length, LANES):
        store(scratch.ratio, n, load(scratch.n_dw, n) / load(scratch.normaliser, n))
    for k in range(len(scratch.matrix)):
        theta = np.float32(scratch.theta[k])
        tokens = splat(np.float32(0))
        for n in range(0, length, LANES):
            tokens += load(scratch.block, (k, n)) * load(scratch.ratio, n)
        scratch.gradient[k] = theta * total(tokens) - n_tokens * scratch.theta[k] + scratch.pull[k]


@inline
def _add_up_overlap(scratch: _Scratch, length: int) -> None:
    """Below its diagonal."""
    block = scratch.block
    theta = scratch.theta
    for j in range(len(scratch.matrix)):
        for n in range(0, length, LANES):
            inverse = np.float32(1) / load(scratch.normaliser, n)
            phi = np.float32(theta[j]) * load(block, (j, n)) * inverse
            store(scratch.ratio, n, phi * load(scratch.n_dw, n) * inverse)
        for k in range(0, j, 4):  # four independent sums in flight
            a = b = c = d = splat(np.float32(0))
            for n in range(0, length, LANES):
                ratio = load(scratch.ratio, n)
                a += ratio * load(block, (k, n))
                b += ratio * load(block, (k + 1, n))
                c += ratio * load(block, (k + 2, n))
                d += ratio * load(block, (k + 3, n))
            for at, sum_ in enumerate((total(a), total(b), total(c), total(d))):
                scratch.overlap[j, k + at] = sum_ * theta[k + at]


@inline
def _invert_curvature(scratch: _Scratch, precision: np.ndarray, n_tokens: float) -> float:
    """Leave the covariance in `matrix`, and return its log determinant."""
    size = len(precision)
    matrix = scratch.matrix
    theta = scratch.theta
    log_determinant = np.nan
    for doubt in DOUBTS:
        matrix[:] = 0
        # The tokens' part is built as a graph Laplacian, so that rounding cannot make a common shift matter to it.
        for j in range(len(matrix)):
            for k in range(j):
                link = n_tokens * theta[j] * theta[k] - doubt * scratch.overlap[j, k]
                matrix[j, k] = matrix[k, j] = -link
                matrix[j, j] += link
                matrix[k, k] += link
        for j in range(size):
            for k in range(size):
                matrix[j, k] += precision[j, k]
        log_determinant = -_invert(matrix, size)
        if not math.isnan(log_determinant):
            break
    return log_determinant


@inline
def _invert(matrix: np.ndarray, size: int) -> float:
    """In place, by Gauss-Jordan. Returns the log determinant, or NaN if the matrix is not positive definite."""
    log_determinant = 0.0
    for p in range(size):
        pivot = matrix[p, p]
        if not pivot > 0:
            return np.nan
        log_determinant += math.log(pivot)
        matrix[p, p] = 1
        for k in range(0, size, LANES):
            store(matrix, (p, k), load(matrix, (p, k)) * (1 / pivot))
        for j in range(size):
            if j != p:
                factor = matrix[j, p]
                for k in range(0, size, LANES):
                    store(matrix, (j, k), load(matrix, (j, k)) - factor * load(matrix, (p, k)))
                matrix[j, p] = -factor / pivot
    return log_determinant


@inline
def _newton_step(scratch: _Scratch, size: int) -> tuple[float, float]:
    """Returns the gain that the whole step promises, and the fraction of it to try first."""
    step = scratch.step
    _multiply(scratch.matrix, scratch.gradient, step, size)
    gain = 0.0
    longest = REACH
    for k in range(size):
        gain += step[k] * scratch.gradient[k] / 2
        longest = max(longest, abs(step[k]))
    return gain, REACH / longest


@inline
def _bfgs(scratch: _Scratch, size: int) -> None:
    """Make the covariance explain the gradient's change over the last step. `fall` has the gradient before it."""
    step = scratch.step
    fall = scratch.fall
    image = scratch.image
    curve = 0.0
    for k in range(size):
        fall[k] -= scratch.gradient[k]
        curve += step[k] * fall[k]
    if not curve > 0:
        return
    _multiply(scratch.matrix, fall, image, size)
    weight = curve
    for k in range(size):
        weight += fall[k] * image[k]
    for j in range(size):
        along_step = (step[j] * weight / curve - image[j]) / curve
        along_image = step[j] / curve
        for k in range(0, size, LANES):
            change = along_step * load(step, k) - along_image * load(image, k)
            store(scratch.matrix, (j, k), load(scratch.matrix, (j, k)) + change)


@inline
def _multiply(matrix: np.ndarray, vector: np.ndarray, product: np.ndarray, size: int) -> None:
    product[:] = 0
    for j in range(size):
        for k in range(0, size, LANES):
            store(product, k, load(product, k) + vector[j] * load(matrix, (j, k)))
