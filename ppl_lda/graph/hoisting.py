"""Computing once for each document what a model computes for each pair, where the pair's word plays no part.

A time stamp's density under each topic then takes documents x topics, and not pairs x topics.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ppl_lda.graph.program import (
    Program,
    Ref,
    Replay,
    Size,
    Sizes,
    Step,
    Values,
    expect,
    is_write,
    leaves,
    needed_for,
    refs_in,
)
from ppl_lda.kernels.layout import unbroadcast

_DOCUMENT = ("batch", "document")
_PER_DOCUMENT = ("batch", "ids")
# With these, one pair's result may depend on its place or its neighbours.
_ACROSS_PAIRS = {"arange", "linspace", "cumsum", "cumprod", "cummax", "cummin", "roll", "flip", "sort", "argsort"}
_VALIDATING = {"expect", "__bool__", "all", "_is_all_true", "reshape", "__and__", "__or__", "sub", "abs"}
_VALIDATING |= {form.format(name) for name in ("eq", "ge", "gt", "le", "lt") for form in ("{}", "__{}__")}


class ByDocument(NamedTuple):
    """Stands for `values[..., document]`."""

    values: Tensor
    document: Tensor


def by_pair(term: Any) -> Any:
    return term.values[..., term.document] if isinstance(term, ByDocument) else term


def compact(term: Any) -> Any:
    return term.values if isinstance(term, ByDocument) else term


class Hoisted:
    """A program in two parts. The second is run on a batch that has one pair for each document.

    Attributes:
        terms: the results that the second part gives.
    """

    def __init__(self, program: Program, terms: list[Ref], others: list[Ref]) -> None:
        """`others` are the results that are needed for every pair."""
        self.terms = terms
        per_pair = _per_pair(program)
        inner = needed_for(program, terms)
        checks = [ref for ref, step in program.items() if step.function is expect]
        inner_checks = [ref for ref in checks if _checks_only(program, ref, per_pair, inner)]
        inner = needed_for(program, terms + inner_checks)
        outer = [*others, *(set(checks) - set(inner_checks)), *(inner.keys() - per_pair)]
        outer += [ref for ref, step in program.items() if is_write(step)]
        self.shared = list(inner.keys() - per_pair)
        by_pairs = needed_for(program, outer) if terms else program
        self.outer = Replay({ref: _selecting(step, program) for ref, step in by_pairs.items()})
        narrowed = {ref: _narrowed(step, inner) for ref, step in inner.items()}
        self.inner = Replay(needed_for(narrowed, terms + inner_checks))

    def by_document(self, values: Values, document: Tensor, starts: Tensor, sizes: Sizes) -> Values:
        """The terms, given the first part's results. An empty document takes a neighbour's, which is never read."""
        if not self.terms:
            return {}
        firsts = document[starts[:-1].clamp(max=len(document) - 1)]
        kept = {ref: values[ref] for ref in self.shared}
        found = self.inner(lambda *_: firsts, {**sizes, "pairs": len(firsts)}, kept)
        return {ref: ByDocument(found[ref], document) for ref in self.terms}


def hoistable(program: Program, terms: list[Ref], values: Values, n_pairs: int) -> list[Ref]:
    """Those of the terms whose steps treat each pair alone, and by its document. `values` are those of a probe."""
    per_pair = _per_pair(program)
    if any(is_write(program[ref]) for ref in per_pair):
        return []

    def is_pairwise(ref: Ref) -> bool:
        step = program[ref]
        if step.function is None:
            return step.args == _DOCUMENT
        results = [leaf for leaf in leaves(values[ref]) if isinstance(leaf, Tensor)]
        keeps_the_pairs = any(n_pairs in result.shape for result in results)
        return keeps_the_pairs and getattr(step.function, "__name__", "") not in _ACROSS_PAIRS

    computed = [ref for ref in terms if ref in per_pair and program[ref].function]
    along_pairs = [ref for ref in computed if values[ref].shape[-1:] == (n_pairs,)]
    return [ref for ref in along_pairs if all(map(is_pairwise, per_pair & needed_for(program, [ref]).keys()))]


def agrees(compute: Callable[[], Values], values: Values) -> bool:
    """Whether the terms by document are those that were traced."""
    try:
        pairs = [(by_pair(term), values[ref]) for ref, term in compute().items()]
        return all(found.shape == traced.shape and torch.allclose(found, traced) for found, traced in pairs)
    except (RuntimeError, IndexError):
        return False


def _selecting(step: Step, program: Program) -> Step:
    """`x[batch.document]` takes several times as long as `index_select`."""
    index = step.args[-1] if step.function is Tensor.__getitem__ else None
    if type(index) is Ref and program[index].function is None and program[index].args == _DOCUMENT:
        return Step(Tensor.index_select, (step.args[0], 0, index), {})
    return step


def _narrowed(step: Step, program: Program) -> Step:
    """A plate repeats a distribution's arguments for every document, and their normaliser need not be repeated."""
    function = step.function

    def entrywise(x: Tensor, *numbers: float) -> Tensor:
        return _expand(function(_distinct(x), *numbers), x.shape)  # type: ignore[misc]

    def last_sum(x: Tensor, _: int) -> Tensor:
        return _expand(_rows_once(x).sum(-1), x.shape[:-1])

    if function is Tensor.expand and not step.kwargs:
        return step._replace(function=_expand)
    has_one_tensor = not step.kwargs and all(type(own) in (int, float) for own in step.args[1:])
    if function in (torch.lgamma, Tensor.lgamma, Tensor.sub) and has_one_tensor:
        return step._replace(function=entrywise)
    summed = _summed(step, program)
    if summed and summed.function is torch.xlogy and all(type(own) is Ref for own in summed.args) and not summed.kwargs:
        return summed._replace(function=_sum_of_xlogy)
    return step._replace(function=last_sum) if summed else step


