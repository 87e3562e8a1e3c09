"""Readers of LDA-C, UCI and Matrix Market files, which parse and check a block of lines at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, NoReturn

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from ppl_lda.corpus.files import numbered_lines, open_text
from ppl_lda.corpus.matrices import first_bad_count
from ppl_lda.limits import MAX_TOKENS, check_count

# Sizes that a file merely claims are capped, so that one wrong number cannot exhaust memory.
MAX_UNNAMED_WORDS = 5_000_000
MAX_EMPTY_DOCUMENTS = 10_000_000

_BLOCK_CHARACTERS = 1 << 20
_NUMBER = r"-?+\d++(?:\.\d*+)?+(?:[eE][-+]?+\d++)?+"
_LDAC_LINE = re.compile(rf"\s*+\d++(?:\s++-?+\d++:{_NUMBER})*+\s*+", re.ASCII)
_MARKET_BANNER = re.compile(r"%%MatrixMarket\s+matrix\s+coordinate\s+(?:\w*-?integer|real)\s+(general|symmetric)", re.I)
_SIZE = re.compile(r"\d{1,18}(\.0*)?", re.ASCII)
_NOT_COUNTS = "If the file holds text, pass format='lines' (--format)."


def read_counts(path: Path, format: str, n_words: int | None, encoding: str) -> tuple[csr_matrix, pd.DataFrame]:
    """The counts, and an empty table indexed by the documents' ids. `n_words` is the vocabulary's size, if known."""
    with open_text(path, encoding) as file:
        counts, ids = {"ldac": _read_ldac, "uci": _read_uci, "mm": _read_market}[format](path, file, n_words)
    if not len(ids):
        raise ValueError(f"{path} is empty: it holds no documents.")
    check_count(f"tokens in {path}", counts.data.sum(dtype=float), MAX_TOKENS)
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts, pd.DataFrame(index=ids)


@dataclass(frozen=True)
class _Block:
    """Consecutive lines that are not blank, with their numbers in the file."""

    path: Path
    lines: list[str]
    numbers: np.ndarray

    def fail(self, at: int, cause: str) -> NoReturn:
        raise ValueError(f"{self.path}, line {self.numbers[at]}: {cause}")

    def ids(self, values: np.ndarray, line_of: np.ndarray, kind: str, allowed: range, why: str) -> np.ndarray:
        """Checked ids, counted from 0. `line_of` places each value in the block."""
        good = (values >= allowed.start) & (values < allowed.stop) & (values == np.floor(values))
        if not good.all():
            at = good.argmin()
            span = f"{allowed.start} to {allowed.stop - 1}"
            self.fail(line_of[at], f"{kind} id {values[at]:.15g} is not among {span}, {why}.")
        return (values - allowed.start).astype(np.int32)

    def counts(self, values: np.ndarray, line_of: np.ndarray) -> np.ndarray:
        if fault := first_bad_count(values):
            at, cause = fault
            self.fail(line_of[at], cause)
        return values.astype(np.int64)


def _blocks(path: Path, file: IO[str], first_line: int = 1) -> Iterator[_Block]:
    while lines := file.readlines(_BLOCK_CHARACTERS):
        if filled := [at for at, line in enumerate(lines) if not line.isspace()]:
            yield _Block(path, [lines[at] for at in filled], first_line + np.array(filled))
        first_line += len(lines)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts) if parts else np.empty(0, dtype=np.int64)


def _read_ldac(path: Path, file: IO[str], n_words: int | None) -> tuple[csr_matrix, np.ndarray]:
    allowed = range(n_words or MAX_UNNAMED_WORDS)
    why = f"the ids of the vocabulary's {n_words} words" if n_words else "the ids allowed without a vocabulary"
    ids, lengths, words, counts = [], [], [], []
    for block in _blocks(path, file):
        n_pairs, pairs = _parse_ldac(block)
        line_of = np.repeat(np.arange(len(n_pairs)), n_pairs)
        ids.append(block.numbers)
        lengths.append(n_pairs)
        words.append(block.ids(pairs[:, 0], line_of, "word", allowed, why))
        counts.append(block.counts(pairs[:, 1], line_of))
    columns, ends = _joined(words), np.append(0, _joined(lengths).cumsum())
    shape = (len(ends) - 1, n_words or int(columns.max(initial=0)) + 1)
    return csr_matrix((_joined(counts), columns, ends), shape=shape), _joined(ids)


def _parse_ldac(block: _Block) -> tuple[np.ndarray, np.ndarray]:
    """The number of pairs on each line, and all the (word, count) pairs."""
    for at, line in enumerate(block.lines):
        if not _LDAC_LINE.fullmatch(line):
            block.fail(at, f"expected LDA-C, such as '2 0:3 17:1', but found {line.strip()[:60]!r}. {_NOT_COUNTS}")
    n_pairs = np.array([line.count(":") for line in block.lines])
    text = " ".join(block.lines).replace(":", " ")
    # Integers parse several times faster, and nearly every file has nothing else.
    values = np.fromstring(text, dtype=np.float64 if any(mark in text for mark in ".eE") else np.int64, sep=" ")
    sizes = 1 + 2 * n_pairs
    starts = sizes.cumsum() - sizes
    for at in np.flatnonzero(values[starts] != n_pairs).tolist():
        block.fail(at, f"it announces {values[starts[at]]:.0f} words but lists {n_pairs[at]}. Is the file cut short?")
    return n_pairs, np.delete(values, starts).reshape(-1, 2)


def _read_uci(path: Path, file: IO[str], n_words: int | None) -> tuple[csr_matrix, np.ndarray]:
    rule = "a UCI file starts with three lines, the numbers of documents, words and entries"
    header = dict(islice(numbered_lines(file), 3))
    if len(header) < 3 and all(map(_SIZE.fullmatch, header.values())):
        raise ValueError(f"{path} is empty or cut short: {rule}.")
    return _read_entries(path, file, *_checked_sizes(path, list(header.items()), rule, n_words))


def _read_market(path: Path, file: IO[str], n_words: int | None) -> tuple[csr_matrix, np.ndarray]:
    lines = numbered_lines(file)
    banner = _MARKET_BANNER.fullmatch(next(lines, (1, ""))[1])
    if not banner:
        wanted = "%%MatrixMarket matrix coordinate integer general"
        raise ValueError(f"{path}, line 1: expected '{wanted}', or the same with 'real'. Save a sparse matrix.")
    number, line = next(((number, line) for number, line in lines if not line.startswith("%")), (2, ""))
    rule, sizes = "expected the numbers of documents, words and entries", line.split()
    header = [(number, size) for size in sizes] if len(sizes) == 3 else [(number, f"{line} ")]
    matrix, ids = _read_entries(path, file, *_checked_sizes(path, header, rule, n_words))
    if banner[1].lower() == "symmetric":  # SciPy writes half of a square matrix that happens to be so
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"{path}, line {number}: a symmetric matrix must be square.")
        matrix = matrix.maximum(matrix.T).tocsr()
    return matrix, ids


def _read_entries(
    path: Path, file: IO[str], n_documents: int, width: int, n_entries: int, last_line: int
) -> tuple[csr_matrix, np.ndarray]:
    why = "the ids that the header allows"
    documents, words, counts = [], [], []
    for block in _blocks(path, file, last_line + 1):
        entries = _parse_uci(block)
        line_of = np.arange(len(entries))
        documents.append(block.ids(entries[:, 0], line_of, "document", range(1, n_documents + 1), why))
        words.append(block.ids(entries[:, 1], line_of, "word", range(1, width + 1), why))
        counts.append(block.counts(entries[:, 2], line_of))
    if (n_found := sum(map(len, counts))) != n_entries:
        raise ValueError(f"{path}, line {last_line}: the header announces {n_entries} entries, but {n_found} follow.")
    matrix = csr_matrix((_joined(counts), (_joined(documents), _joined(words))), shape=(n_documents, width))
    return matrix, np.arange(1, n_documents + 1)


def _checked_sizes(
    path: Path, header: list[tuple[int, str]], rule: str, n_words: int | None
) -> tuple[int, int, int, int]:
    """The numbers of documents, words and entries, and the header's last line."""
    for number, size in header:
        if not _SIZE.fullmatch(size):
            raise ValueError(f"{path}, line {number}: {rule}, but this is {size[:60]!r}. {_NOT_COUNTS}")
    documents_line, words_line, last_line = (number for number, _ in header)
    n_documents, width, n_entries = (int(size.partition(".")[0]) for _, size in header)
    if n_documents > n_entries + MAX_EMPTY_DOCUMENTS:
        raise ValueError(
            f"{path}, line {documents_line}: {n_documents} documents are too many for {n_entries} entries."
        )
    if n_words is None and width > MAX_UNNAMED_WORDS:
        raise ValueError(
            f"{path}, line {words_line}: {width} words are too many to read without a vocabulary. "
            f"The limit is {MAX_UNNAMED_WORDS}."
        )
    if n_words not in (None, width):
        raise ValueError(f"{path}, line {words_line}: the file has {width} words, but the vocabulary has {n_words}.")
    return n_documents, width, n_entries, last_line


def _parse_uci(block: _Block) -> np.ndarray:
    """One (document, word, count) row per line."""
    entries = _as_triples(block.lines)
    if entries is None:
        at = next(at for at, line in enumerate(block.lines) if _as_triples([line]) is None)
        block.fail(at, f"expected 'document word count', but found {block.lines[at].strip()[:60]!r}.")
    return entries


def _as_triples(lines: list[str]) -> np.ndarray | None:
    try:
        entries = np.loadtxt(lines, ndmin=2, comments=None)
    except ValueError:
        return None
    return entries if entries.shape[1] == 3 else None
