"""A count matrix as three flat files, written a block of rows at a time and read by mapping them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from scipy.sparse import csr_matrix

PAIRS_AT_ONCE = 2**20
ROWS_AT_ONCE = 2**16
# SciPy needs one type for the starts and the words. It is 32 bits while those can count the pairs.
_MOST_NARROW_PAIRS = 2**31 - 1


def files_of(stem: Path) -> list[Path]:
    return [stem.with_suffix(suffix) for suffix in (".starts", ".words", ".counts")]


def write_matrix(stem: Path, blocks: Iterable[csr_matrix]) -> csr_matrix:
    """The blocks one below the other, as wide as the widest."""
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("w+b")) for path in files_of(stem)]
        return _map(files, _write(files, blocks))


def temporary_matrix(blocks: Iterable[csr_matrix], folder: Path | None = None) -> csr_matrix:
    """The system deletes its files once they are no longer mapped."""
    with TemporaryFile(dir=folder) as starts, TemporaryFile(dir=folder) as words, TemporaryFile(dir=folder) as counts:
        files = [starts, words, counts]
        return _map(files, _write(files, blocks))


def map_matrix(stem: Path, shape: tuple[int, int]) -> csr_matrix:
    with ExitStack() as stack:
        return _map([stack.enter_context(path.open("rb")) for path in files_of(stem)], shape)


def is_mapped(counts: csr_matrix) -> bool:
    return isinstance(counts.indptr.base, np.memmap)


def row_blocks(counts: csr_matrix) -> Iterator[csr_matrix]:
    """Copies of consecutive rows, each small enough to work on."""
    n_rows = counts.shape[0]
    first_pairs = np.arange(0, counts.nnz, PAIRS_AT_ONCE, dtype=counts.indptr.dtype)
    by_pairs = counts.indptr.searchsorted(first_pairs).tolist()
    cuts = sorted({*by_pairs, *range(0, n_rows, ROWS_AT_ONCE), n_rows})
    return (counts[first:last] for first, last in pairwise(cuts))


def append(path: Path, array: np.ndarray) -> None:
    with path.open("ab") as file:
        file.write(np.ascontiguousarray(array).data)


def map_array(path: Path) -> np.ndarray:
    if not path.exists():
        return np.empty(0, "<i8")
    with path.open("rb") as file:
        return _map_file(file, "<i8")


def _write(files: Sequence[IO[bytes]], blocks: Iterable[csr_matrix]) -> tuple[int, int]:
    """Returns the shape."""
    starts, words, counts = files
    kind = "<i4"
    n_pairs = n_rows = n_columns = 0
    starts.write(np.zeros(1, kind).data)
    for block in blocks:
        if kind == "<i4" and n_pairs + block.nnz > _MOST_NARROW_PAIRS:
            kind = "<i8"
            _widen(starts)
            _widen(words)
        starts.write((block.indptr[1:].astype(kind) + n_pairs).data)
        words.write(block.indices.astype(kind).data)
        counts.write(block.data.astype("<i8").data)
        n_pairs += block.nnz
        n_rows += block.shape[0]
        n_columns = max(n_columns, block.shape[1])
    return n_rows, n_columns


def _widen(file: IO[bytes]) -> None:
    """From 32 bits to 64, in place. It goes backwards, so that nothing is overwritten before it is read."""
    size = _size(file) // 4
    for first in reversed(range(0, size, PAIRS_AT_ONCE)):
        file.seek(4 * first)
        narrow = np.frombuffer(file.read(4 * min(PAIRS_AT_ONCE, size - first)), "<i4")
        file.seek(8 * first)
        file.write(narrow.astype("<i8").data)
    file.seek(0, os.SEEK_END)


def _map(files: Sequence[IO[bytes]], shape: tuple[int, int]) -> csr_matrix:
    starts, words, counts = files
    kind = "<i8" if _size(starts) == 8 * (shape[0] + 1) else "<i4"
    matrix = csr_matrix(shape, dtype=np.int64)  # the constructor might copy the arrays
    matrix.indptr = _map_file(starts, kind)
    matrix.indices = _map_file(words, kind)
    matrix.data = _map_file(counts, "<i8")
    return matrix


def _map_file(file: IO[bytes], kind: str) -> np.ndarray:
    """Read-only. An empty file cannot be mapped."""
    return np.asarray(np.memmap(file, kind, "r")) if _size(file) else np.empty(0, kind)


def _size(file: IO[bytes]) -> int:
    file.flush()
    return file.seek(0, os.SEEK_END)
