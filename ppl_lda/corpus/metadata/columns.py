"""Finding a column of the metadata, in any letter case and spacing, and reading it as names or as numbers."""

import unicodedata
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.corpus.metadata.cells import typed
from ppl_lda.corpus.text.tokenising import normalise

NAME_SEPARATOR = ";"


def positions_of(name: str, names: Collection[Any]) -> list[int]:
    """Those of `names` that read `name`: exactly if any does, or else in any letter case and spacing."""
    exact = [at for at, other in enumerate(names) if other == name]
    return exact or [at for at, other in enumerate(names) if plain_name(other) == plain_name(name)]


def find_column(metadata: pd.DataFrame, name: str) -> pd.Series | None:
    found = positions_of(name, metadata.columns)
    if len(found) > 1:
        raise ValueError(f"The metadata has {len(found)} columns named {name!r}. Rename all but one.")
    return metadata.iloc[:, found[0]] if found else None


def require_column(metadata: pd.DataFrame, name: str) -> pd.Series:
    column = find_column(metadata, name)
    if column is None:
        raise ValueError(f"The corpus's metadata has no column {name!r}. {_listing(metadata)}")
    return column


@contextmanager
def naming_columns(metadata: pd.DataFrame) -> Iterator[None]:
    """For a model's own code, in which pandas would give only the name of a column that is missing."""
    try:
        yield
    except KeyError as error:
        raise ValueError(
            f"The model looked for {error}, and did not find it. "
            f"If that is a column, add it to the corpus's metadata. {_listing(metadata)}"
        ) from error


def _listing(metadata: pd.DataFrame) -> str:
    names = ", ".join(map(repr, metadata.columns))
    return f"Its columns are {names}." if metadata.shape[1] else "It has none."


def without_columns(metadata: pd.DataFrame, names: Iterable[Any]) -> pd.DataFrame:
    dropped = set(map(plain_name, names))
    return metadata.loc[:, [plain_name(name) not in dropped for name in metadata.columns]]


def names_in(metadata: pd.DataFrame, name: str) -> list[list[str]]:
    """Each document's distinct names, from a list or from text such as "a; b". With no such column, it has none."""
    column = find_column(metadata, name)
    if column is None:
        return [[] for _ in metadata.index]
    return [_names(cell) for cell in column]


def distinct_names(metadata: pd.DataFrame, name: str) -> list[str]:
    require_column(metadata, name)
    return levels_of(name, set().union(*names_in(metadata, name)))


def levels_of(column: str, values: Iterable[str]) -> list[str]:
    """In order. Two that may be one, typed differently, are reported."""
    levels = sorted(set(values))
    first_spelling: dict[tuple[str, ...], str] = {}
    for level in levels:
        other = first_spelling.setdefault(plain_name(level.rstrip(".")), level)
        if other != level:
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
        since_epoch = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        return (since_epoch / pd.Timedelta(days=1)).to_numpy()
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    is_filled = column.notna() & (column.astype(str).str.strip() != "")
    is_wrong = np.isinf(numbers) | (numbers.isna() & is_filled)
    if is_wrong.any():
        id, cell = next(iter(column[is_wrong].items()))
        raise ValueError(f"The column {column.name!r} must hold numbers, but document {id} has {cell!r}.")
    return numbers.to_numpy()


def _names(cell: Any) -> list[str]:
    if isinstance(cell, str):
        cell = cell.replace("；", NAME_SEPARATOR).split(NAME_SEPARATOR)
    parts = cell if isinstance(cell, Iterable) else [cell]
    # A column of whole numbers with a gap in it arrives as floats.
    texts = (
        f"{part:.15g}" if isinstance(part, float) else unicodedata.normalize("NFC", str(part)).strip()
        for part in parts
        if pd.notna(part)
    )
    return list(dict.fromkeys(filter(None, texts)))


def plain_name(name: Any) -> tuple[str, ...]:
    return tuple(normalise(str(name)).split())
