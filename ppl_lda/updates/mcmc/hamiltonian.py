"""Hamiltonian Monte Carlo (Duane and others, 1987) on the rows of a matrix, each accepted or refused on its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

# From rows x coordinates to each row's log density, and its gradient.
Density = Callable[[Tensor], tuple[Tensor, Tensor]]

_ACCEPTANCE = 0.75
# Lengths are in standard deviations, as the mass gives them.
_PATH_LENGTH = 1.3
_STEP_SIZES = (1e-4, 1.3)
# A step is drawn from this far below its size, so that a row can leave a place where the density bends more sharply.
_JITTER = 3.0
# A force is capped, so that no trial overflows. Any function of the position keeps the leapfrog reversible.
_LARGEST_FORCE = 30.0
# The mass counts for this many leapfrog steps, beside a new one, and changes at most by this factor.
_MASS_MEMORY = 6.0
_MASS_CHANGE = 3.0
_PROBES = 4
_PROBE_LENGTH = 0.1


@dataclass
class Tuning:
    """Attributes:
    mass: each coordinate's curvature, which preconditions the move.
    step_size: each row's, as a column.
    updates: how often both have been adapted.
    """

    mass: Tensor
    step_size: Tensor
    updates: int = 0

    @classmethod
    def probed(cls, density: Density, position: Tensor) -> "Tuning":
        """From the gradients at a few points nearby."""
        mass = torch.ones_like(position)
        _, gradient = density(position)
        for _ in range(_PROBES):
            shift = torch.randn_like(position).sign() * _PROBE_LENGTH / mass.clamp(min=1).sqrt()
            curvature = ((density(position + shift)[1] - gradient) / shift).abs()
            mass = (mass * curvature.nan_to_num(1, 1).clamp(min=1e-2)).sqrt()
        return cls(mass, torch.full_like(position[:, :1], position.shape[1] ** -0.25))

    def adapt(self, acceptance: Tensor, shifts: Tensor, bends: Tensor) -> None:
        """`shifts` and `bends` are squared changes of the position and of the gradient, in the mass's own units.

        Their ratio measures the curvature even far from the mode, where the spread of the draws would not.
        """
        self.updates += 1
        change = (_MASS_MEMORY + bends).div_(_MASS_MEMORY + shifts).sqrt_().nan_to_num_(1)
        self.mass = self.mass * change.clamp_(1 / _MASS_CHANGE, _MASS_CHANGE)
        error = (acceptance - _ACCEPTANCE).to(self.mass.dtype)[:, None]
        self.step_size = (self.step_size * (error / math.sqrt(self.updates)).exp()).clamp(*_STEP_SIZES)


def move(density: Density, start: Tensor, tuning: Tuning, most_steps: int, adapts: bool) -> tuple[Tensor, float]:
    """The next position, and the rise in the log density."""
    spread = tuning.mass.rsqrt()
    n_steps = min(math.ceil(_PATH_LENGTH / float(tuning.step_size.median())), most_steps)
    step = tuning.step_size * _JITTER ** -torch.rand_like(tuning.step_size).square()

    first_density, gradient = density(start)
    force = (gradient * spread).nan_to_num_(0, 0, 0)
    momentum = torch.randn_like(start)
    first_energy = _kinetic(momentum) - first_density
    position = start
    shifts = torch.zeros_like(start)
    bends = torch.zeros_like(start)
    for _ in range(n_steps):
        momentum.addcmul_(_capped(force), step, value=0.5)
        position = position.addcmul(momentum * step, spread)
        last_density, gradient = density(position)
        earlier_force = force
        force = (gradient * spread).nan_to_num_(0, 0, 0)
        if adapts:
            shifts.addcmul_(momentum, momentum)
            bends += (force - earlier_force).div_(step).square_()
        momentum.addcmul_(_capped(force), step, value=0.5)

    log_ratio = first_energy - (_kinetic(momentum) - last_density)
    acceptance = log_ratio.clamp(max=0).exp().where(last_density.isfinite(), 0).nan_to_num(0)
    is_accepted = torch.rand_like(acceptance) < acceptance
    if adapts:
        tuning.adapt(acceptance, shifts / n_steps, bends / n_steps)
    rise = (last_density - first_density).where(is_accepted, 0).sum()
    return torch.where(is_accepted[:, None], position, start), float(rise)


def _kinetic(momentum: Tensor) -> Tensor:
    return momentum.square().sum(1, dtype=torch.float64) / 2


def _capped(force: Tensor) -> Tensor:
    return force.clamp(-_LARGEST_FORCE, _LARGEST_FORCE)
