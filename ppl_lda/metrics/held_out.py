"""Held-out likelihood, for a fitted model or for any topic matrix."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from ppl_lda.corpus import Corpus, align
from ppl_lda.corpus.arguments import Words, as_vocabulary
from ppl_lda.metrics.score import Score
from ppl_lda.metrics.topics import as_topics


def held_out(
    topic_word: Any,
    documents: Any,
    alpha: Any,
    method: str = "completion",
    *,
    vocabulary: Words | None = None,
    seed: int = 0,
    threads: int | None = None,
    **settings: Any,
) -> Score:
    """Score topics, ours or another library's, on documents that they were not fitted to.

    Args:
        topic_word: topics x words. Rows are normalised, and a word that no topic has counts as unknown.
        documents: a Corpus or a count matrix; with a `vocabulary`, also texts or lists of tokens.
        alpha: the prior on a document's mix, per topic.
        method: "completion", "left-to-right" or "ais".
        vocabulary: the word of each column. Without it, the columns must be those of the documents.
        settings: `particles`, `resample` and `select` for left-to-right; `particles` and `temperatures` for AIS.
    """
    from ppl_lda.metrics.estimators import pose_lda, score  # they import Torch, which the other metrics do without

    topics = as_topics(topic_word)
    words = tuple(map(str, range(topics.shape[1]))) if vocabulary is None else as_vocabulary(vocabulary)
    if len(words) != topics.shape[1]:
        raise ValueError(f"The vocabulary has {len(words)} words, but topic_word has {topics.shape[1]} columns.")
    corpus, n_unknown = align(documents, words, None, vocabulary is not None)
    known = keep_words(corpus, topics.sum(0) > 0)
    problem, shared = pose_lda(topics, alpha, known, threads)
    n_unknown += corpus.n_tokens - known.n_tokens
    return score(problem, shared, n_unknown, method, seed, settings)


def keep_words(corpus: Corpus, is_kept: np.ndarray) -> Corpus:
    """The same columns, with no tokens of the other words."""

    def kept(counts: csr_matrix) -> csr_matrix:
        counts = counts.copy()
        counts.data *= is_kept[counts.indices]
        counts.eliminate_zeros()
        return counts

    segments = None if corpus.segments is None else corpus.segments.with_counts(kept(corpus.segments.counts))
    return replace(corpus, counts=kept(corpus.counts), segments=segments, unfiltered=None)
