"""An E-step over the corpus for a model at points, which keeps what the M-step needs and forgets the tokens."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.draws import Draw
from ppl_lda.graph.shapes import is_same_for_all_batches, shared_precision
from ppl_lda.graph.sites import Table
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates import rest
from ppl_lda.updates.points.coordinates import log_volume
from ppl_lda.updates.points.expected import Expected
from ppl_lda.updates.points.laplace import Laplace, Modes, local_points, own_counts


class View(NamedTuple):
    """A chunk's counts, with its documents' sites at these values, or else at their modes."""

    counts: Expected
    draws: dict[str, Draw] = {}


class Chunk(NamedTuple):
    """The M-step must allow for the doubt about the documents' sites, or it would take their spread to be too small.

    If only their normal prior is at stake, the sum of their covariances does that exactly. Otherwise there are two
    views, a standard deviation to either side of the modes.
    """

    views: list[View]
    covariance: Tensor | None = None


@dataclass
class Evidence:
    """Attributes:
    shared: over all documents, the counts of the shared tables, conjugate or computed.
    chunks: this rank's, one for each of the problem's `kernel_chunks`.
    bound: the ELBO, by Laplace's approximation at the points.
    n_unsettled: the documents whose modes were not found.
    """

    shared: Expected = field(default_factory=Expected)
    chunks: list[Chunk] = field(default_factory=list)
    bound: float = 0.0
    n_unsettled: int = 0

    def add(self, name: str, counts: Tensor, weight: float) -> None:
        totals = self.shared.counts
        if name not in totals:
            totals[name] = torch.zeros(counts.shape, dtype=counts.dtype, device=counts.device)
        totals[name].add_(counts, alpha=weight)

    def pool(self, problem: Problem) -> None:
        for name in sorted(self.shared.counts):
            problem.ranks.add_up(self.shared.counts[name])
        self.bound = problem.ranks.total(self.bound)
        self.n_unsettled = round(problem.ranks.total(self.n_unsettled))


def gather_evidence(problem: Problem, params: Params, laplace: Laplace, afresh: bool = True) -> Evidence:
    """Converge every document in place."""
    evidence = Evidence()
    shared = shared_reads(problem, params)

    def e_step(structure: Structure) -> None:
        modes = laplace.modes(structure)
        structure = modes.structure
        for name, counts in laplace.converge_tables(structure, afresh).items():
            evidence.add(name, counts, 1 / structure.batch.scale)
        evidence.n_unsettled += modes.n_unsettled
        evidence.bound += laplace.local_bound(structure) + modes.log_volume
        if structure.batch.ids[0] == 0:
            volumes = [log_volume(structure, name) for name in shared_params(structure) if name in structure.points]
            evidence.bound += laplace.global_bound(structure) + sum(volumes)
        chunk = _summary(modes, laplace)
        for view in chunk.views:
            for name in shared & view.counts.counts.keys():
                evidence.add(name, view.counts.counts.pop(name), 1 / len(chunk.views))
        evidence.chunks.append(chunk)

    problem.visit(params, e_step, by_kernels=True)
    evidence.pool(problem)
    return evidence


def shared_params(structure: Structure) -> list[str]:
    return [name for name in structure.moving_params if name not in structure.local_params]


def shared_reads(problem: Problem, params: Params) -> set[str]:
    """The factors that read a computed table which is the same in every batch, so that their counts add up."""
    with problem.serving(params) as served:
        graph = problem.reader.graph(served)
    if graph is None or graph.branch:
        return set()
    reads = [node for node in graph.nodes.factors if node.probs is not None and node.level != "corpus"]
    return {node.name for node in reads if is_same_for_all_batches(graph, node.probs)}


def _summary(modes: Modes, laplace: Laplace) -> Chunk:
    structure = modes.structure
    names = shared_params(structure)
    terms = rest.terms_of(structure, names)
    tables = {term.name: own_counts(term) for term in terms if isinstance(term, Table) and term.local}

    def view(draws: dict[str, Draw]) -> View:
        moved = structure.again(draws=draws) if draws else structure
        expected = laplace.expected(moved, rest.terms_of(moved, names))
        return View(replace(expected, counts=expected.counts | tables), draws)

    sites = list(local_points(structure).values())
    at_stake = [term.name for term in rest.terms_of(structure, local_points(structure)) if term in terms]
    if not at_stake:
        return Chunk([view({})])
    if at_stake == [site.name for site in sites] and len(sites) == 1 and shared_precision(sites[0]) is not None:
        return Chunk([view({})], modes.covariance)
    return Chunk([view(draws) for draws in laplace.either_side(modes)])
