"""Streaming a file into the folder of a converted corpus, with only a block of it in memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from ppl_lda.corpus.columns import require_column
from ppl_lda.corpus.converted import FILES, KEPT, UNFILTERED, append_metadata, write_manifest
from ppl_lda.corpus.count_files import Entries, check_counts, ldac_blocks, read_counts, read_entries
from ppl_lda.corpus.counting import WordCounts, tally, words_of
from ppl_lda.corpus.files import MANIFEST, open_text
from ppl_lda.corpus.mapped import PAIRS_AT_ONCE, ROWS_AT_ONCE, append, files_of, map_array, row_blocks, write_matrix
from ppl_lda.corpus.pipeline import Pipeline
from ppl_lda.corpus.text_files import text_blocks
from ppl_lda.storage import replacing_folder

_BLOCK_CHARACTERS = 2**22


@contextmanager
def converting(out: Path, columns: Sequence[str] | None) -> Iterator["Conversion"]:
    with replacing_folder(out, [MANIFEST, *FILES]) as folder:
        yield Conversion(folder, [columns] if isinstance(columns, str) else columns)


class Conversion:
    """It first writes every word's counts. The corpus's own words can be chosen only once those are known."""

    def __init__(self, folder: Path, columns: Sequence[str] | None) -> None:
        self.folder, self.columns = folder, columns

    def count_texts(
        self, path: Path, format: str, text_column: str | None, encoding: str, pipeline: Pipeline
    ) -> WordCounts:
        column_of: dict[str, int] = defaultdict(count().__next__)

        def blocks() -> Iterator[csr_matrix]:
            for texts, metadata in text_blocks(path, format, text_column, encoding, _BLOCK_CHARACTERS):
                self._note(metadata)
                yield tally(map(pipeline.split, texts), column_of)

        self.found = write_matrix(self.folder / UNFILTERED, blocks())
        return WordCounts(self.found, words_of(column_of), self.folder)

    def read_counts(self, path: Path, format: str, n_words: int | None, encoding: str) -> csr_matrix:
        def blocks() -> Iterator[csr_matrix]:
            with open_text(path, encoding, streamed=True) as file:
                entries = None if format == "ldac" else read_entries(path, file, format, n_words)
                if entries and entries.is_symmetric:  # it is square, and so small
                    parts: Any = [(read_counts(path, format, n_words, encoding)[0], 1 + np.arange(entries.shape[0]))]
                else:
                    parts = self._by_document(entries) if entries else ldac_blocks(path, file, n_words)
                for block, ids in parts:
                    self._note(pd.DataFrame(index=ids))
                    block.sum_duplicates()
                    block.eliminate_zeros()
                    yield block

        self.found = write_matrix(self.folder / UNFILTERED, blocks())
        check_counts(path, self.found)
        return self.found

    def keep(self, corpus: Any) -> None:
        """Finish the folder with the Corpus that was made from these counts."""
        spooled = files_of(self.folder / UNFILTERED)
        if corpus.counts is self.found:
            for path, kept in zip(spooled, files_of(self.folder / KEPT), strict=True):
                path.rename(kept)
        else:
            write_matrix(self.folder / KEPT, row_blocks(corpus.counts))
            for path in spooled if corpus.unfiltered is None else ():
                path.unlink()
        write_manifest(self.folder, corpus)

    def _note(self, metadata: pd.DataFrame) -> None:
        if self.columns is not None:
            metadata = metadata[[require_column(metadata, name).name for name in self.columns]]
        append_metadata(self.folder, metadata)

    def _by_document(self, entries: Entries) -> Iterator[tuple[csr_matrix, np.ndarray]]:
        """Entries come in any order, so they are first dealt into a file for each run of documents."""
        n_documents, n_words = entries.shape
        size = int(np.clip(n_documents * PAIRS_AT_ONCE // max(entries.size, 1), 1, ROWS_AT_ONCE))
        with TemporaryDirectory(dir=self.folder) as runs:
            for block in entries.blocks:
                triples = np.column_stack(block).astype("<i8")[block[0].argsort(kind="stable")]
                for own in np.split(triples, np.flatnonzero(np.diff(triples[:, 0] // size)) + 1):
                    append(Path(runs, str(own[0, 0] // size)), own)
            for run, first in enumerate(range(0, n_documents, size)):
                document, word, n = map_array(Path(runs, str(run))).reshape(-1, 3).T
                ids = np.arange(first, min(first + size, n_documents)) + 1
                yield csr_matrix((n, (document - first, word)), (len(ids), n_words)), ids
