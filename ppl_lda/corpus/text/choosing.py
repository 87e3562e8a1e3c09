"""From counted words to a corpus's columns, by the user's options."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from scipy.sparse import csr_matrix

from ppl_lda.corpus.arguments import Words, as_vocabulary, as_words
from ppl_lda.corpus.counting import WordCounts
from ppl_lda.corpus.pipeline import LATEST_RULES, Pipeline, Tokenizer
from ppl_lda.corpus.segments import Segments
from ppl_lda.corpus.text.filters import FrequencyFilter, choose_words, warn_if_emptied
from ppl_lda.corpus.text.sentences import GIVEN
from ppl_lda.corpus.text.stopwords import DEFAULT_STOPWORDS
from ppl_lda.corpus.text.tokenising import normalise

# Some of a Corpus's attributes, by name.
Fields = dict[str, Any]

NO_TEXT = "The documents hold no words: every text is empty."


@dataclass(frozen=True)
class TextOptions:
    """For text or tokens. `words` fixes the columns, in place of the filters."""

    pipeline: Pipeline
    frequency: FrequencyFilter
    words: tuple[str, ...] | None

    def __post_init__(self) -> None:
        if self.words is not None and self.frequency.given:
            raise ValueError(
                "A vocabulary fixes the columns, so min_df and max_df cannot apply. Pass one or the other."
            )

    @classmethod
    def for_texts(
        cls,
        vocabulary: Words | None,
        stopwords: Words | None,
        frequency: FrequencyFilter,
        tokenizer: Tokenizer | None,
        keep_whole: Words,
        text_rules: int = LATEST_RULES,
    ) -> Self:
        dropped = DEFAULT_STOPWORDS if stopwords is None else _given_stopwords(stopwords)
        if tokenizer is None and text_rules == 1:  # text is cut at apostrophes, so "don't" must be too
            dropped = frozenset(piece for word in dropped for piece in normalise(word).split("'") if piece)
        whole = frozenset(as_words(keep_whole, "keep_whole"))
        pipeline = Pipeline(dropped, tokenizer=tokenizer, keep_whole=whole, text_rules=text_rules)
        return cls(pipeline, replace(frequency, automatic=True), given_words(vocabulary))

    @classmethod
    def for_tokens(cls, vocabulary: Words | None, stopwords: Words | None, frequency: FrequencyFilter) -> Self:
        return cls(Pipeline(_given_stopwords(stopwords), "pretokenized"), frequency, given_words(vocabulary))

    def with_segments(self, rule: str | None) -> Self:
        pipeline = replace(self.pipeline, segments=rule)
        is_tokens = pipeline.splitter == "pretokenized"
        if is_tokens and rule not in (None, GIVEN):
            raise ValueError(f"Tokens have no text to cut into {rule}. Give lists of lists, with segments='given'.")
        if not is_tokens and rule == GIVEN:
            raise ValueError("segments='given' is for lists of lists of tokens. For text, use 'sentences' or 'lines'.")
        return replace(self, pipeline=pipeline)

    def choose_segmented(self, found: WordCounts, segments: Segments) -> Fields:
        """The filters count documents, and not segments."""
        chosen = self.choose(found)
        keep = segments.filtered if chosen["unfiltered"] else segments.in_vocabulary
        return chosen | {"segments": keep(found.words, chosen["vocabulary"])}

    def choose(self, found: WordCounts) -> Fields:
        pipeline = self.pipeline
        if self.words is None:
            _warn_of_idle_stopwords(found, pipeline)
            words = tuple(sorted(choose_words(found, pipeline, self.frequency)))
            counts = found.in_vocabulary(words)
            warn_if_emptied(found.counts, counts)
        else:
            words = self.words
            _warn_of_unfolded_words(words, pipeline)
            stopwords = pipeline.stopwords.difference(map(pipeline.normalise, words))
            pipeline = replace(pipeline, stopwords=stopwords)
            counts = found.in_vocabulary(words)
        if not counts.nnz:
            raise ValueError("Every word was filtered out: none is in the vocabulary. Check its spelling and case.")
        unfiltered = found if found.counts.nnz > counts.nnz else None
        return {"counts": counts, "vocabulary": words, "pipeline": pipeline, "unfiltered": unfiltered}


@dataclass(frozen=True)
class CountOptions:
    """For a matrix, whose columns `words` names. It is filtered only on request."""

    words: tuple[str, ...] | None
    stopwords: tuple[str, ...] = ()
    frequency: FrequencyFilter = FrequencyFilter()

    @property
    def n_words(self) -> int | None:
        return len(self.words) if self.words else None

    @property
    def filters(self) -> bool:
        return bool(self.stopwords or self.frequency.given)

    def choose(self, counts: csr_matrix, folder: Path | None = None) -> Fields:
        words = self.words or tuple(map(str, range(counts.shape[1])))
        if len(words) != counts.shape[1]:
            raise ValueError(
                f"The vocabulary has {len(words)} words, but the matrix has {counts.shape[1]} columns. "
                "It must be documents by words."
            )
        if not counts.nnz:
            raise ValueError("The documents hold no words: every one is empty.")
        if not self.filters:
            return {"counts": counts, "vocabulary": words, "named_words": self.words is not None}
        found = WordCounts(counts, words, folder)
        kept = tuple(choose_words(found, Pipeline(frozenset(self.stopwords)), self.frequency))
        filtered = found.in_vocabulary(kept)
        warn_if_emptied(counts, filtered)
        return {"counts": filtered, "vocabulary": kept, "unfiltered": found}


def given_words(vocabulary: Words | None) -> tuple[str, ...] | None:
    return None if vocabulary is None else as_vocabulary(vocabulary)


def _given_stopwords(stopwords: Words | None) -> frozenset[str]:
    return frozenset(() if stopwords is None else as_words(stopwords, "stopwords"))


def _warn_of_idle_stopwords(found: WordCounts, pipeline: Pipeline) -> None:
    """Only the latest built-in tokeniser matches a stop word against several tokens."""
    if pipeline.splitter == "builtin" and pipeline.text_rules > 1:
        return
    phrases = sorted(word for word in pipeline.stopwords if len(word.split()) > 1)
    if phrases and not any(" " in word for word in found.words):
        warnings.warn(
            f"The stop words {phrases[:10]} match nothing, since no token holds a space. List their words one by one.",
            stacklevel=2,
        )


def _warn_of_unfolded_words(vocabulary: tuple[str, ...], pipeline: Pipeline) -> None:
    """A lowercase word such as "straße" looks as if it would match, but case folding respells it."""
    if pipeline.splitter != "builtin":
        return
    respelt = [word for word in vocabulary if word == normalise(word) != pipeline.normalise(word)][:10]
    if respelt:
        warnings.warn(
            f"The vocabulary's words {respelt} match nothing, since text is case-folded. "
            f"Spell them {list(map(pipeline.normalise, respelt))}, or pass text_rules=1.",
            stacklevel=2,
        )
