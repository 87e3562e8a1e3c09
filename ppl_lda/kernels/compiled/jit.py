"""How kernels are compiled, and how tensors reach them."""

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
kernel = njit(nogil=True, cache=True, error_model="numpy", _nrt=False)
inline = njit(forceinline=True, error_model="numpy", _nrt=False)


def as_array(tensor: Tensor, dtype: torch.dtype = torch.float32) -> np.ndarray:
    """A C-ordered view where possible, so that each kernel is compiled for one signature."""
    return tensor.detach().to(dtype).contiguous().numpy()


def aligned(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Uninitialised memory that starts on a cache line; a vector that straddles two loads at half speed."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return torch.empty(size, dtype=torch.uint8).numpy().view(dtype).reshape(shape)
