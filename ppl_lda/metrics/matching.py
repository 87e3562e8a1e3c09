"""Pairing the topics of different fits, whose numbers mean nothing."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from ppl_lda.metrics.topics import as_topics


class Alignment(NamedTuple):
    """Topic `first[i]` is paired with topic `second[i]`, at a Hellinger distance from 0 (equal) to 1 (disjoint)."""

    first: np.ndarray
    second: np.ndarray
    distances: np.ndarray


def hellinger(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each row of one table and each of the other. Words that the other lacks may be left out of both."""
    return np.sqrt((1 - np.sqrt(first) @ np.sqrt(second).T).clip(0))


def align_topics(first: Any, second: Any) -> Alignment:
    """The pairing with the least total distance, of two results (matched by word) or two topic matrices."""
    ours = as_topics(first)
    theirs = as_topics(second)
    if getattr(first, "named_words", False) and getattr(second, "named_words", False):
        columns = pd.Index(second.vocabulary).get_indexer(first.vocabulary)
        is_shared = columns >= 0
        ours = ours[:, is_shared]
        theirs = theirs[:, columns[is_shared]]
    if ours.shape[1] != theirs.shape[1]:
        raise ValueError(f"The topics have {ours.shape[1]} and {theirs.shape[1]} words, and no names to match them by.")
    distances = hellinger(ours, theirs)
    rows, columns = scipy.optimize.linear_sum_assignment(distances)
    return Alignment(rows, columns, distances[rows, columns])


def stability(fits: Sequence[Any]) -> float:
    """One minus the mean distance between paired topics, over all pairs of fits: 1 if they all agree."""
    if len(fits) < 2:
        raise ValueError(f"Stability compares fits from different seeds, so it needs two or more, not {len(fits)}.")
    distances = [align_topics(*pair).distances.mean() for pair in combinations(fits, 2)]
    return 1 - float(np.mean(distances))
