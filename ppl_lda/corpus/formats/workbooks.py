"""Texts from an Excel workbook, whose sheet is read as a CSV file's rows are."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import pandas as pd

from ppl_lda.corpus.formats.files import TextBlock
from ppl_lda.corpus.formats.headers import ROWS_SAMPLED, choose_header, numbered_header, warn_of_margins
from ppl_lda.corpus.formats.rows import Row
from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.formats.surveys import answers_among_rows
from ppl_lda.corpus.formats.tables import split_rows
from ppl_lda.extras import require
from ppl_lda.limits import check_file_size


def read_workbook(source: Source) -> TextBlock:
    """From the first sheet that has the text column."""
    name = source.text_column or "text"
    sheets = _sheets(source.path)
    if source.header:
        headers = {title: choose_header([rows[:ROWS_SAMPLED]], name) for title, rows in sheets.items()}
    else:
        headers = {title: numbered_header(rows, ",") for title, rows in sheets.items()}
    titles = [title for title, header in headers.items() if header.find(name)] or list(sheets)[:1]
    if not titles:
        return [], pd.DataFrame()
    if titles[1:]:
        warnings.warn(f"Only the sheet {titles[0]!r} of {source.path} is read, and not {titles[1:]}.", stacklevel=2)
    sheet = sheets[titles[0]]
    header = headers[titles[0]]
    if not source.header:
        warn_of_margins(source, sheet[:ROWS_SAMPLED])
    rows = (row for row in sheet if row.line > header.line)
    return split_rows(source, header, answers_among_rows(source.path, header, rows))


def _sheets(path: Path) -> dict[str, list[Row]]:
    openpyxl = require("openpyxl", "tables")
    try:
        with path.open("rb") as file:
            check_file_size(path, sum(part.file_size for part in ZipFile(file).infolist()))
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = {sheet.title: list(_rows(sheet)) for sheet in visible}
    except (BadZipFile, KeyError, ParseError) as error:
        raise ValueError(f"{path} is not a whole .xlsx workbook ({error}). Save it as one, or as CSV.") from None
    return {title: _padded(rows) for title, rows in sheets.items() if rows}


def _padded(rows: list[Row]) -> list[Row]:
    width = max(len(row.cells) for row in rows)
    return [row._replace(cells=row.cells + [""] * (width - len(row.cells))) for row in rows]


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs write a wrong size
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else str(value).strip().replace("_x000D_", " ") for value in values]
        if any(cells):
            yield Row(number, cells, ",")
