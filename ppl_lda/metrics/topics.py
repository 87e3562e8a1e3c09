"""Topic matrices from anywhere, and the ways to rank their words."""

from typing import Any

import numpy as np
import scipy

from ppl_lda.checks import number, one_of

# Each ranking, and its usual weight on a word's probability.
RANKINGS = {"probability": 1.0, "relevance": 0.6, "frex": 0.3}


def as_topics(topic_word: Any) -> np.ndarray:
    """Topics x words in float64, with rows that sum to one."""
    topics = np.asarray(getattr(topic_word, "topic_word", topic_word), dtype=float)
    if topics.ndim != 2 or not topics.size:
        raise ValueError(f"topic_word must be a matrix of topics by words, but it has shape {topics.shape}.")
    if not (np.isfinite(topics).all() and (topics >= 0).all() and topics.any(1).all()):
        raise ValueError("topic_word must hold probabilities or counts: finite, not negative, and some in each topic.")
    return topics / topics.sum(1, keepdims=True)


def word_scores(topics: np.ndarray, sizes: np.ndarray, by: str, weight: float | None = None) -> np.ndarray:
    """What a topic's words are sorted by. `sizes` is each topic's share of the tokens.

    Relevance (Sievert and Shirley, 2014) is weight log p(w | k) + (1 - weight) log(p(w | k) / p(w)). FREX (Bischof and
    Airoldi, 2012) is the weighted harmonic mean of a word's quantiles in probability and in exclusivity.
    """
    usual = RANKINGS[one_of("by", by, RANKINGS)]
    weight = usual if weight is None else number("weight", weight, 0, 1)
    if by == "relevance":
        return np.log(topics) - (1 - weight) * np.log(sizes @ topics)
    if by == "frex":
        frequent = _quantiles(topics)
        exclusive = _quantiles(topics / topics.sum(0))
        return 1 / (weight / frequent + (1 - weight) / exclusive)
    return topics


def _quantiles(table: np.ndarray) -> np.ndarray:
    """For each entry, the share of its row that is no larger."""
    return scipy.stats.rankdata(table, "max", axis=1) / table.shape[1]
