"""From a read's indices, given for every value of the discrete sites, to the small arrays that a kernel follows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ppl_lda.compiler.packing import Packing
from ppl_lda.compiler.plan import Grid, Lanes, Read, Unit
from ppl_lda.graph import Structure
from ppl_lda.graph.hoisting import ByDocument, compact
from ppl_lda.kernels.layout import padded, unbroadcast

Arrays = dict[str, np.ndarray]

_FINENESS = ("0", "d", "b", "u")


class Term(NamedTuple):
    """An axis for the unit, and one for each discrete site in the plan's order. An axis of length one repeats."""

    array: np.ndarray
    unit: Unit


class Axes:
    """The discrete sites under the compiler's names, the widest last, and the units of one batch."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        widest = max(reversed(structure.latents), key=structure.latents.__getitem__)
        self.sites = [*(site for site in structure.latents if site != widest), widest]
        letters = {site: "z" if structure.level(site) == "token" else "c" for site in self.sites}
        self.names = {site: f"{letters[site]}{number}" for number, site in enumerate(structure.latents)}
        self.sizes = {self.names[site]: structure.latents[site] for site in self.sites}
        self.n_lanes = structure.latents[widest]
        last = len(self.sites)
        self._permutation = [last, *(last - 1 - list(structure.latents).index(site) for site in self.sites)]

    def arranged(self, term: Tensor | ByDocument, level: str) -> tuple[Tensor, Unit]:
        """A factor's term with its axes in the plan's order, and its unit."""
        batch = self.structure.batch
        if term is batch.document:
            term = ByDocument(torch.arange(len(batch.ids)), batch.document)
        tensor = unbroadcast(compact(term))
        tensor = tensor[(None,) * (len(self._permutation) - tensor.dim())].permute(self._permutation)
        if len(tensor) == 1:
            return tensor, "0"
        return tensor, "d" if isinstance(term, ByDocument) or level == "document" else "u" if level == "token" else "b"

    def term(self, term: Tensor | ByDocument, level: str) -> Term:
        tensor, unit = self.arranged(term, level)
        return Term(tensor.detach().numpy(), unit)

    def counting(self, size: int, axis: int, unit: Unit = "0") -> Term:
        """The index along one of a term's axes."""
        return Term(np.arange(size).reshape([-1 if at == axis else 1 for at in range(len(self._permutation))]), unit)

    def alike(self, first: Term, second: Term) -> tuple[np.ndarray, np.ndarray, Unit]:
        """Both, by the finer of their units."""
        unit = max(first.unit, second.unit, key=_FINENESS.index)
        return self.refined(first, unit), self.refined(second, unit), unit

    def add(self, first: Term, second: Term) -> Term:
        one, other, unit = self.alike(first, second)
        return Term(one + other, unit)

    def grid(self, name: str, term: Term) -> tuple[Grid, np.ndarray]:
        """With only the axes that the term has."""
        shape = term.array.shape
        scope = {site: size for site, size in zip(self.sizes, shape[1:], strict=True) if size > 1}
        return Grid(name, term.unit, tuple(scope)), term.array.reshape(shape[0], *scope.values())

    def refined(self, term: Term, unit: Unit) -> np.ndarray:
        if term.unit in ("0", unit):
            return term.array
        owners = self.structure.batch.document if unit == "u" else self.structure.blocks.document
        return term.array[owners.numpy()]


class Address(NamedTuple):
    start: Grid
    has_base: bool
    lanes: Lanes
    arrays: Arrays
    lanes_apart: bool


def address(name: str, index: list[Term], packing: Packing, mask: Term | None, axes: Axes) -> Address:
    """Its arrays are unsigned, which spares a kernel numba's test for a negative index."""
    base, still, steps = _parts(index, packing, axes)
    arrays: Arrays = {} if base is None else {f"{name}_base": base}
    moving = [stride for part, stride in zip(index, packing.strides, strict=True) if part.unit == "u"]
    is_aligned = not any(stride % packing.line for stride in moving)
    runs = _runs(still, steps, None, packing, axes)
    if runs is None and mask is not None and is_aligned:
        runs = _runs(still, steps, mask, packing, axes)
    if runs is None:
        grid, places = axes.grid(name, axes.add(still, steps))
        arrays[f"{name}_steps"] = along_vectors(places, np.int32)
        return Address(grid, base is not None, "gather", arrays, False)

    first, stride = runs
    grid, arrays[f"{name}_start"] = axes.grid(name, Term(np.ascontiguousarray(first.array, np.uint32), first.unit))
    lanes: Lanes = "run" if stride.all() else "mixed" if stride.any() else "none"
    if lanes == "mixed":
        arrays[f"{name}_stride"] = np.ascontiguousarray(stride, np.int32).reshape(arrays[f"{name}_start"].shape)
    if lanes != "none":
        grid = Grid(name, grid.unit, (*grid.scope, list(axes.sizes)[-1]))
    offsets = first.array % packing.line
    keeps_to_its_lane = is_aligned and bool(np.where(stride, offsets == 0, offsets >= axes.n_lanes).all())
    return Address(grid, base is not None, lanes, arrays, packing.run is None or keeps_to_its_lane)


