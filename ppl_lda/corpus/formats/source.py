"""A file, and how it is to be read."""

import re
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Self

from ppl_lda.corpus.formats.files import (
    COUNT_FORMATS,
    DEFAULT_ENCODING,
    FORMATS,
    GRID_FORMATS,
    TABLE_FORMATS,
    FilePath,
    format_by_name,
    inner_suffix,
    open_text,
)

_FOREIGN_SUFFIXES = {".ods", ".pdf", ".docx", ".zip", ".tar"}
_ONLY_COUNTS = re.compile(r"[\d\s:.]+")


@dataclass(frozen=True)
class Source:
    """The attributes are the arguments of `Corpus.read`, with the format chosen and the text column named.

    With `nested`, a document's tokens are in a list for each segment. With `first_rules`, the metadata is as
    text rules 1 have it.
    """

    path: Path
    format: str
    encoding: str = DEFAULT_ENCODING
    text_column: str | None = None
    header: bool = True
    pretokenized: bool = False
    nested: bool = False
    first_rules: bool = False

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise ValueError(f"Unknown format {self.format!r}. Choose one of {', '.join(FORMATS)}.")
        but = f"but the format of {self.path} is {self.format}"
        if self.text_column is not None and self.format not in TABLE_FORMATS:
            raise ValueError(f"text_column is for tables, {but}.")
        if not self.header and self.format not in GRID_FORMATS:
            raise ValueError(f"header=False (--no-header) is for CSV, TSV and Excel, {but}.")
        if self.pretokenized and self.format in (*COUNT_FORMATS, "converted"):
            raise ValueError(f"pretokenized=True (--pretokenized) is for lists of tokens, {but}.")

    @classmethod
    def of(
        cls,
        path: FilePath,
        *,
        format: str | None = None,
        encoding: str = DEFAULT_ENCODING,
        text_column: str | int | None = None,
        header: bool = True,
        pretokenized: bool = False,
        nested: bool = False,
    ) -> Self:
        """With no `format`, it is the one that the file's name shows."""
        path = Path(path)
        if not isinstance(header, bool):  # to pandas, 0 means that there is one
            raise TypeError(f"header must be True or False, not {header!r}.")
        if format is None:
            is_table = text_column is not None or not header
            format = format_by_name(path) or ("csv" if is_table else "lines")
            if format == "lines":
                _check_is_prose(path, encoding)
        return cls(path, format, encoding, text_name(text_column, header), header, pretokenized, nested)


def numbered_name(number: int | str) -> str:
    """The name of a column in a table with no header. A formula can use it without quoting."""
    return f"column_{number}"


def text_name(text_column: str | int | None, header: bool) -> str | None:
    if not header and str(text_column).isdecimal():
        return numbered_name(int(str(text_column)))
    if isinstance(text_column, str | None):
        return text_column
    if header and isinstance(text_column, Integral):
        raise TypeError(
            f"text_column must be a column's name, not {text_column!r}. "
            "To choose a column by its number, in a table with no header, pass header=False."
        )
    raise TypeError(f"text_column must be a column's name, or with no header its number from 0, not {text_column!r}.")


def _check_is_prose(path: Path, encoding: str) -> None:
    with open_text(path, encoding, streamed=True) as file:
        if inner_suffix(path) in _FOREIGN_SUFFIXES:
            raise ValueError(f"Cannot read {path}: save it as CSV or .xlsx, or as text with one document a line.")
        start = file.read(4096).strip()
    if _ONLY_COUNTS.fullmatch(start):
        raise ValueError(
            f"{path} holds only numbers, as a count file does. To read it as one, pass "
            f"format={'ldac' if ':' in start else 'uci'!r} (--format); to read it as text, format='lines'."
        )
