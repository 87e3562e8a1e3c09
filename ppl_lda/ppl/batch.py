"""Batch: the documents that one call of a model or guide sees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from dataclasses import field as attribute
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyro
import torch
from pyro.distributions import Unit
from pyro.poutine.enum_messenger import EnumMessenger
from pyro.poutine.indep_messenger import CondIndepStackFrame
from pyro.poutine.replay_messenger import ReplayMessenger
from pyro.poutine.runtime import _PYRO_STACK
from scipy.sparse import csr_matrix
from torch import Tensor

from ppl_lda.checks import one_of, whole_number
from ppl_lda.kernels.pairs import Pairs, Units
from ppl_lda.ppl.allocation import check_tokens
from ppl_lda.ppl.means import document_mean
from ppl_lda.ppl.memo import remembered

DOCUMENTS = "documents"
SEGMENTS = "segments"
TOKENS = "tokens"

_NO_FIELDS = (
    "The model needs fields, and these documents have none. "
    "Read them with fields=['en', 'de'] (--fields en,de), or join corpora with Corpus.from_fields."
)
_NO_SEGMENTS = (
    "The model needs segments, and these documents have none. Read their text with segments='sentences' "
    "(--segments sentences), or give each as a list of lists of tokens, with segments='given'."
)


class NoFields(ValueError):
    """The model asked a batch for fields that it lacks."""


class NoSegments(ValueError):
    """The model asked a batch for segments that it lacks."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Some documents of a corpus, as (document, word) pairs: one for each token, or distinct ones with counts.

    Attributes:
        ids: the documents' rows in the corpus, ascending.
        document, word, count: per pair, its document's position in `ids`, its word, and how often it occurs.
        memo: what `per_document` has computed, shared by the batches of one fit.
        field_mask: `field_words`, or None if the corpus has no fields.
    """

    ids: Tensor
    pairs: Pairs
    corpus_metadata: pd.DataFrame
    vocabulary: Sequence[str] = ()
    memo: dict[Any, Tensor] = attribute(default_factory=dict)
    field_mask: Tensor | None = None

    @classmethod
    def of(cls, counts: csr_matrix, metadata: pd.DataFrame, rows: Any = None, device: Any = None) -> Self:
        ids = cls.sorted_rows(counts.shape[0], rows)
        is_whole = len(ids) == counts.shape[0]
        pairs = Pairs.from_counts(counts, device) if is_whole else Pairs.of_rows(counts, ids, device)
        return cls(torch.as_tensor(ids, device=device), pairs, metadata)

    @staticmethod
    def sorted_rows(n_documents: int, rows: Any) -> np.ndarray:
        every = range(n_documents)
        # Pyro reads a subsample of full size as every row in order, so the rows are sorted.
        ids = np.sort(np.ravel(every if rows is None else every[rows] if isinstance(rows, slice) else rows))
        if ids.dtype.kind not in "iu" or not len(ids) or ids[0] < 0 or ids[-1] >= len(every) or not np.diff(ids).all():
            raise ValueError(f"A batch takes one or more distinct rows, from 0 to {len(every) - 1}.")
        return ids.astype(np.int64)

    def with_fields(self, field_words: np.ndarray) -> Self:
        """Each pair gets the field of its word."""
        device = self.ids.device
        field = torch.as_tensor(field_words.argmax(0), device=device)[self.word]
        return replace(
            self, pairs=replace(self.pairs, field=field), field_mask=torch.tensor(field_words, device=device)
        )

    def by_token(self) -> Self:
        """With a pair for each token. Stock Pyro needs that, since it reads a count as a power on one draw."""
        check_tokens("a batch", int(self.count.sum()), "Pass distinct=True, or fewer rows.")
        batch = replace(self, pairs=self.pairs.by_token())
        vars(batch)["distinct_pairs"] = self.pairs
        # Pyro sums a site out in the model only if its scale is one number.
        vars(batch)["weight"] = torch.tensor(self.scale, dtype=torch.float64, device=self.ids.device)
        return batch

    @cached_property
    def distinct_pairs(self) -> Pairs:
        """What the kernels take."""
        return self.pairs

    @property
    def corpus_size(self) -> int:
        """The number of documents in the whole corpus."""
        return len(self.corpus_metadata)

    @property
    def n_words(self) -> int:
        """The size of the vocabulary."""
        return self.pairs.n_words

    @property
    def document(self) -> Tensor:
        """For each entry, its document's position in the batch."""
        return self.pairs.document

    @property
    def word(self) -> Tensor:
        """For each entry, its word's place in the vocabulary."""
        return self.pairs.word

    @property
    def count(self) -> Tensor:
        """For each entry, the number of tokens that it stands for."""
        return self.pairs.count

    @property
    def field(self) -> Tensor:
        """Each pair's field. It is given, as the pair's document is, and no model predicts it."""
        if self.pairs.field is None:
            raise NoFields(_NO_FIELDS)
        return self.pairs.field

    @property
    def field_words(self) -> Tensor:
        """Fields x words: whether the word is the field's."""
        if self.field_mask is None:
            raise NoFields(_NO_FIELDS)
        return self.field_mask

    @property
    def n_fields(self) -> int:
        return len(self.field_words)

    @property
    def segment(self) -> Tensor:
        """Each pair's segment, as a position among the batch's."""
        return self._segments.of_pair

    @property
    def segment_document(self) -> Tensor:
        """Each segment's document, as a position in `ids`."""
        return self._segments.document

    @property
    def _segments(self) -> Units:
        if self.pairs.segments is None:
            raise NoSegments(_NO_SEGMENTS)
        return self.pairs.segments

    @cached_property
    def metadata(self) -> pd.DataFrame:
        """One row per document of the batch."""
        return self.corpus_metadata.iloc[self.ids.cpu().numpy()]

    def per_document(self, function: Callable[[pd.DataFrame], Any]) -> Tensor:
        """The batch's rows of `function(the corpus's metadata)`. A fit calls the same function only once."""

        def compute() -> Tensor:
            return torch.tensor(np.asarray(function(self.corpus_metadata)), device=self.ids.device)

        return remembered(self.memo, function, compute, constant=Batch)[self.ids]

    def per_token(self, value: Tensor, level: str = "document") -> Tensor:
        """`value[batch.document]`, in a form that stock Pyro can enumerate too, if it is the row of a `Choice`.

        With `level="segment"`, it is `value[batch.segment]`.
        """
        unit = self.segment if one_of("level", level, ("document", "segment")) == "segment" else self.document
        is_enumerating = any(isinstance(handler, EnumMessenger) for handler in _PYRO_STACK)
        if not (is_enumerating and value.dim() > 1 and value.shape[-1] == 1):
            return value[..., unit]
        vars(value)["outer_level"] = level
        return value

    def mean_of(self, z: Tensor, n_values: int) -> Tensor:
        """Documents x values: the share of each document's tokens at which the site `z` takes each value.

        It may go into any density of the document's own. An empty document's row is zero.
        """
        return document_mean(z, whole_number("n_values", n_values), self.pairs)

    def dense_counts(self) -> Tensor:
        """Documents x words, for an amortised guide."""
        counts = torch.zeros(len(self.ids), self.n_words, device=self.ids.device)
        return counts.index_put_((self.document, self.word), self.count.to(counts.dtype), accumulate=True)

    @property
    def scale(self) -> float:
        """How many of the corpus's documents each of the batch's stands for."""
        return self.corpus_size / len(self.ids)

    @cached_property
    def weight(self) -> Tensor:
        """How many of the corpus's tokens each pair stands for."""
        return self.count.double() * (self.corpus_size / len(self.ids))

    def documents(self) -> pyro.plate:
        """A plate over the corpus's documents, of which these are a subsample."""
        return pyro.plate(DOCUMENTS, self.corpus_size, subsample=self.ids, device=str(self.ids.device))

    def segments(self) -> pyro.plate:
        """A plate over the documents' segments, scaled by the share of the corpus that the batch is."""
        return _SegmentPlate(self)

    def tokens(self) -> pyro.plate:
        """A plate over the pairs, each scaled by its count and by the share of the corpus that the batch is."""
        return _TokenPlate(self)

    @cached_property
    def positions(self) -> Tensor:
        """The pairs' own numbers."""
        return torch.arange(len(self.word), device=self.ids.device)

    @cached_property
    def segment_positions(self) -> Tensor:
        """The segments' own numbers."""
        return torch.arange(len(self.segment_document), device=self.ids.device)


