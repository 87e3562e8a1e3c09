"""CVB0 on some documents. It serves both the engine and the collapsed start."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ppl_lda.compiler.choosing import compiled
from ppl_lda.compiler.indexing import Layout, index
from ppl_lda.graph import Structure
from ppl_lda.graph.prior_mixes import prior_mixes
from ppl_lda.graph.responses import MEAN
from ppl_lda.kernels import reference
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.reads import Expectations
from ppl_lda.kernels.soft_counts import LARGEST_FLOAT32_COUNT, SoftCounts
from ppl_lda.ppl import Batch
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.runtime.ranks import ALONE
from ppl_lda.updates.fixed_point import is_due, learn_from_counts
from ppl_lda.updates.occupancy import Occupancy
from ppl_lda.updates.pooling.handover import Counts, leaning
from ppl_lda.updates.responses.moments import ShareMoments, expand

if TYPE_CHECKING:
    from ppl_lda.compiler.running.cvb0 import Expected

# Where the mixes are learned but not conjugate, a start gives them a Dirichlet prior with this mean entry.
_STAND_IN_ALPHA = 0.1
# It first holds them near the model's own for this many sweeps, so that each topic takes the number meant for it.
_HELD_SWEEPS = 20
# The sweeps in which a random start leans on pooled counts.
_TAKE_UP_SWEEPS = 4


def is_tuned(structure: Structure) -> bool:
    """Whether the tuned kernel serves. It learns the mixes, so constant ones need the derived kernel."""
    if not (structure.fused and structure.fused[1].table):
        return False
    z = structure.fused[0]
    return z.table is not None or (z.probs is not None and z.probs.requires_grad)


class Collapsed:
    def __init__(self, problem: Problem, params: Params, batch: Batch, may_compile: bool = True) -> None:
        self.problem = problem
        self.params = params
        self.batch = batch
        self.sweeps = 0
        with problem.reading(params, batch) as structure:
            self.counts = _counts(problem, structure, may_compile)
        self.is_interpreted = isinstance(self.counts, _Derived)

    def sweep(self, most: int) -> float:
        """One of `most` sweeps. Returns the number of tokens that changed topic."""
        moved = self.counts.sweep()
        self.sweeps += 1
        if self.sweeps == _HELD_SWEEPS and isinstance(self.counts, _Topics) and self.counts.release():
            self.read_priors()
        if is_due(self.problem.outline, self.sweeps, most):
            shares = self.counts.moments() if isinstance(self.counts, _RespondingTopics) else None
            occupancy = Occupancy(self.counts.joint, shares)
            learn_from_counts(self.problem, self.params, self.batch, self.counts.expected(), occupancy, ALONE)
            self.read_priors()
        return moved

    def take_up(self, pooled: Counts) -> None:
        """Move from the random start to the topics of these counts."""
        with self._leaning_on(pooled):
            for _ in range(_TAKE_UP_SWEEPS):
                self.counts.sweep()

    @contextmanager
    def _leaning_on(self, pooled: Counts) -> Iterator[None]:
        if not isinstance(self.counts, _Topics | _Derived):
            with self.counts.borrowing(pooled):
                yield
            return
        with self.problem.reading(self.params, self.batch) as structure:
            self.counts.read(leaning(structure, pooled))
        try:
            yield
        finally:
            self.read_priors()

    def read_priors(self) -> None:
        with self.problem.reading(self.params, self.batch) as structure:
            self.counts.read(structure)

    def write(self) -> None:
        """Set each table to its prior plus its expected counts, scaled up to the corpus."""
        with self.problem.reading(self.params, self.batch) as structure, torch.no_grad():
            for name, counts in self.counts.expected().items():
                table = structure.tables[name]
                prior = unbroadcast(table.prior).to(counts.dtype)
                scale = 1 if table.local else self.batch.scale
                table.concentration.copy_(table.restrict(prior.add(counts, alpha=scale)))


def _counts(problem: Problem, structure: Structure, may_compile: bool) -> "_Topics | Expected | _Derived":
    if structure.responses:
        return _RespondingTopics(problem, structure)
    if is_tuned(structure):
        return _Topics(problem, structure)

    def generated() -> "Expected":
        from ppl_lda.compiler.running.cvb0 import Expected  # it imports numba, which the other backends do without

        return Expected(structure, problem.random("start"))

    is_light = not (structure.batch.count > LARGEST_FLOAT32_COUNT).any()
    return (may_compile and is_light and compiled(problem.kernels, structure, generated)) or _Derived(
        problem, structure
    )


class _Topics:
    """The tuned kernel, for LDA's shape."""

    def __init__(self, problem: Problem, structure: Structure) -> None:
        assert structure.fused
        pairs = structure.batch.pairs
        is_large = bool((pairs.count > LARGEST_FLOAT32_COUNT).any())
        dtype = torch.float64 if is_large else problem.dtype
        self.kernels = reference if is_large else problem.kernels
        self.names = [factor.table.name if factor.table else "" for factor in structure.fused]
        self.mixes = None if structure.fused[0].table else prior_mixes(problem.model.model, structure)
        self.is_held = self.mixes is not None and not torch.allclose(self.mixes, self.mixes[:1])
        self.state = SoftCounts.random(pairs, *self._priors(structure), dtype, problem.random("start"))

    def release(self) -> bool:
        """Stop holding the mixes, and say whether they were held."""
        was_held = self.is_held
        self.is_held = False
        return was_held

    def sweep(self) -> float:
        return self.kernels.cvb0_sweep(self.state)

    def expected(self) -> dict[str, Tensor]:
        return {name: counts for name, counts in zip(self.names, self.state.expected(), strict=True) if name}

    def joint(self) -> Tensor:
        raise NotImplementedError("LDA's shape has no density that depends on z.")

    def read(self, structure: Structure) -> None:
        self.state.set_priors(*self._priors(structure))

    def memory(self) -> list[Tensor]:
        """The tensors that a sweep changes."""
        return [self.state.phi, self.state.doc_table, self.state.word_table, self.state.totals]

    def _priors(self, structure: Structure) -> tuple[Tensor, Tensor]:
        priors = structure.priors
        eta = priors[self.names[1]]
        if self.mixes is None:
            return priors[self.names[0]], eta
        total = _STAND_IN_ALPHA * len(eta) + self.is_held * structure.batch.pairs.lengths[:, None]
        return (total * self.mixes).to(eta.dtype), eta


