"""Where a chain holds a site that is not conjugate, and the guide that sums its draws up."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ppl_lda.graph.sites import Sampled
from ppl_lda.ppl.masked import base_of
from ppl_lda.updates.points.coordinates import is_simplex

# A Dirichlet's entries stop at this log, just above the least that float64 holds.
LEAST_LOG = -700.0
# The guide of a single draw is this narrow.
_LEAST_SPREAD = 1e-6
_TOTALS = (1e-3, _LEAST_SPREAD**-2)
_LEAST_CONCENTRATION = 1e-30


def log_simplex(site: Sampled, logs: Tensor) -> Tensor:
    """Normalised over the support, and zero off it."""
    is_forbidden = base_of(site.guide).concentration == 0
    return logs.double().masked_fill(is_forbidden, -torch.inf).log_softmax(-1).masked_fill(is_forbidden, 0)


def centre(site: Sampled, param: Tensor) -> Tensor:
    """What the guide's moments are taken of: a normal's loc, or a Dirichlet's value."""
    if not is_simplex(site):
        return param
    return log_simplex(site, param.log()).exp() * (base_of(site.guide).concentration != 0)


def coordinates(site: Sampled, param: Tensor) -> Tensor:
    return log_simplex(site, param.log()) if is_simplex(site) else param


def placed(site: Sampled, position: Tensor) -> Tensor:
    """The parameter that puts the site at these coordinates."""
    return log_simplex(site, position).clamp(min=LEAST_LOG).exp() if is_simplex(site) else position


@dataclass
class Moments:
    """The running mean and variance of some draws (Welford, 1962)."""

    draws: int
    mean: Tensor
    variance: Tensor

    @classmethod
    def of(cls, value: Tensor) -> "Moments":
        return cls(1, value.clone(), torch.zeros_like(value))

    def add(self, value: Tensor) -> None:
        self.draws += 1
        surprise = value - self.mean
        self.mean.add_(surprise, alpha=1 / self.draws)
        self.variance.lerp_(surprise * (value - self.mean), 1 / self.draws)


def matched_guide(site: Sampled, moments: Moments) -> dict[str, Tensor]:
    """The guide's parameters with these moments. A Dirichlet gets the mean, and the sum of the variances."""
    assert site.params
    mean = moments.mean
    if not is_simplex(site):
        return dict(zip(site.params, (mean, moments.variance.sqrt().clamp(min=_LEAST_SPREAD)), strict=True))
    total = (mean * (1 - mean)).sum(-1, keepdim=True) / moments.variance.sum(-1, keepdim=True) - 1
    total = total.nan_to_num(math.inf).clamp(*_TOTALS)
    return {site.params[0]: (mean * total).clamp(min=_LEAST_CONCENTRATION)}
