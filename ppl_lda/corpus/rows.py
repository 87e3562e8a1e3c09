"""The lines of a CSV or TSV file as rows of cells, and what their quotes mean."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, tee
from typing import NamedTuple

from ppl_lda.corpus.columns import plain_name
from ppl_lda.corpus.files import inner_suffix
from ppl_lda.corpus.source import Source

NO_DELIMITER = "\x1f"  # in a table of one column, commas belong to the text

_QUOTED_CELL = re.compile(r'\s*"([^"]*)"\s*')
_REQUOTE = 'Put the whole cell in quotes, and write each " inside it as "".'
_UNQUOTE = "If the file's quotes are all part of the text, pass format='plain-tsv' (--format)."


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


@contextmanager
def cells_of_any_length() -> Iterator[None]:
    previous = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def trial_rows(lines: Iterable[str], delimiter: str, has_quoting: bool) -> Iterator[Row]:
    """The rows that are not wholly empty. Nothing is refused, since the delimiter may be the wrong one."""
    reader = csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, quoting=csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE
    )
    line = 1
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield Row(line, cells, delimiter)
        line = reader.line_num + 1


def rows_from(source: Source, lines: Iterator[str], header: Row) -> Iterator[Row]:
    """The rows that are not wholly empty, from the header on.

    Some programs quote a TSV file's cells as in CSV, and others quote nothing. So there, quotes that make no
    sense as CSV are part of the text.
    """
    is_tsv = header.delimiter == "\t" or (header.delimiter == NO_DELIMITER and inner_suffix(source.path) == ".tsv")
    number = max(header.line, 1)
    lines = islice(lines, number - 1, None)
    doubtful = []
    while line := next(lines, ""):
        cells = line.split(header.delimiter)
        n_lines = 1
        if '"' in line and source.format != "plain-tsv":
            lines, ahead, below = tee(lines, 3)
            quoted, spanned = _as_csv(chain([line], ahead), header.delimiter)
            if is_tsv and _quotes_are_text(quoted, spanned, below, header):
                cells = [match[1] if (match := _QUOTED_CELL.fullmatch(cell)) else cell for cell in cells]
            elif quoted is None:
                fault = f"{source.path}, line {number}: a quoted cell does not close where it should."
                raise ValueError(" ".join([fault, _REQUOTE, *[_UNQUOTE] * is_tsv]))
            else:
                cells = quoted
                n_lines += len(list(islice(lines, len(spanned) - 1)))
                if n_lines > 1 and _look_like_rows(spanned, header):
                    doubtful.append(range(number, number + n_lines))
            del ahead, below  # they would keep every later line in memory
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield Row(number, cells, header.delimiter)
        number += n_lines
    if doubtful:
        _warn_of_swallowed_rows(source, doubtful, _UNQUOTE if is_tsv else _REQUOTE)


def _as_csv(lines: Iterator[str], delimiter: str) -> tuple[list[str] | None, list[str]]:
    """The first row's cells, or None if its quotes are not those of CSV; and the lines that were read for it."""
    lines, again = tee(lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        cells = None
    return cells, list(islice(again, reader.line_num))


def _quotes_are_text(quoted: list[str] | None, spanned: list[str], below: Iterator[str], header: Row) -> bool:
    width = len(header.cells)
    if quoted is None:  # a next line with no tab is more of a damaged cell, and not a row
        return width == 1 or "\t" in next(filter(str.strip, below), "\t")
    return len(quoted) != width and all(line.count("\t") + 1 == width for line in filter(str.strip, spanned))


def _look_like_rows(spanned: list[str], header: Row) -> bool:
    """Whether a cell's lines could each be a row. In prose a comma has a space after it, or is within a number."""
    mark = re.escape(header.delimiter)
    delimiter = mark if header.delimiter == "\t" else rf"^\d+{mark}|{mark}(?! |\d{{3}}\b(?!{mark}))"
    width = max(len(header.cells), 2)
    are_rows = [len(re.findall(delimiter, line)) + 1 >= width for line in filter(str.strip, spanned)]
    return are_rows[0] and are_rows[-1] and sum(are_rows) >= 0.75 * len(are_rows)


def _warn_of_swallowed_rows(source: Source, doubtful: list[range], remedy: str) -> None:
    first, *others = doubtful
    likewise = f" So it is in {len(others):,} more cells, the next on line {others[0][0]}." if others else ""
    warnings.warn(
        f"{source.path}, line {first[0]}: a quote opens here and closes on line {first[-1]}, so these lines are read "
        f"as one row, though each looks like a row.{likewise} If each is one, the quotes are stray. {remedy}",
        stacklevel=2,
    )
