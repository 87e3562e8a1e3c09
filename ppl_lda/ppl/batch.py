"""Batch: the documents that one call of a model or guide sees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyro
import torch
from pyro.distributions import Unit
from pyro.poutine.enum_messenger import EnumMessenger
from pyro.poutine.indep_messenger import CondIndepStackFrame
from pyro.poutine.runtime import _PYRO_STACK
from scipy.sparse import csr_matrix
from torch import Tensor

from ppl_lda.kernels import Pairs
from ppl_lda.ppl.allocation import check_tokens
from ppl_lda.ppl.memo import remembered

DOCUMENTS = "documents"
TOKENS = "tokens"


@dataclass(frozen=True, eq=False)
class Batch:
    """Some documents of a corpus, as (document, word) pairs: one for each token, or distinct ones with counts.

    Attributes:
        ids: the documents' rows in the corpus, ascending.
        document, word, count: per pair, its document's position in `ids`, its word, and how often it occurs.
        memo: what `per_document` has computed, shared by the batches of one fit.
    """

    ids: Tensor
    pairs: Pairs
    corpus_metadata: pd.DataFrame
    vocabulary: Sequence[str] = ()
    memo: dict[Any, Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, counts: csr_matrix, metadata: pd.DataFrame, rows: Any = None, device: Any = None) -> Self:
        every = range(counts.shape[0])
        # Pyro reads a subsample of full size as every row in order, so the rows are sorted.
        ids = np.sort(np.ravel(every if rows is None else every[rows] if isinstance(rows, slice) else rows))
        if ids.dtype.kind not in "iu" or not len(ids) or ids[0] < 0 or ids[-1] >= len(every) or not np.diff(ids).all():
            raise ValueError(f"A batch takes one or more distinct rows, from 0 to {len(every) - 1}.")
        pairs = Pairs.from_counts(counts if len(ids) == len(every) else counts[ids], device)
        return cls(torch.as_tensor(ids.astype(np.int64), device=device), pairs, metadata)

    def by_token(self) -> Self:
        """With a pair for each token. Stock Pyro needs that, since it reads a count as a power on one draw."""
        check_tokens("a batch", int(self.count.sum()), "Pass distinct=True, or fewer rows.")
        starts = torch.cat([self.pairs.starts[:1], self.pairs.lengths.cumsum(0)])
        document = self.document.repeat_interleave(self.count)
        word = self.word.repeat_interleave(self.count)
        batch = replace(self, pairs=Pairs(starts, document, word, torch.ones_like(word), self.n_words))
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
        return len(self.corpus_metadata)

    @property
    def n_words(self) -> int:
        return self.pairs.n_words

    @property
    def document(self) -> Tensor:
        return self.pairs.document

    @property
    def word(self) -> Tensor:
        return self.pairs.word

    @property
    def count(self) -> Tensor:
        return self.pairs.count

    @cached_property
    def metadata(self) -> pd.DataFrame:
        """One row per document of the batch."""
        return self.corpus_metadata.iloc[self.ids.cpu().numpy()]

    def per_document(self, function: Callable[[pd.DataFrame], Any]) -> Tensor:
        """The batch's rows of `function(the corpus's metadata)`. A fit calls the same function only once."""

        def compute() -> Tensor:
            return torch.tensor(np.asarray(function(self.corpus_metadata)), device=self.ids.device)

        return remembered(self.memo, function, compute, constant=Batch)[self.ids]

    def per_token(self, value: Tensor) -> Tensor:
        """`value[batch.document]`, in a form that stock Pyro can enumerate too, if it is the row of a `Choice`."""
        is_enumerating = any(isinstance(handler, EnumMessenger) for handler in _PYRO_STACK)
        if not (is_enumerating and value.dim() > 1 and value.shape[-1] == 1):
            return value[..., self.document]
        vars(value)["is_per_document"] = True
        return value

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

    def tokens(self) -> pyro.plate:
        """A plate over the pairs, each scaled by its count and by the share of the corpus that the batch is."""
        return _TokenPlate(self)

    @cached_property
    def positions(self) -> Tensor:
        """The pairs' own numbers."""
        return torch.arange(len(self.word), device=self.ids.device)


class _TokenPlate(pyro.plate):
    def __init__(self, batch: Batch) -> None:
        # Pyro has no plate of size zero, which a batch of empty documents would need.
        size = len(batch.word) or None
        super().__init__(TOKENS, size, subsample=size and batch.positions, dim=-1, device=str(batch.ids.device))
        self.batch = batch

    def _process_message(self, msg: Any) -> None:
        if msg["type"] == "sample" and hasattr(getattr(msg["fn"], "index", (None,))[0], "is_per_document"):
            self._move_to_documents(msg)
            return
        super()._process_message(msg)
        if msg["type"] == "sample":
            # An unscaled site keeps the tensor itself, so that an engine can tell without reading it.
            unscaled = isinstance(msg["scale"], float) and msg["scale"] == 1
            msg["scale"] = self.batch.weight if unscaled else msg["scale"] * self.batch.weight

    def _move_to_documents(self, site: Any) -> None:
        """Pyro sums a document's site out only over terms in the documents' plate, so the tokens' are added up."""
        batch = self.batch
        if not site["is_observed"] or site["mask"] is not None:
            raise ValueError(f"Stock Pyro cannot enumerate a document's site under the site {site['name']!r}.")
        by_token = site["fn"].log_prob(site["value"]) * batch.count
        by_document = by_token.new_zeros(*by_token.shape[:-1], len(batch.ids)).index_add(-1, batch.document, by_token)
        site["fn"] = Unit(by_document)
        site["value"] = site["fn"].sample()
        site["scale"] = site["scale"] * batch.scale
        site["cond_indep_stack"] = (CondIndepStackFrame(DOCUMENTS, -1, len(batch.ids), 0), *site["cond_indep_stack"])
