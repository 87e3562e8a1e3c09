"""Newton's method for many small problems at once, from their gradients alone."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

# The step of the finite differences. A smaller one would be lost in float32.
_NUDGE = 0.004
_FIRST_REACH = 1.0
_FLATTEST = 1e-3
# Between two Hessians come at least this many quasi-Newton steps.
_FEWEST_UPDATES = 4


class Found(NamedTuple):
    """`gain` is what a further step would promise each problem."""

    position: Tensor
    gain: Tensor
    n_steps: int


def climb(
    gradient: Callable[[Tensor], Tensor], start: Tensor, flat: Tensor, iterations: int, tolerance: float
) -> Found:
    """Maximise a function of each row. `flat` is the curvature to give the directions that it ignores."""
    position = start
    slope = gradient(position)
    reach = start.new_full([len(start), 1], _FIRST_REACH)
    for iteration in range(iterations + 1):
        if iteration % max(start.shape[1], _FEWEST_UPDATES) == 0:
            inverse = covariance(gradient, position, flat, slope)
        step = (inverse @ slope[..., None])[..., 0]
        gain = (step * slope).sum(1) / 2
        is_moving = gain[:, None] >= tolerance
        if iteration == iterations or not is_moving.any():
            break
        length = step.abs().amax(1, keepdim=True)
        step = step.where(is_moving, 0) * (reach / length).clamp(max=1)
        next_slope = gradient(position + step)
        # The trapezoid rule gives the rise along the step. A gradient that is not finite fails this too.
        has_risen = ((slope + next_slope) * step).sum(1, keepdim=True) > 0
        inverse = _bfgs(inverse, step, slope - next_slope)
        position = torch.where(has_risen, position + step, position)
        slope = torch.where(has_risen, next_slope, slope)
        reach = torch.where(has_risen, reach.maximum(2 * reach.minimum(length)), reach.minimum(length) / 4)
        reach = reach.clamp(min=_NUDGE**2)
    return Found(position, gain, iteration)


def covariance(gradient: Callable[[Tensor], Tensor], position: Tensor, flat: Tensor, slope: Tensor) -> Tensor:
    """The inverse of minus each Hessian. Where one curves upward, it is taken to curve down as much."""
    nudges = _NUDGE * torch.eye(position.shape[1], dtype=position.dtype, device=position.device)
    columns = torch.stack([slope - gradient(position + nudge) for nudge in nudges], -1).nan_to_num(0, 0, 0)
    curvature = (columns + columns.mT) / (2 * _NUDGE) + flat
    root, failed = torch.linalg.cholesky_ex(curvature)
    if failed.any():
        values, vectors = torch.linalg.eigh(curvature[failed > 0])
        mended = vectors * values.abs().clamp(min=_FLATTEST)[:, None] @ vectors.mT
        root[failed > 0] = torch.linalg.cholesky(mended)
    return torch.cholesky_inverse(root)


def _bfgs(inverse: Tensor, step: Tensor, fall: Tensor) -> Tensor:
    """The covariance that also explains this fall in the gradient, where that shows a downward curve."""
    s = step[..., None]
    y = fall[..., None]
    curve = s.mT @ y
    image = inverse @ y
    change = (1 + y.mT @ image / curve) * s @ s.mT - image @ s.mT - s @ image.mT
    return torch.where((curve > 0) & curve.isfinite(), inverse + change / curve, inverse)
