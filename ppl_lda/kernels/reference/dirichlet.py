"""Expectations under Dirichlet distributions. The last axis is the simplex."""

from torch import Tensor

from ..layout import unbroadcast


def expected_log(concentration: Tensor) -> Tensor:
    """E[log x] = psi(a) - psi(sum a)."""
    return concentration.digamma() - concentration.sum(-1, keepdim=True).digamma()


def log_mean(concentration: Tensor) -> Tensor:
    """log E[x]."""
    return concentration.log() - concentration.sum(-1, keepdim=True).log()


def log_beta(concentration: Tensor) -> Tensor:
    """log B(a), summed over rows, in float64. Repeated rows of a broadcast prior are computed once."""
    distinct = unbroadcast(concentration).double()
    totals = distinct.sum(-1) * (concentration.shape[-1] // distinct.shape[-1])
    entries = distinct.lgamma().sum() * (concentration.numel() // distinct.numel())
    return entries - totals.lgamma().sum() * (concentration[..., 0].numel() // totals.numel())


def expected_log_density(prior: Tensor, log_x: Tensor) -> Tensor:
    """E[log Dirichlet(x | prior)], summed over rows, given E[log x]."""
    return ((prior.double() - 1) * log_x).sum() - log_beta(prior)


def dirichlet_kl(concentration: Tensor, prior: Tensor) -> Tensor:
    """KL(Dirichlet(concentration) || Dirichlet(prior)), summed over rows, in float64."""
    concentration = concentration.double()
    return ((concentration - prior) * expected_log(concentration)).sum() - log_beta(concentration) + log_beta(prior)
