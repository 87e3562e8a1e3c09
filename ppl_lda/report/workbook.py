"""A table as an Excel workbook, whose cells have types, so that text stays text."""

import math
import re
from datetime import date
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from ppl_lda.extras import require

_MOST_ROWS = 2**20
_MOST_COLUMNS = 2**14
_MOST_CHARACTERS = 2**15 - 1
_MOST_DIGITS = 15
_FIRST_YEAR = 1900

# XML cannot hold these characters, so a workbook has them as _x001F_. Text that looks so has its own _ escaped.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_workbook(table: pd.DataFrame, file: BinaryIO) -> None:
    """One sheet, with the columns' names and then the rows. The index is left out."""
    openpyxl = require("openpyxl", "tables")
    header = [table.columns.get_level_values(level) for level in range(table.columns.nlevels)]
    _check_fits("rows with its header", len(header) + len(table), _MOST_ROWS)
    _check_fits("columns", table.shape[1], _MOST_COLUMNS)
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def cell(value: Any) -> Any:
        content = _content(value)
        if not isinstance(content, str | int):
            return content
        typed = openpyxl.cell.WriteOnlyCell(sheet, content)
        if isinstance(content, str):
            typed.data_type = "s"  # openpyxl takes =1+1 for a formula, and #N/A for an error
            typed.number_format = "@"  # or else Excel retypes the cell when it is edited
        elif not isinstance(content, bool):
            typed.number_format = "0"  # or else 12 digits show as 1.2E+11
        return typed

    try:
        for rows in (header, table.itertuples(index=False, name=None)):
            for row in rows:
                sheet.append([cell(value) for value in row])
    finally:
        sheet.close()
    workbook.save(file)


def _content(value: Any) -> Any:
    """The value itself if a cell can hold it exactly, None if it is missing, and otherwise its text."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and math.isfinite(value):
        return value
    if pd.isna(value) is True:
        return None
    if isinstance(value, int) and abs(value) < 10**_MOST_DIGITS:
        return value
    if isinstance(value, date) and value.year >= _FIRST_YEAR and getattr(value, "tzinfo", None) is None:
        return value
    text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    _check_fits(f"characters in the cell that starts {text[:20]!r}", len(text), _MOST_CHARACTERS)
    return text


def _check_fits(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise ValueError(f"The table has {count:,} {what}, and a sheet holds {limit:,}. Write a .csv file instead.")
