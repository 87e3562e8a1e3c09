"""CVB0's state, in one layout for every backend."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from .blocks import Blocks
from .first_phi import first_phi
from .first_topics import first_topics
from .layout import padded, unbroadcast
from .pairs import Pairs

# Each diagonal reads the counts left by the one before, so more of them come closer to a sequential scan.
_DIAGONALS = 8
# Rounding can take "count + prior - phi" to zero or below; this keeps products of such terms normal in float32.
_SMALLEST_PRIOR = 1e-12
# Taking a larger count out of a float32 table would leave rounding errors the size of a token.
LARGEST_FLOAT32_COUNT = 2**20


@dataclass
class SoftCounts:
    """A phi for every pair, in block order, and the expected counts that they add up to, priors included.

    Rows are padded to the vector width. A padding topic has an infinite total, and so no weight.
    """

    n_topics: int
    blocks: Blocks
    document: Tensor
    word: Tensor
    count: Tensor
    phi: Tensor
    alpha: Tensor
    eta: Tensor
    doc_table: Tensor
    word_table: Tensor
    totals: Tensor

    @classmethod
    def random(
        cls, pairs: Pairs, alpha: Tensor, eta: Tensor, dtype: torch.dtype, random: np.random.Generator
    ) -> "SoftCounts":
        """`alpha` is D x K and `eta` is K x V."""
        state = cls._empty(pairs, len(eta), dtype)

        def draw(own: Tensor) -> Tensor:
            return first_topics(alpha, eta, state.document[own], state.word[own], 1, random)[0].long()

        for own, topic, weight in first_phi(state.count, draw, random):
            tokens = state.count[own] * weight.to(dtype)
            state.phi.index_put_((own, topic), weight.to(dtype), accumulate=True)
            state.doc_table.index_put_((state.document[own], topic), tokens, accumulate=True)
            state.word_table.index_put_((state.word[own], topic), tokens, accumulate=True)
        state.set_priors(alpha, eta)
        # A forbidden topic stays at the floor, or it would feed on its own tiny counts.
        state.doc_table[:, : len(eta)].masked_fill_(alpha == 0, -torch.inf)
        return state

    @classmethod
    def by_word(cls, pairs: Pairs, alpha: Tensor, eta: Tensor, shares: Tensor) -> "SoftCounts":
        """Each pair starts from its word's row of `shares`, which is V x K. No topic may be forbidden."""
        state = cls._empty(pairs, len(eta), shares.dtype)
        shares = torch.nn.functional.pad(shares, (0, state.phi.shape[1] - len(eta)))
        count = pairs.count.to(shares.dtype)
        torch.index_select(shares, 0, state.word, out=state.phi)
        state.doc_table += embedding_bag(pairs.word, shares, pairs.starts[:-1], mode="sum", per_sample_weights=count)
        state.word_table += shares * count.new_zeros(pairs.n_words).index_add_(0, pairs.word, count)[:, None]
        state.set_priors(alpha, eta)
        return state

    @classmethod
    def _empty(cls, pairs: Pairs, n_topics: int, dtype: torch.dtype) -> "SoftCounts":
        device = pairs.word.device
        blocks = Blocks.cut(pairs, _DIAGONALS)
        order = torch.as_tensor(blocks.order, device=device)
        document = pairs.document[order]
        word = pairs.word[order]
        count = pairs.count[order].to(dtype)
        phi = torch.zeros(len(order), padded(n_topics), dtype=dtype, device=device)
        doc_table = phi.new_zeros(pairs.n_documents, phi.shape[1])
        word_table = phi.new_zeros(pairs.n_words, phi.shape[1])
        totals = torch.full(phi.shape[1:], torch.inf, dtype=torch.float64, device=device)
        none = totals.new_zeros(())
        return cls(n_topics, blocks, document, word, count, phi, none, none, doc_table, word_table, totals)

    def set_priors(self, alpha: Tensor, eta: Tensor) -> None:
        self.word_table[:, : self.n_topics] += (eta - self.eta).T
        self.eta = eta
        self.totals[: self.n_topics] = self.word_table[:, : self.n_topics].sum(0, dtype=torch.float64)
        self.set_alpha(alpha)

    def set_alpha(self, alpha: Tensor) -> None:
        self.doc_table[:, : self.n_topics] += alpha - self.alpha
        self.alpha = alpha
        alpha_floor = max(float(unbroadcast(alpha).min()), _SMALLEST_PRIOR)
        eta_floor = max(float(unbroadcast(self.eta).min()), _SMALLEST_PRIOR)
        self.floors = alpha_floor, eta_floor

    def expected(self) -> tuple[Tensor, Tensor]:
        """n_dk and n_kw."""
        n_dk = _subtract_prior(self.gamma, self.alpha)
        n_kw = _subtract_prior(self.lambda_, self.eta)
        return n_dk.masked_fill_(self.alpha == 0, 0), n_kw

    @property
    def gamma(self) -> Tensor:
        """alpha + n_dk, as D x K."""
        return self.doc_table[:, : self.n_topics].clamp(min=self.floors[0])

    @property
    def lambda_(self) -> Tensor:
        """eta + n_kw, as K x V."""
        return self.word_table[:, : self.n_topics].clamp(min=self.floors[1]).T


def _subtract_prior(table: Tensor, prior: Tensor) -> Tensor:
    """In place, and never below zero."""
    return table.sub_(unbroadcast(prior).to(table.dtype)).relu_()
