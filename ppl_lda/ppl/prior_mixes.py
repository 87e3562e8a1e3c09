"""What a model expects of each document's mix before it has seen a word, where the mix is no Dirichlet table."""

from contextlib import suppress
from typing import Any

import torch
from pyro.poutine.messenger import Messenger
from torch import Tensor

from ppl_lda.ppl.structure import Structure
from ppl_lda.ppl.tracing import Program


@torch.no_grad()
def prior_mixes(model: Program, structure: Structure) -> Tensor:
    """Documents x topics: the table that z reads, with each drawn site at its prior's mean."""
    assert structure.fused
    with suppress(_Found), _AtMeans(structure) as at_means:
        model(structure.batch)
    return at_means.mixes


class _Found(Exception):
    """The rest of the model is not needed."""


class _AtMeans(Messenger):
    mixes: Tensor

    def __init__(self, structure: Structure) -> None:
        super().__init__()
        self.structure = structure

    def _pyro_sample(self, site: Any) -> None:
        name, prior = site["name"], site["fn"]
        if name in self.structure.latents:
            self.mixes = torch.atleast_2d(prior.table).double()
            raise _Found
        if name in self.structure.tables:
            site["value"] = prior.concentration  # it goes only to Choice, unread
        elif name in self.structure.sampled:
            site["value"] = self.structure.sampled[name].mean
            with suppress(NotImplementedError):
                site["value"] = prior.mean.where(prior.mean.isfinite(), site["value"])
