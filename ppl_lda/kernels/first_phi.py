"""The phi that CVB0 starts from."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

# All of a pair's tokens move together, so this many in one topic would hold each other there for good.
HEAVY = 40
SPREAD_OVER = 16


def first_phi(count: Tensor, draw: Callable[[Tensor], Tensor], random: np.random.Generator) -> list[tuple[Tensor, ...]]:
    """One random value for each pair, and a random mix of several for a heavy one.

    Args:
        draw: gives a random value for each of the pairs at some positions.

    Returns:
        (positions, values, weights), to be added up.
    """
    every = torch.arange(len(count), device=count.device)
    is_heavy = count > HEAVY
    parts: list[tuple[Tensor, ...]] = [(every, draw(every), (~is_heavy).double())]
    if is_heavy.any():
        heavy = every[is_heavy].repeat_interleave(SPREAD_OVER)
        weights = random.dirichlet(np.ones(SPREAD_OVER), int(is_heavy.sum()))
        parts.append((heavy, draw(heavy), torch.as_tensor(weights, device=count.device).flatten()))
    return parts
