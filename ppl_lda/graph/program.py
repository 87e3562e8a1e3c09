"""The Torch operations that a model made, as steps that can be taken again on any batch."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution, Transform
from torch.distributions.constraints import Constraint
from torch.distributions.transforms import _InverseTransform

from ppl_lda.graph.errors import Varies

# The batch's number of "documents", of "pairs" and, if it has any, of "segments".
Sizes = Mapping[str, int]

_CONTAINERS = (tuple, list, dict, slice)
_PLAIN = {int, float, bool, str, type(None), torch.dtype, torch.device}


class Ref(int):
    """The result of the step with this number."""

    def __bool__(self) -> bool:
        return True


@dataclass(frozen=True)
class Size:
    """A multiple of one of the batch's sizes."""

    axis: str
    factor: int = 1

    def __repr__(self) -> str:
        return self.axis if self.factor == 1 else f"{self.factor} * {self.axis}"


@dataclass(frozen=True, eq=False)
class Constant:
    """A value that is passed on whole."""

    value: Any


class Record(NamedTuple):
    """A distribution or a transform, taken apart so that it can be put together around other tensors."""

    kind: type
    attributes: dict[str, Any]


class Step(NamedTuple):
    """A call. An input has no function, and its arguments are its kind and its name."""

    function: Callable | None
    args: tuple
    kwargs: dict[str, Any]


Program = dict[Ref, Step]
Values = dict[Ref, Any]

_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_IN_PLACE = {"__setitem__", *(f"__i{name}__" for name in _OPERATORS)}


def is_write(step: Step) -> bool:
    name = getattr(step.function, "__name__", "")
    is_named = name in _IN_PLACE or (name.endswith("_") and not name.endswith("__"))
    return is_named or step.kwargs.get("out") is not None or bool(step.kwargs.get("inplace"))


def expect(value: Any, expected: Any) -> None:
    """The step for a Python value that the trace took from a tensor."""
    if value != expected:
        raise Varies("a check on its values has another outcome")


class Replay:
    """A program, made ready to be run many times."""

    def __init__(self, program: Program) -> None:
        self.steps = [(ref, step.function, filler(step.args), filler(step.kwargs)) for ref, step in program.items()]

    def __call__(self, given: Callable[[str, str], Tensor], sizes: Sizes, kept: Values) -> Values:
        """Every step's result. `given` supplies the inputs, and `kept` replaces some results."""
        values = dict(kept)
        for ref, function, args, kwargs in self.steps:
            if ref not in kept:
                values[ref] = (function or given)(*args(values, sizes), **kwargs(values, sizes))
        return values


def filler(tree: Any) -> Callable[[Values, Sizes], Any]:
    """The function that puts the steps' results, the sizes and the distributions in their places in a tree."""
    kind = type(tree)
    if kind is Ref:
        return lambda values, sizes: values[tree]
    if kind is Size:
        return lambda values, sizes: tree.factor * sizes[tree.axis]
    if kind is Constant:
        return lambda values, sizes: tree.value
    if kind is Record:
        attributes = filler(tree.attributes)
        return lambda values, sizes: _put_together(tree.kind, attributes(values, sizes))
    parts = _parts(tree) or ()
    places = [(at, filler(part)) for at, part in enumerate(parts) if _has_blanks(part)]
    if not places:
        return lambda values, sizes: tree

    def fill_parts(values: Values, sizes: Sizes) -> Any:
        filled = list(parts)
        for at, fill_part in places:
            filled[at] = fill_part(values, sizes)
        return tuple(filled) if kind is tuple else _like(tree, filled)

    return fill_parts


def _has_blanks(tree: Any) -> bool:
    return type(tree) in (Ref, Size, Constant, Record) or any(map(_has_blanks, _parts(tree) or ()))


def _put_together(kind: type, attributes: dict[str, Any]) -> Any:
    if kind is torch.Size:
        return torch.Size(attributes["sizes"])
    made: Any = object.__new__(kind)
    vars(made).update(attributes)
    return made


