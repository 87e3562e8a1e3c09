"""Mean-field inference on one batch, by the route that its structure allows."""

from dataclasses import dataclass
from types import ModuleType

import torch
from torch import Tensor

from ppl_lda.kernels import reference
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.reference.dirichlet import log_mean
from ppl_lda.ppl import exact
from ppl_lda.ppl.structure import Structure, Table


@dataclass(frozen=True)
class MeanField:
    """The E-step and the bound.

    Attributes:
        iterations, tolerance: a document stops after so many updates, or once gamma's mean change is below this.
        point_topics, point_mixes: read the global, or the local, tables as their means, not as distributions.
    """

    kernels: ModuleType = reference
    iterations: int = 100
    tolerance: float = 1e-3
    point_topics: bool = False
    point_mixes: bool = False

    @torch.no_grad()
    def converge(self, structure: Structure, afresh: bool = True) -> dict[str, Tensor]:
        """Fit the local tables in place. Returns the global tables' expected counts, scaled up to the corpus."""
        if afresh:
            for table in structure.local_tables:
                table.concentration.fill_(1)
        if structure.lda is None:
            return self._converge_exactly(structure)
        (mixes, topics), batch = structure.lda, structure.batch
        settings = (self.iterations, self.tolerance, batch.scale, self.point_mixes)
        gamma, counts = self.kernels.e_step(batch.pairs, self.log(topics), mixes.prior, mixes.concentration, *settings)
        mixes.concentration.copy_(gamma)
        return {topics.name: counts}

    @torch.no_grad()
    def local_bound(self, structure: Structure) -> float:
        """The ELBO's terms for the batch's documents, in nats."""
        if structure.lda is None:
            return float(sum(exact.bound_terms(structure, self.points(structure))[1].values()))
        (mixes, topics), batch = structure.lda, structure.batch
        # With phi at its optimum, a pair's three terms add up to the log of phi's normaliser.
        tokens = self.kernels.log_likelihoods(batch.pairs, self.log(mixes), self.log(topics)).sum()
        others = sum(factor.score({}).sum() for factor in structure.at("document"))
        return float(tokens - self.kernels.dirichlet_kl(mixes.concentration, mixes.prior) + others)

    @torch.no_grad()
    def global_bound(self, structure: Structure) -> float:
        """The ELBO's terms that all documents share, in nats."""
        tables = [] if self.point_topics else structure.global_tables
        divergence = sum(self.kernels.dirichlet_kl(table.concentration, table.prior) for table in tables)
        factors = structure.at("corpus")
        log_tables = {factor.table.name: self.log(factor.table) for factor in factors if factor.table}
        return float(sum(factor.score(log_tables).sum() for factor in factors) - divergence)

    def log(self, table: Table) -> Tensor:
        """What a `Choice` reads in place of the table's log."""
        is_point = self.point_mixes if table.local else self.point_topics
        return (log_mean if is_point else self.kernels.expected_log)(table.concentration.detach())

    def points(self, structure: Structure) -> dict[str, Tensor]:
        return {table.name: self.log(table).double() for table in structure.global_tables if self.point_topics}

    def _converge_exactly(self, structure: Structure) -> dict[str, Tensor]:
        shared = {table.name: self.log(table).contiguous() for table in structure.global_tables}
        tables = structure.local_tables

        def counts(names: list[str]) -> dict[str, Tensor]:
            # A guide that computes its own phi must see the latest gamma.
            current = structure.again() if structure.log_guide else structure
            return exact.expected_counts(current, shared | {table.name: self.log(table) for table in tables}, names)

        moving = torch.full_like(structure.batch.ids, bool(tables), dtype=torch.bool)[:, None]
        for _ in range(self.iterations):
            if not moving.any():
                break
            changes = []
            for table, count in zip(tables, counts([table.name for table in tables]).values(), strict=True):
                update = torch.where(moving, unbroadcast(table.prior).to(count.dtype) + count, table.concentration)
                changes.append((update - table.concentration).abs())
                table.concentration.copy_(update)
            moving &= torch.cat(changes, 1).mean(1, keepdim=True) >= self.tolerance
        return counts(list(shared))
