"""From counted words to a corpus's columns, by the user's options."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, vstack

from ppl_lda.corpus.arguments import Words, as_vocabulary, as_words
from ppl_lda.corpus.counting import WordCounts
from ppl_lda.corpus.pipeline import LATEST_RULES, Pipeline, Tokenizer
from ppl_lda.corpus.segments import Segments, as_segments, count_segments
from ppl_lda.corpus.text.filters import (
    FrequencyFilter,
    check_has_words,
    choose_words,
    vocabulary_filters,
    warn_if_emptied,
)
from ppl_lda.corpus.text.languages import check_language
from ppl_lda.corpus.text.learning import Learned, for_vocabulary
from ppl_lda.corpus.text.sentences import GIVEN
from ppl_lda.corpus.text.sequences import N_MARKS, Sequences
from ppl_lda.corpus.text.stop_lists import (
    cut_at_apostrophes,
    left_whole,
    listed_stopwords,
    steps_by_list,
    warn_of_idle_stopwords,
    warn_of_misread_stopwords,
)
from ppl_lda.corpus.text.stopwords import DEFAULT_STOPWORDS
from ppl_lda.corpus.text.summary import Filter, Merge, summarise
from ppl_lda.corpus.text.tokenising import normalise

# Some of a Corpus's attributes, by name.
Fields = dict[str, Any]

NO_TEXT = "The documents hold no words: every text is empty."


@dataclass(frozen=True)
class LanguageOptions:
    """The user's `language`, `extra_stopwords`, `stem` and `phrases`, checked."""

    language: str | None = None
    extra_stopwords: tuple[str, ...] = ()
    stem: bool = False
    phrases: bool = False

    @classmethod
    def of(cls, language: str | None, extra_stopwords: Words | None, stem: bool, phrases: bool) -> Self:
        for name, flag in {"stem": stem, "phrases": phrases}.items():
            if not isinstance(flag, bool | np.bool_):
                raise TypeError(f"{name} must be True or False, not {flag!r:.40}.")
        check_language(language, stem=False)  # a field may turn stems off
        if isinstance(extra_stopwords, pd.DataFrame):
            raise TypeError("extra_stopwords must be a list of words, and not a table. Pass its column of words.")
        extra = () if extra_stopwords is None else as_words(extra_stopwords, "extra_stopwords")
        return cls(language, extra, bool(stem), bool(phrases))

    @property
    def steps(self) -> dict[str, Any]:
        """Those that a Pipeline has too."""
        return {"language": self.language, "stem": self.stem, "phrases": self.phrases}

    @property
    def needs_text(self) -> bool:
        return any(self.steps.values())


