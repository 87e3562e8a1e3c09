"""Sums over a stored phi, which is pairs x topics."""

import torch
from torch import Tensor


def add_rows(phi: Tensor, weights: Tensor, group: Tensor, n_groups: int, along: Tensor | None = None) -> Tensor:
    """For each group, the sum of its rows times their weights, and times their products with its row of `along`."""
    weights = weights.to(phi.dtype)
    if along is not None:
        weights = weights * torch.linalg.vecdot(phi, along.to(phi.dtype)[group])
    return phi.new_zeros(n_groups, phi.shape[1]).index_add_(0, group, weights[:, None] * phi)


def entropy(phi: Tensor, weights: Tensor) -> Tensor:
    """The sum of the rows' entropies times their weights, in float64."""
    return torch.special.entr(phi).sum(1).double() @ weights.double()
