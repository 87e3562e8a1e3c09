"""Streaming a file into the folder of a converted corpus, with only a block of it in memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from ppl_lda.corpus.choosing import NO_TEXT, CountOptions, Fields, TextOptions
from ppl_lda.corpus.converted import FILES, KEPT, UNFILTERED, Columns, append_metadata, open_converted, write_manifest
from ppl_lda.corpus.count_files import Entries, check_counts, ldac_blocks, read_counts, read_entries
from ppl_lda.corpus.counting import WordCounts, tally, words_of
from ppl_lda.corpus.files import MANIFEST, open_text
from ppl_lda.corpus.mapped import PAIRS_AT_ONCE, ROWS_AT_ONCE, append, files_of, map_array, row_blocks, write_matrix
from ppl_lda.corpus.text_files import text_blocks
from ppl_lda.storage import replacing_folder

Block = tuple[csr_matrix, pd.DataFrame]

_BLOCK_CHARACTERS = 2**22


def convert_texts(
    path: Path, format: str, text_column: str | None, encoding: str, options: TextOptions, out: Path, columns: Columns
) -> Fields:
    """Every word's counts are written first, since the corpus's own words can be chosen only once those are known."""
    column_of: dict[str, int] = defaultdict(count().__next__)

    def blocks() -> Iterator[Block]:
        has_text = False
        for texts, metadata in text_blocks(path, format, text_column, encoding, _BLOCK_CHARACTERS):
            has_text = has_text or any(map(str.strip, texts))
            yield tally(map(options.pipeline.split, texts), column_of), metadata
        if not has_text:
            raise ValueError(NO_TEXT)

    with replacing_folder(out, [MANIFEST, *FILES]) as folder:
        found = _spool(folder, blocks())
        _keep(folder, found, fields := options.choose(WordCounts(found, words_of(column_of), folder)))
    return open_converted(out, columns) | {"pipeline": fields["pipeline"]}  # a folder cannot hold a tokenizer


def convert_counts(
    path: Path, format: str, encoding: str, options: CountOptions, out: Path, columns: Columns
) -> Fields:
    with replacing_folder(out, [MANIFEST, *FILES]) as folder:
        blocks = _count_blocks(path, format, len(options.words) if options.words else None, encoding, folder)
        check_counts(path, found := _spool(folder, blocks))
        _keep(folder, found, options.choose(found, folder))
    return open_converted(out, columns)


def _spool(folder: Path, blocks: Iterable[Block]) -> csr_matrix:
    def counts() -> Iterator[csr_matrix]:
        for block, table in blocks:
            append_metadata(folder, table)
            yield block

    return write_matrix(folder / UNFILTERED, counts())


def _keep(folder: Path, found: csr_matrix, fields: Fields) -> None:
    spooled = files_of(folder / UNFILTERED)
    if fields["counts"] is found:
        for path, kept in zip(spooled, files_of(folder / KEPT), strict=True):
            path.rename(kept)
    else:
        write_matrix(folder / KEPT, row_blocks(fields["counts"]))
        for path in spooled if fields["unfiltered"] is None else ():
            path.unlink()
    write_manifest(folder, fields)
    open_converted(folder, ())  # it must open before it replaces an earlier one


def _count_blocks(path: Path, format: str, n_words: int | None, encoding: str, folder: Path) -> Iterator[Block]:
    with open_text(path, encoding, streamed=True) as file:
        entries = None if format == "ldac" else read_entries(path, file, format, n_words)
        if entries and entries.is_symmetric:  # it is square, and so small
            yield read_counts(path, format, n_words, encoding)
            return
        for block, ids in _by_document(entries, folder) if entries else ldac_blocks(path, file, n_words):
            block.sum_duplicates()
            block.eliminate_zeros()
            yield block, pd.DataFrame(index=ids)


def _by_document(entries: Entries, folder: Path) -> Iterator[tuple[csr_matrix, np.ndarray]]:
    """Entries come in any order, so they are first dealt into a file for each run of documents."""
    n_documents, n_words = entries.shape
    size = int(np.clip(n_documents * PAIRS_AT_ONCE // max(entries.size, 1), 1, ROWS_AT_ONCE))
    with TemporaryDirectory(dir=folder) as runs:
        for block in entries.blocks:
            triples = np.column_stack(block).astype("<i8")[block[0].argsort(kind="stable")]
            for own in np.split(triples, np.flatnonzero(np.diff(triples[:, 0] // size)) + 1):
                append(Path(runs, str(own[0, 0] // size)), own)
        for run, first in enumerate(range(0, n_documents, size)):
            document, word, n = map_array(Path(runs, str(run))).reshape(-1, 3).T
            ids = np.arange(first, min(first + size, n_documents)) + 1
            yield csr_matrix((n, (document - first, word)), (len(ids), n_words)), ids
            Path(runs, str(run)).unlink(missing_ok=True)
