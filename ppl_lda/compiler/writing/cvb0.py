"""A CVB0 sweep. A count is what it was when the sweep began, plus a change, which is small and so rounds well."""

from functools import cache

from ppl_lda.compiler.plan import NotCompiled, Plan, Read
from ppl_lda.compiler.writing.collapsed import collapsed, moved_by_outer, weigh_outer
from ppl_lda.compiler.writing.operands import Named, Operand, Partial, Reading, fetch_ahead
from ppl_lda.compiler.writing.source import Source
from ppl_lda.compiler.writing.sums import accumulate


@cache
def cvb0_source(plan: Plan) -> Source:
    if plan.outer and plan.inner:
        raise NotCompiled("it has discrete sites on two levels")
    out = Source(plan, "float32")
    with out.function("sweep", "Update every phi once. Returns the number of tokens that moved."):
        out.line("moved = 0.0")
        with out.block("for d in range(first, last)"):
            if plan.outer:
                with out.block("for b in range(units[d], units[d + 1])"):
                    _outer_unit(out)
            else:
                with out.block("for u in range(begins[d], ends[d])"):
                    _pair(out)
        out.line("return moved")
    return out


def _expected(reading: Reading, wide: bool) -> str:
    count = f"{reading.fetch('counts', wide)} + {reading.fetch('changes', wide)}"
    return f"{'maximum' if wide else 'max'}({count}, ZERO)"


def _readings(out: Source, reads: list[Read]) -> list[Reading]:
    return [Reading(out, read, collapsed(_expected), "changes") for read in reads]


def _add(out: Source, readings: list[Reading], *amount: Operand) -> None:
    """To each table's counts. The last of the amount's operands has the joint values."""
    targets = dict.fromkeys(reading for reading in readings if reading.store.kind != "constant")
    if targets:
        accumulate(out, amount[-1].scope, amount, targets)  # type: ignore[arg-type]


def _pair(out: Source) -> None:
    sites = frozenset(out.plan.inner)
    moving = {read.store for read in out.plan.reads if read.scope}
    readings = _readings(out, [read for read in out.plan.reads if read.store in moving])
    phi = Partial(out, "own_phi", sites)
    weights = Partial.new(out, "weights", sites)
    fetch_ahead(out, "counts", "changes")
    out.line("own_phi = phi[u]")
    out.line("# Take one of the pair's tokens out.")
    _add(out, readings, Named("-ONE"), phi)
    accumulate(out, sites, readings, {weights: None}, overwrite=True)
    with out.block("if is_first"):
        out.line(f"scatter_at_random({weights.name}, count[u], key + u)")
    out.line("# Put it back, and move all the pair's tokens to the new phi.")
    out.line(f"moved += renew(own_phi, {weights.name}, count[u])")
    _add(out, readings, weights)


def _outer_unit(out: Source) -> None:
    readings = _readings(out, moved_by_outer(out.plan))
    phi = Partial(out, "own_phi", frozenset(out.plan.outer))

    def add(sign: str) -> None:
        _add(out, [reading for reading in readings if not reading.read.per_token], Named(f"{sign}ONE"), phi)
        with out.block("for u in range(pair_starts[b], pair_starts[b + 1])"):
            _add(out, [reading for reading in readings if reading.read.per_token], Named(f"{sign}count[u]"), phi)

    out.line("own_phi = phi[b]")
    add("-")
    weights = weigh_outer(out, collapsed(_expected), "changes")
    single = Partial.new(out, "weights", phi.scope)
    out.line(f"narrow({weights.name}, {single.name})")
    with out.block("if is_first"):
        out.line(f"scatter_at_random({single.name}, 1, key + b)")
    out.line(f"moved += (starts[b + 1] - starts[b]) * renew(own_phi, {single.name}, 1)")
    add("")