class _SegmentPlate(pyro.plate):
    def __init__(self, batch: Batch) -> None:
        size = len(batch.segment_document) or None
        positions = size and batch.segment_positions
        super().__init__(SEGMENTS, size, subsample=positions, dim=-1, device=str(batch.ids.device))
        self.batch = batch

    def _process_message(self, msg: Any) -> None:
        super()._process_message(msg)
        if msg["type"] == "sample":
            msg["scale"] = msg["scale"] * (self.batch.corpus_size / len(self.batch.ids))


class _TokenPlate(pyro.plate):
    def __init__(self, batch: Batch) -> None:
        # Pyro has no plate of size zero, which a batch of empty documents would need.
        size = len(batch.word) or None
        super().__init__(TOKENS, size, subsample=size and batch.positions, dim=-1, device=str(batch.ids.device))
        self.batch = batch

    def _process_message(self, msg: Any) -> None:
        if msg["type"] == "sample" and hasattr(getattr(msg["fn"], "index", (None,))[0], "outer_level"):
            self._move_out(msg, msg["fn"].index[0].outer_level)
            return
        super()._process_message(msg)
        if msg["type"] == "sample":
            # An unscaled site keeps the tensor itself, so that an engine can tell without reading it.
            unscaled = isinstance(msg["scale"], float) and msg["scale"] == 1
            msg["scale"] = self._weight if unscaled else msg["scale"] * self._weight

    @property
    def _weight(self) -> Tensor:
        """Under a guide's values it is a vector, which makes every term float64, as TraceEnum_ELBO needs them alike."""
        weight = self.batch.weight
        guides = [handler.trace for handler in _PYRO_STACK if isinstance(handler, ReplayMessenger)]
        return weight.expand(len(self.batch.word)) if any(TOKENS in (own or ()) for own in guides) else weight

    def _move_out(self, site: Any, level: str) -> None:
        """Pyro sums a document's or a segment's site out only over terms in its plate, so the tokens' are added up."""
        batch = self.batch
        if not site["is_observed"] or site["mask"] is not None:
            raise ValueError(f"Stock Pyro cannot enumerate a {level}'s site under the site {site['name']!r}.")
        by_token = site["fn"].log_prob(site["value"]) * batch.count
        plate, units = (SEGMENTS, batch._segments) if level == "segment" else (DOCUMENTS, batch.pairs.documents)
        n_units = len(units.document)
        by_unit = by_token.new_zeros(*by_token.shape[:-1], n_units).index_add(-1, units.of_pair, by_token)
        site["fn"] = Unit(by_unit)
        site["value"] = site["fn"].sample()
        site["scale"] = site["scale"] * batch.scale
        site["cond_indep_stack"] = (CondIndepStackFrame(plate, -1, n_units, 0), *site["cond_indep_stack"])
