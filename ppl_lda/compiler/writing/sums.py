"""Sums of products over discrete sites: their order, their loops, and the way back to each operand."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from ppl_lda.compiler.plan import Plan
from ppl_lda.compiler.writing.operands import Operand, Partial
from ppl_lda.compiler.writing.source import Source

Sites = frozenset[str]


def joint_size(plan: Plan, sites: Collection[str]) -> int:
    return math.prod(plan.size_of[site] for site in sites)


def elimination_order(plan: Plan, scopes: Sequence[Sites], summed: Sites) -> list[tuple[str, Sites]]:
    """Each site, with those that its sum runs over. The cheapest goes first, but the widest site goes last."""
    scopes = list(scopes)
    order = []
    while cliques := {site: _around(site, scopes) for site in plan.ordered(summed) if _around(site, scopes)}:
        site = min(cliques, key=lambda site: (site == plan.vector, joint_size(plan, cliques[site])))
        order.append((site, cliques[site]))
        scopes = [scope for scope in scopes if site not in scope] + [cliques[site] - {site}]
    return order


def _around(site: str, scopes: Sequence[Sites]) -> Sites:
    return frozenset().union(*(scope for scope in scopes if site in scope))


def accumulate(
    out: Source,
    sites: Sites,
    operands: Sequence[Operand],
    targets: Mapping[Operand, Operand | None],
    overwrite: bool = False,
    then: str | None = None,
) -> None:
    """Loop over the sites, and add the operands' product to each target, less the operand that it is paired with.

    `then` is one more line for the innermost loop.
    """
    vector = out.plan.vector
    narrow = [site for site in out.plan.ordered(sites) if site != vector]
    is_wide = {operand: vector in sites & operand.scope for operand in (*operands, *targets)}
    names = {operand: f"f{number}" for number, operand in enumerate(sorted(operands, key=is_wide.__getitem__))}
    names = {operand: name.replace("f", "v") if is_wide[operand] else name for operand, name in names.items()}
    # A target that lacks the widest site gets its sum when the vectors are done.
    running = {target: f"sum{number}" for number, target in enumerate(targets) if vector in sites - target.scope}
    tests = [test for operand in is_wide if narrow and (test := operand.rules_out(vector in sites))]
    is_set = overwrite and not tests and all(target.scope == sites for target in targets)
    if overwrite and not is_set:
        for target in targets:
            assert isinstance(target, Partial)
            target.clear()

    def product(left_out: Operand | None) -> str:
        kept = [operand for operand in names if operand is not left_out]
        is_trimmed = vector not in sites or any(isinstance(own, Partial) and is_wide[own] for own in kept)
        return " * ".join([names[own] for own in kept] + ([] if is_trimmed else [f"load(lanes, {vector})"])) or "ONE"

    with out.loops(narrow):
        for test in tests:
            with out.block(f"if {test}"):
                out.line("continue")
        for operand in dict.fromkeys((*operands, *targets)):
            operand.locate()
        for operand in names:
            if not is_wide[operand]:
                out.line(f"{names[operand]} = {operand.value(False)}")
        for name in running.values():
            out.line(f"{name} = splat(ZERO)")
        with out.block(out.vector_loop() if vector in sites else None):
            for operand in names:
                if is_wide[operand]:
                    out.line(f"{names[operand]} = {operand.value(True)}")
            for target, left_out in targets.items():
                if target in running:
                    out.line(f"{running[target]} += {product(left_out)}")
                elif is_set and isinstance(target, Partial):
                    target.set(product(left_out), is_wide[target])
                else:
                    target.add(product(left_out), is_wide[target])
            if then:
                out.line(then)
        for target, name in running.items():
            target.add(f"total({name})", False)


class Step(NamedTuple):
    """`result` is the operands' product, summed over `site`; or, with no site, over nothing."""

    site: str | None
    sites: Sites
    operands: list[Operand]
    result: Partial


class Contraction:
    """The operands' product, summed over the `free` sites that are not `kept`. Any other site has its value already."""

    def __init__(self, out: Source, operands: Sequence[Operand], free: Sites, kept: Sites, stem: str) -> None:
        self.out = out
        self.steps: list[Step] = []
        left = list(operands)
        for site, sites in elimination_order(out.plan, [operand.scope & free for operand in left], free - kept):
            used = [operand for operand in left if site in operand.scope]
            self.steps.append(Step(site, sites, used, Partial.new(out, "partial", sites - {site})))
            left = [operand for operand in left if operand not in used] + [self.steps[-1].result]
        self.result = Partial.new(out, stem, kept)
        self.steps.append(Step(None, kept, left, self.result))

    def forward(self, then: str | None = None) -> None:
        """The line `then` is run on each part of the result, as soon as that is known."""
        for step in self.steps:
            self.take(step, then if step.site is None else None)

    def take(self, step: Step, then: str | None = None) -> None:
        accumulate(self.out, step.sites, step.operands, {step.result: None}, overwrite=True, then=then)

    def backward(self, slope: Sequence[Operand], is_counted: Callable[[Operand], bool]) -> None:
        """Add to each counted operand its share of the total, whose derivative by the result is the product of `slope`.

        With a logarithm of the evidence as that total, the shares are expected counts.
        """
        leading = set()
        for step in self.steps:
            if any(is_counted(operand) or operand in leading for operand in step.operands):
                leading.add(step.result)
        slopes: dict[Operand, Sequence[Operand]] = {self.result: slope}
        for step in reversed(self.steps):
            if step.result in leading:
                targets: dict[Operand, Operand | None] = {own: None for own in step.operands if is_counted(own)}
                for operand in step.operands:
                    if operand in leading:
                        own = Partial.new(self.out, "slope", operand.scope)
                        own.clear()
                        slopes[operand] = [own]
                        targets[own] = operand
                # With nothing summed or left out, the operands' product is at hand.
                is_known = step.site is None and not any(targets.values()) and step.result not in slope
                factors = [step.result] if is_known else step.operands
                accumulate(self.out, step.sites, [*slopes[step.result], *factors], targets)
