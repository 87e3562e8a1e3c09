"""The things that a kernel multiplies and adds to: reads of a store, and partial results.

Where `wide` is true, the widest site's variable is the first of a vector of its values.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

from ppl_lda.compiler.plan import Grid, Read
from ppl_lda.compiler.writing.source import Source


class Operand(ABC):
    scope: frozenset[str]

    def locate(self) -> None:  # noqa: B027
        """Write the lines that it needs once the narrow sites have their values."""

    def rules_out(self, wide: bool) -> str | None:
        """A quick test for its being zero at every value of the widest site."""
        return None

    @abstractmethod
    def value(self, wide: bool) -> str: ...

    def add(self, amount: str, wide: bool) -> None:
        raise NotImplementedError


class Named(Operand):
    """A variable, or any expression that no site changes."""

    scope = frozenset()

    def __init__(self, text: str) -> None:
        self.text = text

    def value(self, wide: bool) -> str:
        return self.text


class Partial(Operand):
    """A flat array with an entry for each joint value of its sites, and zeros in the lanes past the last."""

    def __init__(self, out: Source, name: str, scope: frozenset[str]) -> None:
        self.out = out
        self.name = name
        self.scope = scope

    @classmethod
    def new(cls, out: Source, stem: str, scope: frozenset[str]) -> "Partial":
        return cls(out, out.new_scratch(stem, out.plan.ordered(scope)), scope)

    @property
    def place(self) -> str:
        plan = self.out.plan
        place = ""
        for site in plan.ordered(self.scope):
            size = "width" if site == plan.vector else f"n_{site}"
            place = (
                site if not place else f"({place}) * {size} + {site}" if "+" in place else f"{place} * {size} + {site}"
            )
        return place or "0"

    def value(self, wide: bool) -> str:
        return f"load({self.name}, {self.place})" if wide else f"{self.name}[{self.place}]"

    def set(self, value: str, wide: bool) -> None:
        self.out.line(f"store({self.name}, {self.place}, {value})" if wide else f"{self.name}[{self.place}] = {value}")

    def add(self, amount: str, wide: bool) -> None:
        self.out.line(f"add({self.name}, {self.place}, {amount})" if wide else f"{self.name}[{self.place}] += {amount}")

    def clear(self) -> None:
        self.out.line(f"clear({self.name})")


class Reading(Operand):
    """A read, whose value each kernel works out in its own way.

    Args:
        formula: its value where it is switched on, given whether that is a vector.
        into: the array that it adds to, after the store's name.
        only_runs: switch it off where the widest site does not move it.

    Attributes:
        adds_if: a further condition for adding to its array.
    """

    adds_if: str | None = None

    def __init__(
        self, out: Source, read: Read, formula: Callable[["Reading", bool], str], into: str, only_runs: bool = False
    ) -> None:
        self.out = out
        self.read = read
        self.store = read.store
        self.scope = read.scope
        self.formula = formula
        self.into = f"{read.store.name}_{into}"
        self.vector = out.plan.vector
        self.only_runs = only_runs and read.lanes == "mixed"
        self.lanes = "run" if self.only_runs else read.lanes

    def locate(self) -> None:
        name = self.read.name
        terms = [f"{name}_base[u]"] if self.read.has_base else []
        if self.lanes != "gather":
            terms.append(f"{name}_start[{self._narrow_key}]")
        self.out.line(f"{name} = np.int64({' + '.join(terms) or 0})")

    def rules_out(self, wide: bool) -> str | None:
        switch = self.switch(wide)
        return f"{switch} and not {self.read.name}_in_support[u]" if self.read.is_sparse and switch else None

    @property
    def place(self) -> str:
        name = self.read.name
        if self.lanes == "gather":
            return f"{name} + {name}_steps[{_key(self.read.start)}]"
        step = {"none": "", "run": f" + {self.vector}", "mixed": f" + {self._stride} * {self.vector}"}
        return name + step[self.lanes]

    @property
    def places(self) -> str:
        if self.lanes == "gather":
            return f"load({self.read.name}_steps, ({_key(self.read.start)})) + {self.read.name}"
        return f"counting({self.place}, {1 if self.lanes == 'run' else self._stride})"

    def fetch(self, array: str, wide: bool) -> str:
        """Its entry in one of its store's arrays."""
        array = f"{self.store.name}_{array}"
        if not wide:
            return f"{array}[{self.place}]"
        if self.lanes == "gather":
            return f"gather({array}, {self.places})"
        return (
            f"load({array}, {self.place})" if self.lanes == "run" else f"load_by({array}, {self.place}, {self._stride})"
        )

    def switch(self, wide: bool) -> str | None:
        """The condition under which it is made, apart from a mask that differs between lanes."""
        mask = self.read.mask
        conditions = [self._stride] if self.only_runs else []
        if mask and not self._lane_mask(wide):
            conditions.append(f"{mask.name}[{_key(mask)}]")
        return " and ".join(conditions) or None

    def value(self, wide: bool, if_off: str = "ONE") -> str:
        value = self.formula(self, wide and self.lanes != "none")
        if lane_mask := self._lane_mask(wide):
            value = f"where_positive({lane_mask}, {value}, {if_off})"
        switch = self.switch(wide)
        return f"{value} if {switch} else {f'splat({if_off})' if wide else if_off}" if switch else value

    def add(self, amount: str, wide: bool) -> None:
        if lane_mask := self._lane_mask(wide):
            amount = f"{lane_mask} * {amount}"
        if not wide or self.lanes == "none":
            line = f"{self.into}[{self.place}] += {f'total({amount})' if wide else amount}"
        elif self.lanes == "gather":
            line = f"scatter({self.into}, {self.places}, {amount})"
        elif self.lanes == "mixed":
            line = f"add_by({self.into}, {self.place}, {self._stride}, {amount})"
        else:
            line = f"add({self.into}, {self.place}, {amount})"
        switch = " and ".join(filter(None, [self.adds_if, self.switch(wide)]))
        with self.out.block(switch and f"if {switch}"):
            self.out.line(line)

    def _lane_mask(self, wide: bool) -> str | None:
        mask = self.read.mask
        return f"load({mask.name}, ({_key(mask)}))" if mask and wide and self.vector in mask.scope else None

    @property
    def _narrow_key(self) -> str:
        start = self.read.start
        return ", ".join([start.unit, *(site for site in start.scope if site != self.vector)])

    @property
    def _stride(self) -> str:
        return f"{self.read.name}_stride[{self._narrow_key}]"


def fetch_ahead(out: Source, *arrays: str, among: str | None = None) -> None:
    """For the tables that are too large to stay in the cache. The pairs come in order, or as `among[at]` does."""
    for read in out.plan.reads:
        store = read.store
        is_large = store.kind == "cells" and store.owner == "word" and not read.is_sparse
        first = f"{read.name}_base[coming(at, {among})]" if among else f"coming(u, {read.name}_base)"
        for array in arrays if is_large and read.has_base and read.lanes != "none" else ():
            out.line(f"fetch_ahead({store.name}_{array}, {first}, width)")


def _key(grid: Grid) -> str:
    return ", ".join([grid.unit, *grid.scope])
