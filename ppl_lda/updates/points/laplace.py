"""The E-step for a model at points: each document's own sites go to their mode, and take the curvature there.

The gradient with the tokens' expected counts held is that of the likelihood with z summed out. Its differences, with
the counts taken anew, give that likelihood's Hessian. The counts alone would overstate the certainty.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.draws import Draw
from ppl_lda.graph.points import values_at
from ppl_lda.graph.shapes import GroupedTopics, is_softmax_of, shared_precision
from ppl_lda.graph.sites import Factor, LogTables, Sampled, Table
from ppl_lda.kernels.reference.dirichlet import draw_log
from ppl_lda.ppl.masked import base_of
from ppl_lda.updates import rest
from ppl_lda.updates.adam import Moments
from ppl_lda.updates.mean_field import MeanField
from ppl_lda.updates.points import newton
from ppl_lda.updates.points.coordinates import guide_at, is_simplex, position_of
from ppl_lda.updates.points.expected import Expected, by_gradients

# The E-step kernels take positive numbers, so this stands for a zero.
_NOTHING = 1e-30
# A document stops once a step promises less than this many nats, and is reported if it ends above the second.
_SETTLED = 2e-4
_UNSETTLED = 0.1
# The most turns that a document's points and its tables take.
_TURNS = 8
_RECENTRINGS = 3


class Modes(NamedTuple):
    """The structure with the documents at their modes, and what their curvature says.

    Attributes:
        log_volume: what the joint density at the modes lacks of the documents' evidence.
        covariance: the sum of the documents', over all their coordinates.
        roots: a square root of each document's own, unless the tuned kernel found the modes.
    """

    structure: Structure
    log_volume: float = 0.0
    n_unsettled: int = 0
    covariance: Tensor | None = None
    roots: Tensor | None = None


@dataclass(frozen=True)
class Laplace(MeanField):
    def converge(self, structure: Structure, afresh: bool = True) -> dict[str, Tensor]:
        return self.converge_tables(self.modes(structure).structure, afresh)

    def ascend(self, structure: Structure, moments: Moments | None = None) -> Structure:
        return self.modes(structure, with_curvature=False).structure

    def modes(self, structure: Structure, with_curvature: bool = True) -> Modes:
        """Fit the documents' points in place."""
        sites = local_points(structure)
        if not sites:
            return Modes(structure)
        if grouped := logistic_normal(structure):
            return self._by_kernel(structure, grouped, *sites.values())
        for turn in range(_TURNS if structure.local_tables else 1):
            if structure.local_tables:
                self.converge_tables(structure, afresh=not turn)
            documents = _Documents(structure, self)
            found = newton.climb(documents.gradient, documents.start, documents.flat, self.iterations, _SETTLED)
            structure = documents.at(found.position)
            if not found.n_steps:
                break
        n_unsettled = int((~(found.gain < _UNSETTLED)).sum())
        return (
            documents.curved(found.position)._replace(n_unsettled=n_unsettled) if with_curvature else Modes(structure)
        )

    @torch.no_grad()
    def converge_tables(self, structure: Structure, afresh: bool = True) -> dict[str, Tensor]:
        if not structure.tables:
            return {}
        grouped = GroupedTopics.of(structure)
        if grouped is None or structure.fused:
            return super().converge_tables(structure, afresh)
        if mixes := grouped.z.table:
            prior = mixes.prior.clamp(min=_NOTHING)
            gamma = (mixes.restrict(torch.ones_like(mixes.concentration)) if afresh else mixes.posterior).clamp(
                _NOTHING
            )
            settings = self.iterations, self.tolerance, 1.0, self.point_mixes
            gamma, n_kw = self.kernels.e_step(grouped.pairs, self._log_topics(grouped), prior, gamma, *settings)
            mixes.concentration.copy_(mixes.restrict(gamma))
        else:
            n_kw = self._count(grouped, grouped.w)
        return {grouped.w.table.name: grouped.as_rows(n_kw) * structure.batch.scale} if grouped.w.table else {}

    def either_side(self, modes: Modes) -> list[dict[str, Draw]]:
        """Two values of each of the documents' sites, which between them have its posterior's mean and spread."""
        assert modes.roots is not None
        return _Documents(modes.structure, self).either_side(modes.roots)

    def expected(self, structure: Structure, terms: list[rest.Term]) -> Expected:
        """The counts of those terms that are enumerated factors, with the guide as it stands."""
        factors = [term for term in terms if isinstance(term, Factor) and structure.is_enumerated(term)]
        if not factors:
            return Expected()
        if grouped := GroupedTopics.of(structure):
            counts = {factor: self._count(grouped, factor) for factor in factors}
            return Expected({own.name: n if own is grouped.z else grouped.as_rows(n) for own, n in counts.items()})
        return by_gradients(structure, factors, partial(self._data_term, log_tables=self.logs(structure)))

    def _data_term(self, structure: Structure, log_tables: LogTables) -> Tensor:
        grouped = None if structure.fused else GroupedTopics.of(structure)
        if grouped is None:
            return super()._data_term(structure, log_tables)
        logs = self._log(grouped.z, log_tables), grouped.by_topic(self._log(grouped.w, log_tables))
        tokens = self.kernels.log_likelihoods(grouped.pairs, *logs).sum()
        return tokens + sum(factor.score({}).sum() for factor in structure.at("document"))

    def _log_topics(self, grouped: GroupedTopics) -> Tensor:
        return grouped.by_topic(self._log(grouped.w))

    def _count(self, grouped: GroupedTopics, factor: Factor) -> Tensor:
        """From fixed mixes, LDA's E-step gives n_dk after one iteration, and n_kw after none."""
        log_topics = self._log_topics(grouped)
        mixes = self._log(grouped.z).softmax(1).clamp(min=_NOTHING).to(log_topics.dtype)
        prior = torch.full_like(mixes, _NOTHING)
        is_z = factor is grouped.z
        n_dk, n_kw = self.kernels.e_step(grouped.pairs, log_topics, prior, mixes, int(is_z), 0, 1.0, True)
        return n_dk if is_z else n_kw

    def _by_kernel(self, structure: Structure, grouped: GroupedTopics, site: Sampled) -> Modes:
        assert site.params
        loc, scale = (structure.params[name].detach() for name in site.params)
        prior = base_of(site.prior).loc, shared_precision(site)
        log_topics = self._log_topics(grouped)
        found = self.kernels.logistic_normal_modes(grouped.pairs, log_topics, *prior, loc, self.iterations, _SETTLED)
        loc.copy_(found.x)
        scale.copy_(found.variance.sqrt())
        volume = (float(found.log_determinant.sum()) + loc.numel() * math.log(2 * math.pi)) / 2
        return Modes(structure.again(), volume, int((~(found.gain < _UNSETTLED)).sum()), found.covariance)


