"""The topics that a collapsed method starts from."""

import numpy as np
import torch
from torch import Tensor

from .layout import unbroadcast


def first_topics(
    alpha: Tensor, eta: Tensor, document: Tensor, word: Tensor, chains: int, random: np.random.Generator
) -> Tensor:
    """Chains x tokens, at random among the topics that a document allows. `alpha` is D x K and `eta` is K x V.

    Where eta differs between topics, a word's tokens and their neighbours follow it. Otherwise another theme could
    take a seeded topic first.
    """
    n_topics, n_words = eta.shape
    shape = chains, len(document)
    device = alpha.device
    is_forbidden = unbroadcast(alpha) == 0
    if is_forbidden.any():
        is_forbidden = is_forbidden.expand_as(alpha)
        n_allowed = (~is_forbidden).sum(1)[document].cpu().numpy()
        ranks = torch.as_tensor(random.integers(n_allowed, size=shape), device=device)
        allowed_first = is_forbidden.argsort(dim=1, stable=True)
        topics = allowed_first[document, ranks].int()
    else:
        topics = torch.as_tensor(random.integers(n_topics, size=shape, dtype=np.int32), device=device)
    if eta.stride(0) and (is_tilted := (eta != eta[0]).any(0)[word]).any():
        example = _examples(document, is_tilted, chains, random)
        # With word w's cumulative shares shifted to (w, w + 1], one search serves every word.
        cumulative = (eta / eta.sum(0)).double().cumsum(0).T
        steps = cumulative + torch.arange(n_words, device=device)[:, None]
        targets = word[example] + torch.as_tensor(random.random(shape), device=device)
        found = torch.searchsorted(steps.flatten(), targets)
        drawn = (found - word[example].long() * n_topics).clamp(0, n_topics - 1)
        topics = torch.where(is_tilted[example] & (alpha[document, drawn] > 0), drawn.int(), topics)
    return topics


def _examples(document: Tensor, is_tilted: Tensor, chains: int, random: np.random.Generator) -> Tensor:
    """The token whose word each follows: itself if it is tilted, or else itself or any tilted one of its document."""
    tokens = torch.arange(len(document), device=document.device)
    tilted = tokens[is_tilted][document[is_tilted].argsort(stable=True)]
    sizes = document[tilted].bincount(minlength=int(document.max()) + 1)
    starts = sizes.cumsum(0) - sizes
    draws = random.integers(sizes[document].cpu().numpy() + 1, size=(chains, len(tokens)))
    ranks = torch.as_tensor(draws, device=tokens.device)
    others = tilted[(starts[document] + ranks).clamp(max=len(tilted) - 1)]
    return torch.where(is_tilted | (ranks == sizes[document]), tokens, others)
