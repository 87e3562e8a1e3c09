"""The exact Gibbs scans, in float64. From the same uniforms they make the same draws as the reference."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..hard_counts import HardCounts
from ..threads import even_ranges, parallel, ranges
from ..tokens import Tokens
from .jit import any_strides, inline, kernel

# A sweep returns to Python, which then sees Ctrl-C, after this many weights of a chain.
_WEIGHTS_AT_ONCE = 50_000_000


class _Chains(NamedTuple):
    z: np.ndarray
    n_dk: np.ndarray
    n_wk: np.ndarray
    n_k: np.ndarray
    log_joint: np.ndarray
    alpha: np.ndarray
    eta: np.ndarray
    eta_total: np.ndarray


def sequential_scan(state: HardCounts, uniforms: Tensor) -> None:
    counts = (table.numpy() for table in (state.z, state.n_dk, state.n_wk, state.n_k, state.log_joint))
    chains = _Chains._make([*counts, *map(any_strides, (state.alpha, state.eta, state.eta_total))])
    (n_chains, n_topics), columns = state.n_k.shape, (state.tokens.document.numpy(), state.tokens.word.numpy())

    def scan(first: int, last: int, start: int, end: int) -> None:
        _scan_chains(first, last, start, end, *columns, chains, uniforms.numpy(), *np.empty((2, n_topics)))

    step = _WEIGHTS_AT_ONCE // n_topics + 1
    for start in range(0, len(state.tokens), step):
        end = min(start + step, len(state.tokens))
        parallel(scan, even_ranges(n_chains, (end - start) * n_topics), start, end)


def fold_in_scan(tokens: Tokens, z: Tensor, n_dk: Tensor, alpha: Tensor, beta: Tensor, uniforms: Tensor) -> Tensor:
    starts, expected = tokens.starts.numpy(), torch.zeros_like(n_dk, dtype=torch.float64)
    arrays = [tensor.numpy() for tensor in (tokens.word, z, n_dk, beta, uniforms, expected)]

    def scan(first: int, last: int) -> None:
        _scan_documents(first, last, starts, any_strides(alpha), *arrays, *np.empty((2, n_dk.shape[1])))

    parallel(scan, ranges(starts, n_dk.shape[1]))
    return expected


@inline
def draw(weights: np.ndarray, cumulative: np.ndarray, uniform: float) -> int:
    running = 0.0
    for k in range(len(weights)):
        running += weights[k]
        cumulative[k] = running
    found = 0
    for k in range(len(weights) - 1):
        found += cumulative[k] <= uniform * running
    return found


@kernel
def _scan_chains(
    first: int,
    last: int,
    start: int,
    end: int,
    document: np.ndarray,
    word: np.ndarray,
    chains: _Chains,
    uniforms: np.ndarray,
    weights: np.ndarray,
    cumulative: np.ndarray,
) -> None:
    for c in range(first, last):
        z, n_k, eta_total = chains.z[c], chains.n_k[c], chains.eta_total[c]
        for i in range(start, end):
            n_dk, alpha = chains.n_dk[c, document[i]], chains.alpha[c, document[i]]
            n_wk, eta = chains.n_wk[c, word[i]], chains.eta[c, word[i]]
            old = z[i]
            n_dk[old], n_wk[old], n_k[old] = n_dk[old] - 1, n_wk[old] - 1, n_k[old] - 1
            for k in range(len(n_k)):
                weights[k] = (n_dk[k] + alpha[k]) * (n_wk[k] + eta[k]) / (n_k[k] + eta_total[k])
            z[i] = new = draw(weights, cumulative, uniforms[c, i])
            n_dk[new], n_wk[new], n_k[new] = n_dk[new] + 1, n_wk[new] + 1, n_k[new] + 1
            if new != old:
                chains.log_joint[c] += math.log(weights[new] / weights[old])


@kernel
def _scan_documents(
    first: int,
    last: int,
    starts: np.ndarray,
    alpha: np.ndarray,
    word: np.ndarray,
    z: np.ndarray,
    n_dk: np.ndarray,
    beta: np.ndarray,
    uniforms: np.ndarray,
    expected: np.ndarray,
    weights: np.ndarray,
    cumulative: np.ndarray,
) -> None:
    for d in range(first, last):
        for i in range(starts[d], starts[d + 1]):
            if z[i] >= 0:
                n_dk[d, z[i]] -= 1
            for k in range(len(weights)):
                weights[k] = (n_dk[d, k] + alpha[d, k]) * beta[word[i], k]
            z[i] = draw(weights, cumulative, uniforms[i])
            n_dk[d, z[i]] += 1
            inverse = 1 / cumulative[-1]
            for k in range(len(weights)):
                expected[d, k] += weights[k] * inverse
