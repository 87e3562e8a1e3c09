"""Reparameterised draws, for the sites that are not conjugate."""

from typing import Any, NamedTuple

import torch
from pyro.distributions.util import sum_rightmost
from torch import Tensor
from torch.distributions import ComposeTransform, MultivariateNormal, Normal, TransformedDistribution

from ppl_lda.kernels.reference.dirichlet import draw_log, log_density
from ppl_lda.ppl.masked import base_of, is_dirichlet


class Draw(NamedTuple):
    """A Dirichlet's draw keeps its log, since its smallest entries underflow."""

    value: Tensor
    log_value: Tensor | None = None

    @classmethod
    def of(cls, guide: Any, shared_noise: bool) -> "Draw":
        """With `shared_noise`, a normal site gives all its rows the same noise, so none depends on its place."""
        base = base_of(guide)
        if is_dirichlet(base):
            log_value = draw_log(base.concentration)
            return cls(log_value.exp().clamp(min=torch.finfo(log_value.dtype).tiny), log_value)
        if shared_noise and type(guide).rsample is TransformedDistribution.rsample:
            return cls(ComposeTransform(guide.transforms)(cls.of(guide.base_dist, shared_noise).value))
        if not (shared_noise and isinstance(base, Normal | MultivariateNormal)):
            return cls(guide.rsample())
        noise = torch.randn(guide.event_shape, dtype=base.loc.dtype).to(base.loc.device)
        spread = base.scale * noise if isinstance(base, Normal) else (base.scale_tril @ noise[..., None])[..., 0]
        return cls(base.loc + spread)

    @classmethod
    def at(cls, guide: Any, value: Tensor) -> "Draw":
        return cls(value, value.log() if is_dirichlet(base_of(guide)) else None)

    def log_prior(self, prior: Any) -> Tensor:
        if self.log_value is not None and is_dirichlet(base_of(prior)):
            return _over_events(log_density(base_of(prior).concentration, self.log_value), prior)
        return prior.log_prob(self.value)

    def log_guide(self, guide: Any) -> Tensor:
        if self.log_value is None:
            return guide.log_prob(self.value)
        # The gradient through the concentration itself has a mean of zero, and is most of the noise.
        return _over_events(log_density(base_of(guide).concentration.detach().double(), self.log_value), guide)


def _over_events(by_row: Tensor, dirichlet: Any) -> Tensor:
    return sum_rightmost(by_row, len(dirichlet.event_shape) - 1)
