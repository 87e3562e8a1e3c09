"""Natural-gradient steps through `pyro.infer.SVI`. Run them inside a `Parameters` handler."""

import math
from collections.abc import Callable
from typing import Any

import torch
from pyro.optim import PyroOptim
from torch import Tensor

from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.ppl.adam import Moments, RowMoments, adam_step
from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.elbo import ExactELBO
from ppl_lda.ppl.mean_field import MeanField
from ppl_lda.ppl.parameters import IN_MODULE
from ppl_lda.ppl.reading import read_structure
from ppl_lda.ppl.structure import Structure

# A network's output adds up many weights, so each must move less than a parameter on its own.
_MODULE_RATE = 0.1


class NaturalELBO(ExactELBO):
    """Converges the local parameters, and gives each global table its natural gradient, `lambda - target`.

    On the sampled route the other global parameters get reparameterised gradients. A step does not need the bound's
    value, so it returns NaN; `loss` computes it.
    """

    structure: Structure

    def __init__(self, mean_field: MeanField, rows: RowMoments | None = None, zeros: Callable | None = None) -> None:
        super().__init__()
        self.mean_field, self.rows, self.zeros = mean_field, rows or RowMoments(), zeros

    def loss_and_grads(self, model: Callable, guide: Callable, batch: Batch) -> float:
        structure, mean_field = read_structure(model, guide, batch), self.mean_field
        structure.require_params()
        with self.rows.of(batch, self.zeros) as moments:
            self.structure = structure = mean_field.ascend(structure, moments)
        for name, counts in mean_field.converge_tables(structure).items():
            table = structure.tables[name]
            with torch.no_grad():
                counts = counts.to(table.concentration.dtype)
                gradient = torch.sub(table.concentration, counts, out=counts)
                gradient -= unbroadcast(table.prior).to(counts.dtype)
            leaf = structure.params[str(table.param)]
            leaf.grad = gradient.view_as(leaf)
        if names := _trained_by_adam(structure):
            current = structure.again() if structure.log_guide else structure
            own = mean_field.local_objective(current, {}, names)
            loss = -mean_field.global_objective(current, names) - batch.scale * own
            if loss.requires_grad:
                loss.backward(inputs=[structure.params[name] for name in names])
        return math.nan


class NaturalGradient(PyroOptim):
    """SGD at `rate` for the tables, and Adam at `learning_rate` for the rest. The caller keeps Adam's `moments`.

    If the batch is split between ranks, `pool` turns this rank's gradient into the whole batch's.
    """

    pool: Callable[[Tensor], Tensor] | None = None

    def __init__(self, elbo: NaturalELBO, moments: Moments) -> None:
        super().__init__(torch.optim.SGD, {"lr": 1.0})
        self.elbo, self.moments, self.rate, self.learning_rate = elbo, moments, 1.0, 0.0

    def __call__(self, params: Any, *arguments: Any, **options: Any) -> None:
        structure = self.elbo.structure
        if self.pool:
            for name in [*(str(table.param) for table in structure.global_tables), *_trained_by_adam(structure)]:
                own = structure.params[name]
                own.grad = self.pool(torch.zeros_like(own).add_(0 if own.grad is None else own.grad))
        for table in structure.global_tables:
            leaf: Any = structure.params[str(table.param)]
            leaf.detach().sub_(leaf.grad, alpha=self.rate)
            if self.rate == 1:  # lambda - (lambda - target) can round a small target to zero
                table.concentration.detach().clamp_(min=unbroadcast(table.prior.detach()).to(leaf.dtype))
        for name in _trained_by_adam(structure):
            if (leaf := structure.params[name]).grad is not None:
                rate = self.learning_rate * (_MODULE_RATE if IN_MODULE in name else 1)
                adam_step(name, leaf, leaf.grad, rate, self.moments)


def _trained_by_adam(structure: Structure) -> list[str]:
    """Where the bound has no noise, the engine maximises it over the free parameters instead."""
    names = structure.free_params if structure.needs_gradient_steps else []
    return [name for name in names if name not in structure.local_params]
