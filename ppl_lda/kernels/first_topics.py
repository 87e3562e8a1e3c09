"""The topics that a collapsed method starts from."""

import numpy as np
import torch
from torch import Tensor

from .layout import unbroadcast


def first_topics(
    alpha: Tensor, eta: Tensor, document: Tensor, word: Tensor, chains: int, random: np.random.Generator
) -> Tensor:
    """Chains x tokens, at random among the topics that a document allows. `alpha` is D x K and `eta` is K x V.

    If eta differs between topics, a word's tokens follow it, or another theme could take a seeded topic first.
    """
    shape, is_forbidden, device = (chains, len(document)), unbroadcast(alpha) == 0, alpha.device
    if is_forbidden.any():
        is_forbidden = is_forbidden.expand_as(alpha)
        ranks = random.integers((~is_forbidden).sum(1)[document].cpu().numpy(), size=shape)
        topics = is_forbidden.argsort(dim=1, stable=True)[document, torch.as_tensor(ranks, device=device)].int()
    else:
        topics = torch.as_tensor(random.integers(len(eta), size=shape, dtype=np.int32), device=device)
    if eta.stride(0) and (is_tilted := (eta != eta[0]).any(0)[word]).any():
        document, word = document[is_tilted], word[is_tilted]
        # With word w's cumulative shares shifted to (w, w + 1], one search serves every word.
        steps = (eta / eta.sum(0)).double().cumsum(0).T + torch.arange(eta.shape[1], device=device)[:, None]
        targets = word + torch.as_tensor(random.random((chains, len(word))), device=device)
        drawn = (torch.searchsorted(steps.flatten(), targets) - word.long() * len(eta)).clamp(0, len(eta) - 1)
        topics[:, is_tilted] = torch.where(alpha[document, drawn] > 0, drawn.int(), topics[:, is_tilted])
    return topics
