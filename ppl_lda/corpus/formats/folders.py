"""A folder with a document in each file, at any depth."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import pandas as pd

from ppl_lda.corpus.formats.files import (
    COUNT_FORMATS,
    MANIFEST,
    TextBlock,
    format_by_name,
    inner_suffix,
    keyed_blocks,
    open_text,
)
from ppl_lda.corpus.formats.source import Source

_TEXT_SUFFIXES = (".txt", ".md")
# Mail is saved under names such as "101551", "12.", "msg.004" and "00001.7c53336b37003a92", which have none.
_EXTENSION = re.compile(r"\.(?!\d+$)\w{1,10}")


def folder_blocks(source: Source, size: float) -> Iterator[TextBlock]:
    """The ids are relative paths. If there are subfolders, the column "folder" has each document's."""
    names = _document_names(source.path)
    has_column = any("/" in name for name in names) and not source.first_rules
    named_texts = ((name, _read(source.path / name, source.encoding)) for name in names)
    for texts in keyed_blocks(named_texts, size):
        columns = {"folder": [name.rpartition("/")[0] for name in texts]} if has_column else None
        yield list(texts.values()), pd.DataFrame(columns, index=list(texts))


def _document_names(folder: Path) -> list[str]:
    """The .txt and .md files or, if there are none, the files with no extension."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    names = [name for name in names if "/." not in f"/{name}"]  # hidden files and folders
    count_files = [name for name in names if format_by_name(folder / name) in COUNT_FORMATS]
    if count_files:
        raise ValueError(f"{folder} holds the count file {count_files[0]}. Give that file's path, not the folder's.")
    if "kept.starts" in names:
        raise ValueError(f"{folder} is a converted corpus that lacks its {MANIFEST}. Copy or convert it again.")

    converted = {PurePosixPath(name).parent for name in names if name.endswith(MANIFEST)}
    texts = [name for name in names if inner_suffix(folder / name) in _TEXT_SUFFIXES]
    bare = [name for name in names if not _EXTENSION.fullmatch(inner_suffix(folder / name))]
    bare = [name for name in bare if PurePosixPath(name).parent not in converted]
    if not (texts or bare):
        raise ValueError(
            f"{folder} holds no documents: each needs a file that ends in .txt or .md, or has no extension."
        )
    if 0 < len(texts) < len(bare):
        warnings.warn(
            f"Only the .txt and .md files of {folder} are read, such as {texts[0]}. To read its {len(bare):,} files "
            f"with no extension, such as {bare[0]}, move the others out.",
            stacklevel=2,
        )
    return texts or bare


def _read(path: Path, encoding: str) -> str:
    with open_text(path, encoding) as file:
        return file.read()
