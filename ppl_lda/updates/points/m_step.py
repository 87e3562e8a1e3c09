"""The M-step for a model at points: L-BFGS on its shared sites and parameters, given the evidence.

They move in blocks, from the largest to the smallest. A block sees each larger site a standard deviation to either
side of its point. At the point alone, a hierarchical model's scales would fall to zero.
"""

from collections.abc import Iterator
from itertools import groupby

import torch
from torch import Tensor
from torch.distributions import transform_to

from ppl_lda.graph import Structure
from ppl_lda.graph.draws import Draw
from ppl_lda.graph.points import values_at
from ppl_lda.graph.shapes import shared_precision
from ppl_lda.graph.sites import Table
from ppl_lda.ppl import Batch, Parameters
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates import rest
from ppl_lda.updates.points import lbfgs
from ppl_lda.updates.points.coordinates import guide_at, position_of, standard_deviation
from ppl_lda.updates.points.evidence import Chunk, Evidence, View, shared_params
from ppl_lda.updates.points.laplace import local_points

_ITERATIONS = 8
# A block stops once a step promises less than this many nats for each token of the corpus.
_SETTLED = 1e-7
# A site with more entries than this is a large one.
_SMALL = 64
_PROBES = 3
_PROBES_FOR_SMALL_SITES = 8


def maximise_rest(
    problem: Problem, params: Params, evidence: Evidence, names: list[str], iterations: int = _ITERATIONS
) -> dict[str, float]:
    """Move these parameters. Returns, for each, the nats that a further step of its block promises."""
    promises: dict[str, float] = {}
    for block in _blocks(problem.outline, evidence, names):
        promises |= dict.fromkeys(block, _Block(problem, params, evidence, block).climb(iterations))
    return promises


def _blocks(outline: Structure, evidence: Evidence, names: list[str]) -> list[list[str]]:
    """Those that need no document are apart from the others, since they are much quicker."""

    def key(name: str) -> tuple[float, bool]:
        return _rank(outline, name), all(_is_shared(term, evidence) for term in rest.terms_of(outline, [name]))

    return [list(block) for _, block in groupby(sorted(names, key=key), key)]


def _rank(outline: Structure, name: str) -> float:
    """Large sites come first, then small ones, then single numbers and parameters.

    One that only shapes other sites' priors follows those of its size.
    """
    size = outline.params[name].numel()
    by_size = 0 if size > _SMALL else 1 if size > 1 and name in outline.points else 2
    is_hyperprior = all(term.name in outline.sampled for term in rest.terms_of(outline, [name]))
    return by_size + (0.5 if is_hyperprior and name in outline.points else 0)


def _is_small_site(outline: Structure, name: str) -> bool:
    return name in outline.points and outline.params[name].numel() <= _SMALL


def _is_shared(term: rest.Term, evidence: Evidence) -> bool:
    return not term.local if isinstance(term, Table) else term.level == "corpus" or term.name in evidence.shared.counts


