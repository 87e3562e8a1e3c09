"""Readers of raw text. Each returns the texts and a table of metadata, indexed by their ids."""

from pathlib import Path

import pandas as pd

from ppl_lda.corpus.files import COUNT_FORMATS, format_by_name, inner_suffix, numbered_lines, open_text
from ppl_lda.corpus.records import read_json_lines, read_parquet, split_frame, with_types
from ppl_lda.corpus.tables import read_table
from ppl_lda.corpus.workbooks import read_workbook


def read_texts(path: Path, format: str, text_column: str | None, encoding: str) -> tuple[list[str], pd.DataFrame]:
    if not isinstance(text_column, str | None):
        raise TypeError(f"text_column must be a column's name, not {text_column!r}.")
    if format == "csv":
        texts, metadata = read_table(path, text_column, encoding)
    elif format == "excel":
        texts, metadata = read_workbook(path, text_column)
    elif format in ("jsonl", "parquet"):
        table = read_json_lines(path, encoding) if format == "jsonl" else read_parquet(path)
        texts, metadata = split_frame(table, text_column, path) if len(table) else ([], table)
        metadata = with_types(metadata) if format == "jsonl" else metadata
    elif format == "folder":
        texts, metadata = _read_folder(path, encoding)
    else:
        texts, metadata = _read_lines(path, encoding)
    if not texts:
        raise ValueError(f"{path} is empty: it holds no documents.")
    return texts, metadata


def _read_lines(path: Path, encoding: str) -> tuple[list[str], pd.DataFrame]:
    with open_text(path, encoding) as file:
        texts = dict(numbered_lines(file))
    return list(texts.values()), pd.DataFrame(index=list(texts))


def _read_folder(folder: Path, encoding: str) -> tuple[list[str], pd.DataFrame]:
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    names = [name for name in names if "/." not in f"/{name}"]  # hidden files and folders
    for name in names:
        if format_by_name(folder / name) in COUNT_FORMATS:
            raise ValueError(f"{folder} holds the count file {name}. Give that file's path, not the folder's.")
    names = [name for name in names if inner_suffix(folder / name) in (".txt", ".md")]
    if not names:
        raise ValueError(f"{folder} holds no documents: a folder needs one .txt or .md file for each.")
    texts = []
    for name in names:
        with open_text(folder / name, encoding) as file:
            texts.append(file.read())
    return texts, pd.DataFrame(index=names)
