"""Finding a column of the metadata, in any letter case and spacing, and reading it as names or as numbers."""

import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.corpus.metadata.cells import typed
from ppl_lda.corpus.text.tokenising import normalise

NAME_SEPARATOR = ";"


def find_column(metadata: pd.DataFrame, name: str) -> pd.Series | None:
    found = [at for at, own in enumerate(metadata.columns) if own == name]
    found = found or [at for at, own in enumerate(metadata.columns) if plain_name(own) == plain_name(name)]
    if len(found) > 1:
        raise ValueError(f"The metadata has {len(found)} columns named {name!r}. Rename all but one.")
    return metadata.iloc[:, found[0]] if found else None


def require_column(metadata: pd.DataFrame, name: str) -> pd.Series:
    if (column := find_column(metadata, name)) is None:
        others = f"Its columns are {', '.join(map(repr, metadata.columns))}." if metadata.shape[1] else "It has none."
        raise ValueError(f"The corpus's metadata has no column {name!r}. {others}")
    return column


def without_columns(metadata: pd.DataFrame, names: Iterable[Any]) -> pd.DataFrame:
    dropped = set(map(plain_name, names))
    return metadata.loc[:, [plain_name(name) not in dropped for name in metadata.columns]]


def names_in(metadata: pd.DataFrame, name: str) -> list[list[str]]:
    """Each document's distinct names, from a list or from text such as "a; b". With no such column, it has none."""
    column = find_column(metadata, name)
    return [[] if column is None else _names(cell) for cell in (metadata.index if column is None else column)]


def distinct_names(metadata: pd.DataFrame, name: str) -> list[str]:
    require_column(metadata, name)
    return levels_of(name, set().union(*names_in(metadata, name)))


def levels_of(column: str, values: Iterable[str]) -> list[str]:
    """In order. Two that may be one, typed differently, are reported."""
    levels, first = sorted(set(values)), dict[tuple[str, ...], str]()
    for level in levels:
        if (other := first.setdefault(plain_name(level.rstrip(".")), level)) != level:
            warnings.warn(f"The column {column!r} has {other!r} and {level!r}, which count as different.", stacklevel=2)
    return levels


def with_meaning(column: pd.Series) -> pd.Series:
    """A column of text or of objects as numbers or dates, if it spells them."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    is_loose = column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype)
    return typed(column.astype(str).mask(column.isna(), "")) if is_loose else column


def numbers_in(column: pd.Series) -> np.ndarray:
    """NaN where a cell is empty. A date is a number of days."""
    column = with_meaning(column)
    if column.dtype.kind == "M":
        return ((pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    is_wrong = np.isinf(numbers) | (numbers.isna() & column.notna() & (column.astype(str).str.strip() != ""))
    if is_wrong.any():
        id, cell = next(iter(column[is_wrong].items()))
        raise ValueError(f"The column {column.name!r} must hold numbers, but document {id} has {cell!r}.")
    return numbers.to_numpy()


def _names(cell: Any) -> list[str]:
    parts = (
        cell.replace("；", NAME_SEPARATOR).split(NAME_SEPARATOR)
        if isinstance(cell, str)
        else cell
        if isinstance(cell, Iterable)
        else [cell]
    )
    # A column of whole numbers with a gap in it arrives as floats.
    texts = (
        f"{part:.15g}" if isinstance(part, float) else unicodedata.normalize("NFC", str(part)).strip()
        for part in parts
        if pd.notna(part)
    )
    return list(dict.fromkeys(filter(None, texts)))


def plain_name(name: Any) -> tuple[str, ...]:
    return tuple(normalise(str(name)).split())
