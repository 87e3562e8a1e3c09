"""What `Gibbs` asks of a sampler, the hand-written one for LDA's shape, and the one that interprets any other."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ppl_lda.compiler.indexing import Layout, index
from ppl_lda.graph import Structure
from ppl_lda.kernels.first_topics import first_topics
from ppl_lda.kernels.hard_counts import HardCounts
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.reads import Assignments
from ppl_lda.kernels.tokens import Tokens
from ppl_lda.ppl.isolation import reseed
from ppl_lda.runtime.problem import Problem
from ppl_lda.updates.pooling.handover import leaning
from ppl_lda.updates.responses.moments import ShareMoments

# By site, as rows x values, perhaps after an axis for the chain.
Tables = dict[str, Tensor]

# Up to this many tokens, a backend's exact scan is quick enough to be the default.
_SEQUENTIAL_TOKENS = {"numba": 50_000, "torch": 500}
# No chain would ever draw a topic with a smaller prior, and its weights would be denormal in float32, which is slow.
_LEAST_ALPHA = 1e-20
_TAKE_UP_SWEEPS = 5
# The sweeps in which a random start leans on pooled counts.
POOLED_SWEEPS = 8


def topic_site(structure: Structure) -> str | None:
    """The discrete site that chooses a word's topic, or else the last one."""
    return structure.graph.roles.topic or next(reversed(structure.latents), None)


def topics_table(structure: Structure) -> str:
    """The table that emits the words, or else the first, if there is one."""
    words = [factor.table for factor in structure.at("token") if factor.value is structure.batch.word]
    return next((table.name for table in words if table), next(iter(structure.tables), ""))


def automatic_scan(problem: Problem) -> str:
    if problem.ranks.size > 1 or problem.backend == "triton":
        return "partial"
    return "parallel" if problem.n_tokens > _SEQUENTIAL_TOKENS[problem.backend] else "sequential"


class Sampler(ABC):
    """Some chains over the discrete sites, with the tables summed out. A tensor's first axis is always the chain.

    Attributes:
        state: the arrays, as the kernels lay them out.
        scan: "sequential", "parallel" or "partial".
        topics: the table that emits the words.
        drawn: the tables that are not summed out.
    """

    state: HardCounts | Assignments
    scan: str
    topics: str
    is_generated = False
    drawn: tuple[str, ...] = ()

    @abstractmethod
    def sweep(self, random: np.random.Generator) -> None:
        """Draw every value once."""

    @abstractmethod
    def tables(self) -> dict[str, tuple[Tensor, Tensor]]:
        """Each table's prior and counts."""

    @abstractmethod
    def read(self, structures: Sequence[Structure]) -> None:
        """Take each chain's priors and densities anew. The log joint follows them."""

    @abstractmethod
    def assignments(self) -> Tables:
        """Each discrete site's values."""

    @abstractmethod
    def memory(self) -> list[Tensor]:
        """The tensors that a sweep changes."""

    @property
    def log_joint(self) -> Tensor:
        return self.state.log_joint

    def follow(self, structures: Sequence[Structure]) -> None:
        """`read` after a move, which may leave the log joint behind. Sweeps go on adding their changes to it."""
        self.read(structures)

    def take_up(self, structure: Structure, pooled: Tables, random: np.random.Generator) -> None:
        """Move the first chain from its random start to the topics of these counts. The others stay apart."""
        others = [structure] * (len(self.log_joint) - 1)
        self.read([leaning(structure, pooled), *others])
        for _ in range(POOLED_SWEEPS):
            self.sweep(random)
        self.read([structure, *others])

    def share_moments(self, chain: int) -> ShareMoments | None:
        """What any responses read."""
        return None

    def counts(self, chain: int) -> Tables:
        return {name: counts[chain] for name, (_, counts) in self.tables().items()}

    def topic_tokens(self) -> Tensor:
        _, counts = self.tables()[self.topics]
        return counts.sum(-1)

    def load(self, memory: list[Tensor]) -> None:
        """Go back to what `memory` gave."""
        for live, saved in zip(self.memory(), memory, strict=True):
            live.copy_(saved)


