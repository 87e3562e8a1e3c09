"""The density of the sites that are not conjugate, given one chain's counts. It is what every move samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.ppl import Batch, Parameters
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates import rest
from ppl_lda.updates.mcmc.coordinates import LEAST_LOG, coordinates, log_simplex, placed
from ppl_lda.updates.mcmc.tallies import Tallies
from ppl_lda.updates.points.coordinates import is_simplex

T = TypeVar("T")


@dataclass
class Conditional:
    """`params` has every parameter, with the chain's own among them. The moves replace those."""

    problem: Problem
    batch: Batch
    params: Params
    counts: Tallies

    def read(self) -> Structure:
        with self.problem.reading(self.params, self.batch) as structure:
            return structure

    def attempt(self, trial: Params, sites: frozenset[str], function: Callable[[Structure], T]) -> T | None:
        """On these sites' part of the graph. None if the model refuses the values, as it does an overflowed prior."""
        try:
            with Parameters(self.params | trial, self.batch, self.problem.model) as served:
                return function(self.problem.reader.read(served, only=sites))
        except ValueError:
            return None

    def density(self, structure: Structure, terms: list[rest.Term], by_document: bool) -> Tensor:
        """A number for each document, or a single one."""
        if by_document:
            return rest.by_document(structure, terms, self.counts)
        return rest.log_density(structure, terms, self.counts)[None]


class Block:
    """Some sites' coordinates side by side, with a row for each document or a single row, and their density."""

    def __init__(self, given: Conditional, names: Sequence[str], reached: frozenset[str], by_document: bool) -> None:
        self.given = given
        self.sites = {name: given.counts.visits.structure.points[name] for name in names}
        self.reached = reached
        self.by_document = by_document
        self.n_rows = len(given.batch.ids) if by_document else 1

    @property
    def position(self) -> Tensor:
        return self._joined([coordinates(site, self.given.params[name]) for name, site in self.sites.items()])

    def params_at(self, position: Tensor) -> Params:
        return {name: placed(self.sites[name], part) for name, part in self._parts(position).items()}

    def __call__(self, position: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's log density, and its gradient."""
        found = self.given.attempt(self.params_at(position), self.reached, self._density_and_gradient)
        if found is None:
            return torch.full_like(position[:, 0], -torch.inf, dtype=torch.float64), torch.zeros_like(position)
        density, gradient = found
        for name, part in self._parts(position).items():
            if is_simplex(self.sites[name]):
                least = log_simplex(self.sites[name], part).reshape(self.n_rows, -1).amin(1)
                density = density.where(least > LEAST_LOG - 1, -torch.inf)
        return density, gradient

    def keeps_documents_apart(self) -> bool:
        """Whether some documents' density is flat in the other documents' coordinates, at a random point nearby."""
        position = self.position
        nearby = self.params_at(position + 0.1 * torch.randn_like(position))
        return bool(self.given.attempt(nearby, self.reached, self._are_apart))

    def _are_apart(self, structure: Structure) -> bool:
        try:
            density = self._density(structure)
        except RuntimeError:  # a term's parts cannot be dealt out among the documents
            return False
        is_left_out = torch.rand_like(density) < 0.5
        is_left_out[:2] = torch.arange(self.n_rows, device=density.device)[:2] == 1
        sides = (is_left_out, ~is_left_out)
        return not any(self._gradient(density[~side].sum(), structure, again=True)[side].any() for side in sides)

    def _density_and_gradient(self, structure: Structure) -> tuple[Tensor, Tensor]:
        density = self._density(structure)
        return density.detach(), self._gradient(density.sum(), structure)

    def _density(self, structure: Structure) -> Tensor:
        return self.given.density(structure, rest.terms_of(structure, self.sites), self.by_document)

    def _gradient(self, total: Tensor, structure: Structure, again: bool = False) -> Tensor:
        leaves = [structure.params[name] for name in self.sites]
        slopes = torch.autograd.grad(total, leaves, retain_graph=again, materialize_grads=True)
        parts = zip(self.sites.values(), leaves, slopes, strict=True)
        return self._joined([slope * leaf.detach() if is_simplex(site) else slope for site, leaf, slope in parts])

    def _joined(self, parts: list[Tensor]) -> Tensor:
        rows = [part.reshape(self.n_rows, -1) for part in parts]
        return torch.cat(rows, 1) if len(rows) > 1 else rows[0]

    def _parts(self, position: Tensor) -> Params:
        params = {name: self.given.params[name] for name in self.sites}
        parts = position.split([param.numel() // self.n_rows for param in params.values()], 1)
        pieces = zip(params.items(), parts, strict=True)
        return {name: part.reshape(param.shape).to(param.dtype) for (name, param), part in pieces}
