"""What each step of reading removed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from ppl_lda.corpus.counting import WordCounts
from ppl_lda.corpus.store.mapped import row_blocks
from ppl_lda.wording import counted

# A row of the summary, as plain JSON values.
Step = dict[str, Any]

_N_EXAMPLES = 5


@dataclass(frozen=True)
class Filter:
    """A step that drops words. `drops` is a mask over all that were found; an earlier step may take some first."""

    name: str
    setting: str
    drops: np.ndarray


@dataclass(frozen=True)
class Merge:
    """A step that makes one word of several. It was taken before the words were counted, and empties no document."""

    name: str
    setting: str
    n_words: int
    n_tokens: int
    examples: Sequence[str]


def summarise(found: WordCounts, steps: Sequence[Filter | Merge]) -> tuple[Step, ...]:
    """A row for the words as they were read, and one for each step."""
    # For each word, the step that drops it; and for each document, the step that drops its last word.
    dropped_by = np.full(len(found.words), len(steps), np.int8)
    for at, step in reversed(list(enumerate(steps))):
        if isinstance(step, Filter):
            dropped_by[step.drops] = at
    n_emptied = sum(
        np.bincount(_last(block, dropped_by), minlength=len(steps) + 1) for block in row_blocks(found.counts)
    )
    totals = found.totals()

    merges = [step for step in steps if isinstance(step, Merge)]
    n_documents = found.counts.shape[0]
    n_with_words = int(np.sum(n_emptied))
    words = len(found.words) + sum(merge.n_words for merge in merges)
    tokens = int(totals.sum()) + sum(merge.n_tokens for merge in merges)
    rows = [
        _row(
            "read", counted(n_documents, "document"), (0, 0, n_documents - n_with_words), (words, tokens, n_with_words)
        )
    ]
    for at, step in enumerate(steps):
        if isinstance(step, Merge):
            removed = step.n_words, step.n_tokens, 0
            examples = step.examples
        else:
            own = np.flatnonzero(dropped_by == at)
            removed = len(own), int(totals[own].sum()), int(np.take(n_emptied, at))
            examples = [found.words[word] for word in own[np.argsort(-totals[own], kind="stable")[:_N_EXAMPLES]]]
        left = [before - gone for before, gone in zip(_left(rows[-1]), removed, strict=True)]
        rows.append(_row(step.name, step.setting, removed, left, examples))
    return tuple(rows)


def of_fields(parts: Mapping[str, Sequence[Step]]) -> tuple[Step, ...]:
    return tuple({"field": name, **step} for name, steps in parts.items() for step in steps)


def up_to_date(steps: Sequence[Step], counts: csr_matrix) -> list[Step]:
    """The steps that were recorded in reading, and one more if some of the documents have been selected since."""
    n_documents, n_words = counts.shape
    now = n_words, int(counts.data.sum()), sum(int(np.count_nonzero(block.getnnz(1))) for block in row_blocks(counts))
    if not steps:
        return [_row("read", counted(n_documents, "document"), (0, 0, n_documents - now[2]), now)]
    rows = [dict(step) for step in steps]
    n_read = steps[0]["documents_emptied"] + steps[0]["documents_left"]
    n_tokens = sum({step.get("field"): step["tokens_left"] for step in steps}.values())
    if (n_read, n_tokens) != (n_documents, now[1]):
        row = _row("selection", f"{n_documents:,} of {n_read:,} documents", (0, n_tokens - now[1], 0), now)
        rows.append({"field": "", **row} if "field" in steps[0] else row)
    return rows


def _last(block: csr_matrix, dropped_by: np.ndarray) -> np.ndarray:
    """For each document that has words, the greatest of their values."""
    starts = block.indptr[:-1][np.diff(block.indptr) > 0]
    return np.maximum.reduceat(dropped_by[block.indices], starts)


def _row(name: str, setting: str, removed: Sequence[int], left: Sequence[int], examples: Sequence[str] = ()) -> Step:
    return {
        "step": name,
        "setting": setting,
        **dict(zip(("words_removed", "tokens_removed", "documents_emptied"), removed, strict=True)),
        **dict(zip(("words_left", "tokens_left", "documents_left"), left, strict=True)),
        "examples": ", ".join(examples[:_N_EXAMPLES]),
    }


def _left(row: Step) -> tuple[int, int, int]:
    return row["words_left"], row["tokens_left"], row["documents_left"]
