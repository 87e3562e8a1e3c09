"""Laying a table out in memory, so that the cells between which the widest site chooses are adjacent."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ppl_lda.kernels.compiled.jit import aligned
from ppl_lda.kernels.entrywise import in_pieces
from ppl_lda.kernels.layout import padded
from ppl_lda.kernels.threads import parallel, pieces


class Packing:
    """The owner's axis comes first, and the run's last. A vector that overshoots a run stays in its owner's memory.

    Attributes:
        shape, strides: by the table's own axes.
        line: the room for the last axis.
    """

    def __init__(self, shape: Sequence[int], owner: int | None, run: int | None, n_lanes: int) -> None:
        self.shape = tuple(shape)
        self.run = run
        order = sorted(range(len(shape)), key=lambda axis: (axis != owner, axis == run))
        self.order = order
        self.line = shape[order[-1]]
        if run is not None:
            self.line = padded(max(self.line - n_lanes, 0) + padded(n_lanes))
        elif owner == 0 and len(shape) > 1:
            self.line = padded(self.line)
        room = [shape[axis] for axis in order[:-1]] + [self.line]
        self.strides = tuple(math.prod(room[order.index(axis) + 1 :]) for axis in range(len(shape)))
        self.size = padded(math.prod(room)) + padded(n_lanes)

    def full(self, value: float, dtype: type, *leading: int) -> np.ndarray:
        flat = aligned(*leading, self.size, dtype=dtype)
        in_pieces(lambda piece: piece.fill_(value), torch.from_numpy(flat).view(-1))
        return flat

    def view(self, flat: np.ndarray) -> Tensor:
        return torch.from_numpy(flat).as_strided(self.shape, self.strides)

    def pack(
        self, table: Tensor, dtype: type, padding: float = 0, finish: Callable[[np.ndarray], None] | None = None
    ) -> np.ndarray:
        """`finish` changes each piece in place, while that is still in the cache."""
        flat = aligned(self.size, dtype=dtype)
        target = self.view(flat).permute(self.order)
        source = table.detach().reshape(self.shape).permute(self.order)
        stride = self.strides[self.order[0]]

        def put(first: int, last: int) -> None:
            piece = flat[first * stride : last * stride if last < len(target) else None]
            piece.fill(padding)
            target[first:last].copy_(source[first:last])
            if finish:
                finish(piece)

        parallel(put, pieces(len(target), stride))
        return flat

    def unpack(self, flat: np.ndarray) -> Tensor:
        """As rows x values. It is a view where it can be, and keeps a word's entries together where it cannot."""
        table = self.view(flat)
        if self.order[0] < table.dim() - 1 or table.dim() <= 2:
            return table.reshape(-1, table.shape[-1])
        by_word = torch.empty(table.movedim(-1, 0).shape, dtype=table.dtype)
        in_pieces(Tensor.copy_, by_word, table.movedim(-1, 0))
        return by_word.flatten(1).T
