"""How kernels are compiled, and how tensors reach them."""

import hashlib
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba import extending
from numba.core import caching
from numba.core.runtime import rtsys
from torch import Tensor

# numba's own annotations omit `_nrt`, and count the typing context among an intrinsic's arguments.
njit: Any = numba.njit
intrinsic: Any = extending.intrinsic

# Kernels allocate nothing, so they do without numba's reference counts, which cost an atomic write per array per call.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
inline = njit(forceinline=True, **_OPTIONS)

_CACHE_LINE = 64


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


# numba checks only a kernel's own file, but a kernel inlines helpers and constants from the whole package.
_KERNELS = Path(__file__).parents[1]
_SOURCES = _digest(b"".join(_digest(path.read_bytes()) for path in sorted(_KERNELS.rglob("*.py"))))


def _is_needed(environment: Any) -> bool:
    """An environment holds Python objects for a function that a kernel calls, and loading it imports their module.

    numba's own functions seldom have any, and its module for `np.searchsorted` imports SciPy's linear algebra.
    """
    return bool(environment.consts) or not environment.globals["__name__"].startswith("numba.")


class _CacheFiles(caching.IndexDataCacheFile):
    """A kernel's files in numba's disk cache. If they are stale, damaged or unwritable, it is compiled again."""

    def save(self, key: Any, data: Any) -> None:
        *code, environments = data
        with suppress(OSError):
            super().save(key, (*code, tuple(filter(_is_needed, environments))))

    def _load_index(self) -> dict:
        try:
            return super()._load_index()
        except Exception:  # damaged bytes can raise anything
            return {}

    def _dump(self, content: Any) -> bytes:
        """With a checksum at the end, since damaged machine code would load, and so would an older version's."""
        dumped = super()._dump(content)
        return dumped + _digest(_SOURCES + dumped)

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        dumped = stored[: -len(_SOURCES)]
        return super()._load_data(name) if stored == dumped + _digest(_SOURCES + dumped) else None


class _Cache(caching.FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba's own would first import and register all that it can compile. Machine code needs only the runtime."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Any) -> Any:
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the install folder nor the user's cache can be written
        cache: Any = _Cache(function)
        cache._cache_file = _CacheFiles(cache.cache_path, cache._impl.filename_base, _SOURCES)
        compiled._cache = cache
    return compiled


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
