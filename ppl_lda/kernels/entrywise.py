"""Entrywise Torch operations on large tables, shared among the kernels' threads. The pieces ignore their number."""

from collections.abc import Callable

import torch
from torch import Tensor

from .threads import parallel, pieces


def in_pieces(function: Callable[..., object], *tables: Tensor) -> None:
    """`function` writes to the first table. The others have its shape, and none has gradients."""
    first = tables[0]
    if not _is_shared_out(first):
        function(*tables)
        return
    outermost = max(range(first.dim()), key=lambda axis: (first.shape[axis] > 1, first.stride(axis)))
    length = first.shape[outermost]
    sizes = [end - start for start, end in pieces(length, first.numel() // length)]
    parallel(function, zip(*(table.split(sizes, outermost) for table in tables), strict=True))


def restricted(table: Tensor, support: Tensor) -> Tensor:
    """With zeros outside the support."""
    has_gradients = table.requires_grad and torch.is_grad_enabled()
    if has_gradients or table.shape != support.shape or not _is_shared_out(table):
        return torch.where(support, table, 0)
    result = torch.empty_like(support, dtype=table.dtype)
    in_pieces(_restrict, result, table.detach(), support)
    return result


def _restrict(result: Tensor, table: Tensor, support: Tensor) -> None:
    torch.where(support, table, table.new_zeros(()), out=result)


def _is_shared_out(table: Tensor) -> bool:
    is_threaded_by_torch = table.device.type != "cpu" or torch.get_num_threads() > 1
    return not is_threaded_by_torch and len(pieces(table.numel(), 1)) > 1
