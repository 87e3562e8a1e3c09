"""Several columns of text, or of tokens, from one table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ppl_lda.corpus.formats.files import TABLE_FORMATS
from ppl_lda.corpus.formats.records import split_frame
from ppl_lda.corpus.formats.source import Source, text_name
from ppl_lda.corpus.formats.tables import without_blank_columns
from ppl_lda.corpus.formats.text_files import cell_blocks
from ppl_lda.corpus.formats.token_cells import token_lists, warn_if_token_lists
from ppl_lda.corpus.metadata.cells import with_types


def numbered_fields(fields: Any, header: bool) -> Any:
    """With no header, a field may be given by its column's number."""
    if header or not isinstance(fields, list | tuple | Mapping):
        return fields
    names = [text_name(name, header) for name in fields]
    return dict(zip(names, fields.values(), strict=True)) if isinstance(fields, Mapping) else names


def read_table(source: Source, names: Sequence[str]) -> pd.DataFrame:
    """All the cells, as they are, of a table that has one or more of these columns."""
    if source.format not in TABLE_FORMATS:
        raise ValueError(
            f"Fields are the columns of a table, but the format of {source.path} is {source.format}. "
            "Read each field's file on its own, and join them with Corpus.from_fields."
        )
    errors = []
    for name in names:
        try:
            blocks = list(cell_blocks(replace(source, text_column=name, pretokenized=True), math.inf))
        except ValueError as error:
            errors.append(error)
            continue
        if not (blocks and blocks[0][0]):
            raise ValueError(f"{source.path} is empty: it holds no documents.")
        [(cells, table)] = blocks
        table.insert(0, name, pd.Series(cells, table.index, object), allow_duplicates=True)
        return table
    raise next((error for error in errors if "no column" not in str(error)), errors[0])


def split_fields(
    table: pd.DataFrame, options: Mapping[str, Mapping[str, Any]], where: object
) -> tuple[dict[str, list], pd.DataFrame]:
    """Each field's texts or lists of tokens, and the other columns."""
    columns = {}
    for name, own in options.items():
        cells, table = split_frame(table, name, where, own["pretokenized"])
        if own["pretokenized"]:
            cells = token_lists(where, cells, table.index, nested=bool(own.get("segments")))
        else:
            warn_if_token_lists(where, cells)
        columns[name] = cells
    return columns, table


def as_metadata_of(source: Source, table: pd.DataFrame) -> pd.DataFrame:
    """The columns that are left, as numbers or dates where they spell them."""
    return table if source.format == "parquet" else with_types(without_blank_columns(table))