class TopicSampler(Sampler):
    state: HardCounts

    def __init__(self, problem: Problem, structure: Structure, chains: int, scan: str) -> None:
        assert structure.lda
        self.kernels = problem.kernels
        self.ranks = problem.ranks
        self.dtype = problem.dtype
        self.scan = automatic_scan(problem) if scan == "auto" else scan
        self.mixes, self.topics = (table.name for table in structure.lda)
        [self.latent] = structure.latents

        key = ("start",) if self.ranks.is_first else ("start", self.ranks.rank)
        random = problem.random(*key)
        tokens = Tokens.of(structure.batch.pairs)
        alpha = structure.priors[self.mixes]
        eta = structure.priors[self.topics]
        z = first_topics(alpha, eta, tokens.document, tokens.word, chains, random)
        self.state = HardCounts(tokens, z, alpha, eta.mT, self.ranks.add_up)
        if structure.at_points:
            self._take_up(structure.tables[self.topics].concentration.detach())

        self._sweep: Callable[[np.random.Generator], None]
        if self.scan == "parallel":
            self._sweep = self.kernels.parallel_scan(self.state, random)
        else:
            self._sweep = self._partial if self.scan == "partial" else self._sequential

    def sweep(self, random: np.random.Generator) -> None:
        self._sweep(random)

    def tables(self) -> dict[str, tuple[Tensor, Tensor]]:
        state = self.state
        return {self.mixes: (state.alpha, state.n_dk), self.topics: (state.eta.mT, state.n_wk.mT)}

    def read(self, structures: Sequence[Structure]) -> None:
        priors = _priors_by_chain(structures)
        alpha = priors[self.mixes]
        self.state.set_priors(alpha.clamp(min=_LEAST_ALPHA) * (alpha > 0), priors[self.topics].mT)

    def topic_tokens(self) -> Tensor:
        return self.state.n_k

    def assignments(self) -> Tables:
        return {self.latent: self.state.z}

    def memory(self) -> list[Tensor]:
        state = self.state
        scan = map(torch.from_numpy, getattr(self._sweep, "memory", []))
        return [state.z, state.n_dk, state.n_wk, state.n_k, state.log_joint, *scan]

    def _take_up(self, lambda_: Tensor) -> None:
        """Draw the tokens under the start's topics, to which its points were fitted."""
        state = self.state
        beta = (lambda_ / lambda_.sum(1, keepdim=True)).T.to(self.dtype).contiguous()
        for _ in range(_TAKE_UP_SWEEPS):
            self.kernels.document_scan(state, beta[None], torch.rand_like(state.z, dtype=self.dtype))
        state.pool()

    def _sequential(self, random: np.random.Generator) -> None:
        self.kernels.sequential_scan(self.state, torch.as_tensor(random.random(self.state.z.shape)))

    def _partial(self, random: np.random.Generator) -> None:
        """All ranks draw the same topics, and then each its own uniforms."""
        state = self.state
        beta = self.kernels.draw_topics(self.state, self.dtype)
        seeds = random.integers(2**63, size=self.ranks.size)
        reseed(int(seeds[self.ranks.rank]), beta.device)
        self.kernels.document_scan(state, beta, torch.rand_like(state.z, dtype=self.dtype))
        state.pool()


class DerivedSampler(Sampler):
    state: Assignments
    scan = "sequential"

    def __init__(
        self, problem: Problem, structure: Structure, chains: int, scan: str, random: np.random.Generator
    ) -> None:
        if scan in ("parallel", "partial"):
            structure.require_lda(f"scan={scan!r}")
        self.kernels = problem.kernels
        self.layout = Layout(structure)
        self.sizes = {level: structure.sizes(level) for level in (structure.outer, "token")}
        self.topics = topics_table(structure)
        indexed = index(structure, self.layout)
        priors = self.layout.join(structure.priors)
        self.state = Assignments(indexed, priors, chains, random)

    def sweep(self, random: np.random.Generator) -> None:
        state = self.state
        n_uniforms = state.c.shape[1] + (state.z.shape[1] if state.indexed.n_z > 1 else 0)
        uniforms = random.random((len(state.c), n_uniforms))
        self.kernels.derived_scan(state, torch.as_tensor(uniforms))
        if not state.log_joint.isfinite().all():  # a document's first value may be one that its words rule out
            state.recompute_log_joint()

    def tables(self) -> dict[str, tuple[Tensor, Tensor]]:
        view = self.layout.view
        state = self.state
        return {name: (view(state.prior_cell, name), view(state.n_cell, name)) for name in self.layout.places}

    def read(self, structures: Sequence[Structure]) -> None:
        if structures[0].assignment_params:
            self.state.indexed = index(structures[0], self.layout)
        self.state.set_priors(self.layout.join(_priors_by_chain(structures)))

    def memory(self) -> list[Tensor]:
        state = self.state
        return [state.c, state.z, state.n_cell, state.n_row, state.log_joint]

    def assignments(self) -> Tables:
        return {
            name: digit.int()
            for sizes, joint in zip(self.sizes.values(), (self.state.c, self.state.z), strict=True)
            for name, digit in zip(sizes, torch.unravel_index(joint, tuple(sizes.values())), strict=True)
        }


def _priors_by_chain(structures: Sequence[Structure]) -> Tables:
    priors = [structure.priors for structure in structures]
    by_site = {name: [unbroadcast(own[name]) for own in priors] for name in priors[0]}
    return {name: torch.stack(torch.broadcast_tensors(*own)) for name, own in by_site.items()}
