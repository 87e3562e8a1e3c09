"""Tables with a row per document, mapped from temporary files."""

import math
import mmap
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from ppl_lda.graph import read_structure
from ppl_lda.models.base import TopicModel
from ppl_lda.ppl import Batch, Parameters

_ROWS_AT_ONCE = 2**12
_mapped: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()


def blocks(rows: slice) -> Iterator[slice]:
    for start in range(rows.start, rows.stop, _ROWS_AT_ONCE):
        yield slice(start, min(start + _ROWS_AT_ONCE, rows.stop))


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


def initial_tables(model: TopicModel, first: Batch, given: dict[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
    """The documents' parameters that are not `given`. `first` is a batch of the first document.

    A guide makes all their rows in one call, so it is run for each block, and told that the block is the corpus.
    """
    tables: dict[str, Tensor] = {}
    shared = dict(given)
    for rows in blocks(slice(0, first.corpus_size)):
        batch = replace(first, corpus_metadata=first.corpus_metadata.iloc[rows], memo={})
        with Parameters(shared, batch, model):
            structure = read_structure(model.model, model.guide, batch)
        if not (missing := structure.local_params - given.keys()):
            break
        for name in sorted(missing):
            block = shared.pop(name)
            is_table = name in (table.param for table in structure.local_tables)
            if name not in tables:
                shape = [first.corpus_size, *block.shape[1:]]
                tables[name] = mapped_zeros(shape, dtype if is_table else block.dtype)
            tables[name][rows] = (block[rows] if len(block) == first.corpus_size else block).cpu()
    return tables
