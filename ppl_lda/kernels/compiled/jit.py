"""How kernels are compiled, and how tensors reach them."""

import math
from typing import Any

import numba
import numpy as np
import torch
from numba import extending
from torch import Tensor

# numba's own annotations omit `_nrt`, and count the typing context among an intrinsic's arguments.
njit: Any = numba.njit
intrinsic: Any = extending.intrinsic

# Kernels allocate nothing, so they do without numba's reference counts, which cost an atomic write per array per call.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
inline = njit(forceinline=True, **_OPTIONS)

_CACHE_LINE = 64


def kernel(function: Any) -> Any:
    try:
        return njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        return njit(nogil=True, **_OPTIONS)(function)


def as_array(tensor: Tensor, dtype: torch.dtype = torch.float32) -> np.ndarray:
    """A C-ordered view where possible, so that each kernel is compiled for one signature."""
    return tensor.detach().to(dtype).contiguous().numpy()


def aligned(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Uninitialised memory that starts on a cache line; a vector that straddles two loads at half speed."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def any_strides(tensor: Tensor) -> np.ndarray:
    """A read-only view that keeps a broadcast tensor's strides, and so its small size."""
    return np.broadcast_to(tensor.numpy(), tensor.shape)
