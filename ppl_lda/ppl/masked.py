"""A Dirichlet over some of its values, since a concentration of zero cannot forbid one."""

from collections.abc import Sequence
from typing import Any

import torch
from pyro.distributions import Dirichlet
from torch import Tensor
from torch.distributions import Independent
from torch.distributions.constraints import Constraint

from ppl_lda.kernels.reference.dirichlet import draw_log, log_density
from ppl_lda.ppl.masked_simplex import MaskedSimplex


class MaskedDirichlet(Dirichlet):
    """Each row is a Dirichlet over the values where `allowed` is true, and exactly zero elsewhere.

    The guide needs no mask of its own: an engine reads its Dirichlet on the model's support.
    """

    def __init__(self, concentration: Tensor, allowed: Tensor) -> None:
        if allowed.dtype != torch.bool or not allowed.any(-1).all():
            raise ValueError("allowed must be a tensor of booleans, with at least one True in each row.")
        self.unmasked, self.allowed = torch.broadcast_tensors(concentration, allowed)
        super().__init__(torch.where(self.allowed, self.unmasked, 0), validate_args=False)

    @property
    def support(self) -> Constraint:  # type: ignore[override]
        return MaskedSimplex(self.allowed)

    def expand(self, batch_shape: Sequence[int], _instance: object = None) -> "MaskedDirichlet":
        return MaskedDirichlet(self.unmasked.expand(*batch_shape, -1), self.allowed)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:  # type: ignore[override]
        return draw_log(self.concentration.expand(*sample_shape, *self.shape())).exp().to(self.concentration.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        inside = log_density(self.concentration, value.masked_fill(~self.allowed, 1).log())
        return inside.masked_fill(((value > 0) & ~self.allowed).any(-1), -torch.inf)


def base_of(distribution: Any) -> Any:
    """Without any `to_event`."""
    return base_of(distribution.base_dist) if isinstance(distribution, Independent) else distribution


def is_dirichlet(distribution: object) -> bool:
    """A subclass with a density of its own is something else."""
    return getattr(type(distribution), "log_prob", None) in (Dirichlet.log_prob, MaskedDirichlet.log_prob)
