"""Texts from tables whose cells have types: DataFrames, Parquet and JSON Lines."""

import json
import math
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from ppl_lda.corpus.columns import find_column
from ppl_lda.corpus.files import in_blocks, numbered_lines, open_text
from ppl_lda.extras import require
from ppl_lda.limits import check_file_size

# A column that repeats its values is far larger once it is decoded.
_MOST_ROWS = 2**12


def split_frame(table: pd.DataFrame, text_column: str | None, source: object) -> tuple[list[str], pd.DataFrame]:
    """The text column, in which a missing cell is an empty text, and the others."""
    is_alone = text_column is None and table.shape[1] == 1
    column = table.iloc[:, 0] if is_alone else find_column(table, text_column or "text")
    if column is None:
        names = ", ".join(f"{name!r:.60}" for name in table.columns)
        if text_column is None:
            raise ValueError(f"Choose the text column of {source} with text_column= (--text-column): it has {names}.")
        raise ValueError(f"{source} has no column {text_column!r}. Its columns are {names}.")
    for id, cell in (
        column[~column.map(pd.api.types.is_scalar) | column.map(lambda x: isinstance(x, bytes))].head(1).items()
    ):
        raise ValueError(f"{source}, document {id}: {cell!r:.40} is not text. For lists of tokens, use from_tokens.")
    return ["" if pd.isna(cell) else str(cell) for cell in column], table.drop(columns=column.name)


def parquet_blocks(path: Path, size: float) -> Iterator[pd.DataFrame]:
    arrow, parquet = require("pyarrow", "tables"), require("pyarrow.parquet", "tables")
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
            stored = next((own for own in ranges if isinstance(own, dict)), {})
            start, step, name = stored.get("start", 0), stored.get("step", 1), stored.get("name")
            for batch in source.iter_batches(min(int(size * layout.num_rows / (n_bytes + 1)) + 1, _MOST_ROWS)):
                table = batch.to_pandas()
                if isinstance(table.index, pd.RangeIndex):
                    table.index = pd.RangeIndex(start, start := start + step * len(table), step, name=name)
                yield table
    except arrow.ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from None


def json_blocks(path: Path, encoding: str, size: float) -> Iterator[pd.DataFrame]:
    """An object or a string on each line; or else one array of them, numbered from 1, which is read whole."""
    with open_text(path, encoding, streamed=size < math.inf) as file:
        columns, lines = pd.Index([]), numbered_lines(file)
        first = list(islice(lines, 1))
        is_array = bool(first) and first[0][1].startswith("[")
        for block in map(dict, in_blocks(chain(first, lines), math.inf if is_array else size, lambda x: len(x[1]))):
            if is_array:
                whole = "\n".join(block.get(number, "") for number in range(1, max(block) + 1))
                table = _frame(path, dict(enumerate(_parsed(path, 1, whole), 1)))
            else:
                table = _frame(path, {number: _parsed(path, number, line) for number, line in block.items()})
            columns = columns.union(table.columns, sort=False)
            yield table.reindex(columns=columns)


def _frame(path: Path, records: dict[int, Any]) -> pd.DataFrame:
    for number, record in records.items():
        if not isinstance(record, dict | str):
            raise ValueError(f'{path}, record {number}: expected an object like {{"text": "..."}}, not {record!r:.40}.')
    rows = {number: {"text": record} if isinstance(record, str) else record for number, record in records.items()}
    whole_rows = [{_encodable(name): _encodable(cell) for name, cell in row.items()} for row in rows.values()]
    return pd.DataFrame(whole_rows, list(rows), dtype=object).dropna(how="all").infer_objects()


def _encodable(cell: Any) -> Any:
    """JSON can hold half of an emoji, as in a text that was cut short."""
    return cell.encode(errors="replace").decode() if isinstance(cell, str) else cell


def _parsed(path: Path, first_line: int, text: str) -> list:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        line, cause = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "it cannot be parsed")
        raise ValueError(f"{path}, line {line}: not JSON ({cause}). Each line must hold one whole object.") from None
