"""What the Gibbs and CVB0 sweeps share: a read is prior + count, and an outer unit's tokens go in one by one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ppl_lda.compiler.plan import Plan, Read
from ppl_lda.compiler.writing.operands import Partial, Reading, fetch_ahead
from ppl_lda.compiler.writing.source import Source

Formula = Callable[[Reading, bool], str]

# A product of this many reads cannot underflow.
_READS_IN_A_PRODUCT = 16


def collapsed(count: Formula) -> Formula:
    """A read's factor in the conditional, given its count: a cell's is above the line, and a total's below."""

    def formula(reading: Reading, wide: bool) -> str:
        if reading.store.kind == "constant":
            return reading.fetch("weights", wide)
        mass = f"{count(reading, wide)} + {prior(reading, wide)}"
        return mass if reading.store.kind == "cells" else f"ONE / ({mass})"

    return formula


def prior(reading: Reading, wide: bool) -> str:
    return f"{reading.store.name}_prior" if reading.store.is_uniform else reading.fetch("prior", wide)


def moved_by_outer(plan: Plan) -> list[Read]:
    """The reads that depend on an outer site, and those that may fall on the same places."""
    stores = {read.store for read in plan.reads if not read.scope.isdisjoint(plan.outer)}
    return [read for read in plan.reads if read.store in stores]


@contextmanager
def each_token(out: Source) -> Iterator[None]:
    """Of the outer unit."""
    with out.block("for i in range(starts[b], starts[b + 1] if has_tokens else 0)"):
        out.line("u = pair[i]")
        for site in out.plan.inner:
            out.line(f"{site} = {site}_values[i]")
        yield


def weigh_outer(out: Source, formula: Formula, into: str) -> Partial:
    """The conditional of an outer unit that is out of the counts, up to a factor. It leaves the counts as they were."""
    plan = out.plan
    wide = plan.lanes_apart
    reads = [read for read in moved_by_outer(plan) if read.lanes != "none" or not wide]
    readings = [Reading(out, read, formula, into, only_runs=wide) for read in reads]
    own = [reading for reading in readings if not reading.read.per_token]
    by_token = [reading for reading in readings if reading.read.per_token]
    product = Partial.new(out, "double_product", frozenset(plan.outer))
    weights = Partial.new(out, "double_weights", frozenset(plan.outer))

    def put(readings: list[Reading], change: int) -> None:
        readings = [reading for reading in readings if change > 0 or reading.store.kind != "constant"]
        for reading in readings:
            reading.locate()
        with out.block(out.vector_loop() if wide else None):
            for reading in readings:
                if change > 0:
                    factor = f"to_double({reading.value(True)})" if wide else f"({reading.value(False)})"
                    product.set(f"{product.value(wide)} * {factor}", wide)
                if reading.store.kind != "constant":
                    reading.add(str(change), wide)

    out.line("# Each read sees those before it, so they go in one by one, and then come out again.")
    weights.clear()
    out.line(f"copy(valid, {product.name})")
    with out.loops(() if wide else plan.outer):
        put(own, 1)
        with each_token(out):
            fetch_ahead(out, into)
            put(by_token, 1)
            with out.block(f"if i % {max(_READS_IN_A_PRODUCT // max(len(by_token), 1), 1)} == 0"):
                out.line(f"add_logs({weights.name}, {product.name}, 1)")
                out.line(f"copy(valid, {product.name})")
        put(own, -1)
        with each_token(out):
            put(by_token, -1)
    out.line(f"add_logs({weights.name}, {product.name}, 1)")
    out.line(f"exponentiate({weights.name}, valid)")
    return weights
