"""Finding a table's header, its delimiter and its text column, from its first rows."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from statistics import median, mode

from ppl_lda.corpus.formats.files import inner_suffix
from ppl_lda.corpus.formats.rows import NO_DELIMITER, Row, trial_rows
from ppl_lda.corpus.formats.source import Source, numbered_name

ROWS_SAMPLED = 30
_DELIMITERS = "\t;,|"
_LONGEST_NAME = 40
_NO_HEADER = "If it has no header, pass header=False (--no-header) and the column's number, from 0."


def read_header(source: Source, file: Iterable[str], name: str) -> tuple[Iterator[str], Row | None]:
    """All the lines, and the header, which should hold `name`. An empty file has none."""
    dialects = _dialects(source)
    lines, *copies = tee(_without_fence(file), 1 + len(dialects))
    trials = (trial_rows(copy, *dialect) for copy, dialect in zip(copies, dialects, strict=True))
    samples = [list(islice(rows, ROWS_SAMPLED)) for rows in trials]
    if not all(samples):
        return lines, None
    header = choose_header(samples, name) if source.header else _header_by_shape(source, samples)
    return lines, header


def choose_header(samples: list[list[Row]], name: str) -> Row:
    """The header, which may lie below a title. There is a sample of the first rows for each possible delimiter."""
    places = [(rows, at) for rows in samples for at in range(len(rows))]
    by_shape = [rows[at] for rows, at in places if _tops_a_grid(rows, at)]
    by_name = [rows[at] for rows, at in places if rows[at].find(name) and _below_titles(rows, at)]
    first_rows = [rows[0] for rows in samples]
    candidates = [row for row in by_shape if row.find(name)] or by_name or by_shape or first_rows
    header = min(candidates, key=lambda row: (row.line, -len(row.cells)))
    return header if len(header.cells) > 1 else header._replace(delimiter=NO_DELIMITER)


def numbered_header(rows: list[Row], delimiter: str) -> Row:
    """For a table that has none, and starts with these rows."""
    return Row(rows[0].line - 1, list(map(numbered_name, range(_usual_width(rows)))), delimiter)


def warn_of_margins(source: Source, rows: list[Row]) -> None:
    """With no header, nothing shows where a table begins."""
    if len(rows[0].names) == 1 and median(len(row.names) for row in rows) > 1:
        message = f"line {rows[0].line} fills one cell, and is read as a document. If it is a title, delete it."
        warnings.warn(f"{source.path}, {message}", stacklevel=2)
    if not any(row.cells[0] for row in rows):
        warnings.warn(f"The first column of {source.path} is empty, but it still counts as column 0.", stacklevel=2)


def text_position(source: Source, header: Row) -> int:
    matches = header.find(source.text_column or "text")
    if len(matches) > 1:
        name = header.cells[matches[0]]
        raise ValueError(f"{source.path} has {len(matches)} columns named {name!r}. Rename all but one.")
    if matches:
        return matches[0]
    if not source.header:
        return _only_numbered_column(source, header)

    columns = ", ".join(f"{name!r:.60}" for name in header.names)
    if source.text_column is not None:
        remedy = f" {_NO_HEADER}" if source.text_column.isdecimal() else ""
        raise ValueError(f"{source.path} has no column {source.text_column!r}. Its columns are {columns}.{remedy}")
    if len(header.names) > 1:
        above = " If the header is higher up, give the name that it has there." if header.line > 1 else ""
        raise ValueError(
            f"Choose the text column of {source.path} with text_column= (--text-column): "
            f"line {header.line} has {columns}.{above} {_NO_HEADER}"
        )
    [name] = header.names
    if len(name) > _LONGEST_NAME or len(name.split()) > 2 or name[-1] in ".!?。！？]":
        remedy = "header=False (--no-header)" if source.format == "excel" else "format='lines' (--format)"
        raise ValueError(
            f"{source.path}, line {header.line}: {columns} may be a column's name, a title or a document. "
            f"Name the column with text_column= (--text-column), or if there is no header pass {remedy}."
        )
    return header.cells.index(name)


def _only_numbered_column(source: Source, header: Row) -> int:
    width = len(header.cells)
    if source.text_column is None and width == 1:
        return 0
    raise ValueError(
        f"Choose the text column of {source.path} with text_column= (--text-column), "
        f"as a number from 0 to {width - 1}: it has {width} {'column' if width == 1 else 'columns'}."
    )


def _dialects(source: Source) -> list[tuple[str, bool]]:
    """The delimiters to try, each with whether cells may be quoted."""
    plain_tsv = ("\t", False)
    if source.format == "plain-tsv":
        return [plain_tsv]
    quoted = [(delimiter, True) for delimiter in _DELIMITERS]
    return quoted if source.header else [plain_tsv, *quoted]


def _header_by_shape(source: Source, samples: list[list[Row]]) -> Row:
    """The delimiter is the one that cuts the most rows into one number of cells. A tie goes to the rarer in prose."""
    first = samples[0][0]
    if first.cells[0] in (f"sep={mark}".strip() for mark in _DELIMITERS):  # a hint to Excel, and no document
        samples = [rows[1:] or rows for rows in samples]
    if inner_suffix(source.path) == ".tsv":
        samples = [rows for rows in samples if rows[0].delimiter == "\t"]
    grids = [rows for rows in samples if sum(len(row.cells) > 1 for row in rows) > len(rows) / 2]
    if not grids:
        return numbered_header([row._replace(cells=row.cells[:1]) for row in samples[0]], NO_DELIMITER)
    best = max(grids, key=_regularity)
    rivals = [rows for rows in grids if rows is not best and _regularity(rows) == _regularity(best)]
    delimiter = best[0].delimiter
    if rivals and delimiter != "\t":
        warnings.warn(
            f"{source.path} is cut into cells at {delimiter!r}, though {rivals[0][0].delimiter!r} would fit too. "
            "If that is wrong, give it a header row.",
            stacklevel=2,
        )
    warn_of_margins(source, best)
    return numbered_header(best, delimiter)


def _regularity(rows: list[Row]) -> tuple[float, bool]:
    """The share of rows that have the usual width, and whether the delimiter leaves quoted cells whole."""
    width = _usual_width(rows)
    cells = (cell for row in rows for cell in row.cells)
    cuts_quotes = rows[0].delimiter != "\t" and any(cell.count('"') % 2 for cell in cells)
    return sum(len(row.cells) == width for row in rows) / len(rows), not cuts_quotes


def _usual_width(rows: list[Row]) -> int:
    return mode(sorted(len(row.cells) for row in rows if len(row.cells) > 1) or [1])


def _below_titles(rows: list[Row], at: int) -> bool:
    """Whether every row above fills one cell, or fewer than this row does."""
    return all(len(above.names) < max(2, len(rows[at].names)) for above in rows[:at])


def _tops_a_grid(rows: list[Row], at: int) -> bool:
    """Whether this row has several names, titles at most above it, and rows of its own width below."""
    widths_below = {len(row.cells) for row in rows[at + 1 :]}
    return len(rows[at].names) > 1 and widths_below == {len(rows[at].cells)} and _below_titles(rows, at)


def _without_fence(file: Iterable[str]) -> Iterator[str]:
    """Blank the Markdown code fence around a pasted table, keeping the line numbers."""
    is_fenced = None
    held: list[str] = []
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
