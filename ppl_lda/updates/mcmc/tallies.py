"""A sampler's counts, as the rest of the model reads them: those of its tables, and those of every other factor."""

import math
from functools import cached_property

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.hoisting import ByDocument, compact
from ppl_lda.graph.sites import Factor, Table
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.updates.responses.moments import ShareMoments
from ppl_lda.updates.samplers import Sampler


class Visits:
    """Where each token, or each outer unit, looks in a factor's terms. It holds what no sweep changes."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.sites = list(reversed(structure.latents))
        self._fixed: dict[tuple[str, int], Tensor] = {}

    def count(self, factor: Factor, values: dict[str, Tensor]) -> Tensor:
        """How often these values of the discrete sites meet each entry of the factor's table or density."""
        if factor.probs is None:
            shape = compact(factor.density).shape
            cells = self._places(shape, isinstance(factor.density, ByDocument), factor.level, values)
        else:
            shape = factor.probs.shape
            cells = self._pick(factor.value, factor, -1, values)
            stride = shape[1]
            for axis, part in reversed(list(enumerate(factor.index))):
                cells = cells.add(self._pick(part, factor, axis, values), alpha=stride)
                stride *= factor.axes[axis]
        weights = None if factor.scale is None else self._pick(factor.scale, factor, -2, values).double()
        return cells.bincount(weights, math.prod(shape)).view(shape)

    def _pick(self, term: Tensor | ByDocument, factor: Factor, part: int, values: dict[str, Tensor]) -> Tensor:
        if (factor.name, part) in self._fixed:
            return self._fixed[factor.name, part]
        table = unbroadcast(compact(term))
        places = self._places(table.shape, isinstance(term, ByDocument), factor.level, values)
        picked = (table if term is factor.scale else table.int()).flatten().index_select(0, places)
        if math.prod(table.shape[:-1]) == 1:
            self._fixed[factor.name, part] = picked
        return picked

    def _places(self, shape: torch.Size, by_document: bool, level: str, values: dict[str, Tensor]) -> Tensor:
        """Each visit's place in a flattened term, which has an axis for each discrete site and then the units'."""
        *sizes, stride = (1,) * (len(self.sites) + 1 - len(shape)) + tuple(shape)
        units = self._blocks if level != "token" else self._documents if by_document else self._pairs
        places = units if stride > 1 else torch.zeros_like(units)
        for site, size in zip(reversed(self.sites), reversed(sizes), strict=True):
            if size > 1:
                is_shared = level == "token" and site in self.structure.outer_latents
                places = places.add(values[site][self._owners] if is_shared else values[site], alpha=stride)
            stride *= size
        return places

    @cached_property
    def _pairs(self) -> Tensor:
        return torch.repeat_interleave(self.structure.batch.count).int()

    @cached_property
    def _documents(self) -> Tensor:
        return self.structure.batch.document[self._pairs].int()

    @cached_property
    def _owners(self) -> Tensor:
        return self.structure.blocks.of_pair[self._pairs]

    @cached_property
    def _blocks(self) -> Tensor:
        document = self.structure.blocks.document
        return torch.arange(len(document), dtype=torch.int32, device=document.device)


class Tallies:
    """One chain's counts, until its next sweep. Each is made when it is first asked for."""

    def __init__(self, sampler: Sampler, chain: int, visits: Visits) -> None:
        self.sampler = sampler
        self.chain = chain
        self.visits = visits
        self._known: dict[str, Tensor] = {}

    @cached_property
    def tables(self) -> dict[str, Tensor]:
        return self.sampler.counts(self.chain)

    @cached_property
    def values(self) -> dict[str, Tensor]:
        return {site: values[self.chain] for site, values in self.sampler.assignments().items()}

    @property
    def shares(self) -> ShareMoments | None:
        return self.sampler.share_moments(self.chain)

    def of_table(self, table: Table) -> Tensor:
        return self.tables[table.name]

    def of_factor(self, factor: Factor, structure: Structure) -> Tensor:
        if factor.name not in self._known:
            dtype = compact(factor.density if factor.probs is None else factor.probs).dtype
            self._known[factor.name] = self.visits.count(factor, self.values).to(dtype)
        return self._known[factor.name]
