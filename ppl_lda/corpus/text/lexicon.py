"""The stems and phrases that a corpus had, which a model applies to new text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from ppl_lda.corpus.text.tokenising import BREAK

# Between the words of a phrase.
JOINER = "_"

# From a phrase's words, each in the spelling of its stem, to its rank and its own spelling.
PhraseTable = dict[tuple[str, ...], tuple[int, str]]
# Where a phrase is found among tokens: its rank, its start and its end.
Span = tuple[int, int, int]

MOST_WORDS = 3  # in a phrase


@dataclass(frozen=True)
class Lexicon:
    """Attributes:
    forms: for each stem, its spellings in the corpus. It is shown as the first.
    phrases: the words of each phrase, in its commonest spelling. Of two that overlap in a text, the earlier wins.
    """

    forms: tuple[tuple[str, ...], ...] = ()
    phrases: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def from_json(cls, forms: Any, phrases: Any) -> Self:
        for words in (*forms, *phrases):
            if not (isinstance(words, list | tuple) and words and all(isinstance(word, str) for word in words)):
                raise ValueError(f"A stored stem or phrase must be a list of words, not {words!r:.40}.")
        return cls(tuple(map(tuple, forms)), tuple(map(tuple, phrases)))

    @cached_property
    def shown(self) -> dict[str, str]:
        """From each form to the spelling of its stem."""
        return {form: forms[0] for forms in self.forms for form in forms}

    def restricted_to(self, vocabulary: Iterable[str]) -> Self:
        """Without the stems that are neither in the vocabulary nor in a phrase."""
        needed = set(vocabulary).union(*self.phrases)
        return replace(self, forms=tuple(forms for forms in self.forms if not needed.isdisjoint(forms)))


def join_phrases(tokens: Sequence[str], table: PhraseTable) -> list[str]:
    """The tokens with each phrase as one word, and without breaks."""
    spans = []
    for size in range(2, MOST_WORDS + 1):
        runs = zip(*(tokens[offset:] for offset in range(size)), strict=False)
        spans += [(table[run][0], start, start + size) for start, run in enumerate(runs) if run in table]
    words = list(tokens)
    for _, start, end in without_overlaps(spans):
        _, phrase = table[tuple(tokens[start:end])]
        words[start:end] = [phrase] + [BREAK] * (end - start - 1)
    return [word for word in words if word != BREAK]


def without_overlaps(spans: Iterable[Span]) -> list[Span]:
    """By rank, and then from the left, each span whose tokens are all still free."""
    taken: set[int] = set()
    kept = []
    for span in sorted(spans):
        places = range(span[1], span[2])
        if taken.isdisjoint(places):
            taken.update(places)
            kept.append(span)
    return kept
