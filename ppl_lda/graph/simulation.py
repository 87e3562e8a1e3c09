"""Drawing tokens from a model, with Dirichlets drawn in log space and words chosen between masked sites."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pyro.distributions import Unit
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor

from ppl_lda.graph.blindness import are_equal, not_blind
from ppl_lda.graph.guide import ContinuousOnly
from ppl_lda.graph.tracing import PyroProgram
from ppl_lda.kernels.reference.dirichlet import draw_log
from ppl_lda.ppl.allocation import initial_value
from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.isolation import in_either_precision, isolated, reseed
from ppl_lda.ppl.masked import base_of, is_dirichlet


def draw_tokens(
    model: PyroProgram,
    blank: Batch,
    given: dict[str, Any],
    seed: int,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each token's word, and the value of every site. Sites named in `given` keep those values.

    `blank` has a pair for each token, with its document and any field and segment, and word 0.
    """

    def run(batch: Batch, given: dict[str, Any], seed: int) -> _Draws:
        reseed(seed, batch.ids.device)
        with _Draws(batch, given) as draws:
            model(batch)
        return draws

    with isolated(seed), torch.no_grad():
        draws = in_either_precision(lambda: run(blank, given, seed))
        if unknown := sorted(given.keys() - draws.sites.keys() - draws.params.keys()):
            raise ValueError(f"given names {unknown}, but the model's sites are {list(draws.sites)}.")
        # The same random numbers must give the same draws when the model can see the words.
        sighted = replace(blank, pairs=replace(blank.pairs, word=draws.words.clamp(min=0)))
        if name := draws.first_difference(run(sighted, given, seed)):
            raise not_blind("simulate", name)
        if (draws.words < 0).any():
            raise ValueError("The model has no site with obs=batch.word for some tokens, so it draws no word for them.")
        if draws.factors:
            _warn_of_factors(draws, run(blank, given | draws.params, seed + 1))
        return draws.words.numpy(), {name: site["value"].detach().numpy() for name, site in draws.sites.items()}


def _warn_of_factors(draws: "_Draws", others: "_Draws") -> None:
    for name, log_factor in draws.factors.items():
        if not are_equal(log_factor, others.factors.get(name)):
            warnings.warn(f"simulate draws each site in turn, so its draws ignore the factor {name!r}.", stacklevel=4)


@torch.no_grad()
def draw_from_guide(guide: PyroProgram, params: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
    """One draw of each continuous site."""
    with ContinuousOnly(), _Draws(batch, params) as draws:
        guide(batch)
    return {name: site["value"].cpu() for name, site in draws.sites.items() if not site["fn"].has_enumerate_support}


class _Draws(Messenger):
    def __init__(self, batch: Batch, given: dict[str, Any]) -> None:
        super().__init__()
        self.batch = batch
        self.given = given
        self.words = torch.full_like(batch.word, -1)
        self.params: dict[str, Tensor] = {}
        self.sites: dict[str, Any] = {}

    @property
    def factors(self) -> dict[str, Tensor]:
        return {name: site["fn"].log_factor for name, site in self.sites.items() if isinstance(site["fn"], Unit)}

    def first_difference(self, other: "_Draws") -> str | None:
        """The first site that the other run drew otherwise, or from another distribution."""
        for name in {**self.sites, **other.sites}:
            if name not in self.sites or name not in other.sites:
                return name
            if not all(map(are_equal, _outcome(self.sites[name]), _outcome(other.sites[name]))):
                return name
        return None

    def _pyro_param(self, msg: Any) -> None:
        name = msg["name"]
        initial = msg["args"][1] if msg["args"][1:] else None
        if name not in self.params:
            self.params[name] = (
                torch.as_tensor(self.given[name]) if name in self.given else initial_value(name, initial)
            )
        msg["value"] = self.params[name]

    def _pyro_post_sample(self, site: Any) -> None:
        if not site_is_subsample(site):
            self.sites[site["name"]] = site | {"value": torch.as_tensor(site["value"])}

    def _pyro_sample(self, site: Any) -> None:
        name, distribution = site["name"], site["fn"]
        if site_is_subsample(site):
            return
        if site["value"] is self.batch.word:
            # Under masks, the first site that is switched on emits a token's word.
            is_on = torch.as_tensor(True if site["mask"] is None else site["mask"])
            site["value"] = distribution.sample()
            self.words = torch.where(is_on & (self.words < 0), site["value"], self.words)
        elif name in self.given and self.given[name] is None:
            site["value"] = distribution.sample()
        elif name in self.given:
            site["value"] = value = torch.as_tensor(np.asarray(self.given[name]))
            if value.shape != distribution.shape():
                raise ValueError(
                    f"given[{name!r}] needs shape {tuple(distribution.shape())}, not {tuple(value.shape)}."
                )
            if not distribution.support.check(value).all():
                raise ValueError(f"given[{name!r}] is not a possible value: it must lie in {distribution.support}.")
        elif is_dirichlet(base_of(distribution)) and not site["is_observed"]:
            site["value"] = draw_log(base_of(distribution).concentration).exp()


def _outcome(site: Any) -> tuple[Tensor, Tensor, Tensor]:
    distribution, value = site["fn"], site["value"]
    base = base_of(distribution)
    density = base.concentration if is_dirichlet(base) else distribution.log_prob(value)
    return value, density, torch.as_tensor(True if site["mask"] is None else site["mask"])
