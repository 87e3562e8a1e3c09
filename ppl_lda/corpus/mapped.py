"""A count matrix as three flat files, written a block of rows at a time and read by mapping them."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import csr_matrix

PAIRS_AT_ONCE, ROWS_AT_ONCE = 2**20, 2**16
# SciPy needs one type for the starts and the words. It is 32 bits while those can count the pairs.
_MOST_NARROW_PAIRS = 2**31 - 1


def files_of(stem: Path) -> list[Path]:
    return [stem.with_suffix(suffix) for suffix in (".starts", ".words", ".counts")]


def write_matrix(stem: Path, blocks: Iterable[csr_matrix]) -> csr_matrix:
    """The blocks one below the other, as wide as the widest."""
    (starts, words, counts), kind, n_pairs, shape = files_of(stem), "<i4", 0, (0, 0)
    append(starts, np.zeros(1, kind))
    for block in blocks:
        if kind == "<i4" and n_pairs + block.nnz > _MOST_NARROW_PAIRS:
            kind = "<i8"
            _widen(starts)
            _widen(words)
        append(starts, block.indptr[1:].astype(kind) + n_pairs)
        append(words, block.indices.astype(kind))
        append(counts, block.data.astype("<i8"))
        n_pairs, shape = n_pairs + block.nnz, (shape[0] + block.shape[0], max(shape[1], block.shape[1]))
    return map_matrix(stem, shape)


def temporary_matrix(blocks: Iterable[csr_matrix], folder: Path | None = None) -> csr_matrix:
    """Its files have no names, and their room is given back with it."""
    with TemporaryDirectory(dir=folder) as own:
        return write_matrix(Path(own, "counts"), blocks)


def map_matrix(stem: Path, shape: tuple[int, int]) -> csr_matrix:
    starts, words, counts = files_of(stem)
    matrix, kind = csr_matrix(shape, dtype=np.int64), "<i8" if starts.stat().st_size == 8 * (shape[0] + 1) else "<i4"
    # The constructor might copy them.
    matrix.indptr, matrix.indices, matrix.data = map_array(starts, kind), map_array(words, kind), map_array(counts)
    return matrix


def is_mapped(counts: csr_matrix) -> bool:
    return isinstance(counts.indptr.base, np.memmap)


def row_blocks(counts: csr_matrix) -> Iterator[csr_matrix]:
    """Copies of consecutive rows, each small enough to work on."""
    cuts = counts.indptr.searchsorted(np.arange(0, counts.nnz, PAIRS_AT_ONCE, dtype=counts.indptr.dtype)).tolist()
    cuts = sorted({*cuts, *range(0, counts.shape[0], ROWS_AT_ONCE), counts.shape[0]})
    return (counts[first:last] for first, last in pairwise(cuts))


def append(path: Path, array: np.ndarray) -> None:
    with path.open("ab") as file:
        file.write(np.ascontiguousarray(array).data)


def map_array(path: Path, kind: str = "<i8") -> np.ndarray:
    """Read-only. An empty file cannot be mapped."""
    return np.asarray(np.memmap(path, kind, "r")) if path.exists() and path.stat().st_size else np.empty(0, kind)


def _widen(path: Path) -> None:
    narrow = map_array(path, "<i4")
    (wide := path.with_suffix(".wide")).touch()
    for start in range(0, len(narrow), PAIRS_AT_ONCE):
        append(wide, narrow[start : start + PAIRS_AT_ONCE].astype("<i8"))
    wide.replace(path)
