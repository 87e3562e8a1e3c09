"""How text becomes tokens, in a form that a saved model can keep."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal, Self, get_args

from ppl_lda.corpus.counting import words_of
from ppl_lda.corpus.text import first_rules
from ppl_lda.corpus.text.chinese import simplified
from ppl_lda.corpus.text.languages import check_language, stemmer_of, writing_of
from ppl_lda.corpus.text.lexicon import JOINER, Lexicon, PhraseTable, join_phrases
from ppl_lda.corpus.text.sentences import RULES, cut_segments
from ppl_lda.corpus.text.stopwords import DEFAULT_STOPWORDS
from ppl_lda.corpus.text.tokenising import BREAK, Phrases, Writing, normalise, phrases_among, split_words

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

    `language`, `stem` and `phrases` say what was asked for, and `lexicon` holds the stems and phrases that the corpus
    then had.
    """

    stopwords: frozenset[str] = field(default=frozenset(), repr=False)
    splitter: Splitter = "builtin"
    tokenizer: Tokenizer | None = None
    keep_whole: frozenset[str] = field(default=frozenset(), repr=False)
    text_rules: int = 1
    segments: str | None = None
    fields: tuple[tuple[str, "Pipeline | None"], ...] = ()
    language: str | None = None
    stem: bool = False
    phrases: bool = False
    lexicon: Lexicon = field(default=Lexicon(), repr=False)

    def __post_init__(self) -> None:
        check_rules(self.text_rules)
        check_language(self.language, self.stem)
        if self.text_rules == 1 and (self.language or self.stem or self.phrases):
            raise ValueError("language, stem and phrases need text rules 2. Leave out text_rules (--text-rules).")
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

    @property
    def has_first_rules(self) -> bool:
        """Whether text was read by rules 1. They fix the metadata too, since a checkpoint knows its corpus by that."""
        return self.text_rules == 1 and self.splitter != "pretokenized" and not self.fields

    @property
    def learns(self) -> bool:
        """Whether it has stems or phrases, which come from the corpus."""
        return self.stem or self.phrases or any(own.learns for _, own in self.fields if own)

    @property
    def is_linguistic(self) -> bool:
        """Whether it has a language, stems or phrases."""
        return self.learns or self.language is not None or any(own.is_linguistic for _, own in self.fields if own)

    def tokens(self, text: str) -> list[str]:
        """The tokens of one text, in order, without stop words."""
        return [word for word in self.split(text) if not self.is_stopword(word)]

    def split(self, text: str) -> list[str]:
        """The tokens of one text. Stop words are included, except those of several tokens, such as "new york"."""
        return self.apply_lexicon(self.cut(text))

    def split_segments(self, text: str) -> list[list[str]]:
        """As `split`, with a list for each segment."""
        return list(map(self.apply_lexicon, self.cut_segments(text)))

    def cut(self, text: str) -> list[str]:
        """The tokens before stems and phrases. If it has phrases, BREAK stands wherever none may be joined."""
        if not self.phrases:
            return self._tokenise(text)
        if self.splitter != "custom":
            return split_words(text, self._writing, self.keep_whole, self._stop_phrases, breaks=True)
        sentences = cut_segments(text, "sentences", self._tokenise, self.language)
        return [token for sentence in sentences for token in (*sentence, BREAK)]

    def cut_segments(self, text: str) -> list[list[str]]:
        """As `cut`, with a list for each segment."""
        if not self.segments:
            return [self.cut(text)]
        segments = cut_segments(text, self.segments, self._tokenise, self.language)
        if not self.phrases:
            return segments
        tokens = self.cut(text)
        places = [*(at for at, token in enumerate(tokens) if token != BREAK), len(tokens)]
        ends = accumulate((len(segment) - segment.count(BREAK) for segment in segments), initial=0)
        return [tokens[places[start] : places[end]] for start, end in pairwise(ends)]

    def apply_lexicon(self, tokens: Iterable[str]) -> list[str]:
        """The tokens with each known stem in the corpus's spelling, and each known phrase as one word."""
        tokens = list(tokens)
        if self.stem:
            tokens = self._respell(tokens)
        return join_phrases(tokens, self._phrase_table) if self.phrases else tokens

    def word_for(self, word: str) -> str:
        """The one word that a word or a phrase would be counted as, such as "interest_rates" for "interest rate".

        If there is no such word, it is returned as given.
        """
        if self.fields:
            name, mark, bare = word.partition(FIELD_MARK)
            own = dict(self.fields).get(name)
            return word if own is None else name + mark + own.word_for(bare)
        if not self.is_linguistic:
            return word
        if self.splitter == "builtin":
            words = self.split(word)
        else:
            words = self.apply_lexicon(word.replace(JOINER, " ").split())
            words = words if len(words) == 1 else self.apply_lexicon([word])
        return words[0] if len(words) == 1 else word

    def phrases_with(self, word: str) -> list[str]:
        """The phrases that hold a word, which is spelt as its stem is shown."""
        if self.fields:
            name, mark, bare = word.partition(FIELD_MARK)
            own = dict(self.fields).get(name)
            return [] if own is None else [name + mark + phrase for phrase in own.phrases_with(bare)]
        return [phrase for parts, (_, phrase) in self._phrase_table.items() if word in parts]

    def stems_of(self, words: Iterable[str]) -> list[str]:
        """For each word, a key that its inflections share. A word to keep whole shares its key with no other."""
        words = list(map(self.normalise, words))
        stems = stemmer_of(self.language).stemWords(words)
        pairs = zip(words, stems, strict=True)
        return [BREAK + word if word in self.keep_whole or not stem else stem for word, stem in pairs]

    def with_stems_of(self, words: Sequence[str]) -> Self:
        """The pipeline that also knows the stems of these words, each shown as the first of them that has it."""
        words = [word for word in words if not self.is_stopword(word)]
        forms: dict[str, list[str]] = {}
        for word, stem in zip(words, self.stems_of(words), strict=True):
            if stem not in self._shown_by_stem:
                forms.setdefault(stem, []).append(word)
        return replace(self, lexicon=replace(self.lexicon, forms=(*self.lexicon.forms, *map(tuple, forms.values()))))

    def restricted_to(self, vocabulary: Iterable[str]) -> Self:
        """The pipeline without the stems that a model of these words has no use for."""
        return replace(self, lexicon=self.lexicon.restricted_to(vocabulary))

    def normalise(self, word: str) -> str:
        """A word as the built-in tokeniser spells it."""
        return normalise(word) if self.text_rules == 1 else self._writing.fold(word)

    def is_stopword(self, word: str) -> bool:
        if self.fields:
            name, _, bare = word.partition(FIELD_MARK)
            own = dict(self.fields).get(name)
            return own is not None and own.is_stopword(bare)
        word = self.normalise(word)
        return word in self.stopwords or (self.text_rules > 1 and simplified(word) in self.stopwords)

    def _tokenise(self, text: str) -> list[str]:
        if self.fields:
            raise ValueError(f"Each of the fields {list(self.field_names)} has its own pipeline, in `fields`.")
        if self.splitter != "custom" and self.text_rules == 1:
            return first_rules.split_words(text, self.keep_whole)
        if self.splitter != "custom":
            return split_words(text, self._writing, self.keep_whole, self._stop_phrases)
        if self.tokenizer is None:
            raise ValueError(
                "This model was fitted with a custom tokenizer, which a file cannot store, so it cannot take raw "
                "text. Pass lists of tokens, or a Corpus made with the same tokenizer=."
            )
        tokens = self.tokenizer(text)
        if isinstance(tokens, str) or not isinstance(tokens, Iterable):
            raise TypeError(f"tokenizer must return a list of strings, but it returned {type(tokens).__name__}.")
        return list(tokens)

    def _respell(self, tokens: Sequence[str]) -> list[str]:
        """Only a form that the corpus lacked goes to the stemmer, so a new release of that changes no other."""
        shown = self.lexicon.shown
        unseen = [token for token in set(tokens) - self.stopwords if token not in shown]
        unseen = [token for token in words_of(unseen) if not self.is_stopword(token)]
        stems = zip(unseen, self.stems_of(unseen), strict=True)
        reached = {token: self._shown_by_stem.get(stem, token) for token, stem in stems}
        return [shown.get(token) or reached.get(token, token) for token in tokens]

    @cached_property
    def _shown_by_stem(self) -> dict[str, str]:
        shown = self.lexicon.shown
        return dict(reversed(list(zip(self.stems_of(shown), shown.values(), strict=True))))  # the first has its way

    @cached_property
    def _phrase_table(self) -> PhraseTable:
        table: PhraseTable = {}
        for rank, parts in enumerate(self.lexicon.phrases):
            key = tuple(self._respell(parts)) if self.stem else parts
            table.setdefault(key, (rank, JOINER.join(parts)))
        return table

    @property
    def _writing(self) -> Writing:
        return writing_of(self.language)

    @cached_property
    def _stop_phrases(self) -> Phrases:
        # The default ones are single words, and cutting them would load the Chinese dictionary.
        return phrases_among(self.stopwords - DEFAULT_STOPWORDS, self._writing, self.keep_whole)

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
            **({"language": self.language} if self.language else {}),
            **({"stems": self.lexicon.forms} if self.stem else {}),
            **({"phrases": self.lexicon.phrases} if self.phrases else {}),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        match data:
            case {"fields": [*fields]} if fields:
                return cls(fields=tuple((name, own and cls.from_json(own)) for name, own in fields))
            case {"splitter": splitter, "stopwords": [*words]} if splitter in get_args(Splitter):
                if all(isinstance(word, str) for word in words):
                    return cls(
                        frozenset(words),
                        splitter,
                        keep_whole=frozenset(data.get("keep_whole", ())),
                        text_rules=data.get("text_rules", 1),
                        segments=data.get("segments"),
                        language=data.get("language"),
                        stem="stems" in data,
                        phrases="phrases" in data,
                        lexicon=Lexicon.from_json(data.get("stems", []), data.get("phrases", [])),
                    )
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
