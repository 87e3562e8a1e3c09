"""The E-step and the bound.

A unit is a pair, or an outer unit with all its tokens. Its evidence is a sum of products over the discrete sites.
The factors that a whole document shares are multiplied once, on the document's side, and the rest on the unit's.
If the document's own tables are all on its side, the unit's side is computed once and kept while they converge.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import combinations

from ppl_lda.compiler.plan import Plan, Read
from ppl_lda.compiler.writing.operands import Named, Operand, Partial, Reading, fetch_ahead
from ppl_lda.compiler.writing.source import Source
from ppl_lda.compiler.writing.sums import Contraction, Sites, accumulate, elimination_order, joint_size

# The product of the two sides is taken about this often for each time that the unit's side is.
_ITERATIONS = 10
_MOST_CHOICES = 8


@cache
def e_step_source(plan: Plan) -> Source:
    out = Source(plan, "float64")
    writer = _Writer(out)
    if writer.local:
        with out.function("converge", "Update each document's tables until they settle. Returns the least evidence."):
            writer.converge()
    with out.function("visit", "The tables' counts; or else each unit's evidence, and perhaps the constants' counts."):
        writer.visit()
    return out


@cache
def sides(plan: Plan) -> tuple[list[Read], list[Read], Sites]:
    """The reads of the document's side and of the unit's, and the sites that they share, for the least work a unit."""
    reads = [read for read in plan.reads if read.store.kind != "totals" and read.per_token != bool(plan.outer)]
    movable = [read for read in reads if read.is_by_document]
    fixed = [read for read in movable if read.store.is_local] + movable[_MOST_CHOICES:]
    optional = [read for read in movable if read not in fixed]

    def split(chosen: tuple[Read, ...]) -> tuple[list[Read], list[Read], Sites]:
        own = [read for read in reads if read in fixed or read in chosen]
        others = [read for read in reads if read not in own]
        return own, others, _sites(own) & (_sites(others) | frozenset(plan.outer))

    def cost(chosen: tuple[Read, ...]) -> int:
        _, others, shared = split(chosen)
        order = elimination_order(plan, [read.scope for read in others], _sites(others) - shared)
        sums = sum(joint_size(plan, sites) for _, sites in order)
        return _ITERATIONS * joint_size(plan, shared) + sums + sum(joint_size(plan, read.scope) for read in others)

    choices = (chosen for size in range(len(optional) + 1) for chosen in combinations(optional, size))
    return split(min(choices, key=cost))


def _sites(reads: list[Read]) -> Sites:
    return frozenset().union(*(read.scope for read in reads))


def _weight(reading: Reading, wide: bool) -> str:
    weight = reading.fetch("weights", wide)
    return weight if reading.store.is_local else f"from_roots({weight})" if wide else f"np.float64({weight}) ** 8"


def _log_weight(reading: Reading, wide: bool) -> str:
    log = reading.fetch("logs", wide)
    return f"to_double({log})" if wide else f"np.float64({log})"


def _is_local(operand: Operand) -> bool:
    return isinstance(operand, Reading) and operand.store.is_local


def _is_shared(operand: Operand) -> bool:
    if not isinstance(operand, Reading):
        return False
    return operand.store.is_learned if operand.store.kind == "constant" else not operand.store.is_local


class _Tokens(Partial):
    """What an outer unit's tokens say of its values. Its share of the evidence is the posterior of those."""

    def __init__(self, posterior: Partial) -> None:
        out = posterior.out
        super().__init__(out, out.new_scratch("tokens", out.plan.outer), posterior.scope)
        self.posterior = posterior

    def add(self, amount: str, wide: bool) -> None:
        self.posterior.add(amount, wide)


