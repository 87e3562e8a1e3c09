"""Adam on constrained parameters. Pyro's own optimisers key their state by the global store, so this keeps none.

`torch.optim`'s functional Adam takes the same step, but its checks cost more than the step on a batch's small tables.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.distributions import transform_to

from ppl_lda.graph import Structure
from ppl_lda.ppl.batch import Batch

_FAST = 0.9
_SLOW = 0.99

Moments = dict[str, tuple[int, Tensor, Tensor]]


def adam_step(structure: Structure, name: str, gradient: Tensor, rate: float, moments: Moments) -> None:
    """Move a served parameter against its gradient, in the unconstrained space. Each entry moves on its own."""
    leaf = structure.params[name]
    transform = transform_to(structure.constraint(name))
    with torch.enable_grad():
        position = transform.inv(leaf.detach()).detach().requires_grad_()
        [gradient] = torch.autograd.grad(transform(position), position, gradient)
    if name not in moments:
        moments[name] = 0, torch.zeros_like(gradient), torch.zeros_like(gradient)
    steps, mean, square = moments[name]
    steps += 1
    mean = gradient.lerp(mean, _FAST)
    square = gradient.square().lerp_(square, _SLOW)
    moments[name] = steps, mean, square
    spread = (square / (1 - _SLOW**steps)).sqrt_().add_(1e-8)
    moved = position.detach().addcdiv(mean, spread, value=-rate / (1 - _FAST**steps))
    leaf.detach().copy_(transform(moved))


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
        device = batch.ids.device
        zeros = zeros or batch.ids.new_zeros
        if self.steps is None:
            self.steps = zeros([batch.corpus_size], dtype=torch.int64)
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
