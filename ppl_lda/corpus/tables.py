"""Texts from one column of a CSV file, as spreadsheets and people save it."""

import csv
import math
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, pairwise, tee
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ppl_lda.corpus.cells import is_typed, with_types
from ppl_lda.corpus.columns import plain_name
from ppl_lda.corpus.files import TextBlock, in_blocks, open_text

_DELIMITERS = "\t;,|"
_NO_DELIMITER = "\x1f"  # in a table of one column, commas belong to the text
ROWS_SAMPLED = 30
_LONGEST_NAME = 40
_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|合计|总计)[:：]?", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]
    delimiter: str

    @property
    def names(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def find(self, name: str) -> list[int]:
        """The cells that read `name`: exactly if any does, or else in any letter case and spacing."""
        exact = [at for at, cell in enumerate(self.cells) if cell == name]
        return exact or [at for at, cell in enumerate(self.cells) if plain_name(cell) == plain_name(name)]


def table_blocks(path: Path, text_column: str | None, encoding: str, size: float) -> Iterator[TextBlock]:
    """The text column, and the other columns indexed by the line on which each row starts."""
    with open_text(path, encoding, streamed=size < math.inf) as file, _cells_of_any_length():
        lines, header = _read_head(file, text_column or "text")
        if header is None:
            return
        _text_position(path, header, text_column)  # a fault in the header explains those in the body
        blocks = in_blocks(_read_body(path, lines, header), size, lambda row: sum(map(len, row.cells)))
        for at, (rows, following) in enumerate(pairwise(chain(blocks, [[]]))):
            yield split_rows(path, header, rows, text_column, ends=(at == 0, not following))


def read_metadata(path: Path, n_documents: int, encoding: str) -> pd.DataFrame:
    """A table with a row for each document of another file, in order."""
    with open_text(path, encoding) as file, _cells_of_any_length():
        lines, header = _read_head(file, "id")
        table = pd.DataFrame() if header is None else _named(_cells(header, _read_body(path, lines, header)), header)
    if len(table) != n_documents:
        raise ValueError(f"{path} has {len(table):,} rows for {n_documents:,} documents. It needs one row for each.")
    return with_types(without_blank_columns(table))


def split_rows(
    path: Path, header: Row, rows: list[Row], text_column: str | None, ends: tuple[bool, bool] = (True, True)
) -> TextBlock:
    """`ends` says whether these rows begin the table, and whether they end it."""
    text_at, table = _text_position(path, header, text_column), _cells(header, rows)
    for line in _margins(table, text_at, *ends):
        warnings.warn(f"{path}, line {line} has no text and reads as units or totals, so it is left out.", stacklevel=2)
        table = table.drop(line)
    return table.pop(text_at).tolist(), _named(table, header)


def _margins(table: pd.DataFrame, text_at: int, begins: bool, ends: bool) -> list[int]:
    """A first row with words above columns of numbers, and a last one headed "Total", if they have no text."""
    if len(table) < 3:
        return []
    first, inner, last = table.iloc[0], table.iloc[1:-1], table.iloc[-1]
    words = [] if first[text_at] else [at for at in table if first[at] and not re.search(r"\d", first[at])]
    has_units = any(is_typed(inner[at]) and (first[at] == "-" or not is_typed(table[at][:-1])) for at in words)
    has_units &= not first.str.fullmatch(r"[-+.,\d]*\d").any()
    has_totals = not last[text_at] and _TOTAL.fullmatch(next(filter(None, last)))
    return [row.name for row, is_margin in ((first, begins and has_units), (last, ends and has_totals)) if is_margin]


def _read_head(file: Iterable[str], name: str) -> tuple[Iterator[str], Row | None]:
    lines, *copies = tee(_without_fence(file), 1 + len(_DELIMITERS))
    samples = [list(islice(_rows(*own), ROWS_SAMPLED)) for own in zip(copies, _DELIMITERS, strict=True)]
    return lines, choose_header(samples, name) if all(samples) else None


def _cells(header: Row, rows: Iterable[Row]) -> pd.DataFrame:
    width, rows = len(header.cells), [row for row in rows if row.cells != header.cells]  # joined files repeat it
    cells = [(row.cells + [""] * width)[:width] for row in rows]
    return pd.DataFrame(cells, index=[row.line for row in rows], columns=range(width), dtype=object)


def _named(table: pd.DataFrame, header: Row) -> pd.DataFrame:
    return table.astype(str).set_axis([header.cells[at] or f"column {at + 1}" for at in table], axis="columns")


def without_blank_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Less those with no name and no cell, which only the whole table can show."""
    return table.loc[
        :, [not (re.fullmatch(r"column \d+", str(name)) and (own == "").all()) for name, own in table.items()]
    ]


def _without_fence(file: Iterable[str]) -> Iterator[str]:
    """Blank the Markdown code fence around a pasted table, keeping the line numbers."""
    is_fenced, held = None, list[str]()
    for line in file:
        if is_fenced is None and not line.isspace():
            is_fenced = line.startswith("```")
            line = "\n" if is_fenced and not any(mark in line for mark in _DELIMITERS) else line
        if held and not line.isspace():  # that was not the closing one
            yield from held
            held = []
        if held or (is_fenced and line.strip() == "```"):
            held.append(line)
        else:
            yield line


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    previous = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def _rows(lines: Iterable[str], delimiter: str, start: int = 1, strict: bool = False) -> Iterator[Row]:
    """The rows that are not wholly empty, from line `start` on."""
    reader = csv.reader(islice(lines, start - 1, None), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = start
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield Row(line, cells, delimiter)
            line = start + reader.line_num
    except csv.Error:
        raise csv.Error(f"line {line}: a quoted cell does not close where it should") from None


def choose_header(samples: list[list[Row]], name: str) -> Row:
    """The header, which may lie below a title. There is a sample of the first rows for each possible delimiter."""
    by_shape = [row for rows in samples for at, row in enumerate(rows) if _tops_a_grid(rows, at)]
    by_name = [row for rows in samples for at, row in enumerate(rows) if row.find(name) and _below_titles(rows, at)]
    first_rows = [rows[0] for rows in samples]
    candidates = [row for row in by_shape if row.find(name)] or by_name or by_shape or first_rows
    header = min(candidates, key=lambda row: (row.line, -len(row.cells)))
    return header if len(header.cells) > 1 else header._replace(delimiter=_NO_DELIMITER)


def _below_titles(rows: list[Row], at: int) -> bool:
    """Whether every row above fills one cell, or fewer than this row does."""
    return all(len(above.names) < max(2, len(rows[at].names)) for above in rows[:at])


def _tops_a_grid(rows: list[Row], at: int) -> bool:
    """Whether this row has several names, titles at most above it, and rows of its own width below."""
    widths_below = {len(row.cells) for row in rows[at + 1 :]}
    return len(rows[at].names) > 1 and widths_below == {len(rows[at].cells)} and _below_titles(rows, at)


def _text_position(path: Path, header: Row, text_column: str | None) -> int:
    matches = header.find(text_column or "text")
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"{path} has {len(matches)} columns named {header.cells[matches[0]]!r}. Rename all but one.")
    columns = ", ".join(f"{name!r:.60}" for name in header.names)
    if text_column is not None:
        raise ValueError(f"{path} has no column {text_column!r}. Its columns are {columns}.")
    if len(header.names) > 1:
        above = " If the header is higher up, give the name that it has there." if header.line > 1 else ""
        raise ValueError(
            f"Choose the text column of {path} with text_column= (--text-column): "
            f"line {header.line} has {columns}.{above}"
        )
    [name] = header.names
    if len(name) > _LONGEST_NAME or len(name.split()) > 2 or name[-1] in ".!?。！？":
        raise ValueError(
            f"{path}, line {header.line}: {columns} may be a column's name, a title or a document. "
            "Name the column with text_column= (--text-column), or if there is no header pass format='lines'."
        )
    return header.cells.index(name)


def _read_body(path: Path, lines: Iterable[str], header: Row) -> Iterator[Row]:
    width = len(header.cells)
    try:
        for row in islice(_rows(lines, header.delimiter, header.line, strict=True), 1, None):
            if any(row.cells[width:]):
                raise ValueError(
                    f"{path}, line {row.line}: {len(row.cells)} cells, but the header has {width}. "
                    f"Put quotes around any text that contains {header.delimiter!r}."
                )
            yield row
    except csv.Error as error:
        raise ValueError(f'{path}, {error}. Put the whole cell in quotes, and write each " inside it as "".') from None
