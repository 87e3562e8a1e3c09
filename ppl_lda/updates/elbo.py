"""The closed-form ELBO as a Pyro loss."""

from collections.abc import Callable
from typing import Any

import torch
from pyro.infer import ELBO
from torch import Tensor

from ppl_lda.graph import read_structure
from ppl_lda.graph.exact import bound_terms
from ppl_lda.ppl.batch import Batch


class ExactELBO(ELBO):
    """The ELBO of a conjugate model with no sampling noise, for `pyro.infer.SVI` and any Pyro optimiser.

    On a minibatch, or with drawn sites, it is an unbiased estimate. As in Pyro, the loss is minus the ELBO.
    """

    def terms(self, model: Callable, guide: Callable, batch: Batch) -> dict[str, Tensor]:
        """Each term of the ELBO in nats, as an expectation under the guide. They add up to it."""
        shared, own = bound_terms(read_structure(model, guide, batch))
        return shared | {name: batch.scale * term for name, term in own.items()}

    def differentiable_loss(self, model: Callable, guide: Callable, batch: Batch) -> Tensor:
        """Minus the ELBO, in nats, as a tensor with a gradient."""
        return -torch.stack(list(self.terms(model, guide, batch).values())).sum()

    @torch.no_grad()
    def loss(self, model: Callable, guide: Callable, batch: Batch) -> float:
        """Minus the ELBO, in nats."""
        return float(self.differentiable_loss(model, guide, batch))

    def loss_and_grads(self, model: Callable, guide: Callable, batch: Batch) -> float:
        loss = self.differentiable_loss(model, guide, batch)
        loss.backward()
        return loss.item()

    def _get_trace(self, *arguments: Any) -> Any:
        raise NotImplementedError("The exact ELBO draws no samples; see ppl_lda.ppl.read_structure.")
