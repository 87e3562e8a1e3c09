"""The pieces that guides are made of."""

from collections.abc import Callable
from functools import cache

import pyro
import torch
from pyro.distributions import Dirichlet, constraints
from torch import Tensor

from ppl_lda.ppl.allocation import check_parameter
from ppl_lda.ppl.parameters import IN_MODULE


def free_dirichlet(name: str, *shape: int, event_dim: int = 1) -> Dirichlet:
    """A Dirichlet whose concentration is the parameter `name`. For a row per document, call it in their plate.

    `event_dim` is the number of axes to the right of the plates'.
    """
    concentration = pyro.param(name, lambda: near_one(shape), constraints.positive, event_dim=event_dim)
    dirichlet = Dirichlet(concentration, validate_args=False)
    return dirichlet.to_event(event_dim - 1)


def near_one(shape: tuple[int, ...]) -> Tensor:
    return torch.empty(shape, dtype=torch.float64).uniform_(0.8, 1.2)


def network(name: str, make: Callable[[], torch.nn.Module]) -> Callable[..., Tensor]:
    """A module whose weights are parameters, so that its size can follow the corpus and its start the fit's seed."""
    with torch.device("meta"):
        skeleton = make()
    for key, value in skeleton.named_parameters():
        check_parameter(f"{name}.{key}", value.shape)
    fresh = cache(make)

    def weight(key: str) -> Tensor:
        return pyro.param(f"{name}{IN_MODULE}{key}", lambda: fresh().get_parameter(key).detach())

    weights = {key: weight(key) for key, _ in skeleton.named_parameters()}
    return lambda *inputs: torch.func.functional_call(skeleton, weights, inputs)
