"""How text becomes tokens, in a form that a saved model can keep."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self, get_args

from ppl_lda.corpus.text import first_rules
from ppl_lda.corpus.text.chinese import simplified
from ppl_lda.corpus.text.sentences import RULES, cut_segments
from ppl_lda.corpus.text.stopwords import DEFAULT_STOPWORDS
from ppl_lda.corpus.text.tokenising import Phrases, fold, normalise, phrases_among, split_words

Tokenizer = Callable[[str], Iterable[str]]
Splitter = Literal["builtin", "custom", "pretokenized"]

LATEST_RULES = 2
# Between a field's name and one of its words.
FIELD_MARK = ":"


@dataclass(frozen=True)
class Pipeline:
    """A way to split text, and the stop words to drop afterwards.

    `splitter` says what made the corpus's tokens: the built-in tokeniser, the user's `tokenizer`, or nothing,
    because they came as tokens. In the last case new text gets the built-in tokeniser, which never cuts the words
    in `keep_whole`.

    `text_rules` is the version of the built-in rules. It is 1 unless given, as in a file that names none.

    `segments` names the rule that cuts a text into segments, if any does. A corpus with `fields` has each one's name
    and its own pipeline here, and nothing else.
    """

    stopwords: frozenset[str] = field(default=frozenset(), repr=False)
    splitter: Splitter = "builtin"
    tokenizer: Tokenizer | None = None
    keep_whole: frozenset[str] = field(default=frozenset(), repr=False)
    text_rules: int = 1
    segments: str | None = None
    fields: tuple[tuple[str, "Pipeline | None"], ...] = ()

    def __post_init__(self) -> None:
        check_rules(self.text_rules)
        if self.segments is not None and self.segments not in RULES:
            raise ValueError(f"segments must be one of {', '.join(map(repr, RULES))}, not {self.segments!r}.")
        if self.fields:
            check_field_names(self.field_names)
        if self.tokenizer is not None:
            if not callable(self.tokenizer):
                raise TypeError(f"tokenizer must be a function from a string to its tokens, not {self.tokenizer!r}.")
            object.__setattr__(self, "splitter", "custom")
        object.__setattr__(self, "stopwords", frozenset(map(self.normalise, self.stopwords)))
        whole = frozenset(self.normalise(word).strip() for word in self.keep_whole)
        object.__setattr__(self, "keep_whole", whole - {""})
        if self.keep_whole and self.tokenizer is not None:
            raise ValueError("keep_whole is for the built-in tokeniser. Leave it out, or leave out the tokenizer.")

    @property
    def field_names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.fields)

    def tokens(self, text: str) -> list[str]:
        """The tokens of one text, in order, without stop words."""
        return [word for word in self.split(text) if not self.is_stopword(word)]

    def split(self, text: str) -> list[str]:
        """The tokens of one text. Stop words are included, except those of several tokens, such as "new york"."""
        if self.fields:
            raise ValueError(f"Each of the fields {list(self.field_names)} has its own pipeline, in `fields`.")
        if self.splitter != "custom" and self.text_rules == 1:
            return first_rules.split_words(text, self.keep_whole)
        if self.splitter != "custom":
            return split_words(text, self.keep_whole, self._stop_phrases)
        if self.tokenizer is None:
            raise ValueError(
                "This model was fitted with a custom tokenizer, which a file cannot store, so it cannot take raw "
                "text. Pass lists of tokens, or a Corpus made with the same tokenizer=."
            )
        tokens = self.tokenizer(text)
        if isinstance(tokens, str) or not isinstance(tokens, Iterable):
            raise TypeError(f"tokenizer must return a list of strings, but it returned {type(tokens).__name__}.")
        return list(tokens)

    def split_segments(self, text: str) -> list[list[str]]:
        """As `split`, with a list for each segment."""
        return cut_segments(text, self.segments, self.split) if self.segments else [self.split(text)]

    def normalise(self, word: str) -> str:
        """A word as the built-in tokeniser spells it."""
        return normalise(word) if self.text_rules == 1 else fold(word)

    def is_stopword(self, word: str) -> bool:
        if self.fields:
            name, _, bare = word.partition(FIELD_MARK)
            own = dict(self.fields).get(name)
            return own is not None and own.is_stopword(bare)
        word = self.normalise(word)
        return word in self.stopwords or (self.text_rules > 1 and simplified(word) in self.stopwords)

    @cached_property
    def _stop_phrases(self) -> Phrases:
        # The default ones are single words, and cutting them would load the Chinese dictionary.
        return phrases_among(self.stopwords - DEFAULT_STOPWORDS, self.keep_whole)

    def to_json(self) -> dict[str, Any]:
        """Plain data. The stop words are stored in full, so a change to the default list alters no saved model."""
        if self.fields:
            return {"fields": [[name, own and own.to_json()] for name, own in self.fields]}
        return {
            "splitter": self.splitter,
            "stopwords": sorted(self.stopwords),
            "keep_whole": sorted(self.keep_whole),
            "text_rules": self.text_rules,
            **({"segments": self.segments} if self.segments else {}),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        match data:
            case {"fields": [*fields]} if fields:
                return cls(fields=tuple((name, own and cls.from_json(own)) for name, own in fields))
            case {"splitter": splitter, "stopwords": [*words]} if splitter in get_args(Splitter):
                if all(isinstance(word, str) for word in words):
                    whole = frozenset(data.get("keep_whole", ()))
                    rules = {"text_rules": data.get("text_rules", 1), "segments": data.get("segments")}
                    return cls(frozenset(words), splitter, keep_whole=whole, **rules)
        raise ValueError(f"A stored pipeline needs a list of stopwords and a splitter among {get_args(Splitter)}.")


def check_field_names(names: Sequence[Any]) -> None:
    if not names:
        raise ValueError("fields must name one or more fields, such as ['en', 'de'].")
    for name in names:
        if not isinstance(name, str) or not name or FIELD_MARK in name:
            raise ValueError(f"A field's name must be a string with no {FIELD_MARK!r} in it, not {name!r}.")
        if names.count(name) > 1:
            raise ValueError(f"fields names {name!r} twice. Each field needs its own name.")


def check_rules(text_rules: int) -> None:
    if type(text_rules) is not int or not 1 <= text_rules <= LATEST_RULES:
        raise ValueError(f"text_rules must be a whole number from 1 to {LATEST_RULES}, not {text_rules!r}.")
