"""What a column of text cells means: numbers or dates in any usual spelling, or else text."""

import re
import warnings
from contextlib import suppress
from datetime import datetime

import pandas as pd

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"]
# Each spelling of a number, as its marks for thousands and for decimals.
_MARKS = [(",", "."), (".", ","), (" ", "."), (" ", ","), ("'", ".")]
_DAYS = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(mark.join([*order, year]) for mark in "/.-" for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")),
    *(
        day.replace("M", month)
        for day in ("%d M %Y", "M %d, %Y", "M %d %Y", "%d-M-%Y", "%d-M-%y")
        for month in ("%b", "%B")
    ),
    "%Y年%m月%d日",
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_STAMP_TIMES = [" %H:%M:%S.%f", " %H:%M:%S %z", " %H:%M:%S%z"]
_LONGEST_CELL = 40
_LONGEST_STAMP = 80
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# With the year first or the month in letters, a day has one reading, whatever stands around it.
_CLEAR_DAY = rf"(?i)^{_ISO_DAY}|\b\d\d?(?:st|nd|rd|th)?[ /-]{_MONTH}\W+\d|\b{_MONTH}\.? +\d\d?(?:st|nd|rd|th)?\W+\d"
# The zones that mail may name (RFC 2822), which pandas does not know.
_ZONES = {"UT": 0, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}


class Ambiguous(ValueError):
    """A column has two readings that differ."""


def typed(column: pd.Series, stamps: bool = True) -> pd.Series:
    """Strings as numbers or dates, unless that would lose something: a word, or the digits of a code such as 007.

    Without `stamps`, the time stamps of mail, logs and web services stay text.
    """
    if column.str.len().max() > (_LONGEST_STAMP if stamps else _LONGEST_CELL):
        return column
    cells = column.str.normalize("NFKC").str.strip().str.replace("\u2212", "-")
    cells = cells.mask(cells.str.lower().isin(_MISSING))
    if cells.isna().all() or cells.dropna().str.fullmatch(r"0\d+|\d{16,}").any():
        return column
    readings = _as_numbers(cells) or _as_dates(cells, _TIMES)
    if stamps and not readings:
        readings = _as_dates(cells, _STAMP_TIMES) or _as_time_stamps(cells)
    for other in readings[1:]:
        differs = ((other != readings[0]) & cells.notna()).to_numpy()
        if differs.any():
            at = differs.argmax()
            raise Ambiguous(
                f"The column {column.name!r} is ambiguous: {column.iloc[at]!r}, in document {column.index[at]}, may be "
                f"{readings[0].iloc[at]} or {other.iloc[at]}. "
                "Write dates as 2024-12-31, and numbers with a decimal point and no other mark."
            )
    return readings[0] if readings else column


def typed_if_clear(column: pd.Series, stamps: bool = True) -> pd.Series:
    """An ambiguous column stays text, and is reported only if a model uses it."""
    with suppress(Ambiguous):
        return typed(column, stamps)
    return column


def with_types(table: pd.DataFrame, stamps: bool = True) -> pd.DataFrame:
    """With each column of strings typed, if it is clear."""
    table = table.copy(deep=False)
    for at in range(table.shape[1]):
        if pd.api.types.infer_dtype(table.iloc[:, at]) == "string":
            table.isetitem(at, typed_if_clear(table.iloc[:, at], stamps))
    return table


def is_typed(column: pd.Series) -> bool:
    return typed_if_clear(column.astype(str)).dtype.kind in "iufM"


def _as_numbers(cells: pd.Series) -> list[pd.Series]:
    plain = pd.to_numeric(cells, errors="coerce")
    if plain.count() == cells.count():
        return [plain]
    readings = []
    for thousands, decimal in _MARKS:
        whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{re.escape(thousands)}\d{{3}})+)"
        number = rf"[-+]?{whole}(?:{re.escape(decimal)}\d+)?(?:[eE][-+]?\d+)?"
        if cells.dropna().str.fullmatch(number).all():
            readings.append(pd.to_numeric(cells.str.replace(thousands, "").str.replace(decimal, ".")))
    return readings


def _as_dates(cells: pd.Series, times: list[str]) -> list[pd.Series]:
    first = cells.dropna().iloc[0]
    if re.match(_ISO_DAY, first):
        spellings = ["ISO8601"]
    else:
        spellings = [day + time for day in _DAYS if any(map(str.isdigit, first)) for time in times]
        spellings = [spelling for spelling in spellings if _reads(first, spelling)]
    readings = (pd.to_datetime(cells, format=spelling, errors="coerce", utc=True) for spelling in spellings)
    return [dates.dt.tz_localize(None) for dates in readings if dates.count() == cells.count()]


def _as_time_stamps(cells: pd.Series) -> list[pd.Series]:
    """Dates as mail, logs and web services write them. The spelling may change from cell to cell."""
    if not all(re.search(_CLEAR_DAY, cell) for cell in cells.dropna()):
        return []
    plain = cells.map(_with_plain_zone, na_action="ignore")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns of each cell with a word that might be a zone
        dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)
    has_year = dates.dt.year > 1  # pandas puts a day with no year in the year 1
    return [dates.dt.tz_localize(None)] if has_year.sum() == cells.count() else []


def _with_plain_zone(cell: str) -> str:
    """The zone as an offset alone. pandas would read "GMT+0200" as POSIX does, with the sign reversed."""
    cell = re.sub(r"(?<=[-+]\d{4}) [A-Z]+$| \(.*\)$|(?:GMT|UTC)(?=[-+]\d)", "", cell)
    cell = re.sub(rf"\b(?:{'|'.join(_ZONES)})\b", lambda zone: f"{_ZONES[zone[0]]:+03}00", cell)
    return re.sub(r"(?<=/\d{4}):", " ", cell)  # a web server's log joins the year to the hour


def _reads(cell: str, spelling: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.strptime(cell, spelling))
    return False
