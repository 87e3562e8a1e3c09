"""Readers of raw text. Each gives blocks of texts, with a table of their other cells that is indexed by their ids."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from ppl_lda.corpus.cells import with_types
from ppl_lda.corpus.files import (
    COUNT_FORMATS,
    MANIFEST,
    TextBlock,
    format_by_name,
    in_blocks,
    inner_suffix,
    numbered_lines,
    open_text,
)
from ppl_lda.corpus.records import json_blocks, parquet_blocks, split_frame
from ppl_lda.corpus.tables import table_blocks, without_blank_columns
from ppl_lda.corpus.workbooks import read_workbook


def read_texts(path: Path, format: str, text_column: str | None, encoding: str) -> TextBlock:
    [(texts, metadata)] = text_blocks(path, format, text_column, encoding, math.inf)
    return texts, metadata if format == "parquet" else with_types(without_blank_columns(metadata))


def text_blocks(path: Path, format: str, text_column: str | None, encoding: str, size: float) -> Iterator[TextBlock]:
    """Each has about `size` characters. Cells that are text are not yet read as numbers or dates."""
    if not isinstance(text_column, str | None):
        raise TypeError(f"text_column must be a column's name, not {text_column!r}.")
    blocks: Iterable[TextBlock]
    if format == "csv":
        blocks = table_blocks(path, text_column, encoding, size)
    elif format == "excel":
        blocks = [read_workbook(path, text_column)]
    elif format in ("jsonl", "parquet"):
        tables = json_blocks(path, encoding, size) if format == "jsonl" else parquet_blocks(path, size)
        blocks = (split_frame(table, text_column, path) for table in tables if len(table))
    else:
        named = _folder_texts(path, encoding) if format == "folder" else _line_texts(path, encoding, size)
        dicts = map(dict, in_blocks(named, size, lambda pair: len(pair[1])))
        blocks = ((list(texts.values()), pd.DataFrame(index=list(texts))) for texts in dicts)
    is_empty = True
    for block in blocks:
        if block[0]:
            is_empty = False
            yield block
    if is_empty:
        raise ValueError(f"{path} is empty: it holds no documents.")


def _line_texts(path: Path, encoding: str, size: float) -> Iterator[tuple[int | str, str]]:
    with open_text(path, encoding, streamed=size < math.inf) as file:
        yield from numbered_lines(file)


def _folder_texts(folder: Path, encoding: str) -> Iterator[tuple[int | str, str]]:
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    names = [name for name in names if "/." not in f"/{name}"]  # hidden files and folders
    for name in names:
        if format_by_name(folder / name) in COUNT_FORMATS:
            raise ValueError(f"{folder} holds the count file {name}. Give that file's path, not the folder's.")
    if "kept.starts" in names:
        raise ValueError(f"{folder} is a converted corpus that lacks its {MANIFEST}. Copy or convert it again.")
    names = [name for name in names if inner_suffix(folder / name) in (".txt", ".md")]
    if not names:
        raise ValueError(f"{folder} holds no documents: a folder needs one .txt or .md file for each.")
    for name in names:
        with open_text(folder / name, encoding) as file:
            text = file.read()
        yield name, text
