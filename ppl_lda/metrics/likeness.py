"""Whether new documents are of the kind that a model was fitted to."""

import warnings

import numpy as np

from ppl_lda.corpus import Corpus
from ppl_lda.corpus.counting import word_totals
from ppl_lda.posterior import Posterior

# Among news, reviews, speeches and captions, a model's own kind of text had at most 0.5 of its tokens unknown, and
# an overlap of 0.74 or more. The other kinds had 0.69 or less.
_MOST_UNKNOWN = 0.6
_LEAST_OVERLAP = 0.7
# With less, the overlap is mostly chance, and the habits of a few writers.
_LEAST_TOKENS = 500
_LEAST_DOCUMENTS = 5


def warn_if_unrelated(result: Posterior, documents: Corpus, mixes: np.ndarray, n_unknown: int) -> str | None:
    """The warning that it gave, if any."""
    reason = why_unrelated(result, documents, mixes, n_unknown)
    if reason is None:
        return None
    message = f"The documents look unrelated to those that the model was fitted to: {reason}."
    warnings.warn(message, stacklevel=3)
    return message


def why_unrelated(result: Posterior, documents: Corpus, mixes: np.ndarray, n_unknown: int) -> str | None:
    """None if they seem related. They are in the model's vocabulary, which lacked `n_unknown` of their tokens."""
    if not documents.n_tokens:
        return "it knows none of their words"
    unknown = n_unknown / (n_unknown + documents.n_tokens)
    if unknown > _MOST_UNKNOWN:
        return f"it does not know {unknown:.0%} of their tokens"
    if documents.n_tokens < _LEAST_TOKENS or len(documents) < _LEAST_DOCUMENTS:
        return None
    counts = word_totals(documents.counts)
    by_topics = documents.counts.sum(1).A1 @ mixes @ result.topic_word
    # A field that the documents lack is not expected of them.
    fields = documents.field_words
    is_expected = True if fields is None else fields[fields @ counts > 0].any(0)
    if max(_overlap(counts, is_expected * expected) for expected in (by_topics, result.word_counts)) < _LEAST_OVERLAP:
        return "no mix of its topics gives their words' frequencies"
    return None


def _overlap(counts: np.ndarray, expected: np.ndarray) -> float:
    """The probability that the counts and the expected words share, over what as many of the expected words would."""
    expected = expected.astype(float) / expected.sum(dtype=float)
    total = counts.sum()
    drawn = np.random.default_rng(0).multinomial(total, expected)
    return np.minimum(counts / total, expected).sum() / np.minimum(drawn / total, expected).sum()
