"""Opening files, and telling their formats apart."""

import codecs
import gzip
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeVar

import pandas as pd

from ppl_lda.limits import check_file_size, largest_file

FilePath = str | PathLike[str]
# Documents, as texts or else as lists of tokens, and their other cells.
TextBlock = tuple[list[Any], pd.DataFrame]
T = TypeVar("T")

DEFAULT_ENCODING = "utf-8-sig"
COUNT_FORMATS = ("ldac", "uci", "mm")
GRID_FORMATS = ("csv", "plain-tsv", "excel")
TABLE_FORMATS = (*GRID_FORMATS, "jsonl", "parquet")
FORMATS = ("lines", *TABLE_FORMATS, "folder", *COUNT_FORMATS, "converted")
MANIFEST = "ppl_lda-corpus.json"

_SUFFIXES = {
    "csv": ".csv .tsv",
    "jsonl": ".jsonl .ndjson .json",
    "parquet": ".parquet",
    "excel": ".xlsx .xlsm .xls",
    "ldac": ".ldac .lda-c .dat",
    "uci": ".uci",
    "mm": ".mm .mtx",
}
_FORMAT_OF_SUFFIX = {suffix: format for format, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_BEST_GZIP_RATIO = 1032
# A block has room for a table's margins and some rows between. An item costs memory even if it has no text.
_FEWEST_ITEMS = 30
_ITEM_CHARACTERS = 100


@contextmanager
def open_text(path: FilePath, encoding: str = DEFAULT_ENCODING, streamed: bool = False) -> Iterator[IO[str]]:
    """Open a file, gzipped or not. A failure to decode it names the file. Unless `streamed`, it must fit in memory."""
    try:
        is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
    except LookupError:
        raise ValueError(f"Unknown encoding {encoding!r}. Give a name such as utf-8, gb18030 or cp1252.") from None
    opener = gzip.open if is_gzipped(path) else open
    try:
        if not streamed:
            size = _decompressed_size(Path(path)) if is_gzipped(path) else Path(path).stat().st_size
            check_file_size(path, size)
        with opener(path, "rt", encoding=DEFAULT_ENCODING if is_utf8 else encoding) as file:
            if is_utf8 and b"\0" in file.buffer.peek(2)[:2]:  # type: ignore[attr-defined]
                raise UnicodeError  # UTF-16 with no byte-order mark decodes as UTF-8, into letters and NULs
            yield file
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its encoding with "
            "encoding= (--encoding), such as gb18030, cp1252, latin-1 or utf-16. Word lists are always UTF-8."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}.") from None


def is_gzipped(path: FilePath) -> bool:
    return Path(path).suffix.lower() == ".gz"


def _decompressed_size(path: Path) -> int:
    """Counted only if it could be too large, and no further than the limit."""
    size = 0
    limit = largest_file()
    if path.stat().st_size * _BEST_GZIP_RATIO > limit:
        with gzip.open(path) as file:
            while size <= limit and (block := file.read(1 << 22)):
                size += len(block)
    return size


def numbered_lines(file: IO[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers from 1."""
    return ((number, text) for number, line in enumerate(file, 1) if (text := line.strip()))


def in_blocks(items: Iterable[T], size: float, characters: Callable[[T], int]) -> Iterator[list[T]]:
    """Runs of items with about `size` characters. The last takes in what is left over."""
    full: list[T] = []
    block: list[T] = []
    filled = 0
    for item in items:
        block.append(item)
        filled += characters(item) + _ITEM_CHARACTERS
        if filled >= size and len(block) >= _FEWEST_ITEMS:
            if full:
                yield full
            full = block
            block = []
            filled = 0
    if full or block:
        yield full + block


def keyed_blocks(texts: Iterable[tuple[T, str]], size: float) -> Iterator[dict[T, str]]:
    """`in_blocks` for texts that each come with a key, such as a line's number or a file's name."""
    return map(dict, in_blocks(texts, size, lambda pair: len(pair[1])))


def read_words(path: FilePath) -> tuple[str, ...]:
    with open_text(path) as file:
        return tuple(word for _, word in numbered_lines(file))


def read_word_groups(path: FilePath) -> dict[str, list[str]]:
    """Lines such as `sport: match goal`, by name. A line with no name is named after its first word."""
    groups: dict[str, list[str]] = {}
    for line in read_words(path):
        name, _, listed = unicodedata.normalize("NFKC", line).rpartition(":")
        words = re.findall(r"[^\s,;、]+", listed)
        if not words:
            raise ValueError(f"{path} has the line {line!r}, with no words. Write each as 'name: word word'.")
        groups.setdefault(name.strip() or words[0], []).extend(words)
    return groups


def format_by_name(path: Path) -> str | None:
    if path.is_dir():
        return "converted" if (path / MANIFEST).exists() else "folder"
    if path.name.lower().startswith("docword."):
        return "uci"
    return _FORMAT_OF_SUFFIX.get(inner_suffix(path))


def inner_suffix(path: Path) -> str:
    """The lowercase extension, looking past `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
