"""Laying a table out in memory, so that the cells between which the widest site chooses are adjacent."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ppl_lda.kernels.compiled.jit import aligned
from ppl_lda.kernels.layout import padded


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
        flat.fill(value)
        return flat

    def view(self, flat: np.ndarray) -> Tensor:
        return torch.from_numpy(flat).as_strided(self.shape, self.strides)

    def pack(self, table: Tensor, dtype: type, padding: float = 0) -> np.ndarray:
        flat = self.full(padding, dtype)
        self.view(flat).copy_(table.detach().reshape(self.shape))
        return flat

    def unpack(self, flat: np.ndarray) -> Tensor:
        """As rows x values. It is a view where it can be, and keeps a word's entries together where it cannot."""
        table = self.view(flat)
        if self.order[0] == table.dim() - 1:
            return table.movedim(-1, 0).reshape(table.shape[-1], -1).T
        return table.reshape(-1, table.shape[-1])
