"""Readers of LDA-C, UCI and Matrix Market files, which parse and check a block of lines at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, NoReturn

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, vstack

from ppl_lda.corpus.formats.files import numbered_lines, open_text
from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.matrices import first_bad_count, is_among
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


def read_counts(source: Source, n_words: int | None) -> tuple[csr_matrix, pd.DataFrame]:
    """The counts, and an empty table indexed by the documents' ids. `n_words` is the vocabulary's size, if known."""
    path = source.path
    with open_text(path, source.encoding) as file:
        if source.format == "ldac":
            counts, ids = _read_ldac(path, file, n_words)
        else:
            counts, ids = _matrix(read_entries(path, file, source.format, n_words))
    check_counts(path, counts)
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts, pd.DataFrame(index=ids)


def check_counts(path: Path, counts: csr_matrix) -> None:
    if not counts.shape[0]:
        raise ValueError(f"{path} is empty: it holds no documents.")
    check_count(f"tokens in {path}", counts.data.sum(dtype=float), MAX_TOKENS)


@dataclass(frozen=True)
class Entries:
    """A UCI or Matrix Market file. Each block has documents, words and counts, with ids from 0."""

    shape: tuple[int, int]
    size: int
    is_symmetric: bool
    blocks: Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]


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
        good = is_among(values, allowed)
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


def ldac_blocks(path: Path, file: IO[str], n_words: int | None) -> Iterator[tuple[csr_matrix, np.ndarray]]:
    """Consecutive documents, and their ids. With no vocabulary, each block is as wide as its own words need."""
    allowed = range(n_words or MAX_UNNAMED_WORDS)
    why = f"the ids of the vocabulary's {n_words} words" if n_words else "the ids allowed without a vocabulary"
    for block in _blocks(path, file):
        n_pairs, pairs = _parse_ldac(block)
        line_of = np.repeat(np.arange(len(n_pairs)), n_pairs)
        words = block.ids(pairs[:, 0], line_of, "word", allowed, why)
        shape = len(n_pairs), n_words or int(words.max(initial=0)) + 1
        counts = block.counts(pairs[:, 1], line_of)
        starts = np.r_[0, n_pairs.cumsum()]
        yield csr_matrix((counts, words, starts), shape), block.numbers


def _read_ldac(path: Path, file: IO[str], n_words: int | None) -> tuple[csr_matrix, np.ndarray]:
    blocks = list(ldac_blocks(path, file, n_words)) or [(csr_matrix((0, 1)), np.arange(0))]
    width = max(counts.shape[1] for counts, _ in blocks)
    for counts, _ in blocks:
        counts.resize(counts.shape[0], width)
    matrices, ids = zip(*blocks, strict=True)
    return vstack(matrices, "csr"), np.concatenate(ids)


def _parse_ldac(block: _Block) -> tuple[np.ndarray, np.ndarray]:
    """The number of pairs on each line, and all the (word, count) pairs."""
    for at, line in enumerate(block.lines):
        if not _LDAC_LINE.fullmatch(line):
            block.fail(at, f"expected LDA-C, such as '2 0:3 17:1', but found {line.strip()[:60]!r}. {_NOT_COUNTS}")
    n_pairs = np.array([line.count(":") for line in block.lines])
    text = " ".join(block.lines).replace(":", " ")
    # Integers parse several times faster, and nearly every file has nothing else.
    has_floats = any(mark in text for mark in ".eE")
    values = np.fromstring(text, dtype=np.float64 if has_floats else np.int64, sep=" ")
    sizes = 1 + 2 * n_pairs
    starts = sizes.cumsum() - sizes
    is_wrong = values[starts] != n_pairs
    if is_wrong.any():
        at = int(is_wrong.argmax())
        block.fail(at, f"it announces {values[starts[at]]:.0f} words but lists {n_pairs[at]}. Is the file cut short?")
    return n_pairs, np.delete(values, starts).reshape(-1, 2)


def read_entries(path: Path, file: IO[str], format: str, n_words: int | None) -> Entries:
    read_header = _uci_header if format == "uci" else _market_header
    header, rule, is_symmetric = read_header(path, file)
    n_documents, width, size, last_line = _checked_sizes(path, header, rule, n_words)
    if is_symmetric and n_documents != width:
        raise ValueError(f"{path}, line {last_line}: a symmetric matrix must be square.")

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        why = "the ids that the header allows"
        n_found = 0
        for block in _blocks(path, file, last_line + 1):
            entries = _parse_uci(block)
            line_of = np.arange(len(entries))
            n_found += len(entries)
            documents = block.ids(entries[:, 0], line_of, "document", range(1, n_documents + 1), why)
            words = block.ids(entries[:, 1], line_of, "word", range(1, width + 1), why)
            yield documents, words, block.counts(entries[:, 2], line_of)
        if n_found != size:
            raise ValueError(f"{path}, line {last_line}: the header announces {size} entries, but {n_found} follow.")

    return Entries((n_documents, width), size, is_symmetric, blocks())


def _matrix(entries: Entries) -> tuple[csr_matrix, np.ndarray]:
    none = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64)
    documents, words, counts = map(np.concatenate, zip(none, *entries.blocks, strict=True))
    matrix = csr_matrix((counts, (documents, words)), entries.shape)
    if entries.is_symmetric:  # SciPy writes half of a square matrix that happens to be symmetric
        matrix = matrix.maximum(matrix.T).tocsr()
    return matrix, np.arange(entries.shape[0]) + 1


def _uci_header(path: Path, file: IO[str]) -> tuple[list[tuple[int, str]], str, bool]:
    """Each size with its line, the rule that they follow, and whether the matrix is symmetric."""
    rule = "a UCI file starts with three lines, the numbers of documents, words and entries"
    header = dict(islice(numbered_lines(file), 3))
    if len(header) < 3 and all(map(_SIZE.fullmatch, header.values())):
        raise ValueError(f"{path} is empty or cut short: {rule}.")
    return list(header.items()), rule, False


def _market_header(path: Path, file: IO[str]) -> tuple[list[tuple[int, str]], str, bool]:
    lines = numbered_lines(file)
    banner = _MARKET_BANNER.fullmatch(next(lines, (1, ""))[1])
    if not banner:
        wanted = "%%MatrixMarket matrix coordinate integer general"
        raise ValueError(f"{path}, line 1: expected '{wanted}', or the same with 'real'. Save a sparse matrix.")
    uncommented = ((number, line) for number, line in lines if not line.startswith("%"))
    number, line = next(uncommented, (2, ""))
    sizes = line.split()
    header = [(number, size) for size in sizes] if len(sizes) == 3 else [(number, f"{line} ")]
    rule = "expected the numbers of documents, words and entries"
    return header, rule, banner[1].lower() == "symmetric"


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
        fault = f"{path}, line {words_line}: the file has {width} words, but the vocabulary has {n_words}."
        remedy = f" gensim counts only up to the last word that is used: if it wrote the file, put {n_words} there."
        raise ValueError(fault + remedy if width < (n_words or 0) else fault)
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
