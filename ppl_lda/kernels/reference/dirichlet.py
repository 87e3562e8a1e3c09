"""Expectations under Dirichlet distributions. The last axis is the simplex, and a zero lies outside the support."""

import torch
from torch import Tensor
from torch.distributions import Gamma

from ..hard_counts import log_rising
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
    entries = _log_gamma(distinct).sum() * (concentration.numel() // distinct.numel())
    return entries - totals.lgamma().sum() * (concentration[..., 0].numel() // totals.numel())


def log_density(concentration: Tensor, log_x: Tensor) -> Tensor:
    """log Dirichlet(x | a) of each row."""
    entries = (concentration - 1) * log_x.masked_fill(concentration == 0, 0) - _log_gamma(concentration)
    return entries.sum(-1) + concentration.sum(-1).lgamma()


def expected_log_density(prior: Tensor, log_x: Tensor) -> Tensor:
    """E[log Dirichlet(x | prior)], summed over rows, given E[log x]."""
    return ((prior.double() - 1) * log_x.masked_fill(prior == 0, 0)).sum() - log_beta(prior)


def dirichlet_kl(concentration: Tensor, prior: Tensor) -> Tensor:
    """KL(Dirichlet(concentration) || Dirichlet(prior)), summed over rows, in float64."""
    concentration = concentration.double()
    log_x = expected_log(concentration).masked_fill(concentration == 0, 0)
    return ((concentration - prior) * log_x).sum() - log_beta(concentration) + log_beta(prior)


def log_evidence(prior: Tensor, counts: Tensor) -> Tensor:
    """log B(prior + counts) / B(prior), summed over rows: the probability of the counts, with the table summed out."""
    return _expected_log_rising(prior, counts) - _expected_log_rising(prior.sum(-1), counts.sum(-1))


def draw_log(concentration: Tensor) -> Tensor:
    """The log of a reparameterised draw. Gamma(a) underflows at small a, but is Gamma(a + 1) uniform^(1/a)."""
    a = concentration.double().masked_fill(concentration == 0, 1)
    log_gammas = Gamma(a + 1, 1.0, validate_args=False).rsample().log() + (1 - torch.rand_like(a)).log() / a
    return log_gammas.masked_fill(concentration == 0, -torch.inf).log_softmax(-1)


def _log_gamma(concentration: Tensor) -> Tensor:
    return concentration.masked_fill(concentration == 0, 1).lgamma()


def _expected_log_rising(prior: Tensor, counts: Tensor) -> Tensor:
    """The sum of log Gamma(prior + n) / Gamma(prior). An expected count of 2.3 is 0.7 twos and 0.3 threes."""
    prior = prior.double().flatten()
    counts = counts.double().flatten()
    whole = counts.floor()
    log_next = (prior + whole).masked_fill(counts == whole, 1).log()
    return log_rising(prior[None], whole[None])[0] + (counts - whole) @ log_next
