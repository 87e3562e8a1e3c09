"""Mean-field inference on one batch, by the route that its structure allows."""

from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ppl_lda.compiler.choosing import compiled
from ppl_lda.graph import exact
from ppl_lda.graph.hoisting import ByDocument, compact
from ppl_lda.graph.sites import Factor, LogTables, Table
from ppl_lda.graph.structure import Structure
from ppl_lda.kernels import reference
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.reference.dirichlet import expected_log_density, log_mean
from ppl_lda.updates.adam import Moments, adam_step

if TYPE_CHECKING:
    from ppl_lda.compiler.running.e_step import EStep

# The E-step kernels take positive numbers, so this stands for a zero.
_NOTHING = 1e-30
# Adam's first rate for a document's own parameters; and its steps and first rate on a later visit.
_FIRST_RATE, _LATER_VISIT = 0.3, (6, 0.1)


@dataclass(frozen=True)
class MeanField:
    """The E-step and the bound.

    Attributes:
        iterations, tolerance: a document stops after so many updates, or once gamma's mean change is below this.
        point_topics, point_mixes: read the global, or the local, tables as their means, not as distributions.
        steps: gradient steps for the documents' parameters that have no closed-form update.
    """

    kernels: ModuleType = reference
    iterations: int = 100
    tolerance: float = 1e-3
    point_topics: bool = False
    point_mixes: bool = False
    steps: int = 200

    def converge(self, structure: Structure, afresh: bool = True) -> dict[str, Tensor]:
        """Fit the documents' parameters in place. Returns the global tables' expected counts, scaled to the corpus."""
        return self.converge_tables(self.ascend(structure), afresh)

    def ascend(self, structure: Structure, moments: Moments | None = None) -> Structure:
        """Adam on the documents' free parameters, at a rate that falls to zero. Returns the structure afterwards."""
        names = [name for name in structure.free_params if name in structure.local_params]
        moments = {} if moments is None else moments
        steps, first_rate = _LATER_VISIT if moments else (self.steps, _FIRST_RATE)
        shared = {table.name: self.log(table) for table in structure.global_tables} if names else {}
        for step in range(steps if names else 0):
            if structure.local_tables:
                self.converge_tables(structure, afresh=not step)
                structure = structure.again() if structure.log_guide else structure
            leaves, rate = [structure.params[name] for name in names], first_rate * (1 - step / steps)
            with torch.enable_grad():
                objective = self.local_objective(structure, shared, names)
                gradients = torch.autograd.grad(-objective, leaves, materialize_grads=True)
            for name, gradient in zip(names, gradients, strict=True):
                adam_step(structure, name, gradient, rate, moments)
            structure = structure.again()
        return structure

    @torch.no_grad()
    def converge_tables(self, structure: Structure, afresh: bool = True) -> dict[str, Tensor]:
        for table in structure.local_tables if afresh else []:
            table.concentration.fill_(1)
        if structure.fused is None:
            counts = compiled(self.kernels, structure, lambda: self._converge_compiled(structure))
            return self._converge_exactly(structure) if counts is None else counts
        (z, w), batch = structure.fused, structure.batch
        if z.table is None:
            return {w.table.name: self._token_counts(structure, self._log(w), 0)[1] * batch.scale} if w.table else {}
        prior, gamma = positive(z.table)
        settings = (self.iterations, self.tolerance, batch.scale, self.point_mixes)
        gamma, counts = self.kernels.e_step(batch.distinct_pairs, self._log(w), prior, gamma, *settings)
        z.table.concentration.copy_(z.table.restrict(gamma))
        return {w.table.name: counts} if w.table else {}

    @torch.no_grad()
    def local_bound(self, structure: Structure) -> float:
        """The ELBO's terms for the batch's documents, in nats."""
        divergence = sum(self._divergence(table) for table in structure.local_tables)
        return float(self._data_term(structure, self.logs(structure)) - divergence)

    @torch.no_grad()
    def global_bound(self, structure: Structure) -> float:
        """The ELBO's terms that all documents share, in nats."""
        divergence = sum(self._divergence(table) for table in structure.global_tables if not self.point_topics)
        return float(self._corpus_term(structure) - divergence)

    def local_objective(self, structure: Structure, known: LogTables, names: list[str]) -> Tensor:
        """`local_bound` for gradients, less the costly terms that these parameters do not reach.

        `known` has the logs of any tables that are at hand.
        """
        objective = self._prior_term(structure, structure.local_tables, names)
        if set(names).isdisjoint(structure.assignment_params):
            return objective + _unenumerated_terms(structure)
        log_tables = self.logs(structure, known)
        objective = objective + self._data_term(structure, log_tables)
        for axis, factor in enumerate(structure.fused or ()):
            if factor.probs is not None and not structure.reaching([factor.probs]).isdisjoint(names):
                assert structure.fused
                counts = self._token_counts(structure, self._log(structure.fused[1], log_tables), 1 - axis)[axis]
                # The kernels have no gradients, but those with respect to a log table are its expected counts.
                linear = (counts * factor.log_of(factor.probs)).sum()
                objective = objective + (linear - linear.detach())
        return objective

    def with_counts_held(self, structure: Structure, counts: dict[str, Tensor]) -> Tensor:
        """`local_objective` with the guide of the discrete sites held still, for a model that `has_quick_densities`.

        `counts` is filled on the first call with the tokens that meet each entry of each density. Later calls then
        need not visit the tokens, and whatever raises this raises the bound.
        """
        learned = [factor for factor in structure.factors if structure.is_enumerated(factor) and _is_learned(factor)]
        densities = {factor.name: compact(factor.density) for factor in learned}
        if not counts:
            evidence = self._data_term(structure, self.logs(structure))
            slopes = torch.autograd.grad(evidence, list(densities.values()), retain_graph=True)
            counts |= zip(densities, slopes, strict=True)
        expected = sum(_weighted_sum(counts[name], own) for name, own in densities.items())
        priors = self._prior_term(structure, structure.local_tables, structure.free_params)
        return priors + expected + _unenumerated_terms(structure)

    def global_objective(self, structure: Structure, names: list[str]) -> Tensor:
        tables = [] if self.point_topics else structure.global_tables
        return self._corpus_term(structure) + self._prior_term(structure, tables, names)

    def log(self, table: Table) -> Tensor:
        """What a `Choice` reads in place of the table's log."""
        is_point = self.point_mixes if table.local else self.point_topics
        return (log_mean if is_point else self.kernels.expected_log)(table.posterior.detach())

    def logs(self, structure: Structure, known: LogTables | None = None) -> LogTables:
        known = known or {}
        return {name: known[name] if name in known else self.log(table) for name, table in structure.tables.items()}

    def explicit(self, structure: Structure) -> Structure:
        """With all that the interpreter needs of this rule written into it, for the bound's terms and for phi."""
        return structure

    def points(self, structure: Structure) -> LogTables:
        return {table.name: self.log(table).double() for table in structure.global_tables if self.point_topics}

    def _divergence(self, table: Table) -> Tensor:
        return self.kernels.dirichlet_kl(table.posterior, table.prior)

    def _log(self, factor: Factor, known: LogTables | None = None) -> Tensor:
        """The log of the table that a `Choice` reads, conjugate or not."""
        if factor.table:
            return known[factor.table.name] if known else self.log(factor.table)
        assert factor.probs is not None
        return factor.probs.detach().clamp(min=torch.finfo(factor.probs.dtype).tiny).log()

    def _token_counts(self, structure: Structure, log_topics: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
        """With the mixes fixed, n_dk after one iteration of the E-step, or n_kw after none."""
        assert structure.fused
        mixes = self._log(structure.fused[0]).softmax(1).clamp(min=_NOTHING).to(log_topics.dtype)
        prior = torch.full_like(mixes, _NOTHING)
        return self.kernels.e_step(structure.batch.distinct_pairs, log_topics, prior, mixes, iterations, 0, 1.0, True)

    def _data_term(self, structure: Structure, log_tables: LogTables) -> Tensor:
        if structure.fused is None:
            evidence = compiled(self.kernels, structure, lambda: _e_step(structure, log_tables).evidence(log_tables))
            if evidence is not None:
                return evidence
            contiguous = {name: table.contiguous() for name, table in log_tables.items()}
            return exact.data_term(structure, contiguous)
        # With phi at its optimum, a pair's three terms add up to the log of phi's normaliser.
        logs = (self._log(factor, log_tables) for factor in structure.fused)
        tokens = self.kernels.log_likelihoods(structure.batch.distinct_pairs, *logs).sum()
        return tokens + sum(factor.score({}).sum() for factor in structure.at("document"))

    def _corpus_term(self, structure: Structure) -> Tensor:
        factors = structure.at("corpus")
        log_tables = {factor.table.name: self.log(factor.table) for factor in factors if factor.table}
        return torch.as_tensor(sum(factor.score(log_tables).sum() for factor in factors))

    def _prior_term(self, structure: Structure, tables: list[Table], names: list[str]) -> Tensor:
        reached = [table for table in tables if not structure.reaching([table.prior]).isdisjoint(names)]
        logs = (self.kernels.expected_log(table.posterior.detach()) for table in reached)
        return torch.as_tensor(sum(map(expected_log_density, (table.prior for table in reached), logs)))

    def _converge_compiled(self, structure: Structure) -> dict[str, Tensor]:
        shared = {table.name: self.log(table) for table in structure.global_tables}
        return _e_step(structure, shared).converge(self.iterations, self.tolerance, self.point_mixes)

    def _converge_exactly(self, structure: Structure) -> dict[str, Tensor]:
        shared = {table.name: self.log(table).contiguous() for table in structure.global_tables}
        tables = structure.local_tables

        def counts(names: list[str]) -> dict[str, Tensor]:
            # A guide that computes its own phi must see the latest gamma.
            current = structure.again() if structure.log_guide else structure
            return exact.expected_counts(current, self.logs(structure, shared), names)

        moving = torch.full_like(structure.batch.ids, bool(tables), dtype=torch.bool)[:, None]
        for _ in range(self.iterations):
            if not moving.any():
                break
            changes = []
            for table, count in zip(tables, counts([table.name for table in tables]).values(), strict=True):
                rows = moving.repeat_interleave(len(count) // len(moving), 0)
                update = torch.where(rows, unbroadcast(table.prior).to(count.dtype) + count, table.concentration)
                changes.append((update - table.concentration).abs().reshape(len(moving), -1))
                table.concentration.copy_(update)
            moving &= torch.cat(changes, 1).mean(1, keepdim=True) >= self.tolerance
        return counts(list(shared)) if shared else {}


def positive(mixes: Table) -> tuple[Tensor, Tensor]:
    """The prior and the concentration, as the E-step kernels take them."""
    if mixes.support is None:
        return mixes.prior, mixes.concentration
    return mixes.prior.clamp(min=_NOTHING), mixes.posterior.clamp(min=_NOTHING)


def has_quick_densities(structure: Structure) -> bool:
    """Whether the parameters reach the discrete sites only through densities that are computed by document."""
    learned = [factor for factor in structure.factors if structure.is_enumerated(factor) and _is_learned(factor)]
    are_quick = all(isinstance(factor.density, ByDocument) for factor in learned)
    return bool(learned) and are_quick and not structure.table_params


def _weighted_sum(counts: Tensor, logs: Tensor) -> Tensor:
    """A log with no count may be infinite. That is rare, and takes longer to allow for."""
    total = (counts * logs).sum()
    return total if total.isfinite() else (counts * logs.where(counts != 0, 0)).sum()


def _is_learned(factor: Factor) -> bool:
    return any(part.requires_grad for part in factor.inputs)


def _unenumerated_terms(structure: Structure) -> Tensor:
    """Those of the documents and segments that a parameter may reach, and no discrete site does."""
    own = [factor for factor in structure.factors if factor.level != "corpus" and not structure.is_enumerated(factor)]
    return torch.as_tensor(sum(factor.score({}).sum() for factor in own if factor.inputs and not factor.table))


def _e_step(structure: Structure, log_tables: LogTables) -> "EStep":
    from ppl_lda.compiler.running.e_step import EStep  # it imports numba, which the other backends do without

    return EStep(structure, log_tables)
