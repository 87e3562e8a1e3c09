"""Readers of raw text. Each gives blocks of texts, with a table of their other cells that is indexed by their ids."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import pandas as pd

from ppl_lda.corpus.formats.files import TextBlock, keyed_blocks, numbered_lines, open_text
from ppl_lda.corpus.formats.folders import folder_blocks
from ppl_lda.corpus.formats.records import json_blocks, parquet_blocks, split_frame
from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.formats.surveys import answers_in_frame
from ppl_lda.corpus.formats.tables import table_blocks, without_blank_columns
from ppl_lda.corpus.formats.token_cells import token_lists, warn_if_token_lists
from ppl_lda.corpus.formats.workbooks import read_workbook
from ppl_lda.corpus.metadata.cells import with_types


def read_texts(source: Source) -> TextBlock:
    [(documents, metadata)] = text_blocks(source, math.inf)
    if source.format != "parquet":
        metadata = with_types(without_blank_columns(metadata), stamps=not source.first_rules)
    return documents, metadata


def text_blocks(source: Source, size: float) -> Iterator[TextBlock]:
    """Each has about `size` characters. Cells that are text are not yet read as numbers or dates."""
    is_first = True
    for cells, metadata in cell_blocks(source, size):
        if not cells:
            continue
        if source.pretokenized:
            cells = token_lists(source.path, cells, metadata.index, source.nested)
        elif is_first:
            warn_if_token_lists(source.path, cells)
        is_first = False
        yield cells, metadata
    if is_first:
        raise ValueError(f"{source.path} is empty: it holds no documents.")


def cell_blocks(source: Source, size: float) -> Iterable[TextBlock]:
    """As `text_blocks`, with the documents' cells as the file has them."""
    match source.format:
        case "csv" | "plain-tsv":
            return table_blocks(source, size)
        case "excel":
            return [read_workbook(source)]
        case "jsonl":
            return _record_blocks(source, json_blocks(source, size))
        case "parquet":
            return _record_blocks(source, parquet_blocks(source.path, size))
        case "folder":
            return folder_blocks(source, size)
    return _line_blocks(source, size)


def _record_blocks(source: Source, tables: Iterator[pd.DataFrame]) -> Iterator[TextBlock]:
    first = (answers_in_frame(source.path, table) for table in islice(tables, 1))
    for table in filter(len, chain(first, tables)):
        yield split_frame(table, source.text_column, source.path, source.pretokenized)


def _line_blocks(source: Source, size: float) -> Iterator[TextBlock]:
    with open_text(source.path, source.encoding, streamed=size < math.inf) as file:
        for texts in keyed_blocks(numbered_lines(file), size):
            yield list(texts.values()), pd.DataFrame(index=list(texts))
