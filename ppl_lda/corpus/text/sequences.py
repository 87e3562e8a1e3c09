"""A corpus's tokens in order, as numbers, so that stems and phrases can be learned with one reading of the text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import IO

import numpy as np

from ppl_lda.corpus.counting import words_of
from ppl_lda.corpus.text.tokenising import BREAK

# The first numbers are marks: 0 is BREAK.
SEGMENT_END = 1
DOCUMENT_END = 2
N_MARKS = 3

_TOKENS_AT_ONCE = 2**18


class Sequences:
    """Blocks of whole documents, kept in `file`, which may be in memory. Each segment ends with one mark."""

    def __init__(self, documents: Iterable[Iterable[Iterable[str]]], file: IO[bytes]) -> None:
        self._file = file
        self._sizes: list[int] = []
        self.n_documents = 0
        number_of: dict[str, int] = defaultdict(count(N_MARKS).__next__, {BREAK: 0})
        block: list[int] = []
        for segments in documents:
            for tokens in segments or [()]:
                block += map(number_of.__getitem__, tokens)
                block.append(SEGMENT_END)
            block[-1] = DOCUMENT_END
            self.n_documents += 1
            if len(block) >= _TOKENS_AT_ONCE:
                self._write(block)
                block = []
        if block:
            self._write(block)
        self.words = (BREAK,) * (N_MARKS - 1) + words_of(number_of)

    def __iter__(self) -> Iterator[np.ndarray]:
        self._file.seek(0)
        for size in self._sizes:
            yield np.frombuffer(self._file.read(size), np.int32).astype(np.intp)

    def uses(self) -> np.ndarray:
        """How often each word occurs. The marks have 0."""
        uses = np.zeros(len(self.words), np.int64)
        for block in self:
            np.add.at(uses, block, 1)
        uses[:N_MARKS] = 0
        return uses

    def _write(self, block: list[int]) -> None:
        self._sizes.append(self._file.write(np.fromiter(block, np.int32, len(block)).data))
