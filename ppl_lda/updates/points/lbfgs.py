"""L-BFGS that starts from each coordinate's own curvature.

A common word's weight curves thousands of times more than a rare one's, and SciPy's and Torch's L-BFGS start all alike.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

# A point's height and gradient.
Objective = Callable[[Tensor], tuple[float, Tensor]]

_MEMORY = 6
_NUDGE = 0.01
# No coordinate moves further in one step, which keeps a trial from overflowing.
_REACH = 2.0
_HALVINGS = 10
# The curvature of the flattest tenth is raised to that of the next, since a probe's terms may have cancelled.
_FLATTEST_SHARE = 0.1
_QUANTILE_SAMPLE = 10_000


class Top(NamedTuple):
    """Where a climb ended. `promise` is the gain that its next step expected; it is infinite if it found no way up."""

    position: Tensor
    curvature: Tensor
    gain: float
    promise: float


def climb(objective: Objective, position: Tensor, iterations: int, tolerance: float, n_probes: int) -> Top:
    """Stop early once a step promises less than `tolerance`."""
    first, slope = objective(position)
    height = first
    curvature = _curvature(objective, position, slope, n_probes)
    history: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=_MEMORY)
    for iteration in range(iterations + 1):
        direction = _direction(slope, curvature, history)
        promise = float(direction @ slope) / 2
        if promise < tolerance or iteration == iterations:
            break
        step = direction.clamp(-_REACH, _REACH)
        step = step if step @ slope > 0 else direction * (_REACH / direction.abs().max())
        for _ in range(_HALVINGS):
            next_height, next_slope = objective(position + step)
            if next_height > height and next_slope.isfinite().all():
                break
            step = step / 3
        else:
            return Top(position, curvature, height - first, promise if math.isfinite(promise) else math.inf)
        fall = slope - next_slope
        if (curve := step @ fall) > 0:
            history.append((step, fall, curve))
        position = position + step
        height = next_height
        slope = next_slope
    return Top(position, curvature, height - first, promise)


def _curvature(objective: Objective, position: Tensor, slope: Tensor, n_probes: int) -> Tensor:
    """The Hessian's diagonal if that takes no more probes. Otherwise each row's length, from probes of random signs."""

    def bend(probe: Tensor) -> Tensor:
        return ((slope - objective(position + _NUDGE * probe)[1]) / _NUDGE).nan_to_num(0, 0, 0)

    tiny = torch.finfo(torch.float32).tiny ** 0.5
    if len(position) <= n_probes:
        probes = torch.eye(len(position)).to(position)
        return torch.stack([bend(probe) @ probe for probe in probes]).abs().clamp(min=tiny)
    squares = torch.zeros_like(position)
    generator = torch.Generator().manual_seed(0)
    for _ in range(n_probes):
        signs = torch.randint(2, position.shape, generator=generator, dtype=torch.int8) * 2 - 1
        squares += bend(signs.to(position)).square_()
    lengths = (squares / n_probes).sqrt_()
    sample = lengths[:: len(lengths) // _QUANTILE_SAMPLE + 1]
    floor = sample[sample > 0].quantile(_FLATTEST_SHARE) if sample.any() else tiny
    return lengths.clamp_(min=floor)


def _direction(slope: Tensor, curvature: Tensor, history: deque[tuple[Tensor, Tensor, Tensor]]) -> Tensor:
    """Nocedal's two loops."""
    direction = slope.clone()
    shares = []
    for step, fall, curve in reversed(history):
        shares.append(step @ direction / curve)
        direction.addcmul_(fall, -shares[-1])
    direction /= curvature
    if history:
        _, fall, curve = history[-1]
        direction *= curve / (fall @ (fall / curvature))
    for (step, fall, curve), share in zip(history, reversed(shares), strict=True):
        direction.addcmul_(step, share - fall @ direction / curve)
    return direction
