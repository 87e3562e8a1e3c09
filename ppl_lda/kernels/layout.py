"""Memory layouts that the backends share."""

from torch import Tensor

LANES = 16


def padded(size: int) -> int:
    """Round up to a whole number of vectors."""
    return -(-size // LANES) * LANES


def word_major(table: Tensor) -> Tensor:
    """The same K x V table, stored so that each word's K entries are adjacent."""
    return table.T.contiguous().T


def unbroadcast(table: Tensor) -> Tensor:
    """Undo `expand`: each repeated axis shrinks to length one."""
    return table[tuple(slice(None) if stride else slice(1) for stride in table.stride())]
