"""Collapsed Gibbs sampling: p(z = k) is proportional to (n_dk + alpha_k) (n_kw + eta_w) / (n_k + sum eta)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..hard_counts import HardCounts
from ..layout import unbroadcast
from ..tokens import Tokens

Priors = tuple[Tensor, ...]


def conditional(state: HardCounts, priors: Priors, document: Tensor, word: Tensor) -> Tensor:
    """The weights of tokens that are out of the counts, as chains x tokens x topics."""
    alpha, eta, eta_total = priors
    in_document = _rows(state.n_dk, document) + _rows(alpha, document)
    in_topic = _rows(state.n_wk, word) + _rows(eta, word)
    return in_document.mul_(in_topic).div_((state.n_k + eta_total)[:, None])


def draw(weights: Tensor, uniforms: Tensor) -> Tensor:
    """Invert the cumulative distribution along the last axis."""
    cumulative = weights.cumsum(-1)
    found = torch.searchsorted(cumulative, uniforms[..., None] * cumulative[..., -1:], right=True)
    return found[..., 0].clamp_(max=weights.shape[-1] - 1)


def resample(state: HardCounts, priors: Priors, document: Tensor, word: Tensor, z: Tensor, uniforms: Tensor) -> None:
    """Take some tokens out of the counts, draw their topics into `z`, and put them back."""
    state.count(document, word, z, -1)
    z.copy_(draw(conditional(state, priors, document, word), uniforms))
    state.count(document, word, z, 1)


def sequential_scan(state: HardCounts, uniforms: Tensor) -> None:
    """An exact sweep, a token at a time. `uniforms` is chains x tokens."""
    _sweep(state, slice(None), [1] * len(state.tokens), uniforms)


def parallel_scan(state: HardCounts, random: np.random.Generator) -> Callable[[np.random.Generator], None]:
    """Prepare a sweep that takes one token from each document at a step. Those tokens do not see each other."""
    # In order, the tokens of a step would tend to be the same word, whose counts they would all miss.
    rounds = state.tokens.rounds(random)
    order, sizes = torch.cat(rounds), [len(tokens) for tokens in rounds]
    return lambda random: _sweep(state, order, sizes, torch.as_tensor(random.random(state.z.shape, np.float32)))


def _sweep(state: HardCounts, order: Tensor | slice, sizes: list[int], uniforms: Tensor) -> None:
    priors = tuple(unbroadcast(prior).to(uniforms.dtype) for prior in (state.alpha, state.eta, state.eta_total))
    document, word, z = (column[..., order].long() for column in (state.tokens.document, state.tokens.word, state.z))
    for step in zip(*(column.split(sizes, -1) for column in (document, word, z, uniforms.to(z.device))), strict=True):
        resample(state, priors, *step)
    state.z[:, order] = z.int()
    state.recompute_log_joint()


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """`table[:, index]`, where a single row stands for all. Torch copies rows far faster from a matrix."""
    if table.shape[1] == 1:
        return table
    return table[0].index_select(0, index)[None] if len(table) == 1 else table[:, index]


def fold_in_scan(tokens: Tokens, z: Tensor, n_dk: Tensor, alpha: Tensor, beta: Tensor, uniforms: Tensor) -> Tensor:
    """An exact sweep with the topics fixed at `beta`, words x topics. A token whose z is -1 is not yet counted.

    Returns each document's sum of its tokens' conditionals, which has the mean of `n_dk` and less noise.
    """
    expected = torch.zeros_like(n_dk, dtype=torch.float64)
    for group in tokens.rounds_in_order:
        document, old = tokens.document[group], z[group]
        n_dk[document, old] -= (old >= 0).int()
        weights = (n_dk[document] + alpha[document]) * beta[tokens.word[group]]
        z[group] = new = draw(weights, uniforms[group]).int()
        n_dk[document, new] += 1
        expected[document] += weights / weights.sum(1, keepdim=True)
    return expected
