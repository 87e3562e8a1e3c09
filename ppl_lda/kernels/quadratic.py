"""The form in which kernels take a response: its log density to second order, with a Hessian of low rank."""

from typing import NamedTuple

import torch
from torch import Tensor


class Quadratic(NamedTuple):
    """f(x) = slope . x + sum_r curvature_r (direction_r . x)^2 / 2 for each document, up to a constant.

    Attributes:
        slope: documents x topics.
        curvature: documents x rank. A density of one linear predictor has rank one.
        direction: documents x rank x topics.
    """

    slope: Tensor
    curvature: Tensor
    direction: Tensor

    def project(self, x: Tensor) -> Tensor:
        """direction_r . x, as documents x rank."""
        return (self.direction * x[:, None]).sum(2)

    def combine(self, projections: Tensor) -> Tensor:
        """sum_r curvature_r projection_r direction_r, as documents x topics. Of `project(x)` it is the Hessian's Hx."""
        return ((self.curvature * projections)[..., None] * self.direction).sum(1)

    @property
    def diagonal(self) -> Tensor:
        """Of the Hessian."""
        return (self.curvature[..., None] * self.direction.square()).sum(1)

    def stiffness(self, counts: Tensor) -> Tensor:
        """The most that some tokens can overshoot by, if all answer the response at once. A step takes 1 / (1 + it)."""
        return (self.curvature.abs()[..., None] * self.direction.square() * counts[:, None]).sum((1, 2))

    def of_counts(self, totals: Tensor) -> "Quadratic":
        """n -> f(n / total)."""
        return Quadratic(self.slope / totals[:, None], self.curvature / totals[:, None].square(), self.direction)

    def shifted(self, origin: Tensor) -> "Quadratic":
        """x -> f(x - origin)."""
        return self._replace(slope=self.slope - self.combine(self.project(origin)))

    def rows(self, documents: Tensor) -> "Quadratic":
        return Quadratic._make(part[documents] for part in self)

    def to(self, dtype: torch.dtype) -> "Quadratic":
        return Quadratic._make(part.to(dtype) for part in self)
