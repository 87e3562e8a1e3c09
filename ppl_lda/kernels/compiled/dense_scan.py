"""Gibbs sampling with vectorised weights for all topics, which is fastest when there are few."""

import math
from typing import Any

import numpy as np

from ..layout import LANES
from .cells import AHEAD, Cell, Chain, advance, coefficient, enter_document, move, search_sums
from .jit import inline, kernel
from .lanes import prefetch, to_float
from .simd import load, load_part, splat, store, total


@kernel
def scan_dense(first: int, last: int, segments: np.ndarray, key: int, cell: Cell, chain: Chain) -> None:
    """Resample the tokens from `segments[0, d]` to `segments[1, d]` of each document d."""
    word, z, n_wk, eta, bits, gain = chain.word, chain.z, chain.n_wk, chain.eta, np.uint64(key), 1.0
    width = len(cell.running)
    for d in range(first, last):
        if segments[0, d] == segments[1, d]:
            continue
        n_dk, alpha, _ = enter_document(d, segments, cell, chain)
        for i in range(np.uint32(segments[0, d]), np.uint32(segments[1, d])):
            w, old, sums = np.uint32(word[i]), np.uint32(z[i]), splat(np.float32(0))
            own_eta = _eta(eta, w, old)
            upcoming = np.uint32(word[np.uint64(min(i + AHEAD, len(word) - 1))])
            for k in range(0, width, LANES):
                prefetch(n_wk, (upcoming, k))
                # Lanes past the row's end read the next row, and have a coefficient of zero.
                others = load(cell.coefficients, k) * load(cell.hole, width - old + k)
                sums += others * (to_float(load(n_wk, (w, k))) + _eta_vector(eta, w, k, own_eta))
                store(cell.running, k, sums)
            stay = (np.float32(n_wk[w, old] - 1) + own_eta) * coefficient(cell, chain, n_dk, alpha, old, 1)
            bits, uniform = advance(bits)
            target = uniform * total(sums) - (np.float32(1) - uniform) * stay
            found = search_sums(cell.running, width, sums, target) if target >= 0 else -1
            if found >= 0:
                z[i] = new = np.uint32(found)
                left = n_wk[w, old] - 1 + np.float64(own_eta)
                gain *= (n_wk[w, new] + np.float64(_eta(eta, w, new))) / left
                n_wk[w, old] -= 1
                n_wk[w, new] += 1
                gain = move(cell, chain, n_dk, alpha, old, new, gain)
    cell.gain[0] += math.log(gain)


@inline
def _eta(eta: np.ndarray, w: Any, k: Any) -> Any:
    return eta[w] if eta.ndim == 1 else eta[w, k]


@inline
def _eta_vector(eta: np.ndarray, w: Any, k: int, own_eta: Any) -> Any:
    return splat(own_eta) if eta.ndim == 1 else load_part(eta, (w, k), 0)
