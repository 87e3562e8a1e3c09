"""CVB0 on some documents. It serves both the engine and the collapsed start."""

import torch
from torch import Tensor

from ppl_lda.engines.fixed_point import is_due, learn_from_counts
from ppl_lda.engines.problem import Params, Problem
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.reads import Expectations
from ppl_lda.kernels.soft_counts import SoftCounts
from ppl_lda.ppl import Batch, Structure
from ppl_lda.ppl.indexing import Layout, index
from ppl_lda.ranks import ALONE

# Where the mixes are not conjugate, a start gives them this Dirichlet prior.
_STAND_IN_ALPHA = 0.1


class Collapsed:
    def __init__(self, problem: Problem, params: Params, batch: Batch) -> None:
        self.problem, self.params, self.batch, self.sweeps = problem, params, batch, 0
        with problem.reading(params, batch) as structure:
            is_tuned = structure.fused and structure.fused[1].table
            self.counts = (_Topics if is_tuned else _Derived)(problem, structure)

    def sweep(self, most: int) -> float:
        """One of `most` sweeps. Returns the number of tokens that changed topic."""
        moved, self.sweeps = self.counts.sweep(), self.sweeps + 1
        if is_due(self.problem.outline, self.sweeps, most):
            learn_from_counts(self.problem, self.params, self.batch, self.counts.expected(), ALONE)
            self.read_priors()
        return moved

    def read_priors(self) -> None:
        with self.problem.reading(self.params, self.batch) as structure:
            self.counts.set_priors(structure)

    def write(self) -> None:
        """Set each table to its prior plus its expected counts, scaled up to the corpus."""
        with self.problem.reading(self.params, self.batch) as structure, torch.no_grad():
            for name, counts in self.counts.expected().items():
                table = structure.tables[name]
                prior, scale = unbroadcast(table.prior).to(counts.dtype), 1 if table.local else self.batch.scale
                table.concentration.copy_(table.restrict(prior.add(counts, alpha=scale)))


class _Topics:
    """The tuned kernel, for LDA's shape."""

    def __init__(self, problem: Problem, structure: Structure) -> None:
        self.kernels, self.names = problem.kernels, [f.table.name if f.table else "" for f in structure.fused or ()]
        priors = self._priors(structure)
        self.state = SoftCounts.random(structure.batch.pairs, *priors, problem.dtype, problem.random("start"))

    def sweep(self) -> float:
        return self.kernels.cvb0_sweep(self.state)

    def expected(self) -> dict[str, Tensor]:
        return {name: counts for name, counts in zip(self.names, self.state.expected(), strict=True) if name}

    def set_priors(self, structure: Structure) -> None:
        self.state.set_priors(*self._priors(structure))

    def memory(self) -> list[Tensor]:
        """The tensors that a sweep changes."""
        return [self.state.phi, self.state.doc_table, self.state.word_table, self.state.totals]

    @staticmethod
    def _priors(structure: Structure) -> tuple[Tensor, Tensor]:
        assert structure.fused and structure.fused[1].table
        z, eta = structure.fused[0], structure.fused[1].table.prior.detach()
        return z.table.prior.detach() if z.table else eta.new_tensor(_STAND_IN_ALPHA).expand(z.shape), eta


class _Derived:
    def __init__(self, problem: Problem, structure: Structure) -> None:
        self.kernels, self.layout, random = problem.kernels, Layout(structure), problem.random("start")
        priors = self.layout.join(structure.priors)
        self.state = Expectations(index(structure, self.layout), priors, problem.dtype, random)

    def sweep(self) -> float:
        return self.kernels.derived_cvb0_sweep(self.state)

    def expected(self) -> dict[str, Tensor]:
        return {name: self.layout.view(self.state.n_cell, name).relu() for name in self.layout.places}

    def set_priors(self, structure: Structure) -> None:
        self.state.set_priors(self.layout.join(structure.priors))

    def memory(self) -> list[Tensor]:
        return [self.state.phi, self.state.n_cell, self.state.n_row]
