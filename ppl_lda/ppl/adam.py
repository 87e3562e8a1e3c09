"""Adam on constrained parameters. Pyro's own optimisers key their state by the global store, so this keeps none."""

from typing import Any

import torch
from torch import Tensor
from torch.distributions import transform_to

_FAST, _SLOW = 0.9, 0.99

Moments = dict[str, tuple[int, Tensor, Tensor]]


def adam_step(name: str, leaf: Any, gradient: Tensor, rate: float, moments: Moments) -> None:
    """Move a served parameter against its gradient, in the unconstrained space. Each entry moves on its own."""
    transform = transform_to(leaf.constraint)
    with torch.enable_grad():
        position = transform.inv(leaf.detach()).detach().requires_grad_()
        [gradient] = torch.autograd.grad(transform(position), position, gradient)
    steps, mean, square = moments.get(name) or (0, torch.zeros_like(gradient), torch.zeros_like(gradient))
    steps, mean, square = steps + 1, gradient.lerp(mean, _FAST), gradient.square().lerp_(square, _SLOW)
    moments[name] = steps, mean, square
    spread = (square / (1 - _SLOW**steps)).sqrt_().add_(1e-8)
    leaf.detach().copy_(transform(position.detach().addcdiv(mean, spread, value=-rate / (1 - _FAST**steps))))
