"""Texts from one column of a CSV file, as spreadsheets and people save it."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path

import pandas as pd

from ppl_lda.corpus.formats.files import TextBlock, in_blocks, open_text
from ppl_lda.corpus.formats.headers import read_header, text_position
from ppl_lda.corpus.formats.rows import Row, cells_of_any_length, rows_from
from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.formats.surveys import answers_among_rows
from ppl_lda.corpus.metadata.cells import is_typed, with_types
from ppl_lda.wording import counted

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|合计|总计)[:：]?", re.IGNORECASE)


def table_blocks(source: Source, size: float) -> Iterator[TextBlock]:
    """The text column, and the other columns indexed by the line on which each row starts."""
    with open_text(source.path, source.encoding, streamed=size < math.inf) as file, cells_of_any_length():
        lines, header = read_header(source, file, source.text_column or "text")
        if header is None:
            return
        text_position(source, header)  # a fault in the header explains those in the body
        rows = _read_body(source, lines, header)
        blocks = in_blocks(rows, size, lambda row: sum(map(len, row.cells)))
        for at, (block, following) in enumerate(pairwise(chain(blocks, [[]]))):
            yield split_rows(source, header, block, ends=(at == 0, not following))


def read_metadata(path: Path, n_documents: int, encoding: str, stamps: bool) -> pd.DataFrame:
    """A table with a row for each document of another file, in order."""
    source = Source(path, "csv", encoding)
    with open_text(path, encoding) as file, cells_of_any_length():
        lines, header = read_header(source, file, "id")
        if header is None:
            table = pd.DataFrame()
        else:
            rows = _read_body(source, lines, header)
            table = _named(_cells(header, rows), header)
    if len(table) != n_documents:
        n_rows = counted(len(table), "row")
        raise ValueError(f"{path} has {n_rows} for {counted(n_documents, 'document')}. It needs one row for each.")
    return with_types(without_blank_columns(table), stamps)


def split_rows(source: Source, header: Row, rows: Iterable[Row], ends: tuple[bool, bool] = (True, True)) -> TextBlock:
    """`ends` says whether these rows begin the table, and whether they end it."""
    text_at = text_position(source, header)
    table = _cells(header, rows)
    begins, finishes = ends
    for line in _margins(table, text_at, begins and source.header, finishes):  # units come below a header
        message = f"{source.path}, line {line} has no text and reads as units or totals, so it is left out."
        warnings.warn(message, stacklevel=2)
        table = table.drop(line)
    return table.pop(text_at).tolist(), _named(table, header)


def _margins(table: pd.DataFrame, text_at: int, begins: bool, ends: bool) -> list[int]:
    """A first row with words above columns of numbers, and a last one headed "Total", if they have no text."""
    if len(table) < 3:
        return []
    first = table.iloc[0]
    inner = table.iloc[1:-1]
    last = table.iloc[-1]
    words = [] if first[text_at] else [at for at in table if first[at] and not re.search(r"\d", first[at])]
    has_units = any(is_typed(inner[at]) and (first[at] == "-" or not is_typed(table[at][:-1])) for at in words)
    has_units &= not first.str.fullmatch(r"[-+.,\d]*\d").any()
    has_totals = not last[text_at] and _TOTAL.fullmatch(next(filter(None, last)))
    margins = []
    if begins and has_units:
        margins.append(first.name)
    if ends and has_totals:
        margins.append(last.name)
    return margins


def _cells(header: Row, rows: Iterable[Row]) -> pd.DataFrame:
    width = len(header.cells)
    rows = [row for row in rows if row.cells != header.cells]  # joined files repeat it
    cells = [(row.cells + [""] * width)[:width] for row in rows]
    return pd.DataFrame(cells, index=[row.line for row in rows], columns=range(width), dtype=object)


def _named(table: pd.DataFrame, header: Row) -> pd.DataFrame:
    names = [header.cells[at] or f"column {at + 1}" for at in table]
    return table.astype(str).set_axis(names, axis="columns")


def without_blank_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Less those with no name and no cell, which only the whole table can show."""
    return table.loc[:, [not _is_blank(name, column) for name, column in table.items()]]


def _is_blank(name: object, column: pd.Series) -> bool:
    return bool(re.fullmatch(r"column \d+", str(name)) and (column == "").all())


def _read_body(source: Source, lines: Iterator[str], header: Row) -> Iterator[Row]:
    rows = (row for row in rows_from(source, lines, header) if row.line > header.line)
    return answers_among_rows(source.path, header, (_checked(source, row, header) for row in rows))


def _checked(source: Source, row: Row, header: Row) -> Row:
    """With no header, only the rows' common width shows that the delimiter is right, so none may be short."""
    width = len(header.cells)
    if not (any(row.cells[width:]) or (len(row.cells) < width and not source.header)):
        return row
    fault = f"{source.path}, line {row.line}: {len(row.cells)} {'cell' if len(row.cells) == 1 else 'cells'}"
    quote = f"Put quotes around any text that contains {header.delimiter!r}"
    if source.format == "plain-tsv":
        quote = "Take the tabs out of the text"
    if source.header:
        raise ValueError(f"{fault}, but the header has {width}. {quote}.")
    raise ValueError(
        f"{fault}, but other rows have {width}. {quote}, and give every row all its cells. "
        "If each whole line is a document, pass format='lines' (--format) in place of header=False (--no-header)."
    )
