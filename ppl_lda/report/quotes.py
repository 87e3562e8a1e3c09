"""The documents that have most of a topic, each once, with their texts and metadata."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from ppl_lda.corpus import Corpus


def top_rows(corpus: Corpus, shares: np.ndarray, n: int) -> list[int]:
    """The positions of the `n` documents with the largest shares, without those that are empty or repeat another."""
    rows = np.flatnonzero(np.diff(corpus.counts.indptr))
    first_with: dict[Hashable, int] = {}
    for row in rows[np.argsort(-shares[rows], kind="stable")]:
        first_with.setdefault(_wording(corpus, row), int(row))
        if len(first_with) == n:
            break
    return list(first_with.values())


def quotes_table(corpus: Corpus, shares: np.ndarray, n: int) -> pd.DataFrame:
    """`shares` has one topic's share in each document. The index repeats the ids."""
    rows = top_rows(corpus, shares, n)
    ids = corpus.ids[rows].to_flat_index().rename(None)
    table = pd.DataFrame({"id": ids, "share": shares[rows], "text": [corpus.text(row) for row in rows]}, ids)
    metadata = corpus.metadata.iloc[rows].set_axis(ids)
    if corpus.ids.name == "id" and "id" in metadata and metadata["id"].equals(table["id"]):
        metadata = metadata.drop(columns="id")
    taken = {*table, *metadata}
    renamed = {name: unused_name(name, taken) for name in table}
    return pd.concat([table, metadata.rename(columns=renamed)], axis="columns")


def unused_name(name: str, taken: set[Hashable]) -> str:
    while name in taken:
        name += "_"
    return name


def _wording(corpus: Corpus, row: int) -> Hashable:
    """The same for documents that differ only in letter case, spacing and punctuation."""
    pairs = slice(*corpus.counts.indptr[row : row + 2])
    letters = re.sub(r"\W+", "", corpus.text(row).casefold())
    return corpus.counts.indices[pairs].tobytes(), corpus.counts.data[pairs].tobytes(), letters
