"""The lines of a CSV or TSV file as rows of cells, and what their quotes mean."""

import csv
import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from ppl_lda.corpus.formats.files import inner_suffix
from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.metadata.columns import positions_of

NO_DELIMITER = "\x1f"  # in a table of one column, commas belong to the text

_QUOTED_CELL = re.compile(r'^\s*"([^"]*)"\s*$')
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
        return positions_of(name, self.cells)


@contextmanager
def cells_of_any_length() -> Iterator[None]:
    previous = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def trial_rows(lines: Iterable[str], delimiter: str, has_quoting: bool) -> Iterator[Row]:
    """The rows that are not wholly empty. Nothing is refused, since the delimiter may be the wrong one."""
    reader = csv.reader(lines, **_dialect(delimiter, has_quoting))
    line = 1
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield Row(line, cells, delimiter)
        line = reader.line_num + 1


def rows_from(source: Source, file: Iterable[str], header: Row) -> Iterator[Row]:
    """The rows that are not wholly empty, from the header on.

    Some programs quote a TSV file's cells as in CSV, and others quote nothing. So there, quotes that make no
    sense as CSV are part of the text.
    """
    is_named_tsv = inner_suffix(source.path) == ".tsv"
    is_tsv = header.delimiter == "\t" or (header.delimiter == NO_DELIMITER and is_named_tsv)
    number = header.line if source.header else header.line + 1
    has_quoting = source.format != "plain-tsv"
    reader = _Reader(islice(file, number - 1, None), header.delimiter, has_quoting)
    doubtful = []
    for cells, lines in reader:
        if is_tsv and _quotes_are_text(cells, lines, reader, header):
            reader.put_back(lines[1:])
            lines = lines[:1]
            cells = [_QUOTED_CELL.sub(r"\1", cell) for cell in lines[0].split(header.delimiter)]
        elif cells is None:
            fault = f"{source.path}, line {number}: a quoted cell does not close where it should. {_REQUOTE}"
            raise ValueError(f"{fault} {_UNQUOTE}" if is_tsv else fault)
        elif len(lines) > 1 and _look_like_rows(lines, cells, header):
            doubtful.append(range(number, number + len(lines)))
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield Row(number, cells, header.delimiter)
        number += len(lines)
    if doubtful:
        _warn_of_swallowed_rows(source, doubtful, _UNQUOTE if is_tsv else _REQUOTE)


class _Reader:
    """Yields each row's cells, or None if its quotes are not those of CSV, and the lines that were read for it."""

    def __init__(self, file: Iterator[str], delimiter: str, has_quoting: bool) -> None:
        self.file = file
        self.dialect = _dialect(delimiter, has_quoting)
        self.waiting: deque[str] = deque()

    def __iter__(self) -> Iterator[tuple[list[str] | None, list[str]]]:
        taken: list[str] = []

        def take() -> str:
            taken.append(self._next_line())
            return taken[-1]

        while True:  # a csv.reader stops for good at the file's end, though lines may then be put back
            try:
                for cells in csv.reader(iter(take, ""), strict=True, **self.dialect):
                    yield cells, taken
                    taken = []
                return
            except csv.Error:
                yield None, list(filter(None, taken))
                taken = []

    def put_back(self, lines: list[str]) -> None:
        self.waiting.extendleft(reversed(lines))

    def peek(self) -> str:
        line = self._next_line()
        self.put_back([line])
        return line

    def _next_line(self) -> str:
        return self.waiting.popleft() if self.waiting else next(self.file, "")


def _dialect(delimiter: str, has_quoting: bool) -> dict[str, Any]:
    quoting = csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE
    return {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": True}


def _quotes_are_text(cells: list[str] | None, lines: list[str], reader: _Reader, header: Row) -> bool:
    width = len(header.cells)
    if cells is None:  # a next line with no tab is more of a damaged cell, and not a row
        following = next(filter(str.strip, [*lines[1:], reader.peek()]), "\t")
        return width == 1 or "\t" in following
    return len(cells) != width and all(line.count("\t") + 1 == width for line in filter(str.strip, lines))


def _look_like_rows(lines: list[str], cells: list[str], header: Row) -> bool:
    """Whether the lines of a row's long cell could each be a row: as wide, and alike in their other cells."""
    width = len(header.cells)
    others = {at: cell for at, cell in enumerate(cells) if "\n" not in cell}
    if header.delimiter == "\t" or len(cells) != width:  # tabs are rare in prose, and so are rows of another width
        others = {}
    is_spaced = f'{header.delimiter} "' in lines[0]  # as when a file is typed

    def is_row(line: str) -> bool:
        parts = line.split(header.delimiter + " " * is_spaced)
        return len(parts) == width and all(_are_alike(parts[at], cell) for at, cell in others.items())

    are_rows = [is_row(line) for line in filter(str.strip, lines)]
    if header.delimiter == "\t":
        return sum(are_rows) > 1
    return width > 1 and are_rows[0] and are_rows[-1] and sum(are_rows) >= 0.75 * len(are_rows)


def _are_alike(cell: str, known: str) -> bool:
    """What a comma cuts from prose starts with a space, or has more words than a label, or is half of a number."""
    if not (cell.strip() and known.strip()):
        return not known.strip()
    is_number = known.strip()[0].isdigit()
    is_short = len(cell.split()) <= len(known.split()) + (0 if is_number else 1)
    return is_short and cell.strip()[0].isdigit() == is_number and not cell[0].isspace()


def _warn_of_swallowed_rows(source: Source, doubtful: list[range], remedy: str) -> None:
    first, *others = doubtful
    likewise = f" Of {len(doubtful):,} such cells, the next is on line {others[0][0]}." if others else ""
    warnings.warn(
        f"{source.path}, line {first[0]}: a quote opens here and closes on line {first[-1]}, so these lines are read "
        f"as one row, though each looks like a row.{likewise} If each is one, the quotes are stray. {remedy}",
        stacklevel=2,
    )
