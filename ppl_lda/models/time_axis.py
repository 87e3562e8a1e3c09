"""Laying a column of numbers or dates along the interval from 0 to 1, and back."""

import warnings
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ppl_lda.corpus.metadata.columns import numbers_in, with_meaning

# Held-out documents often lie a little outside the training range. Further than this share of it is reported.
_QUIET_OVERSHOOT = 0.05
_SECONDS_A_DAY = 86_400


class TimeAxis(NamedTuple):
    """A Beta density is zero or infinite at 0 and 1, so the first and last stamps lie half a mean gap inside.

    Attributes:
        start, length: the time at 0, and from there to 1. Dates count in days.
        n_stamps: how many distinct ones it was made from.
    """

    start: float
    length: float
    n_stamps: int
    has_dates: bool

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        times = numbers_in(column)
        stamps = np.unique(times[~np.isnan(times)])
        if len(stamps) < 2:
            raise ValueError(f"The column {column.name!r} must hold at least two different times, not {len(stamps)}.")
        gap = float(stamps[-1] - stamps[0]) / (len(stamps) - 1)
        return cls(float(stamps[0]) - gap / 2, gap * len(stamps), len(stamps), _has_dates(column))

    @property
    def margin(self) -> float:
        """The position of the first stamp."""
        return 0.5 / self.n_stamps

    @property
    def sharpest(self) -> float:
        """The c at which Beta(c, c), of variance about 1 / 8c, is as narrow as a uniform over one gap."""
        return 1.5 * self.n_stamps**2

    def positions(self, column: pd.Series) -> np.ndarray:
        """NaN where a cell is empty."""
        times = numbers_in(column)
        if _has_dates(column) != self.has_dates and not np.isnan(times).all():
            fitted, given = ("dates", "numbers") if self.has_dates else ("numbers", "dates")
            raise ValueError(f"The column {column.name!r} holds {given}, but the model was fitted to {fitted}.")
        return (times - self.start) / self.length

    def within(self, column: pd.Series) -> np.ndarray:
        """`positions`, with those outside the range of the stamps moved to its nearer end."""
        positions = self.positions(column)
        if n_far := np.count_nonzero(np.abs(positions - 0.5) > 0.5 + _QUIET_OVERSHOOT):
            message = f"{n_far} of {len(column)} times in {column.name!r} lie outside the training range"
            warnings.warn(f"{message}, and count as its nearer end.", stacklevel=2)
        return positions.clip(self.margin, 1 - self.margin)

    def times(self, positions: np.ndarray) -> pd.Index:
        """The inverse of `positions`. Dates are in UTC, to the second."""
        times = self.start + self.length * positions
        if not self.has_dates:
            return pd.Index(times)
        return pd.DatetimeIndex(np.round(times * _SECONDS_A_DAY).astype("datetime64[s]"))


# For a simulation that is given no times.
UNIT_AXIS = TimeAxis(0.0, 1.0, 1000, False)


def _has_dates(column: pd.Series) -> bool:
    return with_meaning(column).dtype.kind == "M"
