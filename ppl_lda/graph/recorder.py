"""Recording a model's Torch operations, and noting where it turns data into a Python value."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from operator import getitem
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ppl_lda.graph.errors import NeedsDraws, NotConjugate
from ppl_lda.graph.lookups import Lookups
from ppl_lda.graph.program import Program, Ref, Step, expect, is_write, leaves, refs_in, take_apart
from ppl_lda.graph.responses import MIX, Shares
from ppl_lda.kernels.layout import unbroadcast

# What can be asked of a tensor that is the same for every batch, and what follows the batch's size alone.
_PROPERTIES = {"__get__", "__set__", "dim", "ndimension", "stride", "data_ptr", "result_type", "__hash__", "type"}
_PROPERTIES |= {"is_floating_point", "is_complex", "is_contiguous", "element_size", "__format__", "__repr__"}
_SIZES = {Tensor.shape.__get__, Tensor.size, Tensor.numel, Tensor.__len__, torch.numel}  # type: ignore[attr-defined]
# The shape of their result follows the data.
_RAGGED = {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount", "repeat_interleave"}
# These use sizes and truth values only to broadcast and to validate. The user's own code may branch on them.
_LIBRARIES = ("torch.", "pyro.", "ppl_lda.ppl.", "ppl_lda.graph.")


class Recorder(TorchFunctionMode):
    """Attributes:
    branch: why the steps may not hold for another batch; None if they do.
    sizes_read: the steps at which the model's own code read a size.
    shares: the inputs that stand for the documents' shares of the topics.
    touched: the discrete sites whose values went into an operation.
    unit_of_pair: for the values of a document's or a segment's discrete site, the index that spreads them to tokens.
    """

    _active: list["Recorder"] = []

    def __init__(self) -> None:
        super().__init__()
        self.steps: Program = {}
        self.values: dict[Ref, Any] = {}
        self.lookups = Lookups()
        self.latents: dict[int, str] = {}
        self.unit_of_pair: dict[int, Tensor] = {}
        self.shares: dict[Shares, Tensor] = {}
        self.touched: list[str] = []
        self.branch: str | None = None
        self.sizes_read: list[Ref] = []
        self.is_paused = False
        self._refs: dict[int, Ref] = {}
        self._varying: set[Ref] = set()
        self._checks: list[Ref] = []
        self._writes: list[Ref] = []
        self._without_gradients: set[Ref] = set()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """A trace inside another, as the derived guide makes, is no part of the outer one."""
        outer = self._active[-1:]
        with self, self.paused(*outer):
            self._active.append(self)
            try:
                yield
            finally:
                self._active.pop()

    @classmethod
    def is_recording(cls) -> bool:
        return bool(cls._active)

    @classmethod
    def note_branch(cls, reason: str) -> None:
        """For code that hands the model data from outside the trace."""
        for recorder in cls._active[-1:]:
            recorder.branch = recorder.branch or reason

    @classmethod
    @contextmanager
    def paused(cls, *recorders: "Recorder") -> Iterator[None]:
        """By default, the innermost one."""
        before = {recorder: recorder.is_paused for recorder in recorders or cls._active[-1:]}
        for recorder in before:
            recorder.is_paused = True
        try:
            yield
        finally:
            for recorder, was_paused in before.items():
                recorder.is_paused = was_paused

    def input(self, kind: str, name: str, value: Tensor) -> None:
        ref = self.ref_of(value)
        if ref is None or self.steps[ref].args != (kind, name):
            self._varying.add(self._add(Step(None, (kind, name), {}), value))

    def vary(self, value: Tensor) -> None:
        """Count a random value as data."""
        if ref := self.ref_of(value):
            self._varying.add(ref)

    def ref_of(self, tensor: Tensor) -> Ref | None:
        return self._refs.get(id(tensor))

    def describe(self, tree: Any) -> Any:
        return take_apart(tree, self.ref_of)

    def inputs_of(self, tree: Any) -> set[tuple[str, str]]:
        """The kinds and names of the inputs that some tensors were computed from."""
        steps = self._needed(refs_in(self.describe(tree))).values()
        return {step.args for step in steps if step.function is None}

    def shares_in(self, tree: Any) -> Shares | None:
        """The documents' shares, if some tensors were computed from them."""
        inputs = self.inputs_of(tree) if self.shares else ()
        return next((shares for shares in self.shares if shares in inputs), None)

    def add_shares(self, shares: Shares, value: Tensor) -> None:
        self.shares[shares] = value
        self.input(*shares, value)

    def program(self, outputs: Any) -> Program:
        """The steps that the outputs need, and the checks."""
        program = self._needed([*refs_in(outputs), *self._checks])
        if not self._without_gradients.isdisjoint(program):
            self.branch = self.branch or "it computes its own gradients, or none"
        return program

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        kwargs = kwargs or {}
        if self.is_paused:
            return func(*args, **kwargs)
        name = getattr(func, "__name__", str(func))
        if func in _SIZES or name in _PROPERTIES:
            result = func(*args, **kwargs)
            if func in _SIZES and self.ref_of(args[0]) in self._varying and not _caller().startswith(_LIBRARIES):
                self.sizes_read.append(self._check(func, args, kwargs, result))
            if not isinstance(result, Tensor):
                return result
        tensors = [leaf for leaf in leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        if (stand_in := self.lookups.intercept(func, args, kwargs, tensors, _caller)) is not None:
            return stand_in
        for tensor in tensors:
            site = self.lookups.site_of(tensor)
            if site and tensor is not self.shares.get(Shares(MIX, site)):
                raise NeedsDraws(site, f"its value goes through {name!r}, and not only to Choice or Categorical")
        if func is Tensor.__getitem__ and id(args[0]) in self.unit_of_pair and self._picks_tokens(*args):
            self.touched.append(self.latents[id(args[0])])
            return self._record(unbroadcast, args[:1], {}, tensors[:1])  # all units take the same values
        self.touched += [self.latents[id(tensor)] for tensor in tensors if id(tensor) in self.latents]
        result = self._record(func, args, kwargs, tensors)
        self.lookups.follow(func, args, kwargs, result, _caller)
        return result

    def _record(self, func: Any, args: tuple, kwargs: dict, tensors: list[Tensor]) -> Any:
        name = getattr(func, "__name__", str(func))
        step = Step(func, self.describe(args), self.describe(kwargs))
        varies = any(self.ref_of(tensor) in self._varying for tensor in tensors)
        result = func(*args, **kwargs)
        writes = is_write(step)
        results = [leaf for leaf in leaves(result) if isinstance(leaf, Tensor)]
        if varies and not (results or writes):
            if name == "__bool__" and _caller().startswith(_LIBRARIES):
                self._check(func, args, kwargs, result)
            elif shares := self.shares_in(tensors):
                raise NotConjugate(shares.site, f"{shares} is turned into a Python value, by {name}. Use torch.where.")
            else:
                self.branch = self.branch or f"it turns data into a Python value, by {name}"
        has_varying_mask = any(self.ref_of(mask) in self._varying for mask in _masks(func, args, kwargs))
        if has_varying_mask or (varies and name in _RAGGED):
            self.branch = self.branch or f"the shape of a result follows the data, in {name}"
        first = len(self.steps)
        ref = self._add(step, result)
        if not torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
            self._without_gradients.add(ref)
        if writes:
            self._writes.append(ref)
            self.values[ref] = args[0] if result is None else result
        if results and not isinstance(result, Tensor):
            for at, part in enumerate(result):
                self._add(Step(getitem, (ref, at), {}), part)
        if varies:
            self._varying.update(map(Ref, range(first, len(self.steps))))
            if writes:  # every view of the memory now holds data
                self._varying.update(self._sharing({_memory(self.values[ref])}))
        return result

    def _add(self, step: Step, value: Any) -> Ref:
        ref = Ref(len(self.steps))
        self.steps[ref] = step
        self.values[ref] = value
        if isinstance(value, Tensor):
            self._refs[id(value)] = ref
        return ref

    def _check(self, func: Any, args: tuple, kwargs: dict, result: Any) -> Ref:
        asked = self._add(Step(func, self.describe(args), kwargs), None)
        self._checks.append(self._add(Step(expect, (asked, self.describe(result)), {}), None))
        return self._checks[-1]

    def _needed(self, refs: list[Ref]) -> Program:
        """The steps that lead to these, and those that write to any memory on the way."""
        needed: set[Ref] = set()
        while refs:
            while refs:
                ref = refs.pop()
                if ref not in needed:
                    needed.add(ref)
                    refs += refs_in(self.steps[ref][1:])
            if self._writes:
                memories = {_memory(self.values[ref]) for ref in needed}
                refs = [ref for ref in self._writes if ref not in needed and _memory(self.values[ref]) in memories]
        return {ref: step for ref, step in self.steps.items() if ref in needed}

    def _sharing(self, memories: set[int | None]) -> list[Ref]:
        return [ref for ref, value in self.values.items() if _memory(value) in memories]

    def _picks_tokens(self, values: Tensor, index: Any) -> bool:
        is_last_axis = isinstance(index, tuple) and len(index) == 2 and index[0] is ...
        return (index[1] if is_last_axis else index) is self.unit_of_pair[id(values)]


def _masks(func: Any, args: tuple, kwargs: dict) -> list[Tensor]:
    """Those by which a call selects."""
    if func is Tensor.__getitem__:
        return [index for index in leaves(args[1]) if isinstance(index, Tensor) and index.dtype == torch.bool]
    return [*args, *kwargs.values()] if func is torch.where and len(args) + len(kwargs) == 1 else []


def _memory(value: Any) -> int | None:
    with torch._C.DisableTorchFunction():
        is_dense = isinstance(value, Tensor) and value.layout == torch.strided
        return value.untyped_storage()._cdata if is_dense else None


def _caller() -> str:
    """The module whose code made the call that is being recorded."""
    frame = sys._getframe(1)
    while frame.f_code.co_name != "__torch_function__":
        frame = frame.f_back  # type: ignore[assignment]
    while frame.f_code.co_name == "__torch_function__" or frame.f_globals.get("__name__") in _GO_BETWEENS:
        frame = frame.f_back  # type: ignore[assignment]
    return frame.f_globals.get("__name__", "")


_GO_BETWEENS = ("torch.overrides", "torch._tensor", "torch._jit_internal")
