"""Drawing tokens from a model. Pyro's `Predictive` would draw one word per distinct pair, not per token."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from pyro import poutine
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor

from ppl_lda.kernels import Pairs
from ppl_lda.kernels.reference.dirichlet import draw_log
from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.isolation import isolated
from ppl_lda.ppl.masked import is_dirichlet
from ppl_lda.ppl.tracing import Program


def draw_tokens(
    model: Program, lengths: np.ndarray, words: Sequence[str], metadata: pd.DataFrame, given: dict[str, Any], seed: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each token's word, and the value of every site. Sites named in `given` keep those values."""
    starts = torch.as_tensor(np.r_[0, np.cumsum(lengths)])
    document = torch.as_tensor(np.repeat(np.arange(len(lengths)), lengths))
    pairs = Pairs(starts, document, torch.zeros_like(document), torch.ones_like(document), len(words))
    batch = Batch(torch.arange(len(lengths)), pairs, metadata, words)
    with isolated(seed), torch.no_grad(), poutine.trace() as tracer, _Draws(batch, given) as draws:
        model(batch)
    sites = [site for site in tracer.trace.nodes.values() if site["type"] == "sample" and not site_is_subsample(site)]
    values = {str(site["name"]): torch.as_tensor(site["value"]).numpy() for site in sites}
    if unknown := sorted(given.keys() - tracer.trace.nodes.keys()):
        raise ValueError(f"given names {unknown}, but the model's sites are {list(values)}.")
    if (draws.words < 0).any():
        raise ValueError("The model has no site with obs=batch.word for some tokens, so it draws no word for them.")
    return draws.words.numpy(), values


@torch.no_grad()
def draw_from_guide(guide: Program, params: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
    """One draw of each continuous site."""
    with poutine.trace() as tracer, _Draws(batch, params):
        guide(batch)
    return {
        name: torch.as_tensor(site["value"]).cpu()
        for name, site in tracer.trace.nodes.items()
        if site["type"] == "sample" and not site_is_subsample(site)
        if not getattr(site["fn"], "has_enumerate_support", False)
    }


class _Draws(Messenger):
    def __init__(self, batch: Batch, given: dict[str, Any]) -> None:
        super().__init__()
        self.batch, self.given = batch, given
        self.words = torch.full_like(batch.word, -1)

    def _pyro_param(self, msg: Any) -> None:
        name, initial = msg["args"][:2]
        value = torch.as_tensor(self.given[name]) if name in self.given else initial
        msg["value"] = value() if callable(value) else value

    def _pyro_sample(self, site: Any) -> None:
        name, distribution = site["name"], site["fn"]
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
        elif is_dirichlet(distribution) and not site["is_observed"]:
            site["value"] = draw_log(distribution.concentration).exp()
