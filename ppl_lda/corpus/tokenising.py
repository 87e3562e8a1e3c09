"""The built-in tokeniser: text in any script to lowercase words."""

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex

_BLANK_ASCII_PUNCTUATION = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
# Combining marks and joiners continue a word, which keeps Devanagari, Arabic and Persian words whole.
_RUN = regex.compile(r"(\p{Han}+)|([[\p{L}\p{N}]--\p{Han}][[\p{L}\p{N}\p{M}\u200c\u200d]--\p{Han}]*)", regex.V1)
_DIGIT = regex.compile(r"\p{N}")
_SOFT_HYPHEN = "\xad"
# Only common tags, with real attributes, so that "List<String>" and "x<a or y>b" keep their words.
_TAG = re.compile(
    r"</?(?:a|b|blockquote|br|code|div|em|font|h[1-6]|hr|i|img|li|ol|p|pre|span|strong|table|td|th|tr|u|ul)"
    r"(?:\s+[\w-]+=[^<>]*+|\s*/?)>",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{1,10};")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def normalise(text: str) -> str:
    """One spelling for text that reads the same: NFKC, lowercase, straight apostrophes."""
    text = unicodedata.normalize("NFKC", text).lower()
    return text.replace("\u2019", "'").replace("\u02bc", "'").replace(_SOFT_HYPHEN, "")


def split_words(text: str, keep_whole: frozenset[str] = frozenset()) -> list[str]:
    """The words of two or more characters and no digits, and any of `keep_whole`, in order."""
    # Cut at its apostrophe, "won't" would count as the content word "won".
    text = normalise(_without_markup(text)).replace("won't", "will not")
    if not keep_whole:
        return _split(text)
    parts = _any_of(keep_whole).split(text)
    return [word for at, part in enumerate(parts) for word in ([part] if at % 2 else _split(part))]


@lru_cache(maxsize=8)
def _any_of(words: frozenset[str]) -> regex.Pattern:
    """The longest match wins. Outside Chinese, a match may not begin or end inside a word."""
    letter = r"[[\p{L}\p{N}\p{M}]--\p{Han}]"
    boundary = rf"(?!(?<={letter}){letter})"
    return regex.compile(rf"{boundary}(\L<words>){boundary}", regex.V1, words=words)


def _split(text: str) -> list[str]:
    # A byte table is several times faster than a pattern, which only the pieces beyond ASCII then need.
    pieces = text.encode(errors="replace").translate(_BLANK_ASCII_PUNCTUATION).decode().split()
    words = []
    for piece in pieces:
        if not piece.isascii():
            words += [word for word in _split_by_script(piece) if len(word) > 1]
        elif len(piece) > 1 and piece.isalpha():
            words.append(piece)
    return words


def _without_markup(text: str) -> str:
    """Scraped text and logs would otherwise yield words such as "br" and "nbsp"."""
    text = _TAG.sub(" ", _COLOUR_CODE.sub("", text))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _split_by_script(piece: str) -> Iterator[str]:
    for chinese, word in _RUN.findall(piece):
        if chinese:
            import rjieba  # loads its dictionary, which other languages need not wait for

            yield from rjieba.cut(chinese)
        elif not _DIGIT.search(word):
            yield word
