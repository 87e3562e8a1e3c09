"""A response's expected log density, from two moments of a document's shares: f(mean) + tr(H covariance) / 2.

That is exact where f is a quadratic, as for a Normal about a linear function. Otherwise it is the delta method.
"""

from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import NamedTuple

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.sites import Factor
from ppl_lda.kernels.quadratic import Quadratic

# What is left of a Hessian counts as rounding once it is this small a part of the whole.
_ROUNDING = 1e-4


class ShareMoments(NamedTuple):
    """Along an `a` with a . mean = 0, the variance of a . shares is scale mean . a^2 - sum_r (loadings_r . a)^2.

    A sampler's shares are a point, with no `scale`.
    """

    mean: Tensor
    scale: Tensor | None = None
    loadings: Tensor | None = None

    @classmethod
    def of_dirichlet(cls, concentration: Tensor) -> "ShareMoments":
        total = concentration.double().sum(1)
        return cls(concentration / total[:, None], 1 / (total + 1))

    @classmethod
    def of_tokens(
        cls, kernels: ModuleType, phi: Tensor, document: Tensor, count: Tensor, mean: Tensor, along: Tensor
    ) -> "ShareMoments":
        """For independent tokens, whose mean has the covariance diag(mean) / N - sum phi phi' / N^2.

        The sum is kept `along` the response's directions alone, as its Nystrom approximation. The expected density
        and its gradient are then exact at these parameters, and at others the variance errs on the large side.
        """
        lengths = mean.new_zeros(len(mean)).index_add_(0, document, count.double()).clamp(min=1)
        loadings = torch.zeros_like(along)
        for r, direction in enumerate(along.unbind(1)):
            image = kernels.add_rows(phi, count, document, len(mean), direction) / lengths[:, None] ** 2
            whole = (image * direction).sum(1, keepdim=True)
            image -= (loadings * (loadings * direction[:, None]).sum(2, keepdim=True)).sum(1)
            rest = (image * direction).sum(1, keepdim=True)
            loadings[:, r] = torch.where(rest > _ROUNDING * whole, image * rest.rsqrt(), 0)
        return cls(mean, 1 / lengths, loadings)

    def variances(self, directions: Tensor) -> Tensor:
        """Documents x rank."""
        assert self.scale is not None
        variances = self.scale[:, None] * (self.mean[:, None] * directions.square()).sum(2)
        if self.loadings is None:
            return variances
        return variances - (directions[:, :, None] * self.loadings[:, None]).sum(3).square().sum(2)


def expected(factor: Factor, moments: ShareMoments | None) -> Factor:
    """A response as a plain factor, whose gradients reach its parameters. Any other factor stays as it is."""
    if factor.response is None or moments is None:
        return factor
    if moments.scale is None:
        return factor.settled(factor.response(moments.mean))
    at_mean, quadratic = _expand(factor.response, moments.mean, torch.is_grad_enabled())
    return factor.settled(at_mean + (quadratic.curvature * moments.variances(quadratic.direction)).sum(1) / 2)


def with_expected(structure: Structure, moments: ShareMoments | None) -> Structure:
    if moments is None:
        return structure
    return replace(structure, factors=[expected(factor, moments) for factor in structure.factors])


def expand(structure: Structure, centre: Tensor) -> Quadratic:
    """The sum of the responses to second order. On the simplex, shares - centre may be written as the shares alone."""
    _, quadratic = _expand(structure.log_response, centre, with_gradients=False)
    return Quadratic._make(part.detach() for part in quadratic)


def _expand(density: Callable[[Tensor], Tensor], centre: Tensor, with_gradients: bool) -> tuple[Tensor, Quadratic]:
    """Wedderburn's reduction takes a rank out of the Hessian with each product, and never forms it."""
    with torch.enable_grad():
        x = torch.zeros_like(centre, requires_grad=True)
        value = density(centre + x - centre * x.sum(1, keepdim=True))
        slope = _derivative(value, x, torch.ones_like(value), True)
    found = Quadratic(_finite(slope), centre[:, :0], centre[:, None][:, :0])

    def remainder(vector: Tensor) -> Tensor:
        return _finite(_derivative(slope, x, vector, with_gradients)) - found.combine(found.project(vector))

    probe = torch.randn(centre.shape[1], generator=torch.Generator().manual_seed(0)).to(centre).expand_as(centre)
    left = remainder(probe).detach()
    floor = _ROUNDING * left.norm(dim=1, keepdim=True)
    for _ in range(centre.shape[1]):
        size = left.norm(dim=1, keepdim=True)
        if not (is_left := size > floor).any():
            break
        vector = torch.where(is_left, left / size, 0)
        image = remainder(vector)
        length = image.detach().norm(dim=1, keepdim=True)
        floor = floor.maximum(_ROUNDING * length)  # the probe may have been nearly orthogonal to the Hessian's range
        along = (image * vector).sum(1, keepdim=True)
        is_left &= along != 0
        curvature = torch.where(is_left, length.square() / along.where(is_left, 1), 0)
        direction = image / length.where(is_left, 1)
        left = left - (curvature * (direction * probe).sum(1, keepdim=True) * direction).detach()
        found = found._replace(
            curvature=torch.cat([found.curvature, curvature], 1),
            direction=torch.cat([found.direction, direction[:, None]], 1),
        )
    return value, found


def _derivative(output: Tensor, x: Tensor, vector: Tensor, with_gradients: bool) -> Tensor:
    if not output.requires_grad:
        return torch.zeros_like(x)
    return torch.autograd.grad(output, x, vector, True, with_gradients, materialize_grads=True)[0]


def _finite(derivative: Tensor) -> Tensor:
    """A masked document's density may have none."""
    return derivative.nan_to_num(0, 0, 0)
