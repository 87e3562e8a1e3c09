"""Which words make the vocabulary."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Integral, Real

import numpy as np
from scipy.sparse import csr_matrix

from ppl_lda.corpus.counting import WordCounts
from ppl_lda.corpus.pipeline import Pipeline
from ppl_lda.corpus.store.mapped import row_blocks
from ppl_lda.corpus.text.summary import Filter

SMALL_CORPUS = 100  # with fewer documents, a word's document frequency says too little to drop it
DEFAULT_MAX_DF = 0.5
MOST_COMMON_WORDS = 0.25  # the share of the vocabulary that the default max_df may remove
MOST_EMPTIED = 0.02  # the share of the documents that the filters may empty without a warning
FEW_EMPTIED = 5  # and the number, in a small corpus


@dataclass(frozen=True)
class FrequencyFilter:
    """Bounds, both inclusive, on how many documents hold a word: an int is a number of them, a float a share.

    A bound left as None is chosen from the corpus if `automatic`, and is otherwise absent.
    """

    min_df: float | None = None
    max_df: float | None = None
    automatic: bool = False

    def __post_init__(self) -> None:
        for name, bound in self.given.items():
            rule = f"{name} must be a number of documents (an int) or a share of them (a float from 0 to 1)"
            if isinstance(bound, bool) or not isinstance(bound, Real):
                raise TypeError(f"{rule}, not {bound!r}.")
            if not 0 <= bound <= (math.inf if isinstance(bound, Integral) else 1):
                raise ValueError(f"{rule}, not {bound!r}.")

    @property
    def given(self) -> dict[str, float]:
        bounds = {"min_df": self.min_df, "max_df": self.max_df}
        return {name: bound for name, bound in bounds.items() if bound is not None}

    def least(self, n_documents: int, n_pairs: int, text_rules: int) -> float:
        """The documents that a word must be in."""
        if self.min_df is not None:
            return self.min_df if isinstance(self.min_df, Integral) else self.min_df * n_documents
        is_chosen = self.automatic and n_documents >= SMALL_CORPUS
        return default_min_df(n_documents, n_pairs, text_rules) if is_chosen else 0

    def in_force(self, frequencies: np.ndarray, n_documents: int, text_rules: int) -> "FrequencyFilter":
        """With the default bounds filled in, from the number of documents that hold each word."""
        bounds = replace(self, automatic=False)
        if not self.automatic or n_documents < SMALL_CORPUS:
            return bounds
        if self.min_df is None:
            tighter = replace(bounds, min_df=default_min_df(n_documents, int(frequencies.sum()), text_rules))
            bounds = tighter if tighter.keeps(frequencies, n_documents).any() else bounds
        if self.max_df is None:
            # Where much of the vocabulary is common, as with two narrow themes, those words are the topics.
            kept = bounds.keeps(frequencies, n_documents)
            common = frequencies / n_documents > DEFAULT_MAX_DF
            if (kept & common).sum() <= MOST_COMMON_WORDS * kept.sum():
                bounds = replace(bounds, max_df=DEFAULT_MAX_DF)
        return bounds

    def keeps(self, frequencies: np.ndarray, n_documents: int) -> np.ndarray:
        """A mask over the words, by the bounds that are given."""
        shares = frequencies / n_documents
        kept = np.ones(len(frequencies), dtype=bool)
        if self.min_df is not None:
            kept &= (frequencies if isinstance(self.min_df, Integral) else shares) >= self.min_df
        if self.max_df is not None:
            kept &= (frequencies if isinstance(self.max_df, Integral) else shares) <= self.max_df
        return kept


def default_min_df(n_documents: int, n_pairs: int, text_rules: int) -> int:
    """`n_pairs` is the sum over the documents of their distinct words.

    A short text has few words to lose, so from rules 2 on, a hundred pairs count as one document at most.
    """
    by_documents = round(math.sqrt(n_documents) / 10)
    by_pairs = round(math.sqrt(n_pairs / 100) / 10)
    return by_documents if text_rules == 1 else min(by_documents, max(by_pairs, 2))


def choose_words(
    found: WordCounts, pipeline: Pipeline, frequency: FrequencyFilter
) -> tuple[list[str], Filter, list[Filter]]:
    """The words that pass the stop list and the frequency filter, in column order; and those two filters."""
    check_has_words(found.words, pipeline)
    stop = _stop_filter(found, pipeline)
    is_content = ~stop.drops
    if not is_content.any():
        raise ValueError("Every word was filtered out as a stop word. Pass stopwords=() or a shorter list.")
    n_documents = found.counts.shape[0]
    frequencies = found.document_frequencies()
    of_content = frequencies[is_content]
    in_force = frequency.in_force(of_content, n_documents, pipeline.text_rules)
    kept = is_content & in_force.keeps(frequencies, n_documents)
    if not kept.any():
        bounds = " and ".join(f"{name}={bound}" for name, bound in frequency.given.items())
        raise ValueError(
            f"Every word was filtered out by {bounds}: words occur in {of_content.min()} to {of_content.max()} "
            f"of the {n_documents} documents. Lower min_df or raise max_df."
        )
    by_bound = []
    for name, bound in in_force.given.items():
        alone = FrequencyFilter(min_df=bound) if name == "min_df" else FrequencyFilter(max_df=bound)
        by_bound.append(Filter(name, str(bound), ~alone.keeps(frequencies, n_documents)))
    return list(compress(found.words, kept)), stop, by_bound


def check_has_words(words: Sequence[str], pipeline: Pipeline) -> None:
    if not words:
        dropped = "words with digits" if pipeline.text_rules == 1 else "bare numbers and addresses"
        rule = f" Single characters are dropped, as are {dropped}; to keep them, pass tokenizer=str.split."
        raise ValueError("The documents hold no words." + (rule if pipeline.splitter == "builtin" else ""))


def _stop_filter(found: WordCounts, pipeline: Pipeline) -> Filter:
    drops = np.fromiter(map(pipeline.is_stopword, found.words), bool, len(found.words))
    return Filter("stop words", "" if pipeline.fields else f"{len(pipeline.stopwords):,} listed", drops)


def vocabulary_filters(found: WordCounts, vocabulary: Sequence[str], pipeline: Pipeline) -> tuple[Filter, Filter]:
    """The stop words, and the other words that a fixed vocabulary lacks."""
    known = set(vocabulary)
    is_unknown = np.array([word not in known for word in found.words], bool)
    stop = _stop_filter(found, pipeline)
    return replace(stop, drops=stop.drops & is_unknown), Filter("vocabulary", f"{len(known):,} words", is_unknown)


def warn_if_emptied(before: csr_matrix, after: csr_matrix) -> None:
    n_documents = before.shape[0]
    n_emptied = _count_with_words(before) - _count_with_words(after)
    if n_emptied > max(FEW_EMPTIED, MOST_EMPTIED * n_documents):
        warnings.warn(
            f"The filters left {n_emptied:,} of the {n_documents:,} documents empty. To keep their words, "
            "lower min_df (1 keeps all), raise max_df (1.0 keeps all), or pass fewer stopwords.",
            stacklevel=2,
        )


def _count_with_words(counts: csr_matrix) -> int:
    return sum(int(np.count_nonzero(block.getnnz(axis=1))) for block in row_blocks(counts))
