"""Segments: the sentences, or other pieces, into which each document's counts divide."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import block_diag, csr_matrix

from ppl_lda.corpus.counting import WordCounts
from ppl_lda.wording import counted


@dataclass(frozen=True, eq=False)
class Segments:
    """Attributes:
    counts: segments by words, in the documents' order. A document's segments add up to its row of the corpus.
    starts: document d owns the segments `starts[d]:starts[d + 1]`.
    unfiltered: the same, in the words of the corpus's `unfiltered`.
    """

    counts: csr_matrix
    starts: np.ndarray
    unfiltered: "Segments | None" = None

    @classmethod
    def of(cls, counts: csr_matrix, document: np.ndarray, n_documents: int) -> Self:
        """From each segment's document, in any order. Segments with no words are left out."""
        kept = np.flatnonzero(counts.getnnz(1))
        kept = kept[np.argsort(document[kept], kind="stable")]
        return cls(counts[kept], document[kept].searchsorted(np.arange(n_documents + 1)))

    @classmethod
    def whole(cls, counts: csr_matrix) -> Self:
        """Each document as one segment."""
        return cls.of(counts, np.arange(counts.shape[0]), counts.shape[0])

    @classmethod
    def side_by_side(cls, parts: Sequence["Segments"]) -> Self:
        """Of the same documents, with the parts' words end to end."""
        counts = block_diag([part.counts for part in parts], "csr", np.int64)
        return cls.of(counts, np.concatenate([part.document for part in parts]), parts[0].n_documents)

    @property
    def n_documents(self) -> int:
        return len(self.starts) - 1

    @property
    def document(self) -> np.ndarray:
        """Each segment's document, as a row of the corpus."""
        return np.repeat(np.arange(self.n_documents), np.diff(self.starts))

    def __len__(self) -> int:
        return self.counts.shape[0]

    def __repr__(self) -> str:
        return f"Segments({len(self):,} in {counted(self.n_documents, 'document')})"

    def of_documents(self, rows: np.ndarray) -> "Segments":
        sizes = self.starts[rows + 1] - self.starts[rows]
        starts = np.r_[0, np.cumsum(sizes)]
        own = np.repeat(self.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        unfiltered = None if self.unfiltered is None else self.unfiltered.of_documents(rows)
        return Segments(self.counts[own], starts, unfiltered)

    def by_document(self) -> csr_matrix:
        ones = np.ones(len(self), np.int64)
        owned = csr_matrix((ones, np.arange(len(self)), self.starts), (self.n_documents, len(self)))
        counts = owned @ self.counts
        counts.sort_indices()
        return counts

    def with_counts(self, counts: csr_matrix) -> "Segments":
        """Other counts for the same segments, less those that they leave empty."""
        return Segments.of(counts, self.document, self.n_documents)

    def in_vocabulary(self, words: tuple[str, ...], vocabulary: Sequence[str]) -> "Segments":
        """`words` names the columns that it has now."""
        return self.with_counts(WordCounts(self.counts, words).in_vocabulary(vocabulary))

    def filtered(self, words: tuple[str, ...], vocabulary: Sequence[str]) -> "Segments":
        """`in_vocabulary`, remembering the words that are dropped."""
        return replace(self.in_vocabulary(words, vocabulary), unfiltered=self)


def count_segments(documents: Iterable[Iterable[Iterable[str]]]) -> tuple[WordCounts, Segments]:
    """The counts of documents that are lists of lists of tokens: by document, and by segment in the same columns."""
    sizes = []

    def token_lists() -> Iterator[Iterable[str]]:
        for position, document in enumerate(documents):
            segments = as_segments(position, document)
            sizes.append(len(segments))
            yield from segments

    found = WordCounts.of(token_lists())
    segments = Segments.of(found.counts, np.repeat(np.arange(len(sizes)), sizes), len(sizes))
    return WordCounts(segments.by_document(), found.words), segments


def is_nested(document: Any) -> bool:
    """Whether it is a list of lists, and not of tokens."""
    lists = list | tuple | np.ndarray
    return isinstance(document, lists) and len(document) > 0 and isinstance(document[0], lists)


def as_segments(position: int, document: Iterable[Any]) -> list[Iterable[str]]:
    segments = list(document)
    for segment in segments:
        if isinstance(segment, str | Mapping) or not isinstance(segment, Iterable):
            raise TypeError(
                f"Document {position} holds {segment!r:.40}, which is not a segment. With segments, each document "
                "is a list of lists of tokens, such as [['cats', 'purr'], ['dogs', 'bark']]."
            )
    return segments
