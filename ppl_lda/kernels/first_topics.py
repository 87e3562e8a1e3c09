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
    shape, is_forbidden, device = (chains, len(document)), unbroadcast(alpha) == 0, alpha.device
    if is_forbidden.any():
        is_forbidden = is_forbidden.expand_as(alpha)
        ranks = random.integers((~is_forbidden).sum(1)[document].cpu().numpy(), size=shape)
        topics = is_forbidden.argsort(dim=1, stable=True)[document, torch.as_tensor(ranks, device=device)].int()
    else:
        topics = torch.as_tensor(random.integers(len(eta), size=shape, dtype=np.int32), device=device)
    if eta.stride(0) and (is_tilted := (eta != eta[0]).any(0)[word]).any():
        model = _examples(document, is_tilted, chains, random)
        # With word w's cumulative shares shifted to (w, w + 1], one search serves every word.
        steps = (eta / eta.sum(0)).double().cumsum(0).T + torch.arange(eta.shape[1], device=device)[:, None]
        targets = word[model] + torch.as_tensor(random.random(shape), device=device)
        drawn = (torch.searchsorted(steps.flatten(), targets) - word[model].long() * len(eta)).clamp(0, len(eta) - 1)
        topics = torch.where(is_tilted[model] & (alpha[document, drawn] > 0), drawn.int(), topics)
    return topics


def _examples(document: Tensor, is_tilted: Tensor, chains: int, random: np.random.Generator) -> Tensor:
    """The token whose word each follows: itself if it is tilted, or else itself or any tilted one of its document."""
    own = torch.arange(len(document), device=document.device)
    tilted = own[is_tilted][document[is_tilted].argsort(stable=True)]
    sizes = document[tilted].bincount(minlength=int(document.max()) + 1)
    ranks = torch.as_tensor(random.integers(sizes[document].cpu().numpy() + 1, size=(chains, len(own)))).to(own.device)
    others = tilted[((sizes.cumsum(0) - sizes)[document] + ranks).clamp(max=len(tilted) - 1)]
    return torch.where(is_tilted | (ranks == sizes[document]), own, others)
