"""A document's mean z, as a Pyro effect. A tracer takes it over, and stock Pyro computes it from the values drawn."""

import torch
from pyro.poutine.enum_messenger import EnumMessenger
from pyro.poutine.runtime import _PYRO_STACK, effectful
from torch import Tensor

from ppl_lda.kernels.pairs import Pairs


@effectful(type="mean")
def document_mean(z: Tensor, n_values: int, pairs: Pairs) -> Tensor:
    """Documents x values, after any axes that `z` has for particles."""
    if z.dim() > 1 and any(isinstance(handler, EnumMessenger) for handler in _PYRO_STACK):
        raise ValueError(
            "Stock Pyro cannot enumerate a site whose mean is read, since batch.mean_of ties a document's tokens "
            "together. Draw the site, as Trace_ELBO does, or use ppl_lda.fit."
        )
    if z.shape[-1:] != pairs.word.shape:
        raise ValueError(f"batch.mean_of takes a value for each token, but was given the shape {tuple(z.shape)}.")
    if (pairs.count != 1).any():
        raise ValueError("Under stock Pyro, batch.mean_of needs a draw for each token. Leave out distinct=True.")
    if ((z < 0) | (z >= n_values)).any():
        raise ValueError(f"batch.mean_of was told of {n_values} values, but the site takes the value {int(z.max())}.")
    counts = torch.zeros(*z.shape[:-1], pairs.n_documents * n_values, device=z.device)
    counts.scatter_add_(-1, pairs.document * n_values + z.long(), counts.new_ones(z.shape))
    return counts.unflatten(-1, (-1, n_values)) / pairs.lengths.clamp(min=1)[:, None]
