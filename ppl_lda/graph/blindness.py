"""A model predicts a word only if nothing that leads up to the word has looked at it."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ppl_lda.graph.structure import Structure
from ppl_lda.kernels import Pairs


def not_blind(purpose: str, site: str) -> ValueError:
    return ValueError(
        f"{purpose} needs a model that draws each word unseen, but the site {site!r} depends on the words. "
        "Use batch.word only as obs=batch.word."
    )


def require_blind(structure: Structure, pairs: Pairs, purpose: str) -> None:
    """The model must say the same of these pairs when their words are hidden."""
    sighted = structure.again(pairs)
    blind = structure.again(replace(pairs, word=torch.zeros_like(pairs.word)))
    emissions = [factor.name for factor in sighted.emissions]
    seen = dict(_causes(sighted, emissions))
    unseen = dict(_causes(blind, emissions))
    for key in {**seen, **unseen}:
        if not are_equal(seen.get(key), unseen.get(key)):
            raise not_blind(purpose, key[0])


def are_equal(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.shape == second.shape and bool(((first == second) | (first.isnan() & second.isnan())).all())


def _causes(structure: Structure, emissions: list[str]) -> Iterator[tuple[tuple[str, str], Tensor | None]]:
    """What the predictive distribution of a word is computed from, by site. A scale is no part of it."""
    for table in structure.local_tables:
        yield (table.name, "prior"), table.prior
    for factor in structure.at("token"):
        yield (factor.name, "row"), factor.row
        yield (factor.name, "probs"), factor.probs
        if factor.name not in emissions:
            yield (factor.name, "value"), factor.value
            yield (factor.name, "log_prob"), factor.log_prob
        if factor.weight is not None and factor.name not in emissions[-1:]:
            yield (factor.name, "mask"), factor.weight != 0
