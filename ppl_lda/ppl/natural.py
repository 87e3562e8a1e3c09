"""Natural-gradient steps through `pyro.infer.SVI`. Run them inside a `Parameters` handler."""

import math
from collections.abc import Callable
from typing import Any

import torch
from pyro.optim import PyroOptim
from torch import Tensor
from torch.distributions import transform_to

from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.reference import dirichlet_kl
from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.elbo import ExactELBO
from ppl_lda.ppl.exact import bound_terms
from ppl_lda.ppl.mean_field import MeanField
from ppl_lda.ppl.reading import read_structure
from ppl_lda.ppl.structure import Structure

_ADAM_RATE = 0.05
_ADAM_DECAYS = (0.9, 0.99)

Moments = dict[str, tuple[int, Tensor, Tensor]]


class NaturalELBO(ExactELBO):
    """Converges the local parameters, and gives each global table its natural gradient, `lambda - target`.

    A step does not need the bound's value, so it returns NaN; `loss` computes it.
    """

    structure: Structure

    def __init__(self, mean_field: MeanField) -> None:
        super().__init__()
        self.mean_field = mean_field

    def loss_and_grads(self, model: Callable, guide: Callable, batch: Batch) -> float:
        self.structure = structure = read_structure(model, guide, batch)
        structure.require_params()
        for name, counts in self.mean_field.converge(structure).items():
            table = structure.tables[name]
            with torch.no_grad():
                gradient = torch.sub(table.concentration, counts, out=counts)
                gradient -= unbroadcast(table.prior).to(counts.dtype)
            leaf = structure.params[str(table.param)]
            leaf.grad = gradient.view_as(leaf)
        if structure.free_params:
            loss = -_bound_for_gradients(structure.again())
            if loss.requires_grad:
                loss.backward(inputs=[structure.params[name] for name in structure.free_params])
        return math.nan


def _bound_for_gradients(structure: Structure) -> Tensor:
    """The ELBO, less terms that no free parameter reaches: on the fused route, those of the tokens."""
    if structure.lda is None:
        shared, own = (list(terms.values()) for terms in bound_terms(structure))
    else:
        own, shared = ([-dirichlet_kl(table.concentration.detach(), table.prior)] for table in structure.lda)
        own += [factor.score({}).sum() for factor in structure.at("document")]
        shared += [factor.score({}).sum() for factor in structure.at("corpus")]
    return torch.as_tensor(sum(shared) + structure.batch.scale * sum(own))


class NaturalGradient(PyroOptim):
    """SGD at `rate` for the tables, and Adam for free parameters.

    Pyro's own optimisers key their state by the global store, so Adam's `moments` are the caller's to keep.
    """

    def __init__(self, elbo: NaturalELBO, rate: float, moments: Moments) -> None:
        super().__init__(torch.optim.SGD, {"lr": rate})
        self.elbo, self.rate, self.moments = elbo, rate, moments

    def __call__(self, params: Any, *arguments: Any, **options: Any) -> None:
        structure = self.elbo.structure
        for table in structure.global_tables:
            leaf: Any = structure.params[str(table.param)]
            leaf.detach().sub_(leaf.grad, alpha=self.rate)
            if self.rate == 1:  # lambda - (lambda - target) can round a small target to zero
                table.concentration.detach().clamp_(min=unbroadcast(table.prior.detach()).to(leaf.dtype))
        for name in structure.free_params:
            if structure.params[name].grad is not None:
                self._adam(name, structure.params[name])

    def _adam(self, name: str, leaf: Any) -> None:
        transform, (fast, slow) = transform_to(leaf.constraint), _ADAM_DECAYS
        position = transform.inv(leaf.detach()).detach().requires_grad_()
        [gradient] = torch.autograd.grad(transform(position), position, leaf.grad)
        steps, mean, square = self.moments.get(name) or (0, torch.zeros_like(gradient), torch.zeros_like(gradient))
        steps, mean, square = steps + 1, gradient.lerp(mean, fast), gradient.square().lerp(square, slow)
        self.moments[name] = steps, mean, square
        direction = mean / (1 - fast**steps) / ((square / (1 - slow**steps)).sqrt() + 1e-8)
        leaf.detach().copy_(transform(position.detach() - _ADAM_RATE * direction))
