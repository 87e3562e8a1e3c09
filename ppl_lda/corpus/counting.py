"""Count matrices whose columns have names."""

import zlib
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from ppl_lda.corpus.store.mapped import is_mapped, row_blocks, temporary_matrix

_TOKENS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class WordCounts:
    """A documents-by-words matrix and the word of each column.

    What is made from a mapped matrix is mapped too, in `folder` or else among the temporary files.
    """

    counts: csr_matrix
    words: tuple[str, ...]
    folder: Path | None = None

    @classmethod
    def of(cls, token_lists: Iterable[Iterable[str]]) -> Self:
        """Columns are in order of first use."""
        column_of: dict[str, int] = defaultdict(count().__next__)
        return cls(tally(token_lists, column_of), words_of(column_of))

    def in_vocabulary(self, vocabulary: Sequence[str]) -> csr_matrix:
        """The counts with one column per word of `vocabulary`; other words are dropped."""
        column_of = {word: column for column, word in enumerate(vocabulary)}
        targets = np.array([column_of.get(word, -1) for word in self.words], dtype=np.int64)
        sources = np.flatnonzero(targets >= 0)
        entries = (np.ones_like(sources), (sources, targets[sources]))
        moves = csr_matrix(entries, shape=(len(self.words), len(vocabulary)), dtype=np.int64)

        def moved(counts: csr_matrix) -> csr_matrix:
            counts = counts @ moves
            counts.sort_indices()
            return counts

        if is_mapped(self.counts):
            return temporary_matrix(map(moved, row_blocks(self.counts)), self.folder)
        return moved(self.counts)

    def document_frequencies(self) -> np.ndarray:
        return np.asarray(sum(block.getnnz(axis=0) for block in row_blocks(self.counts)))

    def totals(self) -> np.ndarray:
        return word_totals(self.counts)


def tally(token_lists: Iterable[Iterable[str]], column_of: dict[str, int]) -> csr_matrix:
    """Count the tokens, holding a block of them at a time. `column_of` must give each new word the next column.

    SciPy adds up a whole block's repeats, since a Counter for each short document costs more than cutting its text.
    """
    columns = array("i")
    values = array("q")
    ends = array("q", [0])
    for token_columns, token_ends in _token_blocks(token_lists, column_of):
        ones = np.ones(len(token_columns), np.int64)
        shape = len(token_ends) - 1, len(column_of)
        block = csr_matrix((ones, np.array(token_columns, np.intc), token_ends), shape)
        block.sum_duplicates()
        ends.frombytes((block.indptr[1:].astype(np.int64) + len(columns)).tobytes())
        columns.frombytes(block.indices.astype(np.intc).tobytes())
        values.frombytes(block.data.tobytes())
    shape = len(ends) - 1, len(column_of)
    return csr_matrix((values, columns, ends), shape, dtype=np.int64)


def _token_blocks(
    token_lists: Iterable[Iterable[str]], column_of: dict[str, int]
) -> Iterator[tuple[list[int], list[int]]]:
    """For each run of whole documents, its tokens' columns, and 0 followed by each document's end among them."""
    columns: list[int] = []
    ends = [0]
    for tokens in token_lists:
        columns += map(column_of.__getitem__, tokens)
        ends.append(len(columns))
        if len(columns) >= _TOKENS_AT_ONCE:
            yield columns, ends
            columns = []
            ends = [0]
    yield columns, ends


def words_of(tokens: Collection[str]) -> tuple[str, ...]:
    for word in tokens:
        if not isinstance(word, str):
            raise TypeError(f"Tokens must be strings, but one is {word!r}. For numbers, use Corpus.from_counts.")
    return tuple(map(str, tokens))


def word_totals(counts: csr_matrix) -> np.ndarray:
    zeros = np.zeros(counts.shape[1], counts.dtype)
    return sum((block.sum(0).A1 for block in row_blocks(counts)), zeros)


def checksum(counts: csr_matrix) -> int:
    """It tells one matrix from another, and from the same with its rows in another order."""
    total = 0
    for block in row_blocks(counts):
        for part in (block.indptr, block.indices, block.data):
            total = zlib.crc32(part.astype("<i8").data, total)
    return total
