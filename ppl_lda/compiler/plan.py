"""What a kernel's source depends on: the discrete sites, the arrays, and how each read finds its place in one.

A plan holds no data, and its names are the compiler's own. One discrete site, the widest, runs along vectors.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

# What an array's first axis runs over: nothing, the documents, the outer units, or the pairs. These are loop variables.
Unit = Literal["0", "d", "b", "u"]
# How a read's place moves with the widest site: not at all, by one, by one or not at all, or in any way.
Lanes = Literal["none", "run", "mixed", "gather"]
# Threads share out documents and words. Each has a copy of an array that belongs to neither.
Owner = Literal["document", "word", "shared"]


class NotCompiled(Exception):
    """No rule covers the model, so it is interpreted. The message says why."""


class Underflow(Exception):
    """One batch's probabilities are too small for the kernels, so it is interpreted, in log space."""


@dataclass(frozen=True)
class Grid:
    """An array with an axis for its unit, and then one for each discrete site in `scope`."""

    name: str
    unit: Unit
    scope: tuple[str, ...]


@dataclass(frozen=True)
class Store:
    """A flat array: a table's cells, its rows' totals, or a constant's values.

    Attributes:
        is_uniform: one number is the prior of every cell.
        is_learned: a constant depends on parameters, so its expected counts are wanted.
        values_last: a row's values are adjacent.
    """

    name: str
    kind: Literal["cells", "totals", "constant"]
    owner: Owner
    is_uniform: bool = False
    is_learned: bool = False
    values_last: bool = True

    @property
    def is_local(self) -> bool:
        return self.kind == "cells" and self.owner == "document"


@dataclass(frozen=True)
class Read:
    """A place in a store, at `base[u] + start[unit, sites]`, and further along by the widest site as `lanes` says.

    Attributes:
        per_token: it is made by each token, and otherwise by each outer unit.
        mask: where it is made, if not everywhere.
        is_sparse: the table's support leaves some words out.
    """

    store: Store
    start: Grid
    has_base: bool
    lanes: Lanes
    per_token: bool
    mask: Grid | None = None
    is_sparse: bool = False

    @property
    def name(self) -> str:
        return self.start.name

    @property
    def scope(self) -> frozenset[str]:
        return frozenset(self.start.scope + (self.mask.scope if self.mask else ()))

    @property
    def is_by_document(self) -> bool:
        """Whether it is the same for all the tokens, or all the outer units, of a document."""
        units = {self.start.unit, self.mask.unit if self.mask else "0"}
        return units <= {"0", "d"} and not self.has_base


@dataclass(frozen=True)
class Plan:
    """Attributes:
    outer, inner: the discrete sites of a document or a segment, and those of a token.
    vector: the widest of them.
    sizes: their numbers of values. These guide the order of summing, and appear in no source.
    lanes_apart: an outer unit's values read no place in common, so all can be tried at once.
    is_entangled: a token can read one table twice.
    """

    outer: tuple[str, ...]
    inner: tuple[str, ...]
    vector: str
    sizes: tuple[tuple[str, int], ...]
    reads: tuple[Read, ...]
    lanes_apart: bool
    is_entangled: bool

    @property
    def size_of(self) -> Mapping[str, int]:
        return dict(self.sizes)

    @property
    def stores(self) -> list[Store]:
        return list(dict.fromkeys(read.store for read in self.reads))

    def ordered(self, sites: frozenset[str] | set[str] | tuple[str, ...]) -> tuple[str, ...]:
        """As an array's axes are: the widest last."""
        return tuple(name for name, _ in self.sizes if name in sites)
