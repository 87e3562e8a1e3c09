"""A collapsed Gibbs sweep. A token's sites are summed out in turn, and then drawn in the opposite order.

Most tokens stay where they are, so a token is left in the counts, and its own are subtracted as they are read.
"""

from contextlib import AbstractContextManager
from functools import cache

from ppl_lda.compiler.plan import NotCompiled, Plan, Store
from ppl_lda.compiler.writing.collapsed import collapsed, each_token, moved_by_outer, weigh_outer
from ppl_lda.compiler.writing.operands import Partial, Reading, fetch_ahead
from ppl_lda.compiler.writing.source import Source
from ppl_lda.compiler.writing.sums import Contraction, accumulate


@cache
def gibbs_source(plan: Plan) -> Source:
    if plan.is_entangled and plan.inner:
        raise NotCompiled("a token reads one table twice")
    out = Source(plan, "float32")
    purpose = "Draw every value once. Returns the gain in the log joint, apart from that of the copied counts."
    with out.function("sweep", purpose):
        out.line("bits = np.uint64(key)")
        out.line("nats = 0.0")
        out.line("gain = 1.0")
        with out.block("for d in range(first, last)"):
            if plan.outer:
                with out.block("for b in range(units[d], units[d + 1])"):
                    _outer_unit(out)
                    if plan.inner:
                        _tokens(out, "range(starts[b], starts[b + 1])")
            else:
                _tokens(out, "range(begins[d], ends[d])")
        out.line("return nats + np.log(gain)")
    return out


def _less_own(reading: Reading, wide: bool) -> str:
    counts = reading.fetch("counts", wide)
    held = f"{reading.store.name}_held"
    if wide:
        return f"less_held({counts}, {reading.places}, {held})"
    return f"np.float32({counts} - ({reading.place} == {held}))"


def _whole(reading: Reading, wide: bool) -> str:
    return f"to_float({reading.fetch('counts', True)})" if wide else f"np.float32({reading.fetch('counts', False)})"


def _tokens(out: Source, tokens: str) -> None:
    plan = out.plan
    reads = [read for read in plan.reads if read.per_token and not read.scope.isdisjoint(plan.inner)]
    readings = [Reading(out, read, collapsed(_less_own), "counts") for read in reads]
    stores = list(dict.fromkeys(read.store for read in reads))
    has_own_lanes = plan.inner == (plan.vector,) and all(read.lanes == "run" and not read.mask for read in reads)
    draws = (_OwnLanes if has_own_lanes else _Draws)(out, readings)
    with out.block(f"for i in {tokens}"):
        out.line("u = pair[i]")
        fetch_ahead(out, "counts")
        for site in plan.inner:
            out.line(f"{site} = old_{site} = {site}_values[i]")
        for store in stores:
            out.line(f"{store.name}_held = -1")
        with out.block("if not is_first"):
            for reading in readings:
                reading.locate()
                with _if_on(reading):
                    out.line(f"{reading.store.name}_held = {reading.place}")
        draws.draw()
        with out.block(f"if {' and '.join(f'{site} == old_{site}' for site in plan.inner)}"):
            out.line("continue")
        for site in plan.inner:
            out.line(f"{site}_values[i] = {site}")
        with out.block("if not is_first"):
            for store in stores:
                with out.block(f"if {store.name}_held >= 0"):
                    _change(out, store, f"{store.name}_held", -1)
            _count(out, readings, 1)
            draws.follow_move()


class _Draws:
    """For any sites."""

    def __init__(self, out: Source, readings: list[Reading]) -> None:
        self.out = out
        self.readings = readings

    def draw(self) -> None:
        out = self.out
        contraction = Contraction(out, self.readings, frozenset(out.plan.inner), frozenset(), "evidence")
        steps = contraction.steps[:-1]
        for step in steps:
            if step.result.scope:
                out.line(f"# Sum {step.site} out.")
                contraction.take(step)
        for site, _, operands, _ in reversed(steps):
            assert site
            out.line(f"# Draw {site}.")
            weights = Partial.new(out, "weights", frozenset([site]))
            accumulate(out, weights.scope, operands, {weights: None}, overwrite=True)
            out.line("bits, uniform = advance(bits)")
            if site == out.plan.vector:
                out.line(f"{site} = draw_wide({weights.name}, old_{site}, {weights.name}[old_{site}], uniform)")
            else:
                out.line(f"{site} = draw({weights.name}, n_{site}, old_{site}, uniform)")

    def follow_move(self) -> None:
        """Bring anything that is cached up to date."""


