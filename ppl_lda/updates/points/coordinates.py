"""A point's coordinates, and the guide that has a given centre and curvature in them."""

import math

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.sites import Sampled
from ppl_lda.kernels.reference.dirichlet import log_density
from ppl_lda.ppl.masked import base_of

# A guide is no wider than this, and a Dirichlet's total concentration no less than its inverse square.
_WIDEST = 100.0


def is_simplex(site: Sampled) -> bool:
    """Whether its guide is a Dirichlet, which has one parameter where a normal has two."""
    return len(site.params or ()) == 1


def position_of(structure: Structure, name: str) -> Tensor:
    value = structure.params[name].detach()
    return value.log() if is_simplex(structure.points[name]) else value


def standard_deviation(structure: Structure, name: str) -> Tensor:
    site = structure.points[name]
    assert site.params
    last = structure.params[site.params[-1]].detach()
    return last.rsqrt() if is_simplex(site) else last


def guide_at(site: Sampled, position: Tensor, curvature: Tensor) -> dict[str, Tensor]:
    """The parameters of the guide with this mode, and this curvature along each coordinate.

    In its coordinates, Dirichlet(A p) has the mode p and the curvature A p (1 - p).
    """
    assert site.params
    if not is_simplex(site):
        return dict(zip(site.params, (position, curvature.clamp(min=_WIDEST**-2).rsqrt()), strict=True))
    is_forbidden = base_of(site.guide).concentration == 0
    p = position.double().masked_fill(is_forbidden, -torch.inf).softmax(-1)
    total = curvature.masked_fill(is_forbidden, 0).sum(-1, keepdim=True) / (p * (1 - p)).sum(-1, keepdim=True)
    concentration = total.nan_to_num(1, 1).clamp(min=_WIDEST**-2) * p
    return {site.params[0]: concentration.clamp(min=torch.finfo(torch.float32).tiny).masked_fill(is_forbidden, 1)}


def log_volume(structure: Structure, name: str) -> float:
    """Minus the guide's log density at its centre. With the joint density there, it makes Laplace's evidence."""
    site = structure.points[name]
    if not is_simplex(site):
        scale = standard_deviation(structure, name)
        return float(scale.log().sum(dtype=torch.float64)) + scale.numel() * math.log(2 * math.pi) / 2
    concentration = base_of(site.guide).concentration.detach().double()
    log_p = (concentration / concentration.sum(-1, keepdim=True)).log().masked_fill(concentration == 0, 0)
    return -float(log_density(concentration, log_p).sum() + log_p.sum())
