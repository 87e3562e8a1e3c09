"""The log probability of one document under fixed topics, with its mix and its assignments summed out.

Both estimators are from Wallach, Murray, Salakhutdinov and Mimno (2009). A row of `beta` or `log_beta` is a token's
probability in each topic, padded to the vector width; the padding of `alpha` is zero.
"""

import math
from typing import Any

import numpy as np
from scipy.special import logsumexp

from ..layout import LANES
from .cells import advance, search
from .jit import aligned, inline, kernel
from .simd import load, splat, store, total
from .special import floored_exp
from .weights import weights as shifted_weights


def left_to_right(log_beta: Any, alpha: np.ndarray, seed: int, particles: int, resample: bool, select: bool) -> float:
    """Predict each token from those before it.

    With `resample`, a particle redraws its earlier assignments before each token. With `select`, particles are copied
    in proportion to how well they predicted it, which makes the estimate of the probability unbiased.
    """
    shifts = log_beta.amax(1, keepdim=True)
    beta, _ = shifted_weights(log_beta - shifts)
    n_k, z = np.zeros((2, particles, len(alpha)), np.float32), np.zeros((2, particles, len(beta)), np.int32)
    scratch = aligned(len(alpha)), np.empty(particles)
    return float(shifts.sum()) + _left_to_right(beta, alpha, seed, resample, select, n_k, z, *scratch)


def annealed(log_beta: Any, alpha: np.ndarray, seed: int, particles: int, temperatures: int) -> float:
    """Annealed importance sampling, from the prior to the posterior."""
    shifts = log_beta.amax(1, keepdim=True)
    logs, log_weights = np.zeros((len(log_beta), len(alpha)), np.float32), np.zeros(particles)
    logs[:, : log_beta.shape[1]] = log_beta - shifts
    n_k, z = np.zeros((particles, len(alpha)), np.float32), np.full((particles, len(logs)), -1, np.int32)
    # Most of the change comes early, while a token can still sit in a topic that all but forbids it.
    powers = (np.linspace(0, 1, temperatures + 1) ** 2).astype(np.float32)
    _anneal(logs, alpha, seed, powers, n_k, z, log_weights, aligned(1, len(alpha)), aligned(len(alpha)))
    return float(shifts.sum()) + logsumexp(log_weights) - math.log(particles)


@inline
def _draw(beta: np.ndarray, alpha: np.ndarray, n_k: np.ndarray, old: int, uniform: Any, weights: np.ndarray) -> Any:
    """Redraw a token that is in topic `old`, or in none (-1). Returns its topic and the sum of its weights."""
    if old >= 0:
        n_k[old] -= 1
    sums = splat(np.float32(0))
    for k in range(0, len(alpha), LANES):
        weight = (load(n_k, k) + load(alpha, k)) * load(beta, k)
        store(weights, k, weight)
        sums += weight
    new = max(search(weights, sums, uniform * total(sums)), 0)
    n_k[new] += 1
    return new, total(sums)


@inline
def _prior_total(alpha: np.ndarray, n_k: np.ndarray) -> Any:
    """Rounded as `_draw` rounds, so that a token with one probability in all topics gets exactly that."""
    sums = splat(np.float32(0))
    for k in range(0, len(alpha), LANES):
        sums += load(n_k, k) + load(alpha, k)
    return total(sums)


@kernel
def _left_to_right(
    beta: np.ndarray,
    alpha: np.ndarray,
    seed: int,
    resample: bool,
    select: bool,
    n_k: np.ndarray,
    z: np.ndarray,
    weights: np.ndarray,
    cumulative: np.ndarray,
) -> float:
    """`n_k` and `z` hold two generations of particles."""
    bits, nats, now, particles = np.uint64(seed), 0.0, 0, len(cumulative)
    for token in range(len(beta)):
        running = 0.0
        for p in range(particles):
            for earlier in range(token * resample):
                bits, uniform = advance(bits)
                z[now, p, earlier], _ = _draw(beta[earlier], alpha, n_k[now, p], z[now, p, earlier], uniform, weights)
            bits, uniform = advance(bits)
            normaliser = np.float64(_prior_total(alpha, n_k[now, p]))
            z[now, p, token], weight = _draw(beta[token], alpha, n_k[now, p], -1, uniform, weights)
            running += weight / normaliser
            cumulative[p] = running
        nats += math.log(running / particles)
        if select:
            bits, uniform = advance(bits)
            parent = 0
            for p in range(particles):
                while parent < particles - 1 and cumulative[parent] <= (p + np.float64(uniform)) * running / particles:
                    parent += 1
                for k in range(len(alpha)):
                    n_k[1 - now, p, k] = n_k[now, parent, k]
                for earlier in range((token + 1) * resample):
                    z[1 - now, p, earlier] = z[now, parent, earlier]
            now = 1 - now
    return nats


@kernel
def _anneal(
    log_beta: np.ndarray,
    alpha: np.ndarray,
    seed: int,
    powers: np.ndarray,
    n_k: np.ndarray,
    z: np.ndarray,
    log_weights: np.ndarray,
    tempered: np.ndarray,
    weights: np.ndarray,
) -> None:
    """The first sweep, at power zero, starts from no tokens and so draws from the prior."""
    bits = np.uint64(seed)
    for step in range(len(powers) - 1):
        for token in range(len(log_beta)):
            for k in range(0, len(alpha), LANES):
                store(tempered, (0, k), floored_exp(powers[step] * load(log_beta, (token, k))))
            for p in range(len(z)):
                bits, uniform = advance(bits)
                z[p, token], _ = _draw(tempered[0], alpha, n_k[p], z[p, token], uniform, weights)
                log_weights[p] += (np.float64(powers[step + 1]) - powers[step]) * log_beta[token, z[p, token]]
