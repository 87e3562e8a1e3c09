"""Compiling a conjugate structure into the index arrays that the derived samplers take."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ppl_lda.graph.sites import Factor
from ppl_lda.graph.structure import Structure
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.reads import MASKED, Indexed, Reads


class _Place(NamedTuple):
    first_cell: int
    first_row: int
    shape: torch.Size
    strides: tuple[int, int]


class Layout:
    """Where each table lies in the vector of all cells. What a token's values choose between lies close together."""

    def __init__(self, structure: Structure) -> None:
        self.places: dict[str, _Place] = {}
        self.no_table = structure.batch.ids.new_zeros(0, 0)
        self.n_cells = 1
        n_rows = 1
        for name, table in structure.tables.items():
            rows, values = shape = table.prior.shape
            by_value = any(factor.table is table and factor.value.dim() == 1 for factor in structure.at("token"))
            self.places[name] = _Place(self.n_cells, n_rows, shape, (1, rows) if by_value else (values, 1))
            self.n_cells += rows * values
            n_rows += rows
        if self.n_cells >= -MASKED:
            raise ValueError(f"The tables have {self.n_cells:,} cells, and a derived sampler takes {-MASKED - 1:,}.")

    def view(self, cells: Tensor, name: str) -> Tensor:
        """A table as rows x values, after any leading axes."""
        first, _, (rows, values), strides = self.places[name]
        own = cells[..., first : first + rows * values]
        if strides[1] == 1:
            return own.unflatten(-1, (rows, values))
        return own.unflatten(-1, (values, rows)).mT

    def join(self, tables: dict[str, Tensor], first: float = 1) -> Tensor:
        """The inverse of `view`, with `first` in cell 0."""
        example = next(iter(tables.values()), self.no_table)
        cells = example.new_full((*example.shape[:-2], self.n_cells), first, dtype=torch.float64)
        for name, table in tables.items():
            self.view(cells, name).copy_(table)
        return cells


@torch.no_grad()
def index(structure: Structure, layout: Layout) -> Indexed:
    device = structure.batch.ids.device
    rows = {}
    fixed = [structure.batch.ids[:0]]
    for name, place in layout.places.items():
        rows[name] = place.first_row + torch.arange(place.shape[0], device=device)[:, None]
    # These have no discrete site to choose their cells.
    for factor in structure.at("corpus") + (structure.at("document") if structure.outer == "segment" else []):
        if factor.table:
            first, _, _, strides = layout.places[factor.table.name]
            assert factor.row is not None and factor.indices
            cells = first + factor.row * strides[0] + factor.value * strides[1]
            fixed.append(cells.flatten() if factor.weight is None else cells.masked_select(factor.weight != 0))
    read = [factor.table.name for factor in structure.at("token") if factor.table]
    return Indexed(
        pairs=structure.batch.pairs,
        tokens=_reads(structure, layout, "token"),
        blocks=structure.blocks,
        outer=_reads(structure, layout, structure.outer),
        n_c=math.prod(structure.sizes(structure.outer).values()),
        n_z=math.prod(structure.sizes("token").values()),
        row_of=layout.join(rows, 0).long(),
        fixed=torch.cat(fixed),
        entangled=len(set(read)) < len(read),
    )


def _reads(structure: Structure, layout: Layout, level: str) -> Reads:
    factors = structure.at(level)
    n_units = structure.shape(level)[-1]
    zero = structure.batch.ids.new_zeros(())
    scores = sum((factor.score({}) for factor in factors if not factor.table), zero.double())
    constant, [logs] = _patterns(structure, level, scores)
    columns: list[list[Tensor]] = [[zero.new_zeros(n_units, 0)] for _ in range(3)]
    steps: list[list[Tensor]] = [[zero.new_zeros(0, logs.shape[1])] for _ in range(2)]
    for factor in factors:
        if factor.table:
            place = layout.places[factor.table.name]
            cell, row, pattern, cell_steps, row_steps = _read(structure, place, factor)
            for column, own in zip(columns, (cell, row, pattern + sum(map(len, steps[0]))), strict=True):
                column.append(own.expand(n_units)[:, None])
            steps[0].append(cell_steps)
            steps[1].append(row_steps)
    indices = [*(torch.cat(parts, 1) for parts in columns), *map(torch.cat, steps), constant.expand(n_units)]
    return Reads._make([*(part.int().contiguous() for part in indices), logs.double().contiguous()])


def _read(structure: Structure, place: _Place, factor: Factor) -> tuple[Tensor, ...]:
    """A read's cell and row at the first joint value, its pattern, and each pattern's steps to the other values."""
    row, value = map(torch.atleast_1d, factor.indices)
    first_row, first_value = (index[(0,) * (index.dim() - 1)] for index in (row, value))
    is_on = row.new_ones((), dtype=torch.bool) if factor.weight is None else factor.weight != 0
    pattern, (rows, values, on) = _patterns(structure, factor.level, row - first_row, value - first_value, is_on)
    cell = place.first_cell + first_row * place.strides[0] + first_value * place.strides[1]
    cells = rows * place.strides[0] + values * place.strides[1]
    cell_steps = torch.where(on, cells, MASKED)
    row_steps = torch.where(on, rows, MASKED)
    return cell, place.first_row + first_row, pattern, cell_steps, row_steps


def _patterns(structure: Structure, level: str, *parts: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Number the runs of units whose parts are alike. Returns each unit's run, and each part as runs x joint values."""
    parts = tuple(unbroadcast(torch.atleast_1d(part)) for part in parts)
    begins = parts[0].new_zeros(max(part.shape[-1] for part in parts), dtype=torch.bool)
    begins[:1] = True
    for part in parts:
        if part.shape[-1] > 1:
            begins[1:] |= (part[..., 1:] != part[..., :-1]).reshape(-1, len(begins) - 1).any(0)
    runs = [part.expand(*part.shape[:-1], len(begins))[..., begins] for part in parts]
    return begins.cumsum(0) - 1, [structure.arrange(run, level).flatten(0, 1).T for run in runs]
