"""The documents that have most of a topic, each once, with their texts and metadata."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.corpus import Corpus
from ppl_lda.posterior import Posterior


def top_rows(corpus: Corpus, shares: np.ndarray, n: int) -> list[int]:
    """The positions of the `n` documents with the largest shares, without those that are empty or repeat another."""
    rows = np.flatnonzero(np.diff(corpus.counts.indptr))
    first_with: dict[Hashable, int] = {}
    for row in rows[np.argsort(-shares[rows], kind="stable")]:
        first_with.setdefault(_wording(corpus, row), int(row))
        if len(first_with) == n:
            break
    return list(first_with.values())


def quotes_table(corpus: Corpus, shares: np.ndarray, n: int, **first_columns: Any) -> pd.DataFrame:
    """`shares` has one topic's share in each document. The index repeats the ids."""
    rows = top_rows(corpus, shares, n)
    ids = corpus.ids[rows].to_flat_index().rename(None)
    own = {"id": ids, "share": shares[rows], "text": [corpus.text(row) for row in rows]}
    table = pd.DataFrame(first_columns | own, ids)
    metadata = corpus.metadata
    if "id" in metadata and corpus.ids.equals(pd.Index(metadata["id"].to_numpy().ravel())):
        metadata = metadata.drop(columns="id")
    taken = {*table, *metadata}
    renamed = {name: unused_name(name, taken) for name in table}
    return pd.concat([table, metadata.iloc[rows].set_axis(ids).rename(columns=renamed)], axis="columns")


def quotes_by_topic(
    result: Posterior, corpus: Corpus, mixes: np.ndarray, topics: Iterable[int], n: int
) -> pd.DataFrame:
    """Several topics' quotes, with columns for the topic and any name."""
    names = result.topic_names
    tables = []
    for topic in topics:
        first_columns = {"topic": topic, "topic_name": names[topic]} if any(names) else {"topic": topic}
        tables.append(quotes_table(corpus, mixes[:, topic], n, **first_columns))
    return pd.concat(tables, ignore_index=True)


def unused_name(name: str, taken: set[Hashable]) -> str:
    while name in taken:
        name += "_"
    return name


def _wording(corpus: Corpus, row: int) -> Hashable:
    """The same for documents that differ only in letter case, spacing and punctuation."""
    pairs = slice(*corpus.counts.indptr[row : row + 2])
    letters = re.sub(r"\W+", "", corpus.text(row).casefold())
    return corpus.counts.indices[pairs].tobytes(), corpus.counts.data[pairs].tobytes(), letters
