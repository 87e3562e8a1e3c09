"""The documents that one rank works on, and where the tables with a row per document are kept."""

import math
import mmap
import os
import tempfile
from collections.abc import Iterator, Sequence
from itertools import pairwise
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from ppl_lda.corpus import Corpus
from ppl_lda.ranks import Ranks

_ROWS_AT_ONCE = 2**12
_mapped: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()


class Shard:
    """Every rank sees the whole corpus, and a table has all its rows. Only a rank's own `rows` are kept current."""

    def __init__(self, corpus: Corpus, ranks: Ranks, device: torch.device) -> None:
        if len(corpus) < ranks.size > 1:
            raise ValueError(f"There are {ranks.size} ranks for {len(corpus)} documents. Use fewer ranks.")
        self.ranks, self.device, self.on_disk = ranks, device, corpus.on_disk
        starts, cuts = corpus.counts.indptr, [0]
        for rank in range(1, ranks.size):
            even = starts.searchsorted(starts.dtype.type(int(starts[-1]) * rank // ranks.size))
            cuts.append(int(np.clip(even, cuts[-1] + 1, len(corpus) - ranks.size + rank)))
        self.every = [slice(*ends) for ends in pairwise([*cuts, len(corpus)])]
        self.rows = self.every[ranks.rank]

    def zeros(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """On disk if the corpus is, and otherwise on the device."""
        return mapped_zeros(shape, dtype) if self.on_disk else torch.zeros(shape, dtype=dtype, device=self.device)

    def gather(self, table: Tensor) -> Tensor:
        """Bring the other ranks' rows up to date, in place."""
        for rank, rows in enumerate(self.every):
            self.ranks.copy_from(rank, table[rows])
        return table

    def permutation(self, random: np.random.Generator) -> np.ndarray:
        """Of all the documents."""
        size = self.every[-1].stop
        order = torch.arange(size, out=mapped_zeros([size], torch.int64)).numpy() if self.on_disk else np.arange(size)
        random.shuffle(order)
        return order


def blocks(rows: slice) -> Iterator[slice]:
    return (
        slice(start, min(start + _ROWS_AT_ONCE, rows.stop)) for start in range(rows.start, rows.stop, _ROWS_AT_ONCE)
    )


def mapped_zeros(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """In a temporary file with no name, whose room is given back with the tensor, or if the process is killed."""
    n_bytes = max(math.prod(shape), 1) * dtype.itemsize
    with tempfile.TemporaryFile() as file:
        try:
            file.truncate(n_bytes)
            # Writing to a mapped page on a full disk would kill the process, so the room is claimed first.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, n_bytes)
        except OSError as error:
            raise OSError(
                f"{tempfile.gettempdir()} has no room for {n_bytes / 1e9:,.2f} GB of the documents' state "
                f"({error.strerror}). Set TMPDIR to a folder on a larger disk."
            ) from None
        pages = mmap.mmap(file.fileno(), n_bytes)
    # A batch writes scattered rows. Without this, each may send megabytes back to the disk.
    if hasattr(mmap, "MADV_RANDOM"):
        pages.madvise(mmap.MADV_RANDOM)
    table = torch.frombuffer(pages, dtype=dtype)
    _mapped[table.data_ptr()] = pages
    return table[: math.prod(shape)].view(*shape)


def is_mapped(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.untyped_storage().data_ptr() in _mapped


def copy_of(tensor: Tensor) -> Tensor:
    """One that is on disk stays there."""
    return mapped_zeros(tensor.shape, tensor.dtype).copy_(tensor) if is_mapped(tensor) else tensor.clone()
