"""Adam on constrained parameters. Pyro's own optimisers key their state by the global store, so this keeps none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.distributions import transform_to

from ppl_lda.ppl.batch import Batch

_FAST, _SLOW = 0.9, 0.99

Moments = dict[str, tuple[int, Tensor, Tensor]]


def adam_step(name: str, leaf: Any, gradient: Tensor, rate: float, moments: Moments) -> None:
    """Move a served parameter against its gradient, in the unconstrained space. Each entry moves on its own."""
    transform = transform_to(leaf.constraint)
    with torch.enable_grad():
        position = transform.inv(leaf.detach()).detach().requires_grad_()
        [gradient] = torch.autograd.grad(transform(position), position, gradient)
    steps, mean, square = moments.get(name) or (0, torch.zeros_like(gradient), torch.zeros_like(gradient))
    steps, mean, square = steps + 1, gradient.lerp(mean, _FAST), gradient.square().lerp_(square, _SLOW)
    moments[name] = steps, mean, square
    spread = (square / (1 - _SLOW**steps)).sqrt_().add_(1e-8)
    leaf.detach().copy_(transform(position.detach().addcdiv(mean, spread, value=-rate / (1 - _FAST**steps))))


@dataclass
class RowMoments:
    """Moments for parameters with a row per document, kept between visits.

    Fresh ones would make the first steps follow the gradient's sign, whose mean is not zero at the optimum.
    """

    steps: Tensor | None = None
    tables: dict[str, Tensor] = field(default_factory=dict)

    @contextmanager
    def of(self, batch: Batch, zeros: Callable[..., Tensor] | None = None) -> Iterator[Moments]:
        """Those of the batch's documents, or none if any is on its first visit. `zeros` makes a table for them all."""
        device, zeros = batch.ids.device, zeros or batch.ids.new_zeros
        self.steps = zeros([batch.corpus_size], dtype=torch.int64) if self.steps is None else self.steps
        ids = batch.ids.to(self.steps.device)
        steps = int(self.steps[ids].min()) if self.tables else 0
        own = {name: table[:, ids].to(device) for name, table in self.tables.items() if steps}
        moments = {name: (steps, mean, square) for name, (mean, square) in own.items()}
        yield moments
        for name, (steps, mean, square) in moments.items():
            self.steps[ids] = steps
            if name not in self.tables:
                self.tables[name] = zeros([2, batch.corpus_size, *mean.shape[1:]], dtype=mean.dtype)
            self.tables[name][:, ids] = torch.stack([mean, square]).to(ids.device)
