"""The partially collapsed sampler, with the documents of every chain in parallel."""

import numpy as np
import torch
from torch import Tensor

from ..hard_counts import HardCounts
from ..layout import LANES, padded, unbroadcast
from ..reference.partial import normalised
from ..threads import parallel, ranges
from .cells import AHEAD, search
from .jit import aligned, as_array, kernel
from .lanes import prefetch, to_float, without
from .simd import load, load_part, splat, store, total

_DRAWS_AT_ONCE = 2**16


def draw_topics(state: HardCounts, dtype: torch.dtype) -> Tensor:
    """NumPy's generators are quicker than Torch's, and can run in threads. Each block of cells has its own."""
    table, key = state.n_wk + unbroadcast(state.eta).to(dtype), int(torch.randint(2**62, ()))

    def replace_by_draws(first: int) -> None:
        a, random = table.view(-1).numpy()[first : first + _DRAWS_AT_ONCE], np.random.default_rng([key, first])
        gammas = random.standard_gamma(a + 1, dtype=np.float32).clip(np.finfo(np.float32).tiny)
        a[:] = np.log(gammas) - random.standard_exponential(len(a), np.float32) / a

    parallel(replace_by_draws, zip(range(0, table.numel(), _DRAWS_AT_ONCE)))
    return normalised(table)


def document_scan(state: HardCounts, beta: Tensor, uniforms: Tensor) -> None:
    starts, n_topics = state.tokens.starts.numpy(), beta.shape[-1]
    alpha = as_array(unbroadcast(state.alpha).expand(len(beta), -1, n_topics))
    arrays = [tensor.numpy() for tensor in (state.tokens.word, state.z, state.n_dk, beta, uniforms)]

    def scan(first: int, last: int) -> None:
        _scan(first, last, starts, alpha, *arrays, *aligned(2, padded(n_topics)))

    parallel(scan, ranges(starts, len(beta) * n_topics))
    _count_words(*arrays[:2], state.n_wk.zero_().numpy())


@kernel
def _count_words(word: np.ndarray, z: np.ndarray, n_wk: np.ndarray) -> None:
    for c in range(len(z)):
        for i in range(len(word)):
            n_wk[c, np.uint32(word[i]), np.uint32(z[c, i])] += 1


@kernel
def _scan(
    first: int,
    last: int,
    starts: np.ndarray,
    alphas: np.ndarray,
    word: np.ndarray,
    chains_z: np.ndarray,
    chains_n_dk: np.ndarray,
    chains_beta: np.ndarray,
    uniforms: np.ndarray,
    in_document: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Most tokens keep their topic, so that outcome is tried first. `alphas` may have one row for all documents."""
    for c in range(len(chains_z)):
        z, beta = chains_z[c], chains_beta[c]
        for d in range(first, last):
            n_dk, alpha = chains_n_dk[c, d], alphas[c, min(d, alphas.shape[1] - 1)]
            for k in range(0, len(weights), LANES):
                store(in_document, k, to_float(load_part(n_dk, k, 0)) + load_part(alpha, k, 0))
            for i in range(np.uint32(starts[d]), np.uint32(starts[d + 1])):
                w, old, sums = np.uint32(word[i]), np.uint32(z[i]), splat(np.float32(0))
                upcoming = np.uint32(word[np.uint64(min(i + AHEAD, len(word) - 1))])
                for k in range(0, len(weights), LANES):
                    prefetch(beta, (upcoming, k))
                    others = without(load(in_document, k) * load_part(beta, (w, k), 0), old - k)
                    store(weights, k, others)
                    sums += others
                stay = (np.float32(n_dk[old] - 1) + alpha[old]) * beta[w, old]
                target = uniforms[c, i] * total(sums) - (np.float32(1) - uniforms[c, i]) * stay
                found = search(weights, sums, target) if target >= 0 else -1
                if found >= 0:
                    z[i] = new = np.uint32(found)
                    for topic, change in ((old, -1), (new, 1)):
                        n_dk[topic] += change
                        in_document[topic] = np.float32(n_dk[topic]) + alpha[topic]
