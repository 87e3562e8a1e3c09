"""The languages that are spelt or cut in a way of their own. Saved models depend on these rules."""

import unicodedata
from functools import cache, lru_cache
from typing import Any

import regex

from ppl_lda.corpus.text.tokenising import BREAK, Writing, fold, runs_of
from ppl_lda.extras import require

_TURKISH_SUFFIX = regex.compile(r"'(?<=[\p{L}\p{N}]')\p{L}+")
_ARABIC_MARKS = regex.compile(r"[\u0640\u064b-\u065f\u0670]+")
_HEBREW_MARKS = regex.compile(r"[\p{Hebrew}&&\p{Mn}]+|(?<=\p{Hebrew})[\"'׳״](?=\p{Hebrew})", regex.V1)
_CYRILLIC_APOSTROPHE = regex.compile(r"'(?<=\p{Cyrillic}')(?=\p{Cyrillic})")
_KANJI = regex.compile(r"\p{Han}")
_SHORT_HIRAGANA = regex.compile(r"\p{Hiragana}{2}")
_HANGUL = regex.compile(r"\p{Hangul}")

# Kiwi's tags for common nouns, proper nouns and roots; and for verbs and adjectives.
_KOREAN_NOUNS = ("NNG", "NNP", "XR")
_KOREAN_VERBS = ("VV", "VA")
# It stays on its noun, which it may negate.
_KOREAN_PREFIX = "XPN"


def _fold_turkish(text: str) -> str:
    """I is the capital of ı. What follows an apostrophe, as in "Ankara'da", is a case ending."""
    text = fold(unicodedata.normalize("NFKC", text).replace("I", "ı"))
    return _TURKISH_SUFFIX.sub("", text)


def _fold_arabic(text: str) -> str:
    """Vowel marks and the stroke that stretches a word are optional."""
    return _ARABIC_MARKS.sub("", fold(text))


def _fold_persian(text: str) -> str:
    """An Arabic keyboard gives its own yeh and kaf."""
    return _fold_arabic(text).replace("\u064a", "\u06cc").replace("\u0643", "\u06a9")


def _fold_hebrew(text: str) -> str:
    """Vowel points are optional, and a quote within a word marks an acronym."""
    return _HEBREW_MARKS.sub("", fold(text))


def _fold_ukrainian(text: str) -> str:
    """The apostrophe of "об'єкт" is a letter."""
    return _CYRILLIC_APOSTROPHE.sub("\u02bc", fold(text))


def _fold_catalan(text: str) -> str:
    return fold(text).replace("l·l", "ll")


def _fold_romanian(text: str) -> str:
    """Older text has a cedilla for the comma below."""
    return fold(text).replace("ş", "ș").replace("ţ", "ț")


def _fold_thai(text: str) -> str:
    """NFKC takes the vowel am apart, in Lao too, and the dictionaries have it whole. ๆ only repeats a word."""
    text = fold(text).replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")
    return text.replace("ๆ", "").replace("ໆ", "")


def _cut_by_icu(run: str) -> list[str]:
    """ICU picks its dictionary by the script."""
    return list(_icu().WordBreaker(run, "und"))


@cache
def _icu() -> Any:
    return require("icu4py.breakers", "languages")


def _is_japanese_word(token: str) -> bool:
    """One kanji is a word, such as 猫. Two hiragana are nearly always a particle or a piece of an ending."""
    if len(token) == 1:
        return bool(_KANJI.match(token))
    return not (token.isdigit() or _SHORT_HIRAGANA.fullmatch(token))


@lru_cache(maxsize=2**17)
def _cut_korean(run: str) -> list[str]:
    """Nouns without their particles, and verbs and adjectives in their dictionary form."""
    words = []
    prefix = ""
    for morpheme in _kiwi().tokenize(run):
        if morpheme.tag in _KOREAN_NOUNS:
            words.append(prefix + morpheme.form)
        elif morpheme.tag.startswith(_KOREAN_VERBS):
            words.append(f"{morpheme.form}다")
        elif morpheme.tag != _KOREAN_PREFIX:
            words.append(BREAK)
        prefix = morpheme.form if morpheme.tag == _KOREAN_PREFIX else ""
    return words


@cache
def _kiwi() -> Any:
    return require("kiwipiepy", "korean").Kiwi(load_multi_dict=False, load_typo_dict=False)


def _is_korean_word(token: str) -> bool:
    """One syllable is a word, such as 돈."""
    return bool(_HANGUL.match(token)) if len(token) == 1 else not token.isdigit()


_JAPANESE = runs_of(r"\p{Han}\p{Hiragana}\p{Katakana}ー")
_SOUTHEAST_ASIAN = Writing(_fold_thai, runs_of(r"\p{Line_Break=SA}"), _cut_by_icu, has_spaces=False)

WRITINGS = {
    "ar": Writing(_fold_arabic),
    "ca": Writing(_fold_catalan),
    "fa": Writing(_fold_persian),
    "he": Writing(_fold_hebrew),
    "ja": Writing(fold, _JAPANESE, _cut_by_icu, _is_japanese_word, has_spaces=False),
    "km": _SOUTHEAST_ASIAN,
    "ko": Writing(fold, runs_of(r"\p{Hangul}"), _cut_korean, _is_korean_word),
    "lo": _SOUTHEAST_ASIAN,
    "my": _SOUTHEAST_ASIAN,
    "ro": Writing(_fold_romanian),
    "th": _SOUTHEAST_ASIAN,
    "tr": Writing(_fold_turkish),
    "uk": Writing(_fold_ukrainian),
    "ur": Writing(_fold_persian),
}
