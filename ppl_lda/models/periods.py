"""Cutting a column of numbers or dates into periods of equal length."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ppl_lda.corpus import Corpus
from ppl_lda.corpus.metadata.columns import require_column
from ppl_lda.models.groups import tokens_by_group
from ppl_lda.models.time_axis import TimeAxis

# Each period has a table of topics x words.
_MOST_BY_DEFAULT = 20


class Periods(NamedTuple):
    """`axis` has a `TimeAxis`'s fields, and `tokens` each period's number of them in the training corpus."""

    column: str
    axis: dict[str, Any]
    tokens: list[float]

    @classmethod
    def of(cls, corpus: Corpus, column: str, n_periods: int | None) -> Self:
        axis = TimeAxis.of(require_column(corpus.metadata, column))
        n_periods = n_periods or min(axis.n_stamps, _MOST_BY_DEFAULT)
        empty = cls(column, axis._asdict(), [0.0] * n_periods)
        return empty._replace(tokens=tokens_by_group(corpus, empty.numbers(corpus.metadata), n_periods))

    def numbers(self, metadata: pd.DataFrame) -> np.ndarray:
        """Each document's period, as its number."""
        times = require_column(metadata, self.column)
        positions = TimeAxis(**self.axis).within(times)
        if np.isnan(positions).any():
            first = times.index[np.isnan(positions)][0]
            raise ValueError(
                f"The time {self.column!r} is missing for document {first}. Fill it in, or leave the document out."
            )
        return (positions * len(self.tokens)).astype(np.int64)

    @property
    def middles(self) -> pd.Index:
        n_periods = len(self.tokens)
        return TimeAxis(**self.axis).times((np.arange(n_periods) + 0.5) / n_periods)
