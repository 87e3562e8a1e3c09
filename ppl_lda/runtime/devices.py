"""Choosing a device, and saying so plainly when it is missing or full."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


def usable(device: Any, distributed: bool = False) -> torch.device:
    """Under torchrun, "cuda" is the GPU that has the rank's number on its machine."""
    if distributed and str(device) == "cuda":
        device = f"cuda:{os.environ.get('LOCAL_RANK', torch.cuda.current_device() if torch.cuda.is_available() else 0)}"
    if (named := re.fullmatch(r"cuda(?::(\d+))?", str(device))) and int(named[1] or 0) >= torch.cuda.device_count():
        found = f"Torch finds {torch.cuda.device_count()} GPUs" if torch.version.cuda else "this Torch has no CUDA"
        raise ValueError(f"device={device!r} cannot be used: {found}. Leave it out to use the CPU.")
    try:
        return torch.zeros(1, device=device or "cpu").cpu().to(device or "cpu").device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"device={device!r} cannot be used: {str(error).splitlines()[0]}") from None


@contextmanager
def reporting_full(device: torch.device) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        figures = ". ".join(str(error).split(". ")[1:3])
        raise ValueError(
            f"The device {device} ran out of memory ({figures}). Use fewer topics or words, or SVI with a smaller "
            "batch_size on a converted corpus, whose documents stay on disk."
        ) from None
