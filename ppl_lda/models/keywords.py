"""The user's lists of words for some topics, and where those words lie in a vocabulary."""

import fnmatch
import glob
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from ppl_lda.corpus import Corpus, Pipeline
from ppl_lda.wording import counted

_WILDCARD = "*"


def as_word_groups(argument: str, given: Any, n_topics: int) -> dict[str, list[str]]:
    """Lists of words by the topic's name. Lists that have no names are numbered."""
    groups = given if isinstance(given, Mapping) else dict(enumerate(given if isinstance(given, Iterable) else ()))
    if not groups or not all(isinstance(words, list | tuple) and words for words in groups.values()):
        raise ValueError(f"{argument} must hold a list of words for each seeded topic, not {given!r:.60}.")
    if len(groups) > n_topics:
        raise ValueError(f"There are {len(groups)} groups of {argument}, but only {counted(n_topics, 'topic')}.")
    return {str(name): list(map(str, words)) for name, words in groups.items()}


def find_words(kind: str, groups: Mapping[str, list[str]], corpus: Corpus) -> list[list[int]]:
    """Each group's columns of the corpus, in order. A word or a pattern that finds none is reported."""
    columns = {word: at for at, word in enumerate(corpus.vocabulary)}
    pipeline = corpus.pipeline or Pipeline()
    # Any spelling of a stem stands for it, so a pattern finds it whichever is shown.
    columns = {form: columns[shown] for form, shown in pipeline.lexicon.shown.items() if shown in columns} | columns
    by_group = []
    for name, words in groups.items():
        found = {word: _columns_of(word, pipeline, columns) for word in words}
        if missing := [word for word, own in found.items() if not own]:
            message = f"The {kind} {missing} of topic {name} are not in the vocabulary: misspelt, or filtered out."
            if len(missing) == len(found):
                raise ValueError(f"{message} It has no others.")
            warnings.warn(message, stacklevel=3)
        by_group.append(sorted(set().union(*found.values())))
    return by_group


def _columns_of(word: str, pipeline: Pipeline, columns: dict[str, int]) -> set[int]:
    """A word that the vocabulary has only within phrases stands for those."""
    spellings = [word, pipeline.normalise(word)]
    if _is_pattern(word) or not pipeline.is_linguistic:
        return _matches(spellings, columns)
    spellings += [pipeline.word_for(spelling) for spelling in spellings]
    within = (phrase for spelling in spellings for phrase in pipeline.phrases_with(spelling))
    return _matches(spellings, columns) or {columns[phrase] for phrase in within if phrase in columns}


def _matches(spellings: list[str], columns: dict[str, int]) -> set[int]:
    """A word that the vocabulary has is itself, even if it holds a star."""
    for spelling in spellings:
        if spelling in columns:
            return {columns[spelling]}
    found = set()
    for spelling in filter(_is_pattern, set(spellings)):
        pattern = _WILDCARD.join(map(glob.escape, spelling.split(_WILDCARD)))
        found |= {at for word, at in columns.items() if fnmatch.fnmatchcase(word, pattern)}
    return found


def _is_pattern(word: str) -> bool:
    """Stars alone would match every word, which nobody means."""
    return _WILDCARD in word and bool(word.strip(_WILDCARD))
