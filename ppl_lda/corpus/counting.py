"""Count matrices whose columns have names."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False)
class WordCounts:
    """A documents-by-words matrix and the word of each column."""

    counts: csr_matrix
    words: tuple[str, ...]

    @classmethod
    def of(cls, token_lists: Iterable[Iterable[str]]) -> Self:
        """Count the tokens, holding one document's at a time. Columns are in order of first use."""
        column_of: dict[str, int] = defaultdict(count().__next__)
        columns, values, ends = array("i"), array("q"), array("q", [0])
        for tokens in token_lists:
            tally = Counter(tokens)
            columns.extend(map(column_of.__getitem__, tally))
            values.extend(tally.values())
            ends.append(len(columns))
        for word in column_of:
            if not isinstance(word, str):
                raise TypeError(f"Tokens must be strings, but one is {word!r}. For numbers, use Corpus.from_counts.")
        counts = csr_matrix((values, columns, ends), shape=(len(ends) - 1, len(column_of)), dtype=np.int64)
        return cls(counts, tuple(map(str, column_of)))

    def in_vocabulary(self, vocabulary: Sequence[str]) -> csr_matrix:
        """The counts with one column per word of `vocabulary`; other words are dropped."""
        column_of = {word: column for column, word in enumerate(vocabulary)}
        targets = np.array([column_of.get(word, -1) for word in self.words], dtype=np.int64)
        sources = np.flatnonzero(targets >= 0)
        moves = (np.ones_like(sources), (sources, targets[sources]))
        counts = self.counts @ csr_matrix(moves, shape=(len(self.words), len(vocabulary)), dtype=np.int64)
        counts.sort_indices()
        return counts

    def document_frequencies(self) -> np.ndarray:
        return self.counts.getnnz(axis=0)

    def totals(self) -> np.ndarray:
        return np.asarray(self.counts.sum(axis=0)).ravel()
