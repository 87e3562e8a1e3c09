"""Streaming a file into the folder of a converted corpus, with only a block of it in memory.

Windows refuses to rename or delete a file that is mapped. A map lasts as long as its array, so each is made in a
function that has returned before its file is touched.
"""

import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from ppl_lda.corpus.counting import WordCounts, tally, words_of
from ppl_lda.corpus.formats.count_files import Entries, check_counts, ldac_blocks, read_counts, read_entries
from ppl_lda.corpus.formats.files import MANIFEST, open_text
from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.formats.text_files import text_blocks
from ppl_lda.corpus.store.converted import (
    FILES,
    KEPT,
    UNFILTERED,
    Columns,
    Facts,
    append_metadata,
    facts_of,
    open_converted,
    write_manifest,
)
from ppl_lda.corpus.store.mapped import PAIRS_AT_ONCE, ROWS_AT_ONCE, append, files_of, row_blocks, write_matrix
from ppl_lda.corpus.text.choosing import NO_TEXT, CountOptions, Fields, TextOptions
from ppl_lda.storage import replacing_folder

Block = tuple[csr_matrix, pd.DataFrame]

_BLOCK_CHARACTERS = 2**22


def convert_texts(source: Source, options: TextOptions, out: Path, columns: Columns) -> Fields:
    """Every word's counts are written first, since the corpus's own words can be chosen only once those are known."""

    def blocks(folder: Path) -> Iterator[list]:
        has_text = False
        for documents, metadata in text_blocks(source, _BLOCK_CHARACTERS):
            has_text = has_text or source.pretokenized or any(map(str.strip, documents))
            append_metadata(folder, metadata)
            yield documents
        if not has_text:
            raise ValueError(NO_TEXT)

    def write(folder: Path) -> Facts:
        column_of: dict[str, int] = defaultdict(count().__next__)
        counts = (tally(map(options.tokens, documents), column_of) for documents in blocks(folder))
        found = write_matrix(folder / UNFILTERED, counts)
        return _keep(folder, found, options.choose(WordCounts(found, words_of(column_of), folder)))

    def learn_and_write(folder: Path) -> Facts:
        with TemporaryFile(dir=folder) as tokens:
            learned = options.learn(chain.from_iterable(blocks(folder)), tokens)
            found = write_matrix(folder / UNFILTERED, (counts for counts, _ in learned.blocks()))
        return _keep(folder, found, options.choose(WordCounts(found, learned.words, folder), learned))

    fields = _convert(learn_and_write if options.learns else write, out, columns)
    # A folder cannot hold a tokenizer.
    return fields | {"pipeline": replace(fields["pipeline"], tokenizer=options.pipeline.tokenizer)}


def convert_counts(source: Source, options: CountOptions, out: Path, columns: Columns) -> Fields:
    def write(folder: Path) -> Facts:
        found = _spool(folder, _count_blocks(source, options.n_words, folder))
        check_counts(source.path, found)
        return _keep(folder, found, options.choose(found, folder))

    return _convert(write, out, columns)


def _convert(write: Callable[[Path], Facts], out: Path, columns: Columns) -> Fields:
    with replacing_folder(out, [MANIFEST, *FILES]) as folder:
        try:
            facts = write(folder)
            _name_matrices(folder, has_unfiltered=facts["unfiltered_words"] is not None)
            write_manifest(folder, facts)
            open_converted(folder, ())  # it must open before it replaces an earlier one
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)  # their arrays are mapped from the folder that is to go
            raise
    return open_converted(out, columns)


def _spool(folder: Path, blocks: Iterable[Block]) -> csr_matrix:
    def counts() -> Iterator[csr_matrix]:
        for block, table in blocks:
            append_metadata(folder, table)
            yield block

    return write_matrix(folder / UNFILTERED, counts())


def _keep(folder: Path, found: csr_matrix, fields: Fields) -> Facts:
    """Write the chosen words' counts, unless they are those that were found."""
    if fields["counts"] is not found:
        write_matrix(folder / KEPT, row_blocks(fields["counts"]))
    return facts_of(fields)


def _name_matrices(folder: Path, has_unfiltered: bool) -> None:
    for spooled, kept in zip(files_of(folder / UNFILTERED), files_of(folder / KEPT), strict=True):
        if not kept.exists():
            spooled.rename(kept)
        elif not has_unfiltered:
            spooled.unlink()


def _count_blocks(source: Source, n_words: int | None, folder: Path) -> Iterator[Block]:
    path = source.path
    with open_text(path, source.encoding, streamed=True) as file:
        entries = None if source.format == "ldac" else read_entries(path, file, source.format, n_words)
        if entries and entries.is_symmetric:  # it is square, and so small
            yield read_counts(source, n_words)
            return
        blocks = _by_document(entries, folder) if entries else ldac_blocks(path, file, n_words)
        for block, ids in blocks:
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
            cuts = np.flatnonzero(np.diff(triples[:, 0] // size)) + 1
            for part in np.split(triples, cuts):
                append(Path(runs, str(part[0, 0] // size)), part)
        for run, first in enumerate(range(0, n_documents, size)):
            path = Path(runs, str(run))
            path.touch()  # all its documents may be empty
            document, word, n = np.fromfile(path, "<i8").reshape(-1, 3).T
            path.unlink()
            ids = np.arange(first, min(first + size, n_documents)) + 1
            yield csr_matrix((n, (document - first, word)), (len(ids), n_words)), ids
