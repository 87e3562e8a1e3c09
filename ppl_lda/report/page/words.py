"""The words of each topic, and the topics of each word."""

from typing import Any

import numpy as np

from ppl_lda.corpus.fields import words_of_field
from ppl_lda.corpus.pipeline import FIELD_MARK
from ppl_lda.metrics.topics import word_scores
from ppl_lda.posterior import Posterior
from ppl_lda.report.page.values import rounded

_WORDS = 20
# The slider's stops. A topic brings along every word that is on top at any of them.
_WEIGHTS = np.linspace(0, 1, 11)
_LEAST_USE = 0.02
_MOST_USES = 200_000
_TINY = 1e-30


def words_by_field(result: Posterior) -> list[dict[str, Any]]:
    """A corpus with no fields has one, with no name."""
    fields = {name: list(words_of_field(result.vocabulary, name).values()) for name in result.fields}
    fields = fields or {"": list(range(len(result.vocabulary)))}
    return [
        {"name": name, "prefix": name and name + FIELD_MARK, "shown": _WORDS, "topics": _top_words(result, columns)}
        for name, columns in fields.items()
    ]


def topics_of_words(result: Posterior) -> list[list[int]]:
    """For each word, the topics that use it. Each is followed by the thousandths of the word's tokens that it has.

    A topic uses its own top words, and any of which it has a fair part. That part rises for a very large vocabulary.
    """
    parts = _parts(result.topic_word, result.topic_sizes)
    fair = parts[parts >= _LEAST_USE]
    least = np.sort(fair)[-_MOST_USES - 1] if len(fair) > _MOST_USES else 0
    is_used = (parts >= _LEAST_USE) & (parts > least)
    np.put_along_axis(is_used, parts.argmax(0)[None], True, axis=0)
    np.put_along_axis(is_used, _best(result.topic_word), True, axis=1)
    is_used &= (parts >= _LEAST_USE) | (result.topic_word > 1 / len(result.vocabulary)) | (parts == parts.max(0))
    words, topics = np.nonzero(is_used.T)
    pairs = np.c_[topics, np.round(1000 * parts[topics, words]).astype(int)]
    return [own.ravel().tolist() for own in np.split(pairs, np.flatnonzero(np.diff(words)) + 1)]


def _top_words(result: Posterior, columns: list[int]) -> list[list[Any]]:
    """For each topic: a word's column, its probability there and in the corpus, and the topic's part of its tokens."""
    sizes = result.topic_sizes
    topics = result.topic_word[:, columns].astype(float).clip(_TINY)
    parts = _parts(topics, sizes)
    topics /= topics.sum(1, keepdims=True)
    overall = sizes @ topics
    on_top = np.hstack([_best(word_scores(topics, sizes, "relevance", weight)) for weight in _WEIGHTS])
    return [
        [[columns[word], *rounded([topics[k, word], overall[word], parts[k, word]], 5)] for word in np.unique(words)]
        for k, words in enumerate(on_top)
    ]


def _parts(topics: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Topics x words: the share of each word's tokens that are in each topic."""
    tokens = sizes[:, None] * topics
    return tokens / tokens.sum(0).clip(_TINY**2)


def _best(scores: np.ndarray) -> np.ndarray:
    n = min(_WORDS, scores.shape[1])
    return np.argpartition(-scores, n - 1)[:, :n]
