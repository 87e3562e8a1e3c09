"""A graph as text, in one form however its model was spelled."""

import hashlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ppl_lda.graph.program import Constant, Program, Record, Ref, Replay, Size, expect, leaves, refs_in
from ppl_lda.graph.responses import MEAN
from ppl_lda.kernels.layout import unbroadcast

# They only repeat a value to fill a plate, or leave it as it is.
_BROADCASTS = {"expand", "expand_as", "unbroadcast", "clone", "contiguous", "as_tensor"}


class Printer:
    def __init__(self, program: Program, nodes: Any) -> None:
        self.program = program
        self.nodes = nodes
        self.lines: list[str] = []
        self.names = {ref: draw.name for draw in nodes.draws for ref in refs_in(draw.value)}
        self.names |= {ref: f"log {draw.name}" for draw in nodes.draws for ref in refs_in(draw.log_value)}
        self.known: dict[str, str] = {}

    def text(self) -> str:
        for param in sorted(self.nodes.params):
            if not any(param.name == table.param for table in self.nodes.tables):
                self.lines.append(f"parameter {param.name}{', per document' if param.local else ''}")
        for draw in self.nodes.draws:
            self.lines.append(f"continuous {draw.name}{', per document' if draw.local else ''}")
        for table in self.nodes.tables:
            self.lines.append(self._table(table))
        latents = {latent.name: latent for latent in self.nodes.latents}
        for factor in self.nodes.factors:
            if not factor.in_guide:
                self.lines.append(self._factor(factor, latents.get(factor.name)))
        return "\n".join(self.lines)

    def term(self, term: Any) -> str:
        if isinstance(term, Ref):
            if term not in self.names:
                self.names[term] = self._step(term)
            return self.names[term]
        if isinstance(term, Constant):
            return _constant(term.value)
        if isinstance(term, Record):
            return ", ".join(map(self.term, term.attributes.values()))
        if isinstance(term, tuple | list):
            return f"({', '.join(map(self.term, term))})"
        if isinstance(term, slice):
            return ":".join("" if part is None else self.term(part) for part in (term.start, term.stop, term.step))
        return _constant(term) if isinstance(term, np.ndarray) else repr(term)

    def _table(self, table: Any) -> str:
        """The documents' axis is shown first, wherever its plate put it."""
        axis = table.document_axis
        shape = table.shape if axis is None else _to_front(table.shape, axis)
        shape = shape if axis is None else ("documents", *shape[1:])

        def cells(term: Any) -> str:
            value = self._value(term)
            if value is None or not axis:
                return self.term(term)
            return _constant(value[(None,) * (len(shape) - value.dim())].movedim(axis, 0))

        support = "" if table.support is None else f" on {cells(table.support)}"
        return f"table {table.name}[{', '.join(map(str, shape))}] ~ Dirichlet({cells(table.prior)}){support}"

    def _factor(self, factor: Any, latent: Any) -> str:
        head = f"{factor.level} {factor.name}"
        if factor.indices is None:
            source = f"exp({self.term(factor.log_prob)})"
        else:
            axis = next((table.document_axis for table in self.nodes.tables if table.name == factor.table), None)
            indices = _to_front(factor.indices or (0,), axis or 0)
            source = f"{factor.table or self.term(factor.probs)}[{', '.join(map(self.term, indices))}]"
            head += f" in {latent.size}" if latent else f" = {self.term(factor.value)}"
        weight = "" if factor.weight is None else f", weighted by {self.term(factor.weight)}"
        return f"{head} ~ {source}{weight}"

    def _step(self, ref: Ref) -> str:
        if (source := self._broadcast_from(ref)) is not None:
            return self.term(source)
        if (value := self._value(ref)) is not None:
            return _constant(value)
        function, args, kwargs = self.program[ref]
        if function is None:
            return f"mean({args[1]})" if args[0] == MEAN else args[1]
        name = _name(function)
        parts = [*map(self.term, args), *(f"{key}={self.term(value)}" for key, value in kwargs.items())]
        call = f"{parts[0]}[{parts[1]}]" if name == "getitem" else f"{name}({', '.join(parts)})"
        if call not in self.known:
            self.known[call] = f"v{len(self.known) + 1}"
            self.lines.append(f"{self.known[call]} = {call}")
        return self.known[call]

    def _broadcast_from(self, ref: Ref) -> Any:
        """The term that this step only repeats or passes on, if it does no more."""
        function, args, _ = self.program[ref]
        name = _name(function)
        if name in _BROADCASTS or (name == "to" and isinstance(args[-1], torch.device)):
            return args[0]
        if name == "getitem" and type(args[0]) is Ref and self.program[args[0]].function is torch.broadcast_tensors:
            return self.program[args[0]].args[args[1]]
        return None

    def _value(self, term: Any) -> Any:
        """A term's value, if it is the same for every batch and every value of the parameters."""
        if isinstance(term, Constant):
            return term.value
        if not isinstance(term, Ref):
            return None
        if (source := self._broadcast_from(term)) is not None:
            return self._value(source)
        if (steps := self._constant_steps(term)) is None:
            return None
        with torch.random.fork_rng([]):
            return Replay(steps)(_no_input, {}, {})[term]

    def _constant_steps(self, ref: Ref) -> Program | None:
        """The steps that lead to this one, if none has an input or a size of the batch."""
        found = [ref]
        for own in found:
            step = self.program[own]
            if step.function in (None, expect) or any(isinstance(leaf, Size) for leaf in leaves(step[1:])):
                return None
            found += [parent for parent in refs_in(step[1:]) if parent not in found]
        return {own: step for own, step in self.program.items() if own in found}


def _name(function: Any) -> str:
    name = getattr(function, "__name__", "")
    return function.__self__.__name__ if name == "__get__" else name.strip("_")


def _to_front(parts: tuple, axis: int) -> tuple:
    return (parts[axis], *parts[:axis], *parts[axis + 1 :])


def _no_input(kind: str, name: str) -> Tensor:
    raise AssertionError(name)


def _constant(value: Any) -> str:
    array = np.asarray(unbroadcast(value.detach()).cpu() if isinstance(value, Tensor) else value)
    if array.dtype.kind == "f":
        array = array.astype(np.float32)
    for axis in range(array.ndim if array.size else 0):
        if (array == array.take([0], axis)).all():
            array = array.take([0], axis)
    while array.ndim and len(array) == 1:
        array = array[0]
    if not array.ndim:
        return str(array)
    digest = hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()[:12]
    return f"constant({' x '.join(map(str, array.shape))}, {digest})"