class _RespondingTopics(_Topics):
    """LDA's shape with responses. For a start, those of the mix are read at its mean given the counts."""

    def __init__(self, problem: Problem, structure: Structure) -> None:
        super().__init__(problem, structure)
        self.structure = structure
        self.reads_mean = structure.shares is not None and structure.shares.kind == MEAN
        self.lengths = structure.batch.pairs.lengths.clamp(min=1).double()
        state = self.state
        diagonals = map(state.blocks.diagonal, range(state.blocks.size))
        by_diagonal = [state.document[own].bincount(state.count[own], len(self.lengths)) for own in diagonals]
        # The largest share of each document's tokens that move at once.
        self.at_once = torch.stack(by_diagonal).amax(0) / self.lengths

    def sweep(self) -> float:
        state = self.state
        counts, totals = self._counts()
        response = expand(self.structure, counts / totals[:, None]).of_counts(totals)
        if not response.slope.any():  # as while the weights are still zero
            return super().sweep()
        steps = 1 / (1 + self.at_once * response.stiffness(counts))
        return self.kernels.response_cvb0_sweep(state, response.shifted(state.alpha * self.reads_mean), steps)

    def moments(self) -> ShareMoments:
        counts, totals = self._counts()
        if not self.reads_mean:
            return ShareMoments.of_dirichlet(counts)
        state = self.state
        mean = counts / totals[:, None]
        along = expand(self.structure, mean).direction
        phi = state.phi[:, : state.n_topics]
        return ShareMoments.of_tokens(self.kernels, phi, state.document, state.count, mean, along)

    def read(self, structure: Structure) -> None:
        super().read(structure)
        self.structure = structure

    def _counts(self) -> tuple[Tensor, Tensor]:
        """Those whose shares the responses read, and each document's total."""
        gamma = self.state.gamma.double()
        if not self.reads_mean:
            return gamma, gamma.sum(1)
        return (gamma - self.state.alpha).relu(), self.lengths


class _Derived:
    def __init__(self, problem: Problem, structure: Structure) -> None:
        self.kernels = problem.kernels
        self.layout = Layout(structure)
        self.sizes = list(reversed(structure.latents.values()))
        random = problem.random("start")
        priors = self.layout.join(structure.priors)
        self.state = Expectations(index(structure, self.layout), priors, problem.dtype, random)

    def sweep(self) -> float:
        return self.kernels.derived_cvb0_sweep(self.state)

    def expected(self) -> dict[str, Tensor]:
        return {name: self.layout.view(self.state.n_cell, name).relu() for name in self.layout.places}

    def joint(self) -> Tensor:
        """phi, with an axis for each discrete site as a factor has, and the last for the units."""
        return self.state.phi.T.unflatten(0, self.sizes)

    def read(self, structure: Structure) -> None:
        if structure.assignment_params:
            self.state.indexed = index(structure, self.layout)
        self.state.set_priors(self.layout.join(structure.priors))

    def memory(self) -> list[Tensor]:
        return [self.state.phi, self.state.n_cell, self.state.n_row]