class _Writer:
    def __init__(self, out: Source) -> None:
        self.out = out
        self.plan = plan = out.plan
        self.local = [store for store in plan.stores if store.is_local]
        own, others, self.shared = sides(plan)
        by_token = [read for read in plan.reads if read.store.kind != "totals" and read.per_token and plan.outer]
        self.is_hoisted = not any(read.store.is_local for read in others + by_token)
        # A token with no site of its own is a plain product, so the logs of shared tables need only be added up.
        adds_logs = not plan.inner and not any(read.store.is_local for read in by_token)
        self.token_logs = [Reading(out, read, _log_weight, "counts") for read in by_token if adds_logs]
        every = frozenset(plan.size_of)
        outer = frozenset(plan.outer)
        unit_operands = self._operands(others)
        if plan.outer:
            self.token = Contraction(out, self._operands(by_token), every, outer, "token")
            self.posterior = Partial.new(out, "posterior", outer)
            self.tokens = _Tokens(self.posterior)
            unit_operands.append(self.tokens)
        self.document = Contraction(out, self._operands(own), every, self.shared, "document_side")
        self.unit = Contraction(out, unit_operands, every, self.shared, "unit_side")
        self.slope = Partial.new(out, "slope", self.shared)

    def converge(self) -> None:
        out = self.out
        out.line("least = 1.0")
        with out.block("for d in range(first, last)"):
            if self.is_hoisted:
                self._keep_units()
            self._weigh()
            with out.block("for remaining in range(iterations - 1, -1, -1)"):
                if self.is_hoisted:
                    self.document.forward()
                    out.line(f"spread(kept, {self.document.result.name}, {self.slope.name}, tolerance)")
                    self.document.backward([self.slope], _is_local)
                else:
                    self._count(_is_local, lambda: self._pull(_is_local))
                out.line("change = 0.0")
                for store in self.local:
                    name = store.name
                    out.line(f"change += update({name}_gamma, {name}_prior, {name}_counts, {name}_shape, d)")
                self._weigh()
                is_settled = "change < tolerance * n_cells"
                with out.block(
                    f"if is_finished(kept, {is_settled}, remaining)" if self.is_hoisted else f"if {is_settled}"
                ):
                    out.line("break")
        out.line("return least")

    def visit(self) -> None:
        out = self.out

        def use_unit() -> None:
            with out.block("if not counts_tables"):
                out.line(f"evidences[{'b' if self.plan.outer else 'u'}] = evidence")
                if self.plan.outer:
                    out.line("shifts[b] = shift")
            with out.block("if is_counting"):
                self._pull(_is_shared)

        out.line("least = 1.0")
        with out.block("for d in range(first, last)"):
            self._count(_is_shared, use_unit)
        out.line("return least")

    def _count(self, is_counted: Callable[[Operand], bool], use_unit: Callable[[], None]) -> None:
        out = self.out
        is_visit = is_counted is _is_shared
        self.document.forward()
        self.slope.clear()
        with self._units("chosen" if is_visit else None):
            self._evidence()
            out.line("least = min(least, evidence)")
            use_unit()
        with out.block("if is_counting" if is_visit else None):
            self.document.backward([self.slope], is_counted)

    def _evidence(self) -> None:
        """The unit's side, and its product with the document's."""
        out = self.out
        own, other = self.unit.result, self.document.result
        if self.plan.vector in self.shared:
            out.line("products = splat(ZERO)")
            self.unit.forward(then=f"products += {other.value(True)} * {own.value(True)}")
            out.line("evidence = total(products)")
        else:
            self.unit.forward()
            out.line(f"evidence = dot({other.name}, {own.name})")

    def _pull(self, is_counted: Callable[[Operand], bool]) -> None:
        """One unit's counts, and its part of the slope of the document's side."""
        out = self.out
        is_visit = is_counted is _is_shared
        times = ["scale"] * is_visit + ["count[u]"] * (not self.plan.outer)
        out.line(f"ratio = {' * '.join(times) or 1} / evidence")
        ratio = Named("ratio")
        if any(is_counted(operand) for step in self.document.steps for operand in step.operands):
            accumulate(out, self.shared, [ratio, self.unit.result], {self.slope: None})
        if not self.plan.outer:
            if is_visit:
                with out.block("if counts_tables"):
                    fetch_ahead(out, "counts", among="chosen")
            self.unit.backward([ratio, self.document.result], is_counted)
            return
        self.posterior.clear()
        self.unit.backward([ratio, self.document.result], lambda own: own is self.tokens or is_counted(own))
        if any(is_counted(operand) for step in self.token.steps for operand in step.operands):
            with out.block("for u in range(starts[b], starts[b + 1])"):
                if self.plan.inner:
                    self.token.forward()
                    out.line(f"divide({self.posterior.name}, {self.token.result.name})")
                    self.token.backward([Named("count[u]"), self.token.result], is_counted)
                else:
                    targets = dict.fromkeys(filter(is_counted, self.token.steps[-1].operands))
                    accumulate(out, self.posterior.scope, [Named("count[u]"), self.posterior], targets)

    @contextmanager
    def _units(self, among: str | None = None) -> Iterator[None]:
        """Loop over a document's units. `among` names an array of the pairs to visit."""
        out = self.out
        if self.plan.outer:
            header = "for b in range(units[d], units[d + 1])"
        elif among:
            header = f"for at in range({among}_starts[d], {among}_starts[d + 1])"
        else:
            header = "for u in range(starts[d], starts[d + 1])"
        with out.block(header):
            if self.plan.outer:
                self._weigh_tokens(is_visit=bool(among))
            else:
                if among:
                    out.line(f"u = {among}[at]")
                fetch_ahead(out, "weights", among=among)
            yield

    def _weigh_tokens(self, is_visit: bool) -> None:
        out = self.out
        out.line("# The probability of all the unit's tokens, at each of its values, over the greatest.")
        self.tokens.clear()
        with out.block("for u in range(starts[b], starts[b + 1])"):
            fetch_ahead(out, "logs" if self.token_logs else "weights")
            if is_visit:
                with out.block("if counts_tables"):
                    fetch_ahead(out, "counts")
            if self.token_logs:
                self._add_token_logs()
            else:
                self.token.forward()
                out.line(f"least = min(least, add_logs({self.tokens.name}, {self.token.result.name}, count[u]))")
        out.line(f"shift = exponentiate({self.tokens.name}, valid)")

    def _add_token_logs(self) -> None:
        out = self.out
        vector = self.plan.vector
        with out.loops(site for site in self.plan.outer if site != vector):
            for reading in self.token_logs:
                reading.locate()
            with out.block(out.vector_loop()):
                for reading in self.token_logs:
                    log = reading.value(vector in reading.scope, if_off="ZERO")
                    out.line(f"add({self.tokens.name}, {self.tokens.place}, count[u] * ({log}))")

    def _keep_units(self) -> None:
        out = self.out
        count = 1 if self.plan.outer else "count[u]"
        out.line("n_units = 0")
        side = self.unit.result
        with self._units():
            out.line("top = splat(ZERO)")
            self.unit.forward(then=f"top = maximum(top, {side.value(self.plan.vector in self.shared)})")
            out.line(f"least = min(least, keep(kept, n_units, {side.name}, top, {count}))")
            out.line("n_units += 1")
        out.line("begin(kept, n_units)")

    def _weigh(self) -> None:
        for store in self.local:
            function = "weigh_rows" if store.values_last else "weigh_columns"
            self.out.line(f"{function}({store.name}_gamma, {store.name}_weights, {store.name}_shape, d, plug_in)")

    def _operands(self, reads: list[Read]) -> list[Operand]:
        readings = [Reading(self.out, read, _weight, "counts") for read in reads]
        if any(store.is_learned for store in self.plan.stores):
            for reading in filter(_is_shared, readings):
                reading.adds_if = "not counts_tables" if reading.store.is_learned else "counts_tables"
        return list(readings)
