"""The rows that a Qualtrics export has between its header and its answers."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pandas as pd

from ppl_lda.corpus.formats.rows import Row

_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']\s*:.*\}""")
# The Excel export has the wordings alone, with this one under this name.
_RESPONSE_ID = ("ResponseId", "Response ID")


def answers_among_rows(name: object, header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    rows = iter(rows)
    first = list(islice(rows, 2))
    labels = first[: _count_label_rows(header.cells, [row.cells for row in first])]
    if labels:
        _warn(name, "line", [row.line for row in labels])
    repeated = [row.cells for row in labels]  # as they are in exports that were joined
    return (row for row in chain(first, rows) if row.cells not in repeated)


def answers_in_frame(name: object, table: pd.DataFrame) -> pd.DataFrame:
    """For an export that pandas has read. Any other table is returned itself."""
    n_labels = _count_label_rows(list(table.columns), table.iloc[:2].to_numpy(object).tolist())
    if not n_labels:
        return table
    _warn(name, "row", table.index[:n_labels].tolist())
    return table.iloc[n_labels:].infer_objects()


def _count_label_rows(names: Sequence[Any], first_rows: list[list[Any]]) -> int:
    texts = [[cell if isinstance(cell, str) else "" for cell in row] for row in first_rows]
    for at, row in enumerate(texts):
        if any(map(_IMPORT_ID.fullmatch, row)):
            return at + 1
    return int(bool(texts) and _RESPONSE_ID in zip(map(str, names), texts[0], strict=False))


def _warn(name: object, unit: str, places: list[Any]) -> None:
    where = " and ".join(f"{unit} {place}" for place in places)
    warnings.warn(
        f"{name} is a survey export. Its question wordings and import ids are left out: {where}.", stacklevel=3
    )
