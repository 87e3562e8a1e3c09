"""The stop words in force: the user's, a language's or the default ones, and any extra ones."""

import re
import warnings
from itertools import compress

from ppl_lda.corpus.arguments import Words, as_words
from ppl_lda.corpus.counting import WordCounts
from ppl_lda.corpus.pipeline import Pipeline
from ppl_lda.corpus.text.languages import LANGUAGES, stopwords_of, writing_of
from ppl_lda.corpus.text.stopwords import DEFAULT_STOPWORDS
from ppl_lda.corpus.text.summary import Filter
from ppl_lda.corpus.text.tokenising import normalise, tokens_of

# Words with a comma or a tab between them, more words than a name would have, or a wildcard.
_NO_SINGLE_ENTRY = re.compile(r'\w"?[,;\t，、]\W*\w|^(\S+ +){5}|\w\*$')


def listed_stopwords(stopwords: Words | None, language: str | None, default: frozenset[str]) -> frozenset[str]:
    """The user's list, or else the language's."""
    if stopwords is not None:
        return frozenset(as_words(stopwords, "stopwords"))
    if language is None:
        return default
    listed = stopwords_of(language)
    if not listed:
        warnings.warn(
            f"There is no list of stop words for the language {language!r} ({LANGUAGES[language]}), so its function "
            "words stay. Pass your own as stopwords= (--stopwords).",
            stacklevel=2,
        )
    return listed


def warn_of_misread_stopwords(extra: frozenset[str]) -> None:
    if misread := sorted(filter(_NO_SINGLE_ENTRY.search, extra)):
        warnings.warn(
            f"The extra stop word {misread[0]!r:.60} is taken as one word or phrase, and not as a list or a pattern. "
            "Give each word in full, on a line of its own.",
            stacklevel=2,
        )


def cut_at_apostrophes(stopwords: frozenset[str]) -> frozenset[str]:
    """Under rules 1, text is cut there, so "don't" must be too."""
    return frozenset(piece for word in stopwords for piece in normalise(word).split("'") if piece)


def left_whole(stopwords: frozenset[str], language: str) -> frozenset[str]:
    """A library's entry that the tokeniser cuts would take its pieces with it, and some of those are content words."""
    if stopwords is DEFAULT_STOPWORDS:
        return stopwords
    return frozenset(word for word in stopwords if tokens_of(word, writing_of(language)) == [word])


def steps_by_list(stop: Filter, found: WordCounts, pipeline: Pipeline, extra: frozenset[str]) -> list[Filter]:
    """A step for the list of stop words and one for the extra ones, where there are any."""
    listed = pipeline.stopwords - extra
    is_extra = stop.drops.copy()
    is_extra[stop.drops] = [pipeline.normalise(word) in extra for word in compress(found.words, stop.drops)]
    first = Filter(stop.name, f"{len(listed):,} listed", stop.drops & ~is_extra)
    second = Filter("extra stop words", f"{len(extra):,} listed", is_extra)
    return [step for step, words in ((first, listed), (second, extra)) if words]


def warn_of_idle_stopwords(found: WordCounts, pipeline: Pipeline) -> None:
    """Only the latest built-in tokeniser matches a stop word against several tokens."""
    if pipeline.splitter == "builtin" and pipeline.text_rules > 1:
        return
    phrases = sorted(word for word in pipeline.stopwords if len(word.split()) > 1)
    if phrases and not any(" " in word for word in found.words):
        warnings.warn(
            f"The stop words {phrases[:10]} match nothing, since no token holds a space. List their words one by one.",
            stacklevel=2,
        )
