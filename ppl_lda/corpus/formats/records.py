"""Texts from tables whose cells have types: DataFrames, Parquet and JSON Lines."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from ppl_lda.corpus.formats.files import TextBlock, keyed_blocks, numbered_lines, open_text
from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.metadata.columns import find_column
from ppl_lda.extras import require
from ppl_lda.limits import check_file_size

# A column that repeats its values is far larger once it is decoded.
_MOST_ROWS = 2**12
_EXPECTED = 'expected an object like {"text": "..."}'
_FOR_TOKENS = "For lists of tokens, pass pretokenized=True (--pretokenized)"
_LIST_OF_TOKENS = re.compile(r'\[\s*["\]]')
_LIST_OF_SEGMENTS = re.compile(r'\[\s*\[\s*["\]]')


def split_frame(table: pd.DataFrame, text_column: Any, name: object, pretokenized: bool) -> TextBlock:
    """The text column, in which a missing cell is an empty text, and the others. Only tokens may be lists."""
    if text_column is None and table.shape[1] == 1:
        column = table.iloc[:, 0]
    else:
        column = find_column(table, "text" if text_column is None else text_column)
    if column is None:
        names = ", ".join(f"{own!r:.60}" for own in table.columns)
        if text_column is None:
            raise ValueError(f"Choose the text column of {name} with text_column= (--text-column): it has {names}.")
        raise ValueError(f"{name} has no column {text_column!r}. Its columns are {names}.")
    cells = [_as_text(cell) for cell in column]
    if not pretokenized:
        _check_are_texts(name, cells, column.index)
    return cells, table.drop(columns=column.name)


def _as_text(cell: Any) -> Any:
    if isinstance(cell, bytes) or not pd.api.types.is_scalar(cell):
        return cell
    return "" if pd.isna(cell) else str(cell)


def _check_are_texts(name: object, cells: list[Any], ids: pd.Index) -> None:
    at = next((at for at, cell in enumerate(cells) if not isinstance(cell, str)), None)
    if at is not None:
        raise ValueError(
            f"{name}, document {ids[at]}: {cells[at]!r:.40} is not text. {_FOR_TOKENS}, or use Corpus.from_tokens."
        )


def parquet_blocks(path: Path, size: float) -> Iterator[pd.DataFrame]:
    arrow = require("pyarrow", "tables")
    parquet = require("pyarrow.parquet", "tables")
    try:
        with path.open("rb") as file:
            layout = parquet.read_metadata(file)
            n_bytes = sum(layout.row_group(at).total_byte_size for at in range(layout.num_row_groups))
            if size == math.inf:
                check_file_size(path, n_bytes)
                yield pd.read_parquet(file)
                return
            source = parquet.ParquetFile(file, buffer_size=int(size), pre_buffer=False)
            # A plain index is stored as a range, of which each batch would otherwise get the start.
            ranges = (source.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            stored = next((index for index in ranges if isinstance(index, dict)), {})
            start = stored.get("start", 0)
            step = stored.get("step", 1)
            n_rows = int(size * layout.num_rows / (n_bytes + 1)) + 1
            for batch in source.iter_batches(min(n_rows, _MOST_ROWS)):
                table = batch.to_pandas()
                if isinstance(table.index, pd.RangeIndex):
                    stop = start + step * len(table)
                    table.index = pd.RangeIndex(start, stop, step, name=stored.get("name"))
                    start = stop
                yield table
    except arrow.ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from None


def json_blocks(source: Source, size: float) -> Iterator[pd.DataFrame]:
    """A record on each line; or else one array of them, numbered from 1, which is read whole."""
    path = source.path
    with open_text(path, source.encoding, streamed=size < math.inf) as file:
        columns = pd.Index([])
        lines = numbered_lines(file)
        first = list(islice(lines, 2))
        is_array = _opens_an_array([line for _, line in first], source)
        for block in keyed_blocks(chain(first, lines), math.inf if is_array else size):
            if is_array:
                whole = "\n".join(block.get(number, "") for number in range(1, max(block) + 1))
                records = dict(enumerate(_parsed(path, 1, whole), 1))
            else:
                records = {number: _parsed(path, number, line) for number, line in block.items()}
            table = _frame(source, records)
            columns = columns.union(table.columns, sort=False)
            yield table.reindex(columns=columns)


def _opens_an_array(first_lines: list[str], source: Source) -> bool:
    """A list of strings may be all the texts, or else the first document's tokens."""
    if not (first_lines and first_lines[0].startswith("[")):
        return False
    if source.nested and _LIST_OF_SEGMENTS.match(first_lines[0]):
        return False
    is_one_of_several = len(first_lines) > 1 and first_lines[0].endswith("]")
    return not (_LIST_OF_TOKENS.match(first_lines[0]) and (source.pretokenized or is_one_of_several))


def _frame(source: Source, records: dict[int, Any]) -> pd.DataFrame:
    """A record is an object, or else the document alone."""
    rows = []
    for number, record in records.items():
        if isinstance(record, list) and not source.pretokenized:
            raise ValueError(f"{source.path}, record {number}: {_EXPECTED}, not a list. {_FOR_TOKENS}.")
        if not isinstance(record, dict | str | list):
            raise ValueError(f"{source.path}, record {number}: {_EXPECTED}, not {record!r:.40}.")
        cells = record if isinstance(record, dict) else {"text": record}
        rows.append({_encodable(name): _encodable(cell) for name, cell in cells.items()})
    return pd.DataFrame(rows, list(records), dtype=object).dropna(how="all").infer_objects()


def _encodable(cell: Any) -> Any:
    """JSON can hold half of an emoji, as in a text that was cut short."""
    return cell.encode(errors="replace").decode() if isinstance(cell, str) else cell


def _parsed(path: Path, first_line: int, text: str) -> list:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", "it cannot be parsed")
        raise ValueError(f"{path}, line {line}: not JSON ({cause}). Each line must hold one whole object.") from None