def take_apart(tree: Any, ref_of: Callable[[Tensor], Ref | None]) -> Any:
    """The inverse of `filler`, but for the sizes. A tensor that no step made is a constant."""
    if type(tree) in _PLAIN:
        return tree
    if isinstance(tree, Tensor):
        return ref_of(tree) or Constant(tree)
    if isinstance(tree, torch.Size):
        return Record(torch.Size, {"sizes": tuple(tree)})
    if isinstance(tree, Distribution | Transform):
        attributes = dict(vars(tree))
        if "_inv" in attributes and not isinstance(tree, _InverseTransform):
            attributes["_inv"] = None  # it is only a cache, and leads back here
        return Record(type(tree), take_apart(attributes, ref_of))
    parts = _parts(tree)
    if parts is None:
        return tree
    found = _like(tree, [take_apart(part, ref_of) for part in parts])
    is_data = (
        isinstance(tree, list) and len(tree) > 16 and not any(isinstance(x, Ref | Constant) for x in leaves(found))
    )
    return Constant(tree) if is_data else found


def leaves(tree: Any) -> list[Any]:
    found = []
    waiting = [tree]
    while waiting:
        own = waiting.pop()
        if isinstance(own, _CONTAINERS):
            waiting += reversed(_parts(own) or ())
        else:
            found.append(own)
    return found


def refs_in(tree: Any) -> list[Ref]:
    return [leaf for leaf in leaves(tree) if type(leaf) is Ref]


def needed_for(program: Program, refs: list[Ref]) -> Program:
    """The steps that lead to these results."""
    needed = set(refs)
    for ref in reversed(program):
        if ref in needed:
            needed.update(refs_in(program[ref][1:]))
    return {ref: step for ref, step in program.items() if ref in needed}


def writes_in(program: Program) -> list[Ref]:
    return [ref for ref, step in program.items() if is_write(step)]


class Unifier:
    """Merges two traces of batches of different sizes. A number that follows a size becomes that size."""

    def __init__(self, programs: tuple[Program, Program], sizes: tuple[Sizes, Sizes]) -> None:
        if len(programs[0]) != len(programs[1]):
            raise Varies("the number of its operations follows the batch")
        self.partners = dict(zip(*programs, strict=True))
        self.sizes = sizes

    def merge(self, first: Any, second: Any) -> Any:
        if type(first) is not type(second):
            raise Varies("its operations differ from batch to batch")
        if type(first) is int and first != second:
            return self._size(first, second)
        parts = _parts(first)
        if parts is None:
            if not (self.partners[first] == second if type(first) is Ref else _are_same(first, second)):
                raise Varies("it computes with a value that differs from one call to the next")
            return first
        others = _parts(second) or []
        if len(parts) != len(others):
            raise Varies("its operations differ from batch to batch")
        return _like(first, [self.merge(*pair) for pair in zip(parts, others, strict=True)])

    def _size(self, first: int, second: int) -> Size:
        for axis, size in self.sizes[0].items():
            factor = first // size
            if (first, second) == (factor * size, factor * self.sizes[1][axis]):
                return Size(axis, factor)
        raise Varies("it computes with the batch's size")


def _are_same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is Constant:
        return type(first.value) is type(second.value) and _are_same(first.value, second.value)
    if isinstance(first, Tensor):
        return not first.requires_grad and first.dtype == second.dtype and torch.equal(first, second)
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second, equal_nan=first.dtype.kind == "f")
    if isinstance(first, float):
        return math.isclose(first, second, rel_tol=1e-14) or (math.isnan(first) and math.isnan(second))
    if isinstance(first, Constraint):
        return repr(first) == repr(second)
    return bool(first == second)


def _parts(tree: Any) -> list | tuple | None:
    if isinstance(tree, tuple | list):
        return tree
    if isinstance(tree, dict):
        return list(tree.values())
    return (tree.start, tree.stop, tree.step) if isinstance(tree, slice) else None


def _like(tree: Any, parts: list) -> Any:
    if isinstance(tree, dict):
        return dict(zip(tree, parts, strict=True))
    if isinstance(tree, slice) or hasattr(tree, "_fields"):
        return type(tree)(*parts)
    return parts if isinstance(tree, list) else tuple(parts)
