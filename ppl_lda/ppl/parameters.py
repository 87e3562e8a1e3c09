"""Supplying `pyro.param` from a fit's own state, in place of Pyro's global store."""

import traceback
import weakref
from contextlib import ExitStack
from typing import Any, Self

import torch
from pyro.nn import PyroModule, PyroParam, PyroSample
from pyro.poutine.messenger import Messenger
from pyro.poutine.runtime import _PYRO_STACK
from torch import Tensor

from ppl_lda.ppl.allocation import initial_value
from ppl_lda.ppl.batch import Batch

# How `pyro.module` joins a module's name to that of one of its weights.
IN_MODULE = "$$$"

_NOT_THE_STORE = (
    "keeps its values in Pyro's global store, which a fit does not use. Write pyro.param(name, start) for a "
    "PyroParam, pyro.module(name, module) on a plain torch.nn.Module for a PyroModule, and the guide's sites "
    "in place of an autoguide."
)


def check_attributes(model: object) -> None:
    """A PyroModule's parameters would be left untrained, or shared with every other fit."""
    for holder in (model, *type(model).__mro__):
        for name, value in getattr(holder, "__dict__", {}).items():
            parts = value.modules() if isinstance(value, torch.nn.Module) else [value]
            for part in parts:
                if isinstance(part, PyroModule | PyroParam | PyroSample):
                    raise ValueError(f"The model's {name!r} has a {type(part).__name__}, which {_NOT_THE_STORE}")


class Parameters(Messenger):
    """Serves each parameter from `values`, adding those that it lacks from their initial values.

    The constrained value is the leaf tensor, since natural gradients step in that space. A parameter declared in the
    documents' plate is served for the batch's rows alone, and those are written back on exit. Its table may be
    on another device.

    A Torch module is lent its weights, and has its own back on exit. One that is an attribute of `owner` is also lent
    its buffers, and is put in evaluation mode unless `training`.
    """

    def __init__(self, values: dict[str, Tensor], batch: Batch, owner: object = None, training: bool = False) -> None:
        super().__init__()
        self.values, self.batch, self.training = values, batch, training
        self.modules = {name: x for name, x in getattr(owner, "__dict__", {}).items() if isinstance(x, torch.nn.Module)}
        self.leaves: dict[str, Tensor] = {}
        self.local: set[str] = set()
        self._document_plates: set[str] = set()
        self._undo = ExitStack()

    @classmethod
    def serving(cls, batch: Batch) -> Self | None:
        """The handler in force for this batch."""
        return next((own for own in reversed(_PYRO_STACK) if isinstance(own, cls) and own.batch is batch), None)

    def __enter__(self) -> Self:
        for name, module in self.modules.items():
            for part in module.modules():
                self._lend(part, training=self.training)
            for key, buffer in module.named_buffers():
                self._lend(buffer, data=self.values.setdefault(f"{name}{IN_MODULE}{key}", buffer.clone()))
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)
        for name in self.local:
            table = self.values[name]
            table[self.batch.ids.to(table.device)] = self.leaves[name].detach().to(table.device)
        self._undo.close()

    def _pyro_sample(self, msg: Any) -> None:
        if msg["value"] is self.batch.ids:
            self._document_plates.add(msg["name"])

    def _pyro_param(self, msg: Any) -> None:
        name, options = msg["name"], msg["kwargs"]
        if name not in self.leaves:
            initial = msg["args"][1] if msg["args"][1:] else None
            value = self._value(name, initial)
            in_documents = any(frame.name in self._document_plates for frame in msg["cond_indep_stack"])
            self.leaf(name, initial, in_documents and options.get("event_dim") == value.dim() - 1)
        if name in self.local:
            options["event_dim"] = None  # or the plate would pick the batch's rows a second time
        msg["value"], msg["infer"] = self.leaves[name], {"served": True, "local": name in self.local}

    def leaf(self, name: str, initial: Any, is_local: bool) -> Tensor:
        """What `pyro.param` gives."""
        if name not in self.leaves:
            value = self._value(name, initial)
            if is_local:
                self.local.add(name)
                value = value.index_select(0, self.batch.ids.to(value.device)).to(self.batch.ids.device)
            leaf: Any = value.detach().requires_grad_()
            if isinstance(initial, torch.nn.Parameter):
                self._lend(leaf := initial, data=value, grad=None, __dict__={})
            leaf.unconstrained = weakref.ref(leaf)
            self.leaves[name] = leaf
        return self.leaves[name]

    def _value(self, name: str, initial: Any) -> Tensor:
        if name not in self.values:
            if any(frame.f_globals.get("__name__") == PyroModule.__module__ for frame, _ in traceback.walk_stack(None)):
                raise ValueError(f"The parameter {name!r} belongs to a PyroModule, which {_NOT_THE_STORE}")
            if initial is None:
                raise ValueError(f"The parameter {name!r} has no initial value. A fit does not read Pyro's store.")
            self.values[name] = initial_value(name, initial).detach().to(self.batch.ids.device, copy=True)
        return self.values[name]

    def _lend(self, thing: object, **attributes: Any) -> None:
        for name, value in attributes.items():
            self._undo.callback(setattr, thing, name, getattr(thing, name))
            setattr(thing, name, value)
