"""Sums over a stored phi, each in one visit to it."""

import numpy as np
import torch
from torch import Tensor

from ..layout import LANES, padded
from .jit import as_array, kernel
from .simd import load, load_part, maximum, splat, store, total
from .special import log

_TINY = np.finfo(np.float32).tiny


def add_rows(phi: Tensor, weights: Tensor, group: Tensor, n_groups: int, along: Tensor | None = None) -> Tensor:
    sums = np.zeros((n_groups, padded(phi.shape[1])), np.float32)
    directions = sums[:0] if along is None else as_array(along)
    _add_rows(phi.numpy(), as_array(weights), group.numpy(), directions, sums)
    return torch.from_numpy(sums[:, : phi.shape[1]])


def entropy(phi: Tensor, weights: Tensor) -> Tensor:
    return torch.tensor(_entropy(phi.numpy(), as_array(weights)), dtype=torch.float64)


@kernel
def _add_rows(phi: np.ndarray, weights: np.ndarray, group: np.ndarray, along: np.ndarray, sums: np.ndarray) -> None:
    for pair in range(len(phi)):
        own = group[pair]
        weight = weights[pair]
        if len(along):
            products = splat(np.float32(0))
            for k in range(0, phi.shape[1], LANES):
                products += load_part(phi, (pair, k), 0) * load_part(along, (own, k), 0)
            weight *= total(products)
        for k in range(0, phi.shape[1], LANES):
            store(sums, (own, k), load(sums, (own, k)) + weight * load_part(phi, (pair, k), 0))


@kernel
def _entropy(phi: np.ndarray, weights: np.ndarray) -> float:
    nats = 0.0
    for pair in range(len(phi)):
        terms = splat(np.float32(0))
        for k in range(0, phi.shape[1], LANES):
            own = load_part(phi, (pair, k), 0)
            terms += own * log(maximum(own, _TINY))
        nats -= np.float64(weights[pair]) * total(terms)
    return nats
