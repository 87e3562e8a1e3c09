"""The form in which kernels take a corpus."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor


class Units(NamedTuple):
    """Runs of pairs: whole documents, or their segments.

    Attributes:
        starts: unit u owns the pairs `starts[u]:starts[u + 1]`.
        of_pair: each pair's unit.
        document: each unit's document.
    """

    starts: Tensor
    of_pair: Tensor
    document: Tensor


@dataclass(frozen=True)
class Pairs:
    """Distinct (document, word) pairs, sorted by document and then by word.

    Document d owns the pairs `starts[d]:starts[d + 1]`. With `segments`, they are distinct (segment, word) pairs,
    sorted by document, segment and word. `field` has each pair's field, if the corpus has fields.
    """

    starts: Tensor
    document: Tensor
    word: Tensor
    count: Tensor
    n_words: int
    field: Tensor | None = None
    segments: Units | None = None

    @classmethod
    def from_counts(cls, counts: csr_matrix, device: torch.device | None = None) -> "Pairs":
        return cls._of_arrays(counts.indptr, counts.indices, counts.data, counts.shape[1], device)

    @classmethod
    def of_rows(cls, counts: csr_matrix, rows: np.ndarray, device: torch.device | None = None) -> "Pairs":
        """As from `counts[rows]`, whose checks would take longer than a minibatch's copy."""
        firsts = counts.indptr[rows]
        sizes = counts.indptr[rows + 1] - firsts
        starts = np.concatenate([[0], sizes.cumsum()])
        entries = np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(sizes)
        return cls._of_arrays(starts, counts.indices.take(entries), counts.data.take(entries), counts.shape[1], device)

    @classmethod
    def _of_arrays(cls, starts: np.ndarray, word: np.ndarray, count: np.ndarray, n_words: int, device: Any) -> "Pairs":
        document = np.arange(len(starts) - 1, dtype=np.int64).repeat(starts[1:] - starts[:-1])
        # The E-step and the bound also take fractional weights, which the scikit-learn adapter passes on.
        is_whole = count.dtype.kind != "f" or not (count % 1).any()
        return cls(
            starts=torch.as_tensor(starts.astype(np.int64), device=device),
            document=torch.as_tensor(document, device=device),
            word=torch.as_tensor(word.astype(np.int64), device=device),
            count=torch.as_tensor(count.astype(np.int64 if is_whole else float), device=device),
            n_words=n_words,
        )

    @classmethod
    def from_segments(cls, counts: csr_matrix, starts: np.ndarray, device: torch.device | None = None) -> "Pairs":
        """`counts` is segments x words, and document d owns the segments `starts[d]:starts[d + 1]`."""
        pairs = cls.from_counts(counts, device)
        first = torch.as_tensor(starts.astype(np.int64), device=device)
        document = torch.as_tensor(np.repeat(np.arange(len(starts) - 1), np.diff(starts)), device=device)
        segments = Units(pairs.starts, pairs.document, document)
        return replace(pairs, starts=pairs.starts[first], document=document[segments.of_pair], segments=segments)

    def as_matrix(self) -> csr_matrix:
        """Documents x words."""
        arrays = (part.cpu().numpy() for part in (self.count, self.word, self.starts))
        matrix = csr_matrix(tuple(arrays), (self.n_documents, self.n_words), copy=self.segments is not None)
        if self.segments:
            matrix.sum_duplicates()
        return matrix

    def by_token(self) -> "Pairs":
        """With a pair for each token."""
        document = self.document.repeat_interleave(self.count)
        word = self.word.repeat_interleave(self.count)
        field = None if self.field is None else self.field.repeat_interleave(self.count)
        segments = self.segments and Units(
            self.tokens_before(self.segments.starts),
            self.segments.of_pair.repeat_interleave(self.count),
            self.segments.document,
        )
        return Pairs(self.token_starts, document, word, torch.ones_like(word), self.n_words, field, segments)

    def tokens_before(self, positions: Tensor) -> Tensor:
        """How many tokens come before the pair at each of these positions."""
        return torch.cat([self.count.new_zeros(1), self.count.cumsum(0)])[positions]

    @property
    def documents(self) -> Units:
        return Units(self.starts, self.document, torch.arange(self.n_documents, device=self.starts.device))

    @property
    def n_documents(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Tensor:
        """Tokens per document."""
        return self.tokens_before(self.starts).diff()

    @property
    def token_starts(self) -> Tensor:
        """As `starts`, but counted in tokens."""
        return torch.cat([self.starts[:1], self.lengths.cumsum(0)])