class _OwnLanes(_Draws):
    """For one site whose values each have places of their own.

    A token's own counts then matter to one weight alone, and a move changes two entries of the product of the reads
    that the whole document shares. So that product is hoisted out of the loop over its tokens.
    """

    def __init__(self, out: Source, readings: list[Reading]) -> None:
        super().__init__(out, readings)
        whole = [Reading(out, reading.read, collapsed(_whole), "counts") for reading in readings]
        self.hoisted = [reading for reading in whole if reading.read.is_by_document]
        self.others = [reading for reading in whole if not reading.read.is_by_document]
        self.coefficients = Partial.new(out, "coefficients", frozenset(out.plan.inner))
        accumulate(out, self.coefficients.scope, self.hoisted, {self.coefficients: None}, overwrite=True)

    def draw(self) -> None:
        out = self.out
        site = out.plan.vector
        for reading in self.readings:
            reading.locate()
        out.line(f"stay = np.float32({_product(self.readings)})")
        weights = Partial.new(out, "weights", self.coefficients.scope)
        accumulate(out, weights.scope, [self.coefficients, *self.others], {weights: None}, overwrite=True)
        out.line("bits, uniform = advance(bits)")
        out.line(f"{site} = draw_wide({weights.name}, old_{site}, stay, uniform)")

    def follow_move(self) -> None:
        site = self.out.plan.vector
        self.coefficients.set(_product(self.hoisted), wide=False)
        self.out.line(f"{site} = old_{site}")
        self.coefficients.set(_product(self.hoisted), wide=False)


def _product(readings: list[Reading]) -> str:
    return " * ".join(f"({reading.value(wide=False)})" for reading in readings) or "ONE"


def _outer_unit(out: Source) -> None:
    plan = out.plan
    formula = collapsed(_whole)
    readings = [Reading(out, read, formula, "counts") for read in moved_by_outer(plan)]

    def count(change: int) -> None:
        with out.block("if not is_first"):
            _count(out, [reading for reading in readings if not reading.read.per_token], change)
            with each_token(out):
                _count(out, [reading for reading in readings if reading.read.per_token], change)

    for site in plan.outer:
        out.line(f"{site} = {site}_values[b]")
    out.line(f"old = {Partial(out, '', frozenset(plan.outer)).place}")
    count(-1)
    weights = weigh_outer(out, formula, "counts")
    out.line("bits, uniform = advance(bits)")
    out.line(f"new = draw({weights.name}, len({weights.name}), old, uniform)")
    for site in reversed(plan.outer):
        out.line(f"new, {site} = divmod(new, {'width' if site == plan.vector else f'n_{site}'})")
        out.line(f"{site}_values[b] = {site}")
    count(1)


def _count(out: Source, readings: list[Reading], change: int) -> None:
    for reading in readings:
        reading.locate()
        with _if_on(reading):
            _change(out, reading.store, reading.place, change)
    with out.block("if not 1e-100 < gain < 1e100"):
        out.line("nats += np.log(gain)")
        out.line("gain = 1.0")


def _change(out: Source, store: Store, place: str, change: int) -> None:
    """Put a read in or take it out, and follow the joint probability."""
    name = store.name
    operator = "*=" if (change > 0) == (store.kind != "totals") else "/="
    if store.kind == "constant":
        out.line(f"gain {operator} {name}_weights[{place}]")
        return
    if change < 0:
        out.line(f"{name}_counts[{place}] -= 1")
    if store.owner != "shared":
        prior = f"{name}_prior" if store.is_uniform else f"{name}_prior[{place}]"
        with out.block("if not are_words_copied" if out.plan.outer and store.owner == "word" else None):
            out.line(f"gain {operator} {name}_counts[{place}] + {prior}")
    if change > 0:
        out.line(f"{name}_counts[{place}] += 1")


def _if_on(reading: Reading) -> AbstractContextManager:
    switch = reading.switch(wide=False)
    return reading.out.block(switch and f"if {switch}")
