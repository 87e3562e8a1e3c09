"""Keeping a fit apart from the rest of the process."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock
from typing import TypeVar

import torch
from pyro import poutine

from ppl_lda.ppl.allocation import reporting_no_memory

T = TypeVar("T")

# Pyro's handler stack and Torch's generator and defaults are process-wide, so threads take turns.
_turn = RLock()
_CPU = torch.device("cpu")


@contextmanager
def isolated(seed: int, torch_threads: int | None = None, device: torch.device = _CPU) -> Iterator[None]:
    """Run with Torch seeded and plain, and the caller's Pyro handlers out of sight. Leave no trace."""
    gpus = [device] if device.type == "cuda" else []
    with plain_torch(device), torch.random.fork_rng(gpus), poutine.block(), ExitStack() as undo:
        if gpus:  # Triton launches on the current GPU, wherever its arguments are
            undo.enter_context(torch.cuda.device(device))
        if torch_threads:
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(torch_threads)
        reseed(seed, device)
        with reporting_no_memory():
            yield


@contextmanager
def plain_torch(device: torch.device = _CPU) -> Iterator[None]:
    """Torch as it is when first imported, whatever modes and defaults the caller has set."""
    with _turn, torch.inference_mode(False), torch.enable_grad(), ExitStack() as undo:
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        if torch.get_default_device().type not in ("cpu", device.type):
            undo.enter_context(_CPU)
        for kind in ("cpu", "cuda"):
            if torch.is_autocast_enabled(kind):
                undo.enter_context(torch.autocast(kind, enabled=False))
        yield


def in_either_precision(run: Callable[[], T]) -> T:
    """A model written for a default dtype of float64 may fail under float32, and then gets its own.

    Call it inside `isolated`, which restores the default.
    """
    try:
        return run()
    except (RuntimeError, ValueError) as error:
        if "double" not in str(error).lower():
            raise
    torch.set_default_dtype(torch.float64)
    return run()


def reseed(seed: int, device: torch.device) -> None:
    """Call it inside `isolated`."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