def _summed(step: Step, program: Program) -> Step | None:
    """The step whose result this one adds up along the last axis, if it does."""
    is_last_sum = step.function is Tensor.sum and step.args[1:] == (-1,) and not step.kwargs
    return program[step.args[0]] if is_last_sum and type(step.args[0]) is Ref else None


def _sum_of_xlogy(x: Tensor, y: Tensor) -> Tensor:
    """That of a Beta or a Dirichlet density. As a product of matrices, it takes each log once."""
    are_rows = x.is_floating_point() and x.dim() > 0 and x.shape[-1:] == y.shape[-1:]
    if not (are_rows and ((y > 0) & y.isfinite()).all()):
        return torch.xlogy(x, y).sum(-1)
    dtype = torch.promote_types(x.dtype, y.dtype)
    sums = torch.einsum("...i,...i->...", _rows_once(x).to(dtype), _rows_once(y).to(dtype).log())
    return sums.expand(torch.broadcast_tensors(x, y)[0].shape[:-1])


def _expand(x: Tensor, *sizes: Any) -> Tensor:
    """The result remembers `x`. A gradient that came back through `unbroadcast` would be filled out to full size."""
    result = x.expand(*sizes)
    vars(result)["distinct"] = _distinct(x)[(None,) * (result.dim() - x.dim())]
    return result


def _distinct(x: Tensor) -> Tensor:
    return vars(x)["distinct"] if "distinct" in vars(x) else unbroadcast(x)


def _rows_once(x: Tensor) -> Tensor:
    distinct = _distinct(x)
    return distinct.expand(*distinct.shape[:-1], x.shape[-1])


def _per_pair(program: Program) -> set[Ref]:
    """The steps whose results follow the pairs."""
    found: set[Ref] = set()
    for ref, step in program.items():
        if step.function is None:
            follows = step.args[0] == "batch" and step.args != _PER_DOCUMENT
        else:
            sizes = (leaf.axis for leaf in leaves(step[1:]) if isinstance(leaf, Size))
            follows = "pairs" in sizes or not found.isdisjoint(refs_in(step[1:]))
        if follows:
            found.add(ref)
    return found


def _checks_only(program: Program, check: Ref, per_pair: set[Ref], inner: Program) -> bool:
    """Whether a check looks at no pairs but those of the hoisted steps, as a distribution's own validation does."""
    own = [program[ref] for ref in needed_for(program, [check]).keys() & per_pair - inner.keys()]
    return bool(own) and all(_is_validating(step, program) for step in own)


def _is_validating(step: Step, program: Program) -> bool:
    """A sum counts if it runs across a stack, as in a simplex's check, and so not across the pairs."""
    if summed := _summed(step, program):
        return summed.function is torch.stack and summed.args[1:] == (-1,)
    return getattr(step.function, "__name__", "") in _VALIDATING
