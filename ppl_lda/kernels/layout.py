"""Memory layouts that the backends share."""

from torch import Tensor

LANES = 16


def padded(size: int) -> int:
    """Round up to a whole number of vectors."""
    return -(-size // LANES) * LANES


def word_major(table: Tensor) -> Tensor:
    """The same table, whose last axis is the words', stored so that each word's entries are adjacent."""
    return table.movedim(-1, 0).contiguous().movedim(0, -1)


def stored_like(table: Tensor, other: Tensor) -> Tensor:
    """Word-major if the other is, since an operation on tables that are stored differently is several times slower."""
    return word_major(table) if other.stride(-1) > 1 else table


def unbroadcast(table: Tensor) -> Tensor:
    """Undo `expand`: each repeated axis shrinks to length one."""
    return table[tuple(slice(None) if stride else slice(1) for stride in table.stride())]
