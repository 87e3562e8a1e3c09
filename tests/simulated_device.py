"""A device that computes on the CPU, but is as strict as a GPU about which tensors may meet.

It shows that state stays on a device. It cannot show that CUDA has every operation.
"""

from contextlib import contextmanager

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
DEVICE = torch.device("meta")
# As with CUDA, the indices of a device's tensor may lie on the CPU.
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class OnDevice(torch.Tensor):
    @staticmethod
    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset()} if _is_dense(inner) else {}
        with torch._C.DisableTorchFunction():
            self = cls._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype, device=DEVICE, **layout)
        self.inner = inner
        return self

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})

    def data_ptr(self):
        return self.inner.data_ptr()

    def tolist(self):
        return self.inner.tolist()

    def __repr__(self):
        return f"OnDevice({self.inner})"


def _is_dense(tensor):
    return tensor.layout == torch.strided


def _run(function, args, kwargs):
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    wrappers = {id(x.inner): x for x in tensors if isinstance(x, OnDevice)}
    goes_to_device = bool(wrappers) if kwargs.get("device") is None else kwargs["device"] == DEVICE
    assert not any(x.is_meta and not isinstance(x, OnDevice) for x in tensors), "a tensor escaped the simulation"
    if not (wrappers or goes_to_device):
        return function(*args, **kwargs)
    if wrappers and function.overloadpacket is not aten.copy_:
        checked = [args[0], *args[2:3]] if function.overloadpacket in _INDEXING else tensors
        is_written = function._schema.is_mutable or function.overloadpacket in _INDEXING
        strays = [x for x in checked if isinstance(x, torch.Tensor) and not isinstance(x, OnDevice)]
        if any(x.dim() or (is_written and x is args[0]) for x in strays):
            raise AssertionError(f"{function} was given tensors on two devices")
    args, kwargs = tree_map_only(OnDevice, lambda x: x.inner, (args, kwargs))
    result = function(*args, **kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {}))
    if function._schema.is_mutable:
        return tree_map_only(torch.Tensor, lambda x: wrappers.get(id(x), x), result)
    return tree_map_only(torch.Tensor, OnDevice, result) if goes_to_device else result


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


class _FromPython(TorchFunctionMode):
    """Torch would drop data that is bound for the meta device, before any operation sees it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and isinstance(args[0], OnDevice):
            return args[0].inner.new_tensor(*args[1:], **kwargs).to(DEVICE)
        if function is torch.unravel_index and isinstance(args[0], OnDevice):
            return tuple(part.to(DEVICE) for part in function(args[0].inner, **kwargs))
        if function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == str(DEVICE):
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[0], OnDevice):
            parts = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(torch.as_tensor(x) if isinstance(x, list | np.ndarray) else x for x in parts)
            args = args[0], index, *(torch.as_tensor(x, dtype=args[0].dtype) if np.isscalar(x) else x for x in args[2:])
        return function(*args, **kwargs)


@contextmanager
def simulated_device():
    with _FromPython(), _Operations():
        yield DEVICE
