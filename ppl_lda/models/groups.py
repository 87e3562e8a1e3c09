"""Documents in groups by the levels of a column, where each group has topics of its own."""

import warnings
from typing import NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ppl_lda.corpus import Corpus
from ppl_lda.corpus.metadata.columns import find_column, levels_of, require_column
from ppl_lda.corpus.store.mapped import row_blocks
from ppl_lda.ppl import Batch, Choice

# Each level has a table of topics x words.
_MOST_LEVELS = 100


class Groups(NamedTuple):
    """`tokens` has each level's number of them in the training corpus."""

    column: str
    levels: list[str]
    tokens: list[float]

    @classmethod
    def of(cls, corpus: Corpus, column: str) -> Self:
        cells = _cells(corpus.metadata, column)
        levels = levels_of(column, cells)
        if not 2 <= len(levels) <= _MOST_LEVELS:
            raise ValueError(
                f"The column {column!r} must have from 2 to {_MOST_LEVELS} levels, since each gets its own topics, "
                f"but it has {len(levels):,}."
            )
        return cls(column, levels, tokens_by_group(corpus, pd.Index(levels).get_indexer(cells), len(levels)))

    def numbers(self, metadata: pd.DataFrame) -> np.ndarray:
        """Each document's level, as its number."""
        cells = _cells(metadata, self.column)
        numbers = pd.Index(self.levels).get_indexer(cells)
        if (numbers < 0).any():
            raise ValueError(
                f"The column {self.column!r} has the level {cells[numbers < 0].iloc[0]!r}, which no training "
                f"document had. Its levels are {self.levels!r:.200}."
            )
        return numbers


class Grouping(Protocol):
    @property
    def column(self) -> str: ...
    @property
    def tokens(self) -> list[float]: ...
    def numbers(self, metadata: pd.DataFrame) -> np.ndarray: ...


def word_choice(topics: Tensor, z: Tensor, batch: Batch, groups: Grouping) -> Choice:
    """Each token reads topic z of its document's group. Documents that come with no such column read the average."""
    if find_column(batch.corpus_metadata, groups.column) is None:
        warnings.warn(f"The documents have no {groups.column!r}, so they get the average topics.", stacklevel=2)
        return Choice(by_tokens(topics, groups.tokens), z)
    return Choice(topics, (batch.per_document(groups.numbers)[batch.document], z))


def tokens_by_group(corpus: Corpus, group: np.ndarray, n_groups: int) -> list[float]:
    lengths = np.concatenate([block.sum(1).A1 for block in row_blocks(corpus.counts)])
    return np.bincount(group, lengths, n_groups).tolist()


def by_tokens(topics: Tensor, tokens: list[float]) -> Tensor:
    """The mean of groups x topics x words, in which each group weighs as its share of the tokens."""
    weights = topics.new_tensor(tokens) + 1
    return torch.tensordot(weights / weights.sum(), topics, 1)


def _cells(metadata: pd.DataFrame, column: str) -> pd.Series:
    """As text, in which 1 and 1.0 are one level."""
    values = require_column(metadata, column)
    cells = values.map("{:.15g}".format) if values.dtype.kind in "iuf" else values.astype(str).str.strip()
    missing = values.index[values.isna() | (cells == "")]
    if len(missing):
        raise ValueError(
            f"The covariate {column!r} is missing for document {missing[0]}. Fill it in, or leave the document out."
        )
    return cells