def local_points(structure: Structure) -> dict[str, Sampled]:
    return {name: site for name, site in structure.points.items() if site.local}


def logistic_normal(structure: Structure) -> GroupedTopics | None:
    """The tokens, if a document's one site is normal, and its softmax is the mix and nothing else."""
    sites = local_points(structure)
    grouped = GroupedTopics.of(structure)
    if len(sites) != 1 or grouped is None or grouped.z.probs is None:
        return None
    [(name, site)] = sites.items()
    reached = [term.name for term in rest.terms_of(structure, [name])]
    is_alone = sorted(reached) == sorted([site.name, grouped.z.name])
    is_plain = is_alone and all(factor.scale is None for factor in structure.factors if factor.name == site.name)
    is_normal = is_plain and shared_precision(site) is not None
    return grouped if is_normal and is_softmax_of(structure, grouped.z, site) else None


def own_counts(table: Table) -> Tensor:
    """Of a document's table, once it has converged."""
    return (table.posterior - table.prior).detach().clamp(min=0)


class _Documents:
    """The documents' points, with all of a document's coordinates in one row."""

    def __init__(self, structure: Structure, laplace: Laplace) -> None:
        self.structure = structure
        self.laplace = laplace
        self.sites = local_points(structure)
        self.table_counts = {table.name: own_counts(table) for table in structure.local_tables}
        self.shapes = [structure.params[name].shape for name in self.sites]
        self.start = self._joined([position_of(structure, name) for name in self.sites])
        self.flat = torch.block_diag(*map(self._flat, self.sites.values())).to(self.start)

    def at(self, position: Tensor) -> Structure:
        for (name, site), own in zip(self.sites.items(), self._split(position), strict=True):
            self.structure.params[name].detach().copy_(own.exp() if is_simplex(site) else own)
        return self.structure.again()

    def gradient(self, position: Tensor) -> Tensor:
        structure = self.at(position)
        terms = rest.terms_of(structure, self.sites)
        counts = Expected(self.laplace.expected(structure, terms).counts | self.table_counts)
        leaves = [structure.params[name] for name in self.sites]
        with torch.enable_grad():
            slopes = torch.autograd.grad(rest.log_density(structure, terms, counts), leaves, materialize_grads=True)
        pieces = zip(self.sites.values(), slopes, leaves, strict=True)
        return self._joined([slope * leaf.detach() if is_simplex(site) else slope for site, slope, leaf in pieces])

    def curved(self, mode: Tensor) -> Modes:
        """Give each guide the Laplace approximation's marginal variances, or for a Dirichlet its curvature."""
        covariance = newton.covariance(self.gradient, mode, self.flat, self.gradient(mode))
        roots = torch.linalg.cholesky(covariance)
        variances = self._split(covariance.diagonal(0, 1, 2))
        curvatures = self._split((torch.cholesky_inverse(roots) - self.flat).diagonal(0, 1, 2))
        for site, own, variance, curvature in zip(
            self.sites.values(), self._split(mode), variances, curvatures, strict=True
        ):
            for name, value in guide_at(site, own, curvature if is_simplex(site) else 1 / variance).items():
                self.structure.params[name].detach().copy_(value)
        structure = self.structure.again()
        volume = float(roots.diagonal(0, 1, 2).log().sum()) + mode.numel() * math.log(2 * math.pi) / 2
        for site, shape in zip(self.sites.values(), self.shapes, strict=True):
            if is_simplex(site):  # each row's sum is no coordinate of the simplex, and `flat` gave it a standard normal
                volume += shape[:-1].numel() * (math.log(shape[-1]) - math.log(2 * math.pi) / 2)
        return Modes(structure, volume, 0, covariance.sum(0), roots)

    def either_side(self, roots: Tensor) -> list[dict[str, Draw]]:
        """A skewed posterior's mean lies off its mode, where the two sides' gradients cancel."""
        offset = (roots @ (torch.rand_like(roots[..., :1]).round() * 2 - 1))[..., 0]
        kept = {name: self.structure.params[name].detach().clone() for name in self.sites}
        centre = self.start
        for _ in range(_RECENTRINGS):
            slope = (self.gradient(centre + offset) + self.gradient(centre - offset)).nan_to_num(0, 0, 0) / 2
            step = roots.mT @ slope[..., None]
            centre = centre + (roots @ (step / (1 + step.norm(dim=1, keepdim=True))))[..., 0]
        for name, value in kept.items():
            self.structure.params[name].detach().copy_(value)

        def values(position: Tensor) -> Iterator[tuple[str, Draw]]:
            for site, own in zip(self.sites.values(), self._split(position), strict=True):
                # A Dirichlet is too skewed even for that, and is drawn.
                own = draw_log(base_of(site.guide).concentration.detach()) if is_simplex(site) else own
                yield site.name, values_at(site.guide, own.to(site.value.dtype))

        return [dict(values(centre + offset)), dict(values(centre - offset))]

    def _flat(self, site: Sampled) -> Tensor:
        """A common shift of a Dirichlet's row changes nothing."""
        assert site.params
        shape = self.structure.params[site.params[0]].shape[1:]
        if not is_simplex(site):
            return torch.zeros(shape.numel(), shape.numel())
        return torch.block_diag(*[torch.ones(shape[-1], shape[-1])] * shape[:-1].numel())

    def _joined(self, parts: list[Tensor]) -> Tensor:
        return torch.cat([part.reshape(len(part), -1).double() for part in parts], 1)

    def _split(self, rows: Tensor) -> list[Tensor]:
        parts = rows.split([shape[1:].numel() for shape in self.shapes], 1)
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]
