"""The rest of a model: its log density once the tokens' counts are given, with the conjugate tables summed out.

The tokens touch a site that is not conjugate through counts alone. So this density has no tokens in it, and every
rule for such a site climbs it or samples it. The counts may be a sampler's, or expected ones.
"""

from collections.abc import Collection
from typing import Protocol

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.hoisting import ByDocument, compact
from ppl_lda.graph.sites import Factor, Table
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.updates.responses.moments import ShareMoments, expected

Term = Table | Factor


class Counts(Protocol):
    @property
    def shares(self) -> ShareMoments | None:
        """What any responses read."""

    def of_table(self, table: Table) -> Tensor:
        """How often each cell of a conjugate table is read."""

    def of_factor(self, factor: Factor, structure: Structure) -> Tensor:
        """How often each of an enumerated factor's `entries` is met, weights included."""


def entries(factor: Factor) -> Tensor:
    """The log of the table that an enumerated factor reads, or its density, as compact as it was computed."""
    return compact(factor.density) if factor.probs is None else factor.log_of(factor.probs)


def terms_of(structure: Structure, names: Collection[str]) -> list[Term]:
    """The terms that these parameters reach."""
    tables = [table for table in structure.tables.values() if not structure.reaching([table.prior]).isdisjoint(names)]
    return tables + [factor for factor in structure.factors if not structure.reaching(factor.inputs).isdisjoint(names)]


def log_density(structure: Structure, terms: list[Term], counts: Counts) -> Tensor:
    """The sum of the terms, in nats, with their gradients."""
    total = torch.zeros((), dtype=torch.float64, device=structure.batch.ids.device)
    return sum((_parts(term, structure, counts).sum(dtype=torch.float64) for term in terms), total)


def by_document(structure: Structure, terms: list[Term], counts: Counts) -> Tensor:
    """`log_density` for each document, of terms that the documents' own sites reach."""
    total = torch.zeros(len(structure.batch.ids), dtype=torch.float64, device=structure.batch.ids.device)
    for term in terms:
        parts = _parts(term, structure, counts)
        owners = _owners(term, structure, len(parts))
        total = (
            total + parts.view(len(total), -1).sum(1) if owners is None else total.index_add(0, owners, parts.double())
        )
    return total


def _parts(term: Term, structure: Structure, counts: Counts) -> Tensor:
    """A number for each row of a table, or for each unit of a density."""
    if isinstance(term, Table):
        return _log_evidence(term.prior.double(), counts.of_table(term).double())
    if not structure.is_enumerated(term):
        score = torch.atleast_1d(expected(term, counts.shares).score({}))
        return score.reshape(-1, score.shape[-1]).sum(0)
    times = counts.of_factor(term, structure)
    logs = entries(term)
    if term.probs is not None and term.probs.requires_grad:
        return (times * logs).sum(1)
    cells = torch.atleast_1d(times * logs.where(times != 0, 0))
    return cells.reshape(-1, cells.shape[-1]).sum(0)


def _log_evidence(prior: Tensor, counts: Tensor) -> Tensor:
    """log B(prior + counts) / B(prior) of each row. Most of a sampler's counts are zero, and add nothing."""
    row, column = counts.nonzero(as_tuple=True)
    used = prior[row, column]
    rises = (used + counts[row, column]).lgamma() - used.lgamma()
    distinct = unbroadcast(prior)
    totals = distinct.sum(1) * (prior.shape[1] // distinct.shape[1])
    return (totals.lgamma() - (totals + counts.sum(1)).lgamma()).index_add(0, row, rises)


def _owners(term: Term, structure: Structure, n_parts: int) -> Tensor | None:
    """The document of each part; None if each document's lie together, and all have as many."""
    batch = structure.batch
    if isinstance(term, Table) or (term.level == "document" and term.probs is None):
        return None
    if not structure.is_enumerated(term) or isinstance(term.density, ByDocument):
        return None
    document = batch.document if term.level == "token" else structure.blocks.document
    if term.probs is None:
        return document
    if term.index[0] is batch.document and term.axes[0] == len(batch.ids):
        return None
    row, document = torch.broadcast_tensors(term.indices[0], document)
    return document.new_zeros(n_parts).index_put_((row,), document)
