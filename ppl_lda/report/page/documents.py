"""Each topic's top documents, with their ids, metadata and texts, within a limit on the page's size."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from ppl_lda.checks import number, whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.report.page.values import as_json, as_text, encoded, rounded
from ppl_lda.report.quotes import top_rows
from ppl_lda.wording import counted

_LEAST_OF_BEST = 0.02
_MOST_COLUMNS = 40
_METADATA_BYTES = 10**6


@dataclass(frozen=True)
class Limits:
    """See `Result.report`."""

    n_documents: int = 10
    text_megabytes: float = 5

    def __post_init__(self) -> None:
        whole_number("n_documents", self.n_documents, 0)
        number("text_megabytes", self.text_megabytes)


def top_documents(
    corpus: Corpus | None, mixes: np.ndarray | None, limits: Limits
) -> tuple[dict[str, Any] | None, list[str]]:
    """The data, and what was left out of it. A document that is on top in several topics is kept once."""
    if corpus is None or mixes is None or not limits.n_documents:
        return None, []
    tops = [_top_rows(corpus, shares, limits.n_documents) for shares in mixes.T]
    by_rank = (row for rank in zip_longest(*tops) for row in rank if row is not None)
    rows = list(dict.fromkeys(by_rank))  # so that each topic's best are the last to be cut
    places = {row: place for place, row in enumerate(rows)}

    texts = [corpus.text(row) for row in rows]
    kept = _within(texts, int(limits.text_megabytes * 10**6))
    columns, cells, left_out = _metadata(corpus, rows)
    if n_cut := sum(len(part) < len(text) for part, text in zip(kept, texts, strict=True)):
        left_out.append(
            f"The end of {counted(n_cut, 'document')} out of {len(rows):,}, to keep the texts within "
            f"{limits.text_megabytes:g} MB. For more, raise text_megabytes (--text-megabytes)."
        )
    if corpus.originals is None:
        left_out.append("The documents' texts, which this corpus does not hold. Their commonest words stand in.")
    items = [
        {
            "id": as_text(id),
            "text": part,
            "cut": len(text) - len(part),
            "tokens": int(corpus.counts[row].sum()),
            "cells": own_cells,
            "mix": _main_topics(mixes[row]),
        }
        for row, id, text, part, own_cells in zip(rows, corpus.ids[rows], texts, kept, cells, strict=True)
    ]
    ranked = [list(zip(map(places.get, top), rounded(mixes[top, k]), strict=True)) for k, top in enumerate(tops)]
    return {"columns": columns, "items": items, "topics": ranked}, left_out


def _top_rows(corpus: Corpus, shares: np.ndarray, n: int) -> list[int]:
    """A topic of few documents is not filled up with ones that have next to none of it."""
    rows = top_rows(corpus, shares, n)
    return [row for row in rows if shares[row] >= _LEAST_OF_BEST * shares[rows[0]]]


def _metadata(corpus: Corpus, rows: list[int]) -> tuple[list[str], list[list[str]], list[str]]:
    """The columns' names, the cells of these rows, and what was left out. The ids' own column is not repeated."""
    metadata = corpus.metadata.iloc[rows]
    metadata = metadata.loc[:, [name != corpus.ids.name for name in metadata]]
    left_out = []
    if metadata.shape[1] > _MOST_COLUMNS:
        left_out.append(f"The metadata's columns after the first {_MOST_COLUMNS}, of {metadata.shape[1]:,}.")
        metadata = metadata.iloc[:, :_MOST_COLUMNS]
    whole = [as_text(cell) for _, column in metadata.items() for cell in column.array]
    allowed = _even_shares(np.array([_size(cell) for cell in whole], dtype=int), _METADATA_BYTES)
    starts = (_start(cell, size) for cell, size in zip(whole, allowed, strict=True))
    kept = [cell if start == cell else f"{start}…" for start, cell in zip(starts, whole, strict=True)]
    if kept != whole:
        left_out.append("The ends of the metadata's longest cells.")
    return list(map(as_text, metadata)), [kept[at :: len(rows)] for at in range(len(rows))], left_out


def _main_topics(mix: np.ndarray) -> list[tuple[int, float | None]]:
    topics = [int(k) for k in np.argsort(-mix, kind="stable")[:5] if mix[k] >= 0.02]
    return list(zip(topics, rounded(mix[topics], 3), strict=True))


def _within(texts: list[str], budget: int) -> list[str]:
    """The texts, if they fit. Otherwise half of the bytes go to a start of each, and half to whole ones, in order."""
    sizes = np.array([_size(text) for text in texts], dtype=int)
    allowed = _even_shares(sizes, budget // 2)
    spare = budget - allowed.sum()
    for at, missing in enumerate(sizes - allowed):
        if missing <= spare:
            allowed[at] += missing
            spare -= missing
    allowed += _even_shares(sizes - allowed, spare)
    return [_start(text, size) for text, size in zip(texts, allowed, strict=True)]


def _even_shares(sizes: np.ndarray, budget: int) -> np.ndarray:
    """The sizes, with the largest cut to one level at which they add up to no more than the budget."""
    ordered = np.sort(sizes)
    levels = (budget - (ordered.cumsum() - ordered)) // np.arange(len(sizes), 0, -1)
    return sizes.clip(max=levels.max(initial=0))


def _start(text: str, allowed: int) -> str:
    while (size := _size(text)) > allowed:
        text = text[: len(text) * int(allowed) // size]
    return text


def _size(text: str) -> int:
    """The bytes that it adds to the page."""
    return len(encoded(as_json(text))) - len('""')
