"""An exact sampler for documents that have responses, whatever their density.

Given drawn topics, the documents are independent. LDA's own scan of some of a document's tokens, forward and then
backward, is reversible with respect to the model without its responses. As a Metropolis proposal it is therefore
accepted by the responses' ratio alone. A mix that they read is proposed with it, from Dirichlet(alpha + n).
"""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ppl_lda.graph import NotConjugate, Structure
from ppl_lda.graph.responses import MIX
from ppl_lda.kernels.reference.dirichlet import draw_log
from ppl_lda.kernels.reference.partial import count_words
from ppl_lda.kernels.tokens import Tokens
from ppl_lda.ppl.isolation import reseed
from ppl_lda.runtime.problem import Problem
from ppl_lda.updates.responses.moments import ShareMoments
from ppl_lda.updates.samplers import Tables, TopicSampler

# A sweep is cut into this many proposals. Each moves a document's shares less, and so is accepted more often.
_PROPOSALS = 4
# A drawn mix has entries that float32 would round to zero.
_LEAST_COUNT = 1e-30


class _Part(NamedTuple):
    """Some of each document's tokens, and their places among all the tokens. `mirror` reverses each document's."""

    places: Tensor
    forward: Tokens
    backward: Tokens
    mirror: Tensor


class ResponseSampler(TopicSampler):
    """Attributes:
    shares: what the responses read, as chains x documents x topics.
    log_responses: their log density there, as chains x documents.
    """

    shares: Tensor
    log_responses: Tensor

    def __init__(self, problem: Problem, structure: Structure, chains: int, scan: str) -> None:
        name = structure.responses[0].name
        if problem.ranks.size > 1:
            raise NotConjugate(name, f"it reads {structure.shares}, which Gibbs serves in one process. Use SVI.")
        if scan not in ("auto", "partial"):
            raise NotConjugate(name, f"it reads {structure.shares}, so Gibbs needs scan='partial', not {scan!r}.")
        super().__init__(problem, structure, chains, "partial")
        self.reads_mix = structure.shares == (MIX, self.mixes)
        self.drawn = (self.mixes,) if self.reads_mix else ()
        self.lengths = structure.batch.pairs.lengths[:, None]
        self.parts = [_part(self.state.tokens, first) for first in range(min(_PROPOSALS, int(self.lengths.max())))]
        self.shares = self._shares()
        self._read_responses([structure] * chains)

    @property
    def log_joint(self) -> Tensor:
        return self.state.log_joint + self.log_responses.sum(1)

    def sweep(self, random: np.random.Generator) -> None:
        beta = self.kernels.draw_topics(self.state, self.dtype)
        reseed(int(random.integers(2**63)), beta.device)
        for part in self.parts:
            self._propose(part, beta)
        count_words(self.state)
        self.state.pool()

    def read(self, structures: Sequence[Structure]) -> None:
        super().read(structures)
        self._read_responses(structures)

    def tables(self) -> dict[str, tuple[Tensor, Tensor]]:
        """Given its counts, a mix that a response reads is no Dirichlet. So its draw stands in for them."""
        tables = super().tables()
        if self.reads_mix:
            totals = self.state.alpha.sum(2, keepdim=True) + self.lengths
            tables[self.mixes] = torch.zeros_like(self.shares), (totals * self.shares).clamp(min=_LEAST_COUNT)
        return tables

    def counts(self, chain: int) -> Tables:
        return {name: counts[chain] for name, (_, counts) in super().tables().items()}

    def share_moments(self, chain: int) -> ShareMoments:
        return ShareMoments(self.shares[chain])

    def memory(self) -> list[Tensor]:
        return [*super().memory(), self.shares, self.log_responses]

    def _propose(self, part: _Part, beta: Tensor) -> None:
        state = self.state
        old_z = state.z.index_select(1, part.places)
        old_n_dk = state.n_dk.clone()
        proposal = copy(state)
        proposal.z = old_z.clone()
        for proposal.tokens in (part.forward, part.backward):
            self.kernels.document_scan(proposal, beta, torch.rand_like(old_z, dtype=self.dtype))
            proposal.z = proposal.z.index_select(1, part.mirror)

        shares = self._shares()
        log_responses = self._log_responses(shares)
        is_accepted = torch.rand_like(log_responses).log() < log_responses - self.log_responses
        is_accepted |= ~self.log_responses.isfinite()  # a random start may be one that the responses rule out
        state.z[:, part.places] = proposal.z.where(is_accepted.index_select(1, part.forward.document), old_z)
        state.n_dk.copy_(state.n_dk.where(is_accepted[..., None], old_n_dk))
        self.shares = shares.where(is_accepted[..., None], self.shares)
        self.log_responses = log_responses.where(is_accepted, self.log_responses)

    def _shares(self) -> Tensor:
        n_dk = self.state.n_dk.double()
        return draw_log(self.state.alpha + n_dk).exp() if self.reads_mix else n_dk / self.lengths.clamp(min=1)

    def _read_responses(self, structures: Sequence[Structure]) -> None:
        self.structures = structures
        self.log_responses = self._log_responses(self.shares)

    @torch.no_grad()
    def _log_responses(self, shares: Tensor) -> Tensor:
        return torch.stack(
            [structure.log_response(own) for structure, own in zip(self.structures, shares, strict=True)]
        )


def _part(tokens: Tokens, first: int) -> _Part:
    """Every few tokens of each document, so that the tokens of a word are spread over the parts."""
    [places] = (tokens.position % _PROPOSALS == first).nonzero(as_tuple=True)
    document = tokens.document[places]
    word = tokens.word[places]
    starts = torch.searchsorted(places, tokens.starts)
    mirror = starts[document] + starts[document + 1] - 1 - torch.arange(len(places), device=places.device)
    return _Part(places, Tokens(starts, document, word), Tokens(starts, document, word[mirror]), mirror)
