"""Supplying `pyro.param` from a fit's own state, in place of Pyro's global store."""

import weakref
from typing import Any

import torch
from pyro.distributions import constraints
from pyro.poutine.messenger import Messenger
from torch import Tensor

from ppl_lda.ppl.batch import Batch


class Parameters(Messenger):
    """Serves each parameter from `values`, adding those that it lacks from their initial values.

    The constrained value is the leaf tensor, since natural gradients step in that space. A parameter declared in the
    documents' plate is served for the batch's rows alone, and those are written back on exit.
    """

    def __init__(self, values: dict[str, Tensor], batch: Batch) -> None:
        super().__init__()
        self.values, self.batch = values, batch
        self.leaves: dict[str, Tensor] = {}
        self.local: set[str] = set()
        self._document_plates: set[str] = set()

    def _pyro_sample(self, msg: Any) -> None:
        if msg["value"] is self.batch.ids:
            self._document_plates.add(msg["name"])

    def _pyro_param(self, msg: Any) -> None:
        name, options = msg["name"], msg["kwargs"]
        if name not in self.leaves:
            if name not in self.values:
                self.values[name] = self._initial(*msg["args"])
            value = self.values[name]
            in_documents = any(frame.name in self._document_plates for frame in msg["cond_indep_stack"])
            if in_documents and options.get("event_dim") == value.dim() - 1:
                self.local.add(name)
                value = value[self.batch.ids]
            leaf: Any = value.detach().requires_grad_()
            leaf.unconstrained, leaf.constraint = weakref.ref(leaf), options.get("constraint", constraints.real)
            self.leaves[name] = leaf
        if name in self.local:
            options["event_dim"] = None  # or the plate would pick the batch's rows a second time
        msg["value"] = self.leaves[name]

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)
        for name in self.local:
            self.values[name][self.batch.ids] = self.leaves[name].detach()

    def _initial(self, name: str, initial: Any = None) -> Tensor:
        if initial is None:
            raise ValueError(f"The parameter {name!r} has no initial value. A fit does not read Pyro's global store.")
        if isinstance(initial, torch.nn.Parameter):
            raise ValueError(f"The parameter {name!r} belongs to a Torch module, which no engine can train yet.")
        return (initial() if callable(initial) else initial).detach().to(self.batch.ids.device, copy=True)
