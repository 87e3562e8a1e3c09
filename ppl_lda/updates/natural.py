"""Natural-gradient steps, as a loss and an optimiser for `pyro.infer.SVI`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyro
import torch
from pyro.optim import PyroOptim
from torch import Tensor

from ppl_lda.graph import Structure, read_structure
from ppl_lda.kernels.entrywise import in_pieces
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.parameters import IN_MODULE, Parameters
from ppl_lda.updates.adam import Moments, RowMoments, adam_step
from ppl_lda.updates.elbo import ExactELBO
from ppl_lda.updates.mean_field import MeanField

# A network's output adds up many weights, so each must move less than a parameter on its own.
_MODULE_RATE = 0.1


class NaturalELBO(ExactELBO):
    """Converges the batch's own parameters, and gives each shared table its natural gradient, `lambda - target`.

    The other shared parameters get their ordinary gradients. A step's loss is minus the ELBO, once the batch's
    parameters have converged and before the shared ones move. The parameters are those of a `Parameters` handler
    if there is one, and otherwise those of Pyro's store.

    Args:
        rows, zeros: Adam's moments for the documents' own parameters, and what makes their tables.
        maximises_elsewhere: leave the priors, and whatever else has a bound with no noise, to the caller.
    """

    structure: Structure
    read: Callable[..., Structure] = staticmethod(read_structure)

    def __init__(
        self,
        mean_field: MeanField | None = None,
        rows: RowMoments | None = None,
        zeros: Callable | None = None,
        *,
        maximises_elsewhere: bool = False,
    ) -> None:
        super().__init__()
        self.mean_field = mean_field or MeanField()
        self.rows = rows or RowMoments()
        self.zeros = zeros
        self.maximises_elsewhere = maximises_elsewhere
        self._borrowed: dict[str, Tensor] = {}

    def loss_and_grads(self, model: Callable, guide: Callable, batch: Batch) -> float:
        if Parameters.serving(batch):
            self.set_gradients(self.read(model, guide, batch))
            structure = self.structure.again() if self.structure.log_guide else self.structure
            return -self.mean_field.global_bound(structure) - batch.scale * self.mean_field.local_bound(structure)
        values = _Store()
        with Parameters(values, batch):
            loss = self.loss_and_grads(model, guide, batch)
        self._borrowed = values
        return loss

    def set_gradients(self, structure: Structure) -> None:
        structure.require_params()
        batch = structure.batch
        with self.rows.of(batch, self.zeros) as moments:
            self.structure = structure = self.mean_field.ascend(structure, moments)
        for name, counts in self.mean_field.converge_tables(structure).items():
            table = structure.tables[name]
            gradient = counts.to(table.concentration.dtype)
            in_pieces(_to_gradient, gradient, table.concentration.detach(), table.prior.detach())
            leaf = structure.params[str(table.param)]
            leaf.grad = gradient.reshape(leaf.shape)
        if names := self.trained_by_adam:
            current = structure.again() if structure.log_guide else structure
            own = self.mean_field.local_objective(current, {}, names)
            loss = -self.mean_field.global_objective(current, names) - batch.scale * own
            if loss.requires_grad:
                loss.backward(inputs=[structure.params[name] for name in names])

    @property
    def trained_by_adam(self) -> list[str]:
        structure = self.structure
        if not self.maximises_elsewhere:
            names = [*structure.learned_priors, *structure.free_params]
        else:
            names = structure.free_params if structure.needs_gradient_steps else []
        return [name for name in names if name not in structure.local_params]

    def give_back(self) -> None:
        """Put what was taken from Pyro's store back in it."""
        store = pyro.get_param_store()
        for name, value in self._borrowed.items():
            leaf: Any = self.structure.params[name]
            if isinstance(leaf, torch.nn.Parameter):  # a module holds its own weights
                leaf.data.copy_(value)
                store.setdefault(name, leaf)
            else:
                store.setdefault(name, value, self.structure.constraint(name))
                store[name] = value
        self._borrowed = {}


class NaturalGradient(PyroOptim):
    """SGD for the tables, which makes a natural-gradient step, and Adam for the rest.

    Args:
        moments: where Adam keeps its state.
        rate: the fraction of the way to the batch's estimate, or a function that gives it for steps 0, 1, and so on.
        learning_rate: Adam's.

    If the batch is split between ranks, `pool` turns this rank's gradient into the whole batch's.
    """

    pool: Callable[[Tensor], Tensor] | None = None

    def __init__(
        self,
        elbo: NaturalELBO,
        moments: Moments | None = None,
        *,
        rate: float | Callable[[int], float] = 1.0,
        learning_rate: float = 0.05,
    ) -> None:
        super().__init__(torch.optim.SGD, {"lr": 1.0})
        self.elbo = elbo
        self.moments = {} if moments is None else moments
        self.rate = rate
        self.learning_rate = learning_rate
        self.steps = 0

    def __call__(self, params: Any = (), *arguments: Any, **options: Any) -> None:
        structure = self.elbo.structure
        others = self.elbo.trained_by_adam
        rate = self.rate(self.steps) if callable(self.rate) else self.rate
        if self.pool:
            for name in [*(str(table.param) for table in structure.global_tables), *others]:
                own = structure.params[name]
                own.grad = self.pool(torch.zeros_like(own).add_(0 if own.grad is None else own.grad))
        for table in structure.global_tables:
            leaf: Any = structure.params[str(table.param)]
            in_pieces(partial(Tensor.sub_, alpha=rate), leaf.detach(), leaf.grad)
            if rate == 1:  # lambda - (lambda - target) can round a small target to zero
                table.concentration.detach().clamp_(min=unbroadcast(table.prior.detach()).to(leaf.dtype))
        for name in others:
            leaf = structure.params[name]
            if leaf.grad is not None:
                learning_rate = self.learning_rate * (_MODULE_RATE if IN_MODULE in name else 1)
                adam_step(structure, name, leaf.grad, learning_rate, self.moments)
        self.steps += 1
        self.elbo.give_back()


def _to_gradient(counts: Tensor, concentration: Tensor, prior: Tensor) -> None:
    torch.sub(concentration, counts, out=counts).sub_(unbroadcast(prior).to(counts.dtype))


class _Store(dict[str, Tensor]):
    """Copies of the values in Pyro's store, each taken when it is first asked for."""

    def __contains__(self, name: Any) -> bool:
        return super().__contains__(name) or name in pyro.get_param_store()

    def __missing__(self, name: str) -> Tensor:
        return self.setdefault(name, pyro.get_param_store()[name].detach().clone())