class _Block:
    def __init__(self, problem: Problem, params: Params, evidence: Evidence, names: list[str]) -> None:
        self.problem = problem
        self.params = params
        self.evidence = evidence
        self.names = names
        outline = problem.outline
        terms = rest.terms_of(outline, names)
        self.sites = frozenset(term.name for term in terms)
        self.needs_documents = not all(_is_shared(term, evidence) for term in terms)
        self.transforms = [transform_to(outline.constraint(name)) for name in names]
        self.starts = [own.inv(params[name]) for name, own in zip(names, self.transforms, strict=True)]
        larger = [name for name in shared_params(outline) if _rank(outline, name) < _rank(outline, names[0])]
        meeting = [name for name in larger if set(rest.terms_of(outline, [name])) & set(terms)]
        self.sides = self._either_side([name for name in meeting if name in outline.points])

    def climb(self, iterations: int) -> float:
        outline = self.problem.outline
        start = torch.cat([own.flatten() for own in self.starts])
        has_small_site = any(_is_small_site(outline, name) for name in self.names)
        n_probes = _PROBES_FOR_SMALL_SITES if has_small_site else _PROBES
        top = lbfgs.climb(self.objective, start, iterations, _SETTLED * self.problem.n_tokens, n_probes)
        self._place(top.position)
        for name, position, curvature in zip(
            self.names, self._split(top.position), self._split(top.curvature), strict=True
        ):
            if name in outline.points:
                guide = guide_at(outline.points[name], position, curvature)
                self.params.update({key: value.to(self.params[key], copy=True) for key, value in guide.items()})
        return top.promise

    def objective(self, position: Tensor) -> tuple[float, Tensor]:
        problem = self.problem
        position = position.detach().requires_grad_()
        values = self._place(position)
        height = 0.0
        slopes = [torch.zeros_like(value) for value in values]
        for batch, chunk in self._pieces():
            with Parameters(self.params, batch, problem.model) as served:
                structure = problem.reader.read(served, only=self.sites)
                density = self._log_density(structure, chunk)
                leaves = [structure.params[name] for name in self.names]
                found = torch.autograd.grad(density, leaves, materialize_grads=True) if density.requires_grad else ()
            height += float(density.detach())
            for slope, part in zip(slopes, found, strict=False):
                slope += part
        [gradient] = torch.autograd.grad(values, position, slopes)
        if not self.needs_documents:
            return height, gradient
        return problem.ranks.total(height), problem.ranks.add_up(gradient)

    def _pieces(self) -> Iterator[tuple[Batch, Chunk | None]]:
        if self.needs_documents:
            return zip(self.problem.kernel_chunks, self.evidence.chunks, strict=True)
        return iter([(self.problem.outline.batch, None)])

    def _log_density(self, structure: Structure, chunk: Chunk | None) -> Tensor:
        """The corpus's first batch has the shared terms too."""
        views = chunk.views if chunk else [View(self.evidence.shared)]
        n_sides = max(len(views), len(self.sides))
        total = torch.zeros((), dtype=torch.float64, device=self.problem.device)
        for side in range(n_sides):
            view = views[side % len(views)]
            draws = view.draws | self.sides[side % len(self.sides)]
            moved = structure.again(draws=draws) if draws else structure
            terms = rest.terms_of(moved, self.names)
            own = [term for term in terms if not _is_shared(term, self.evidence)]
            total = total + rest.log_density(moved, own, view.counts)
            if structure.batch.ids[0] == 0:
                shared = [term for term in terms if term not in own]
                total = total + rest.log_density(moved, shared, self.evidence.shared)
            if chunk and chunk.covariance is not None:
                total = total + self._doubt(moved, chunk.covariance)
        return total / n_sides

    def _doubt(self, structure: Structure, covariance: Tensor) -> Tensor | float:
        """What the documents' normal prior loses, in expectation, to their spread about their modes."""
        [site] = local_points(structure).values()
        precision = shared_precision(site) if site.name in self.sites else None
        return 0.0 if precision is None else -(precision * covariance).sum() / 2

    def _either_side(self, names: list[str]) -> list[dict[str, Draw]]:
        if not names:
            return [{}]
        sides: list[dict[str, Draw]] = [{}, {}]
        generator = torch.Generator().manual_seed(0)
        with self.problem.reading(self.params, self.problem.outline.batch) as structure:
            for name in names:
                site = structure.points[name]
                centre = position_of(structure, name)
                signs = torch.randint(2, centre.shape, generator=generator).to(centre) * 2 - 1
                offset = signs * standard_deviation(structure, name)
                sides[0][site.name] = values_at(site.guide, centre + offset)
                sides[1][site.name] = values_at(site.guide, centre - offset)
        return sides

    def _place(self, position: Tensor) -> list[Tensor]:
        values = []
        for name, transform, own in zip(self.names, self.transforms, self._split(position), strict=True):
            values.append(transform(own).to(self.params[name].dtype))
            self.params[name] = values[-1].detach()
        return values

    def _split(self, joined: Tensor) -> list[Tensor]:
        parts = joined.split([start.numel() for start in self.starts])
        return [part.view(start.shape) for part, start in zip(parts, self.starts, strict=True)]
