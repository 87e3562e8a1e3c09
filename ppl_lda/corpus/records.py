"""Texts from tables whose cells have types: DataFrames, Parquet and JSON Lines."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from ppl_lda.corpus.cells import typed_if_clear
from ppl_lda.corpus.columns import find_column
from ppl_lda.corpus.files import numbered_lines, open_text
from ppl_lda.extras import require
from ppl_lda.limits import check_file_size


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


def read_parquet(path: Path) -> pd.DataFrame:
    arrow, parquet = require("pyarrow", "tables"), require("pyarrow.parquet", "tables")
    try:
        with path.open("rb") as file:
            layout = parquet.read_metadata(file)
            check_file_size(path, sum(layout.row_group(at).total_byte_size for at in range(layout.num_row_groups)))
            return pd.read_parquet(file)
    except arrow.ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from None


def read_json_lines(path: Path, encoding: str) -> pd.DataFrame:
    """An object or a string on each line; or else one array of them, numbered from 1."""
    with open_text(path, encoding) as file:
        lines = dict(numbered_lines(file))
    if next(iter(lines.values()), "").startswith("["):
        whole = "\n".join(lines.get(number, "") for number in range(1, max(lines) + 1))
        records = dict(enumerate(_parsed(path, 1, whole), 1))
    else:
        records = {number: _parsed(path, number, line) for number, line in lines.items()}
    for number, record in records.items():
        if not isinstance(record, dict | str):
            raise ValueError(f'{path}, record {number}: expected an object like {{"text": "..."}}, not {record!r:.40}.')
    rows = {number: {"text": record} if isinstance(record, str) else record for number, record in records.items()}
    whole_rows = [{_encodable(name): _encodable(cell) for name, cell in row.items()} for row in rows.values()]
    return pd.DataFrame(whole_rows, list(rows), dtype=object).dropna(how="all").infer_objects()


def _encodable(cell: Any) -> Any:
    """JSON can hold half of an emoji, as in a text that was cut short."""
    return cell.encode(errors="replace").decode() if isinstance(cell, str) else cell


def with_types(metadata: pd.DataFrame) -> pd.DataFrame:
    """Columns of strings as those of a CSV file would be read."""
    is_text = (metadata.apply(pd.api.types.infer_dtype) == "string") if metadata.shape[1] else pd.Series()
    return metadata.assign(**{name: typed_if_clear(metadata[name]) for name in is_text.index[is_text.astype(bool)]})


def _parsed(path: Path, first_line: int, text: str) -> list:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        line, cause = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "it cannot be parsed")
        raise ValueError(f"{path}, line {line}: not JSON ({cause}). Each line must hold one whole object.") from None
