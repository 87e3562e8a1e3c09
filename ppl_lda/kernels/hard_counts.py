"""The collapsed Gibbs sampler's state, in one layout for every backend."""

from collections.abc import Callable

import torch
from torch import Tensor

from .layout import LANES, unbroadcast
from .tokens import Tokens


class HardCounts:
    """A topic for every token, and the counts that they add up to. The first axis is always the chain.

    Attributes:
        z: chains x tokens.
        n_dk, n_wk, n_k: integers; chains x documents x topics, chains x words x topics, and chains x topics.
        alpha, eta, eta_total: float64, broadcast to those shapes.
        log_joint: log p(w, z) of each chain. Every scan keeps it up to date.
        add_up: sums a tensor in place over all holders of documents. `n_wk`, `n_k` and `log_joint` cover them all.
        catch_up: left by a scan that keeps the words' counts in a form of its own, to write `n_wk` when next read.
    """

    def __init__(
        self,
        tokens: Tokens,
        z: Tensor,
        alpha: Tensor,
        eta: Tensor,
        add_up: Callable[[Tensor], Tensor] = lambda own: own,
    ) -> None:
        self.tokens = tokens
        self.z = z.int().contiguous()
        self.add_up = add_up
        chains = len(z)
        n_words, n_topics = eta.shape[-2:]
        self.n_dk = self.z.new_zeros(chains, *alpha.shape[-2:])
        # The spare entries let a kernel read the last row in whole vectors.
        storage = self.z.new_zeros(chains * n_words * n_topics + LANES)
        self._n_wk = storage[:-LANES].view(chains, n_words, n_topics)
        self.catch_up: Callable[[Tensor], None] | None = None
        self.n_k = self.z.new_zeros(chains, n_topics)
        self.count(tokens.document, tokens.word, self.z, 1)
        add_up(self.n_wk)
        add_up(self.n_k)
        self.set_priors(alpha, eta)

    @property
    def n_wk(self) -> Tensor:
        if self.catch_up:
            self.catch_up(self._n_wk)
            self.catch_up = None
        return self._n_wk

    def count(self, document: Tensor, word: Tensor, z: Tensor, change: int) -> None:
        """Put some tokens into the counts, or take them out."""
        n_topics = self.n_k.shape[1]
        changes = torch.full_like(z, change, dtype=torch.int32)
        z = z.long()
        self.n_dk.flatten(1).scatter_add_(1, z.add(document, alpha=n_topics), changes)
        self.n_wk.flatten(1).scatter_add_(1, z.add(word, alpha=n_topics), changes)
        self.n_k.scatter_add_(1, z, changes)

    def pool(self) -> None:
        """From an `n_wk` of these documents alone, bring the shared counts and the log joint up to date."""
        self.n_k.copy_(self.add_up(self.n_wk).sum(1, dtype=torch.int32))
        self.recompute_log_joint()

    def set_priors(self, alpha: Tensor, eta: Tensor) -> None:
        """They are documents x topics and words x topics, with or without a first axis for the chain."""
        self.alpha = unbroadcast(alpha).double().expand_as(self.n_dk)
        self.eta = unbroadcast(eta).double().expand_as(self.n_wk)
        self.eta_total = _sum(self.eta, 1)
        self.recompute_log_joint()

    def recompute_log_joint(self) -> None:
        alpha_total = _sum(self.alpha, 2)
        documents = log_rising(self.alpha, self.n_dk) - log_rising(alpha_total, self.n_dk.sum(2))
        words = log_rising(self.eta, self.n_wk)
        self.log_joint = self.add_up(documents) + words - log_rising(self.eta_total, self.n_k)


def _sum(prior: Tensor, axis: int) -> Tensor:
    distinct = unbroadcast(prior)
    total = distinct.sum(axis, keepdim=True) * (prior.shape[axis] // distinct.shape[axis])
    return total.expand_as(prior).select(axis, 0)


def log_rising(prior: Tensor, counts: Tensor) -> Tensor:
    """The sum of log Gamma(prior + n) - log Gamma(prior) in each chain, for whole counts in the prior's shape.

    Every collapsed log joint is made of these. Most counts are zero, and add nothing.
    """
    distinct = unbroadcast(prior)
    is_symmetric = len(counts) == distinct.numel() == 1 and not counts.is_floating_point()
    if is_symmetric and counts.numel() and counts.max() < counts.numel():
        # Under one prior for all cells, equal counts have equal terms.
        cells = counts.flatten().bincount()
        base = distinct.flatten()
        terms = (base + torch.arange(len(cells), device=base.device)).lgamma() - base.lgamma()
        return (cells[1:] * terms[1:]).sum()[None]
    [used] = counts.flatten().nonzero(as_tuple=True)
    base = prior.take(used)  # which does not copy a broadcast prior
    terms = (base + counts.take(used)).lgamma() - base.lgamma()
    if len(counts) == 1:  # on a GPU, additions to one cell would wait for each other
        return terms.sum()[None]
    chain = used // counts[0].numel()
    return prior.new_zeros(len(counts)).index_add_(0, chain, terms)
