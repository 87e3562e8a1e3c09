"""The documents that `simulate` fills: everything about their tokens but the words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_matrix

from ppl_lda.checks import whole_number
from ppl_lda.corpus import Corpus, Pipeline
from ppl_lda.corpus.fields import field_mask
from ppl_lda.corpus.pipeline import FIELD_MARK, check_field_names
from ppl_lda.corpus.segments import Segments
from ppl_lda.kernels.pairs import Pairs, Units
from ppl_lda.ppl import Batch
from ppl_lda.ppl.isolation import plain_torch

# For a model that needs fields or segments, if none are asked for.
_FIELDS = ("a", "b")
SEGMENT_LENGTH = 5


@dataclass(frozen=True)
class Blanks:
    """A document's tokens are shared evenly among the fields, and then cut into segments of `segment_length`."""

    lengths: np.ndarray
    words: tuple[str, ...]
    metadata: pd.DataFrame
    named_words: bool
    fields: tuple[str, ...] = ()
    segment_length: int | None = None

    def with_fields(self, names: Sequence[str] | None = None) -> "Blanks":
        """Words that are all spelled "field:word" keep their fields. Any others are shared evenly among them."""
        owners = [word.partition(FIELD_MARK)[0] if FIELD_MARK in word else "" for word in self.words]
        if isinstance(names, str | int):
            raise TypeError(f"fields must be a list of names, such as ['en', 'de'], not {names!r}.")
        if names is None:
            names = list(dict.fromkeys(owners)) if all(owners) else _FIELDS
        names = tuple(names)
        check_field_names(names)
        if set(owners) == set(names):
            if owners != sorted(owners, key=names.index):
                raise ValueError(f"The vocabulary must have its words field by field, in the order {list(names)}.")
            return replace(self, fields=names)
        n_words = len(self.words)
        if n_words < len(names):
            raise ValueError(f"Each of the {len(names)} fields needs a word, and there are {n_words}.")
        words = (f"{names[at * len(names) // n_words]}{FIELD_MARK}{word}" for at, word in enumerate(self.words))
        return replace(self, words=tuple(words), fields=names, named_words=True)

    def with_segments(self, length: int = SEGMENT_LENGTH) -> "Blanks":
        return replace(self, segment_length=whole_number("segment_length", length))

    @plain_torch()
    def batch(self) -> Batch:
        document = torch.as_tensor(self._document)
        starts = torch.as_tensor(self._starts)
        pairs = Pairs(starts, document, torch.zeros_like(document), torch.ones_like(document), len(self.words))
        mask = None
        if self.fields:
            pairs = replace(pairs, field=torch.as_tensor(self._field))
            mask = torch.as_tensor(field_mask(self.words, self.fields))
        if self.segment_length:
            firsts = np.flatnonzero(self._begins_segment)
            parts = np.r_[firsts, len(document)], self._begins_segment.cumsum() - 1, self._document[firsts]
            pairs = replace(pairs, segments=Units._make(map(torch.as_tensor, parts)))
        return Batch(torch.arange(len(self.lengths)), pairs, self.metadata, self.words, field_mask=mask)

    def corpus(self, drawn: np.ndarray | None = None) -> Corpus:
        """With each token's word, or else empty."""
        pipeline = Pipeline(fields=tuple((name, None) for name in self.fields)) if self.fields else None
        if drawn is None:
            empty = csr_matrix((len(self.lengths), len(self.words)), dtype=int)
            return Corpus(empty, self.words, self.metadata, pipeline)
        counts = self._tally(self._document, len(self.lengths), drawn)
        corpus = Corpus.from_counts(counts, self.words if self.named_words else None, self.metadata)
        segments = None
        if self.segment_length:
            begins = self._begins_segment
            by_segment = self._tally(begins.cumsum() - 1, begins.sum(), drawn)
            segments = Segments.of(by_segment, self._document[begins], len(self.lengths))
        return replace(corpus, pipeline=pipeline, segments=segments)

    def _tally(self, row: np.ndarray, n_rows: int, word: np.ndarray) -> csr_matrix:
        return csr_matrix((np.ones_like(word), (row, word)), (n_rows, len(self.words)))

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.r_[0, np.cumsum(self.lengths)]

    @cached_property
    def _document(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def _field(self) -> np.ndarray:
        position = np.arange(len(self._document)) - self._starts[self._document]
        return position * len(self.fields) // self.lengths[self._document]

    @cached_property
    def _begins_segment(self) -> np.ndarray:
        """No segment spans two fields."""
        run = self._document * max(len(self.fields), 1) + self._field
        return (np.arange(len(run)) - run.searchsorted(run)) % self.segment_length == 0
