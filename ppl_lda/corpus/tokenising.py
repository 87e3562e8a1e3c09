"""The built-in tokeniser: text in any script to lowercase words."""

import unicodedata
from collections.abc import Iterator

import regex

_BLANK_ASCII_PUNCTUATION = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
# Combining marks and joiners continue a word, which keeps Devanagari, Arabic and Persian words whole.
_RUN = regex.compile(r"(\p{Han}+)|([[\p{L}\p{N}]--\p{Han}][[\p{L}\p{N}\p{M}\u200c\u200d]--\p{Han}]*)", regex.V1)
_DIGIT = regex.compile(r"\p{N}")
_SOFT_HYPHEN = "\xad"


def normalise(text: str) -> str:
    """One spelling for text that reads the same: NFKC, lowercase, straight apostrophes."""
    text = unicodedata.normalize("NFKC", text).lower()
    return text.replace("\u2019", "'").replace("\u02bc", "'").replace(_SOFT_HYPHEN, "")


def split_words(text: str) -> list[str]:
    """The words of two or more characters and no digits, in order."""
    # Cut at its apostrophe, "won't" would count as the content word "won".
    text = normalise(text).replace("won't", "will not")
    # A byte table is several times faster than a pattern, which only the pieces beyond ASCII then need.
    pieces = text.encode(errors="replace").translate(_BLANK_ASCII_PUNCTUATION).decode().split()
    words = []
    for piece in pieces:
        if not piece.isascii():
            words += [word for word in _split_by_script(piece) if len(word) > 1]
        elif len(piece) > 1 and piece.isalpha():
            words.append(piece)
    return words


def _split_by_script(piece: str) -> Iterator[str]:
    for chinese, word in _RUN.findall(piece):
        if chinese:
            import rjieba  # loads its dictionary, which other languages need not wait for

            yield from rjieba.cut(chinese)
        elif not _DIGIT.search(word):
            yield word