def along_vectors(array: np.ndarray, dtype: type) -> np.ndarray:
    """With zeros after the last axis, up to a whole number of vectors."""
    result: np.ndarray = np.zeros((*array.shape[:-1], padded(array.shape[-1])), dtype)
    result[..., : array.shape[-1]] = array
    return result


def places(read: Read, arrays: Mapping[str, np.ndarray], at: Mapping[str, np.ndarray], vector: str) -> np.ndarray:
    """Where a read falls each time that it is made. `at` has the value of every unit and site at each time."""

    def entries(name: str, grid: Grid, scope: tuple[str, ...]) -> np.ndarray:
        return arrays[name][at[grid.unit], *(at[site] for site in scope)].astype(np.int64)

    name = read.name
    narrow = tuple(site for site in read.start.scope if site != vector)
    if read.lanes == "gather":
        found = entries(f"{name}_steps", read.start, read.start.scope)
    else:
        found = entries(f"{name}_start", read.start, narrow)
    if read.lanes in ("run", "mixed"):
        found += at[vector] * (1 if read.lanes == "run" else entries(f"{name}_stride", read.start, narrow))
    if read.has_base:
        found += arrays[f"{name}_base"][at["u"]]
    return found if read.mask is None else found[entries(read.mask.name, read.mask, read.mask.scope) != 0]


def _parts(index: list[Term], packing: Packing, axes: Axes) -> tuple[np.ndarray | None, Term, Term]:
    """The part of a place that follows the pair alone; and of the rest, those without and with the widest site.

    Each is much smaller than their sum.
    """
    base = None
    still = steps = axes.counting(1, 0)
    for part, stride in zip(index, packing.strides, strict=True):
        if part.unit == "u":
            first = part.array[(slice(None), *[slice(1)] * len(axes.sizes))]
            own = first.ravel().astype(np.uint32)
            own *= stride
            base = own if base is None else base + own
            if first.shape == part.array.shape:
                continue
            rest = part.array - first
            part = Term(rest[:1], "0") if (rest == rest[:1]).all() else Term(rest, "u")
        part = Term(stride * part.array, part.unit)
        if part.array.shape[-1] == 1:
            still = axes.add(still, part)
        else:
            steps = axes.add(steps, part)
    return base, still, steps


def _runs(still: Term, steps: Term, mask: Term | None, packing: Packing, axes: Axes) -> tuple[Term, np.ndarray] | None:
    """The place at the widest site's first value, and whether it then moves by one or stays; None if it does neither.

    Given a mask, only the lanes that are switched on count.
    """
    if steps.array.shape[-1] == 1:
        return still, np.zeros(still.array.shape, bool)
    found, unit = steps
    lanes = np.arange(axes.n_lanes)
    if mask is None:
        lane, is_off = np.zeros(found[..., :1].shape, int), np.zeros((), bool)
    else:
        found, is_on, unit = axes.alike(steps, mask)
        found, is_on = np.broadcast_arrays(found, is_on)
        lane, is_off = is_on.argmax(-1, keepdims=True), ~is_on
    first = np.take_along_axis(found, lane, -1)
    rises = ((found - first == lanes - lane) | is_off).all(-1, keepdims=True)
    stays = ((found == first) | is_off).all(-1, keepdims=True)

    first, finest = axes.add(Term(first, unit), still)
    lane, rises, stays = (axes.refined(Term(own, unit), finest) for own in (lane, rises, stays))
    offset = first % packing.line - lane
    has_room = (offset >= 0) & (offset + padded(axes.n_lanes) <= packing.line) & (packing.run is not None)
    moves = rises & has_room
    return (Term(first - lane * moves, finest), moves) if (moves | stays).all() else None
