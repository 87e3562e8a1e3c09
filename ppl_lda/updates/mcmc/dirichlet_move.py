"""A Metropolis move for a Dirichlet site that is nearly conjugate: propose from its prior plus its counts.

Its counts are the tokens' reads of it. If it is the mean of a table's prior, they are also that table's numbers of
tables in the Chinese restaurant franchise (Teh, Jordan, Beal and Blei, 2006), which are drawn first.
"""

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.sites import Factor, Sampled, Table
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.reference.dirichlet import draw_log
from ppl_lda.ppl.masked import base_of, is_dirichlet
from ppl_lda.updates import rest
from ppl_lda.updates.mcmc.conditional import Conditional
from ppl_lda.updates.mcmc.coordinates import log_simplex, placed
from ppl_lda.updates.points.coordinates import is_simplex


def counted_terms(structure: Structure, name: str) -> list[rest.Term]:
    """The terms that give counts to the site that this parameter places."""
    site = structure.points[name]
    if not (is_simplex(site) and is_dirichlet(base_of(site.prior))):
        return []
    return [term for term in rest.terms_of(structure, [name]) if _gives_counts(term, site, structure)]


def move(given: Conditional, name: str, counted: Collection[str], by_document: bool) -> float:
    """`counted` names the terms that give the counts. Returns the rise in the log density."""
    structure = given.read()
    site = structure.points[name]
    param = given.params[name]
    reached = rest.terms_of(structure, [name])
    terms = [term for term in reached if term.name in counted]
    seatings = {term.name: _seat(term, given.counts.of_table(term)) for term in terms if isinstance(term, Table)}
    counts = [given.counts.of_factor(term, structure) for term in terms if isinstance(term, Factor)]
    concentration = base_of(site.prior).concentration.detach().double()
    for own in (*counts, *(seating.by_value(param) for seating in seatings.values())):
        concentration = concentration + own.reshape(param.shape)

    def densities(structure: Structure, param: Tensor) -> tuple[Tensor, Tensor]:
        """The log density, and the log of the ratio of that with the seatings to the proposal's."""
        density = given.density(structure, rest.terms_of(structure, [name]), by_document).detach()
        proposal = (concentration * log_simplex(site, param.log())).reshape(len(density), -1).sum(1)
        seated = sum(seating.log_probability(structure.tables[table]) for table, seating in seatings.items())
        return density, density + seated - proposal

    proposed = placed(site, draw_log(concentration))
    trial = given.attempt(
        {name: proposed}, frozenset(term.name for term in reached), lambda own: densities(own, proposed)
    )
    if trial is None:
        return 0.0
    density, weight = densities(structure, param)
    new_density, new_weight = trial
    is_accepted = (torch.rand_like(weight).log() < new_weight - weight) & new_density.isfinite()
    given.params[name] = torch.where(is_accepted.view(-1, *[1] * (param.dim() - 1)), proposed, param)
    return float((new_density - density).where(is_accepted, 0).sum())


@dataclass
class _Seating:
    """For each cell that has counts, at how many tables its customers sit."""

    cells: tuple[Tensor, ...]
    customers: Tensor
    tables: Tensor

    def by_value(self, param: Tensor) -> Tensor:
        return self.tables.new_zeros(param.numel()).index_add_(0, self.cells[1], self.tables)

    def log_probability(self, table: Table) -> Tensor:
        """Of these numbers of tables, but for the Stirling numbers."""
        prior = table.prior.detach()[self.cells].double()
        return (self.tables * prior.log() + prior.lgamma() - (prior + self.customers).lgamma()).sum()


def _seat(table: Table, counts: Tensor) -> _Seating:
    """With i customers before it, one opens a table with probability prior / (prior + i)."""
    cells = counts.nonzero(as_tuple=True)
    customers = counts[cells].long()
    cell = torch.repeat_interleave(customers)
    before = torch.arange(len(cell), device=cell.device) - (customers.cumsum(0) - customers)[cell]
    prior = table.prior.detach()[cells].double()
    own = prior[cell]
    opens = torch.rand_like(own) * (own + before) < own
    return _Seating(cells, customers, torch.zeros_like(prior).index_add_(0, cell, opens.double()))


def _gives_counts(term: rest.Term, site: Sampled, structure: Structure) -> bool:
    """A wrong yes would cost acceptances, and no exactness."""
    value = site.value.detach()
    if isinstance(term, Table):
        if site.local or value.numel() != term.prior.shape[1]:
            return False
        prior = unbroadcast(term.prior.detach()).double()
        return torch.allclose(prior / prior.sum(1, keepdim=True), value.flatten(), rtol=1e-4, atol=1e-10)
    if term.probs is None or term.probs.numel() != value.numel() or not structure.is_enumerated(term):
        return False
    return torch.allclose(term.probs.detach().double().flatten(), value.flatten(), rtol=1e-4, atol=1e-10)
