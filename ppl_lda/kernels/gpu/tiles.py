"""How a program's work is shaped. Triton's blocks are powers of two, so the topics past K are masked."""

import torch
import triton
from torch import Tensor

from ..layout import padded

_WARP, _MOST_WARPS = 32, 16


def row_shape(n_topics: int) -> dict[str, int]:
    """Launch options for one row of topics. A single warp needs no barriers, so it takes as much as it can hold."""
    topics = triton.next_power_of_2(n_topics)
    return {"TOPICS": topics, "num_warps": min(max(topics // (32 * _WARP), 1), _MOST_WARPS)}


def tile_shape(n_topics: int) -> dict[str, int]:
    """Launch options for a tile of pairs x topics, with as many pairs as keep it in registers."""
    topics = triton.next_power_of_2(padded(n_topics))
    warps = min(max(topics // (8 * _WARP), 1), _MOST_WARPS)
    return {"TOPICS": topics, "PAIRS": max(32 * _WARP * warps // topics, 1), "num_warps": warps}


def padded_rows(table: Tensor, fill: float) -> Tensor:
    """In float32, with each row aligned, which lets Triton load it in vectors."""
    rows = table.new_full((len(table), padded(table.shape[1])), fill, dtype=torch.float32)
    rows[:, : table.shape[1]] = table.detach()
    return rows


def longest_first(starts: Tensor) -> Tensor:
    """The order in which to launch documents, so that a long one does not end up running alone."""
    return starts.diff().argsort(descending=True)
