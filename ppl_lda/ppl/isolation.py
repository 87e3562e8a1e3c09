"""Keeping a fit apart from the rest of the process."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import RLock

import torch
from pyro import poutine

# Pyro's handler stack and Torch's generator are process-wide, so threads take turns.
_turn = RLock()
_CPU = torch.device("cpu")


@contextmanager
def isolated(seed: int, torch_threads: int | None = None, device: torch.device = _CPU) -> Iterator[None]:
    """Run with Torch seeded and the caller's Pyro handlers out of sight, and leave no trace of either."""
    gpus = [device] if device.type == "cuda" else []
    # Triton launches on the current GPU, wherever its arguments are.
    current = torch.cuda.device(device) if gpus else nullcontext()
    with _turn, current, torch.random.fork_rng(gpus), poutine.block():
        reseed(seed, device)
        before = torch.get_num_threads()
        torch.set_num_threads(torch_threads or before)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def reseed(seed: int, device: torch.device) -> None:
    """Call it inside `isolated`."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
