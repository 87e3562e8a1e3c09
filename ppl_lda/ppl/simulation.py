"""Drawing tokens from a model. Pyro's `Predictive` would draw one word per distinct pair, not per token."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from pyro import poutine
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.distributions import Dirichlet, Gamma

from ppl_lda.kernels import Pairs
from ppl_lda.ppl.batch import TOKENS, Batch
from ppl_lda.ppl.isolation import isolated
from ppl_lda.ppl.tracing import Program


def draw_tokens(
    model: Program, lengths: np.ndarray, n_words: int, metadata: pd.DataFrame, given: dict[str, Any], seed: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each token's word, and the value of every site. Sites named in `given` keep those values."""
    starts = torch.as_tensor(np.r_[0, np.cumsum(lengths)])
    document = torch.as_tensor(np.repeat(np.arange(len(lengths)), lengths))
    pairs = Pairs(starts, document, torch.zeros_like(document), torch.ones_like(document), n_words)
    batch = Batch(torch.arange(len(lengths)), pairs, metadata)
    with isolated(seed), torch.no_grad(), poutine.trace() as tracer, _Draws(batch, given) as draws:
        model(batch)
    sites = [site for site in tracer.trace.nodes.values() if site["type"] == "sample" and not site_is_subsample(site)]
    values = {str(site["name"]): torch.as_tensor(site["value"]).numpy() for site in sites}
    if unknown := sorted(given.keys() - tracer.trace.nodes.keys()):
        raise ValueError(f"given names {unknown}, but the model's sites are {list(values)}.")
    if draws.word_site is None:
        raise ValueError("The model has no site with obs=batch.word, so it draws no words.")
    return values[draws.word_site], values


@torch.no_grad()
def draw_from_guide(guide: Program, params: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
    """One draw of each site outside the tokens' plate."""
    with poutine.trace() as tracer, _Draws(batch, params):
        guide(batch)
    return {
        name: torch.as_tensor(site["value"]).cpu()
        for name, site in tracer.trace.nodes.items()
        if site["type"] == "sample" and not site_is_subsample(site)
        if TOKENS not in [frame.name for frame in site["cond_indep_stack"]]
    }


def draw_dirichlet(concentration: Tensor) -> Tensor:
    """In log space, since Gamma(a) underflows at small a: it is Gamma(a + 1) times a uniform to the power 1/a."""
    a = concentration.double()
    return (Gamma(a + 1, 1.0).sample().log() + (1 - torch.rand_like(a)).log() / a).softmax(-1)


class _Draws(Messenger):
    def __init__(self, batch: Batch, given: dict[str, Any]) -> None:
        super().__init__()
        self.batch, self.given = batch, given
        self.word_site: str | None = None

    def _pyro_param(self, msg: Any) -> None:
        name, initial = msg["args"]
        value = torch.as_tensor(self.given[name]) if name in self.given else initial
        msg["value"] = value() if callable(value) else value

    def _pyro_sample(self, site: Any) -> None:
        name, distribution = site["name"], site["fn"]
        if site["value"] is self.batch.word:
            self.word_site, site["value"] = name, distribution.sample()
        elif name in self.given:
            site["value"] = value = torch.as_tensor(np.asarray(self.given[name]))
            if value.shape != distribution.shape():
                raise ValueError(
                    f"given[{name!r}] needs shape {tuple(distribution.shape())}, not {tuple(value.shape)}."
                )
            if not distribution.support.check(value).all():
                raise ValueError(f"given[{name!r}] is not a possible value: it must lie in {distribution.support}.")
        elif isinstance(distribution, Dirichlet) and not site["is_observed"]:
            site["value"] = draw_dirichlet(distribution.concentration)
