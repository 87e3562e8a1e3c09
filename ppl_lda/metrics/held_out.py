"""Held-out likelihood, for a fitted model or for any topic matrix."""

from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_matrix

from ppl_lda.checks import one_of, whole_number
from ppl_lda.corpus import Corpus, align
from ppl_lda.corpus.arguments import Words, as_vocabulary
from ppl_lda.metrics.completion import complete_documents
from ppl_lda.metrics.marginal import annealed, left_to_right
from ppl_lda.metrics.score import Score
from ppl_lda.metrics.topics import as_topics
from ppl_lda.models import LDA
from ppl_lda.runtime.problem import Params, Problem

ESTIMATORS: dict[str, Callable[..., Score]] = {
    "completion": complete_documents,
    "left-to-right": left_to_right,
    "ais": annealed,
}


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
    topics = as_topics(topic_word)
    words = tuple(map(str, range(topics.shape[1]))) if vocabulary is None else as_vocabulary(vocabulary)
    if len(words) != topics.shape[1]:
        raise ValueError(f"The vocabulary has {len(words)} words, but topic_word has {topics.shape[1]} columns.")
    corpus, n_unknown = align(documents, words, None, vocabulary is not None)
    known = keep_words(corpus, topics.sum(0) > 0)
    problem = Problem(LDA(len(topics), alpha, 1.0), known, threads=threads)
    with problem.isolated():
        shared = {"lambda": torch.tensor(topics).clamp_(min=torch.finfo(torch.float64).tiny)}
    n_unknown += corpus.n_tokens - known.n_tokens
    return score(problem, shared, n_unknown, method, seed, settings)


def score(problem: Problem, shared: Params, n_unknown: int, method: str, seed: int, settings: dict[str, Any]) -> Score:
    estimator = ESTIMATORS[one_of("method", method, ESTIMATORS)]
    allowed = list(signature(estimator).parameters)[3:]
    if unknown := settings.keys() - allowed:
        raise TypeError(f"{method} has no setting {min(unknown)!r}. It takes {', '.join(allowed) or 'none'}.")
    found = estimator(problem, shared, whole_number("seed", seed, 0), **settings)
    return replace(found, unknown_tokens=n_unknown)


def keep_words(corpus: Corpus, is_kept: np.ndarray) -> Corpus:
    """The same columns, with no tokens of the other words."""

    def kept(counts: csr_matrix) -> csr_matrix:
        counts = counts.copy()
        counts.data *= is_kept[counts.indices]
        counts.eliminate_zeros()
        return counts

    segments = None if corpus.segments is None else corpus.segments.with_counts(kept(corpus.segments.counts))
    return replace(corpus, counts=kept(corpus.counts), segments=segments, unfiltered=None)
