"""From a structure to a plan, and to the arrays with which its kernels serve one batch."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from ppl_lda.compiler.addresses import Arrays, Axes, Term, address, along_vectors
from ppl_lda.compiler.choosing import obstacle
from ppl_lda.compiler.packing import Packing
from ppl_lda.compiler.plan import Grid, NotCompiled, Owner, Plan, Read, Store, Unit
from ppl_lda.graph import Structure
from ppl_lda.graph.sites import Factor, Table
from ppl_lda.kernels.layout import padded, unbroadcast

_MOST_CELLS = 2**31 - 1


@dataclass(frozen=True)
class Constant:
    """A factor that reads no conjugate table.

    Attributes:
        logs: its log probabilities, which keep their gradients.
        shift: what was taken from each unit's, so that the largest is zero.
    """

    logs: Tensor
    shift: Tensor
    unit: Unit
    level: str


class Lowered:
    """Attributes:
    packings: by store.
    cells, totals: each table's stores, by site.
    constants: by store.
    """

    def __init__(self, structure: Structure, with_totals: bool) -> None:
        """The collapsed kernels need the rows' totals, and the others do not."""
        self.structure = structure
        factors = [factor for factor in structure.factors if structure.is_enumerated(factor)]
        if why := obstacle(structure):
            raise NotCompiled(why)
        self.axes = Axes(structure)
        self.packings: dict[Store, Packing] = {}
        self.cells: dict[str, Store] = {}
        self.totals: dict[str, Store] = {}
        self.constants: dict[Store, Constant] = {}
        self._arrays: Arrays = {}
        self._masks: Arrays = {}
        self._reads: list[Read] = []
        self._crossing: set[Store] = set()
        self._is_entangled = False
        for table in structure.tables.values():
            if own := [factor for factor in factors if factor.table is table]:
                self._add_table(table, own, with_totals)
        for factor in factors:
            if factor.table is None:
                self._add_constant(factor)
        self.plan = self._plan()

    def arguments(self, dtype: type) -> dict:
        """The sizes, the addresses and the masks, under the names that the source has for them."""
        sizes = {f"n_{name}": size for name, size in self.axes.sizes.items()}
        lanes = along_vectors(np.ones(self.axes.n_lanes), dtype)
        masks: Arrays = {name: mask.astype(dtype) for name, mask in self._masks.items()}
        return {"width": len(lanes), "lanes": lanes, **sizes, **masks, **self._arrays}

    def room(self, scope: tuple[str, ...]) -> int:
        """For an array with an entry for each joint value of these sites."""
        sizes = {**self.axes.sizes, self.plan.vector: padded(self.axes.n_lanes)}
        return padded(math.prod(sizes[site] for site in scope))

    def _plan(self) -> Plan:
        sizes = self.axes.sizes
        read = frozenset().union(*(read.scope for read in self._reads))
        if any(size > 1 and name not in read for name, size in sizes.items()):
            raise NotCompiled("a discrete site has no factor")
        outer = tuple(name for name in sizes if name.startswith("c"))
        inner = tuple(name for name in sizes if name not in outer)
        vector = list(sizes)[-1]
        moving = {read.store for read in self._reads if vector in read.scope}
        lanes_apart = outer == (vector,) and moving.isdisjoint(self._crossing)
        return Plan(outer, inner, vector, tuple(sizes.items()), tuple(self._reads), lanes_apart, self._is_entangled)

    def _add_table(self, table: Table, factors: list[Factor], with_totals: bool) -> None:
        number = len(self.cells)
        shape, indices, run = _with_run([*factors[0].axes, table.prior.shape[1]], list(map(self._index, factors)))
        words = [axis for axis in range(len(shape)) if all(self._is_word(index[axis]) for index in indices)]
        owner_axis = 0 if table.local else next(iter(words), None)
        owner: Owner = "document" if table.local else "word" if words else "shared"
        name = {"document": "local", "word": "by_word", "shared": "shared"}[owner] + str(number)
        masks = list(map(self._mask, factors))

        is_uniform = with_totals and _is_uniform(table)
        self.cells[table.name] = cells = Store(
            name, "cells", owner, is_uniform, values_last=run in (None, len(shape) - 1)
        )
        self._add_store(cells, Packing(shape, owner_axis, run, self.axes.n_lanes))
        for factor, index, mask in zip(factors, indices, masks, strict=True):
            self._add_read(cells, index, mask, factor)
        by_token = [mask for factor, mask in zip(factors, masks, strict=True) if factor.level == "token"]
        self._is_entangled |= any(self._overlap(*pair) for pair in combinations(by_token, 2))

        if with_totals:
            values = len(shape) - 1
            self.totals[table.name] = totals = Store(
                f"{name}_totals", "totals", "shared" if owner_axis == values else owner
            )
            leading = [None if axis == values else axis for axis in (owner_axis, run)]
            self._add_store(totals, Packing(shape[:-1], leading[0], leading[1], self.axes.n_lanes))
            for factor, index, mask in zip(factors, indices, masks, strict=True):
                self._add_read(totals, index[:-1], mask, factor)

    def _add_constant(self, factor: Factor) -> None:
        unit: Unit = "0"
        mask = None
        if factor.probs is not None and not factor.is_scaled:
            logs = factor.log_of(factor.probs)
            shift = logs.new_zeros(1)
            shape, [index], run = _with_run([*factor.axes, logs.shape[1]], [self._index(factor)])
            mask = self._mask(factor)
        else:
            logs, unit = self.axes.arranged(factor.compact_score(), factor.level)
            shift = logs.detach().flatten(1).amax(1).nan_to_num(0, 0, 0)
            logs = logs - shift.view(-1, *[1] * (logs.dim() - 1))
            shape = list(logs.shape)
            index = [self.axes.counting(size, axis, "0" if axis else unit) for axis, size in enumerate(shape)]
            run = len(shape) - 1 if shape[-1] > 1 else None
        by_word = self._is_word(index[-1])
        owner: Owner = "word" if by_word or unit == "u" else "shared"
        store = Store(f"constant{len(self.constants)}", "constant", owner, is_learned=logs.requires_grad)
        self.constants[store] = Constant(logs, shift, unit, factor.level)
        self._add_store(store, Packing(shape, len(shape) - 1 if by_word else None, run, self.axes.n_lanes))
        self._add_read(store, index, mask, factor)

    def _add_store(self, store: Store, packing: Packing) -> None:
        if packing.size > _MOST_CELLS:
            raise NotCompiled(f"a table has more than {_MOST_CELLS:,} cells")
        self.packings[store] = packing

    def _add_read(self, store: Store, index: list[Term], mask: Term | None, factor: Factor) -> None:
        name = f"at{len(self._reads)}"
        found = address(name, index, self.packings[store], mask, self.axes)
        self._arrays |= found.arrays
        read = Read(store, found.start, found.has_base, found.lanes, factor.level == "token", self._switch(name, mask))
        if not found.lanes_apart or (mask is not None and mask.array.shape[-1] > 1):
            self._crossing.add(store)
        support = factor.table.support if factor.table else None
        if support is not None and store.kind == "cells" and mask is not None and self._is_word(index[-1]):
            self._arrays[f"{name}_in_support"] = unbroadcast(support).any(0)[self.structure.batch.word].numpy()
            read = replace(read, is_sparse=True)
        self._reads.append(read)

    def _switch(self, name: str, mask: Term | None) -> Grid | None:
        if mask is None:
            return None
        grid, is_on = self.axes.grid(f"{name}_on", mask)
        self._masks[grid.name] = along_vectors(is_on, bool) if mask.array.shape[-1] > 1 else np.ascontiguousarray(is_on)
        return grid

    def _index(self, factor: Factor) -> list[Term]:
        """A term for each axis of the table. The kernels check no bounds, so this does."""
        parts = [self.axes.term(part, factor.level) for part in (*factor.index, factor.value)]
        if factor.table and factor.table.local:
            parts[0] = self.axes.counting(len(self.structure.batch.ids), 0, "d")
        for part, size in zip(parts, (*factor.axes, factor.shape[1]), strict=True):
            if self._is_word(part) and size >= self.structure.batch.n_words:
                continue
            array = part.array
            if array.dtype.kind == "f" or array.min() < 0 or array.max() >= size:
                raise NotCompiled(f"the site {factor.name!r} reads outside its table")
        return [part._replace(array=part.array.astype(np.int64, copy=False)) for part in parts]

    def _mask(self, factor: Factor) -> Term | None:
        if factor.scale is None:
            return None
        scale, unit = self.axes.term(factor.scale, factor.level)
        is_on = scale != 0
        return Term(is_on[:1], "0") if unit == "u" and (is_on == is_on[:1]).all() else Term(is_on, unit)

    def _is_word(self, part: Term) -> bool:
        word = self.structure.batch.word
        return part.unit == "u" and part.array.size == len(word) and part.array.ctypes.data == word.data_ptr()

    def _overlap(self, first: Term | None, second: Term | None) -> bool:
        if first is None or second is None:
            return True
        one, other, _ = self.axes.alike(first, second)
        return bool((one & other).any())


