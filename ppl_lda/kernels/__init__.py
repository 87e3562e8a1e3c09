"""Arrays in, arrays out. Each backend is a package that exports the same functions.

`reference` is plain Torch: it runs on any device and is the oracle for `compiled` (numba) and `gpu` (Triton).
"""

import os
from importlib import import_module
from types import ModuleType

import torch

from ppl_lda.extras import require

from .blocks import Blocks
from .pairs import Pairs
from .threads import parallel, use_threads

__all__ = ["Blocks", "Pairs", "choose_backend", "load_backend", "parallel", "use_threads"]

_PACKAGES = {"torch": "reference", "numba": "compiled", "triton": "gpu"}


def choose_backend(backend: str, device: torch.device, dtype: torch.dtype) -> str:
    """Resolve "auto", and refuse a backend that cannot serve this device and precision."""
    numba_serves = device.type == "cpu" and dtype == torch.float32
    if backend == "auto":
        return "numba" if numba_serves else "torch"
    if backend not in _PACKAGES:
        raise ValueError(f"backend={backend!r} is not available; use 'auto', 'numba', 'torch' or 'triton'.")
    if backend == "numba" and not numba_serves:
        raise ValueError(f"backend='numba' runs in float32 on the CPU, not {dtype} on {device}; use backend='torch'.")
    if backend == "triton":
        _check_triton(device, dtype)
    return backend


def _check_triton(device: torch.device, dtype: torch.dtype) -> None:
    if dtype != torch.float32:
        raise ValueError(f"backend='triton' runs in float32, not {dtype}; use backend='torch'.")
    if device.type != "cuda" and os.environ.get("TRITON_INTERPRET") != "1":
        raise ValueError(f"backend='triton' needs a GPU, and the device is {device}. Pass device='cuda' (--device).")
    require("triton", "gpu")


def load_backend(backend: str) -> ModuleType:
    return import_module(f"{__name__}.{_PACKAGES[backend]}")
