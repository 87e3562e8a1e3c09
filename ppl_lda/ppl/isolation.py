"""Keeping a fit apart from the rest of the process."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import torch
from pyro import poutine

# Pyro's handler stack and Torch's generator are process-wide, so threads take turns.
_turn = RLock()


@contextmanager
def isolated(seed: int, torch_threads: int | None = None) -> Iterator[None]:
    """Run with Torch seeded and the caller's Pyro handlers out of sight, and leave no trace of either."""
    with _turn, torch.random.fork_rng(devices=[]), poutine.block():
        torch.default_generator.manual_seed(seed)
        before = torch.get_num_threads()
        torch.set_num_threads(torch_threads or before)
        try:
            yield
        finally:
            torch.set_num_threads(before)