def _is_uniform(table: Table) -> bool:
    """And sure to stay so."""
    prior = unbroadcast(table.prior)
    return prior.numel() == 1 or (not prior.requires_grad and bool(prior.amin() == prior.amax()))


def _with_run(shape: list[int], indices: list[list[Term]]) -> tuple[list[int], list[list[Term]], int | None]:
    """Find the axis that the widest site steps along. A row such as `2 * z + group` is split in two to give one."""
    for index in indices:
        for axis, (array, _) in enumerate(index):
            step = int(np.diff(array[..., :2]).max(initial=0))
            if step == 1:
                return shape, indices, axis
            if step > 1 and shape[axis] % step == 0 and axis < len(shape) - 1:
                halves = [[Term(half, own[axis].unit) for half in np.divmod(own[axis].array, step)] for own in indices]
                split = [[*own[:axis], *parts, *own[axis + 1 :]] for own, parts in zip(indices, halves, strict=True)]
                return [*shape[:axis], shape[axis] // step, step, *shape[axis + 1 :]], split, axis
    return shape, indices, None


def fixed_counts(structure: Structure, level_weights: dict[str, float]) -> dict[str, Tensor]:
    """How often the factors with no discrete site read each cell, for the tables that they read."""
    counts: dict[str, Tensor] = {}
    for factor in structure.factors:
        if factor.table and not structure.is_enumerated(factor):
            assert factor.row is not None and factor.indices
            weight = torch.tensor(1.0) if factor.weight is None else factor.weight.detach()
            row, value, weight = torch.broadcast_tensors(factor.row, factor.value, weight.double())
            table = counts.setdefault(factor.table.name, torch.zeros(factor.shape, dtype=torch.float64))
            table.index_put_((row, value), weight * level_weights.get(factor.level, 1), accumulate=True)
    return counts
