"""A masked Dirichlet's support, and the ways into it that NUTS and the autoguides look up."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.distributions import SoftmaxTransform, Transform, biject_to, constraints, transform_to
from torch.distributions.constraints import Constraint


class MaskedSimplex(Constraint):
    event_dim = 1

    def __init__(self, allowed: Tensor) -> None:
        self.allowed = allowed

    def check(self, value: Tensor) -> Tensor:
        return constraints.simplex.check(value) & ((value == 0) | self.allowed).all(-1)


@transform_to.register(MaskedSimplex)
class _MaskedSoftmax(SoftmaxTransform):
    def __init__(self, support: MaskedSimplex) -> None:
        super().__init__()
        self.allowed = support.allowed

    def _call(self, x: Tensor) -> Tensor:
        return x.masked_fill(~self.allowed, -torch.inf).softmax(-1)


@biject_to.register(MaskedSimplex)
class _LogRatios(Transform):
    """For NUTS and autoguides: each value's log ratio to the first allowed one.

    A forbidden value's coordinate moves nothing, so the Jacobian gives it a standard normal density.
    """

    bijective = True
    domain = constraints.real_vector
    codomain = constraints.simplex

    def __init__(self, support: MaskedSimplex) -> None:
        super().__init__()
        self.order = (~support.allowed).argsort(dim=-1, stable=True)
        self.allowed = support.allowed.gather(-1, self.order)

    def _call(self, x: Tensor) -> Tensor:
        y = torch.nn.functional.pad(x, (1, 0)).masked_fill(~self.allowed, -torch.inf).softmax(-1)
        return y.gather(-1, self.order.argsort(-1).expand_as(y))

    def _inverse(self, y: Tensor) -> Tensor:
        logs = self._logs(y)
        return (logs - logs[..., :1]).masked_fill(~self.allowed, 0)[..., 1:]

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        idle = (-(x.square() + math.log(2 * math.pi)) / 2).masked_fill(self.allowed[..., 1:], 0)
        return self._logs(y).sum(-1) + idle.sum(-1)

    def forward_shape(self, shape: Any) -> Any:
        return (*shape[:-1], shape[-1] + 1)

    def inverse_shape(self, shape: Any) -> Any:
        return (*shape[:-1], shape[-1] - 1)

    def _logs(self, y: Tensor) -> Tensor:
        return y.gather(-1, self.order.expand_as(y)).masked_fill(~self.allowed, 1).log()