@dataclass(frozen=True)
class TextOptions:
    """For text or tokens. `words` fixes the columns, in place of the filters.

    `extra_stopwords` are those of the pipeline's that the user added to a list.
    """

    pipeline: Pipeline
    frequency: FrequencyFilter
    words: tuple[str, ...] | None
    extra_stopwords: frozenset[str] = frozenset()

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
        text_rules: int,
        language: LanguageOptions,
    ) -> Self:
        listed = listed_stopwords(stopwords, language.language, DEFAULT_STOPWORDS)
        extra = frozenset(language.extra_stopwords)
        warn_of_misread_stopwords(extra)
        if tokenizer is None and text_rules == 1:
            listed = cut_at_apostrophes(listed)
            extra = cut_at_apostrophes(extra)
        elif tokenizer is None and stopwords is None and language.language:
            listed = left_whole(listed, language.language)
        whole = frozenset(as_words(keep_whole, "keep_whole"))
        pipeline = Pipeline(listed, tokenizer=tokenizer, keep_whole=whole, text_rules=text_rules, **language.steps)
        return cls._of(pipeline, extra, replace(frequency, automatic=True), vocabulary)

    @classmethod
    def for_tokens(
        cls, vocabulary: Words | None, stopwords: Words | None, frequency: FrequencyFilter, language: LanguageOptions
    ) -> Self:
        listed = listed_stopwords(stopwords, language.language, frozenset())
        text_rules = LATEST_RULES if language.needs_text else 1
        pipeline = Pipeline(listed, "pretokenized", text_rules=text_rules, **language.steps)
        return cls._of(pipeline, language.extra_stopwords, frequency, vocabulary)

    @classmethod
    def _of(
        cls, pipeline: Pipeline, extra: Iterable[str], frequency: FrequencyFilter, vocabulary: Words | None
    ) -> Self:
        extra = frozenset(map(pipeline.normalise, extra)) - pipeline.stopwords
        pipeline = replace(pipeline, stopwords=pipeline.stopwords | extra)
        words = given_words(vocabulary)
        if words is not None and pipeline.learns:
            pipeline = for_vocabulary(pipeline, words)
        return cls(pipeline, frequency, words, extra)

    @property
    def learns(self) -> bool:
        return self.pipeline.learns and self.words is None

    def with_segments(self, rule: str | None) -> Self:
        pipeline = replace(self.pipeline, segments=rule)
        is_tokens = pipeline.splitter == "pretokenized"
        if is_tokens and rule not in (None, GIVEN):
            raise ValueError(f"Tokens have no text to cut into {rule}. Give lists of lists, with segments='given'.")
        if not is_tokens and rule == GIVEN:
            raise ValueError("segments='given' is for lists of lists of tokens. For text, use 'sentences' or 'lines'.")
        return replace(self, pipeline=pipeline)

    def count(self, documents: Sequence[Any]) -> Fields:
        """Of texts or lists of tokens, whichever the pipeline is for."""
        pipeline = self.pipeline
        if self.learns:
            return self._count_learned(self.learn(documents, BytesIO()))
        if not pipeline.segments:
            return self.choose(WordCounts.of(map(self.tokens, documents)))
        segmented = (map(pipeline.apply_lexicon, self._cut(*numbered)) for numbered in enumerate(documents))
        return self._choose_segmented(*count_segments(segmented))

    def tokens(self, document: Any) -> Iterable[str]:
        pipeline = self.pipeline
        return pipeline.apply_lexicon(document) if pipeline.splitter == "pretokenized" else pipeline.split(document)

    def learn(self, documents: Iterable[Any], file: IO[bytes]) -> Learned:
        """`file` takes four bytes for each token."""
        sequences = Sequences((self._cut(*numbered) for numbered in enumerate(documents)), file)
        check_has_words(sequences.words[N_MARKS:], self.pipeline)
        return Learned(sequences, self.pipeline, self.frequency)

    def choose(self, found: WordCounts, learned: Learned | None = None) -> Fields:
        pipeline = self.pipeline if learned is None else learned.pipeline
        steps: list[Filter | Merge]
        if self.words is None:
            warn_of_idle_stopwords(found, pipeline)
            chosen, stop, by_frequency = choose_words(found, pipeline, self.frequency)
            words = tuple(sorted(chosen))
            counts = found.in_vocabulary(words)
            warn_if_emptied(found.counts, counts)
            pipeline = pipeline.restricted_to(words)
            steps = [*(learned.merges if learned else ()), *by_frequency]
        else:
            words = self.words
            _warn_of_unfolded_words(words, pipeline)
            stopwords = pipeline.stopwords.difference(map(pipeline.normalise, words))
            pipeline = replace(pipeline, stopwords=stopwords)
            counts = found.in_vocabulary(words)
            stop, *steps = vocabulary_filters(found, words, pipeline)
        if not counts.nnz:
            raise ValueError("Every word was filtered out: none is in the vocabulary. Check its spelling and case.")
        return {
            "counts": counts,
            "vocabulary": words,
            "pipeline": pipeline,
            "unfiltered": found if found.counts.nnz > counts.nnz else None,
            "filters": summarise(found, [*steps_by_list(stop, found, pipeline, self.extra_stopwords), *steps]),
        }

    def _cut(self, position: int, document: Any) -> Sequence[Iterable[str]]:
        """A document's segments, before stems and phrases."""
        if self.pipeline.splitter != "pretokenized":
            return self.pipeline.cut_segments(document)
        return as_segments(position, document) if self.pipeline.segments else [document]

    def _count_learned(self, learned: Learned) -> Fields:
        blocks, lasts = zip(*learned.blocks(), strict=True)
        counts = vstack(blocks, "csr")
        del blocks
        if not self.pipeline.segments:
            return self.choose(WordCounts(counts, learned.words), learned)
        is_last = np.concatenate(lasts)
        segments = Segments.of(counts, is_last.cumsum() - is_last, int(is_last.sum()))
        return self._choose_segmented(WordCounts(segments.by_document(), learned.words), segments, learned)

    def _choose_segmented(self, found: WordCounts, segments: Segments, learned: Learned | None = None) -> Fields:
        """The filters count documents, and not segments."""
        chosen = self.choose(found, learned)
        keep = segments.filtered if chosen["unfiltered"] else segments.in_vocabulary
        return chosen | {"segments": keep(found.words, chosen["vocabulary"])}


@dataclass(frozen=True)
class CountOptions:
    """For a matrix, whose columns `words` names. It is filtered only on request."""

    words: tuple[str, ...] | None
    stopwords: tuple[str, ...] = ()
    frequency: FrequencyFilter = FrequencyFilter()
    extra_stopwords: tuple[str, ...] = ()

    @property
    def n_words(self) -> int | None:
        return len(self.words) if self.words else None

    @property
    def filters(self) -> bool:
        return bool(self.stopwords or self.extra_stopwords or self.frequency.given)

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
        pipeline = Pipeline(frozenset(self.stopwords + self.extra_stopwords))
        kept, stop, by_frequency = choose_words(found, pipeline, self.frequency)
        filtered = found.in_vocabulary(kept)
        warn_if_emptied(counts, filtered)
        extra = pipeline.stopwords.difference(map(normalise, self.stopwords))
        filters = summarise(found, [*steps_by_list(stop, found, pipeline, extra), *by_frequency])
        return {"counts": filtered, "vocabulary": tuple(kept), "unfiltered": found, "filters": filters}


def given_words(vocabulary: Words | None) -> tuple[str, ...] | None:
    return None if vocabulary is None else as_vocabulary(vocabulary)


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
