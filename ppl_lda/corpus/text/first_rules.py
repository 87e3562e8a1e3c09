"""The tokeniser of text rules 1. Saved models depend on every detail of it, so it never changes."""

from collections.abc import Iterator

import regex

from ppl_lda.corpus.text.cleaning import without_markup
from ppl_lda.corpus.text.tokenising import cut_around, normalise, pieces_of

_SCRIPT_RUN = regex.compile(
    r"(\p{Han}+)|([[\p{L}\p{N}]--\p{Han}][[\p{L}\p{N}\p{M}\u200c\u200d]--\p{Han}]*)",
    regex.V1,
)
_DIGIT = regex.compile(r"\p{N}")


def split_words(text: str, keep_whole: frozenset[str]) -> list[str]:
    """The words of two or more characters and no digits, and any of `keep_whole`, in order."""
    text = normalise(without_markup(text)).replace("won't", "will not")
    return cut_around(keep_whole, text, _cut)


def _cut(text: str) -> list[str]:
    words = []
    for piece in pieces_of(text):
        if not piece.isascii():
            words += [word for word in _cut_by_script(piece) if len(word) > 1]
        elif len(piece) > 1 and piece.isalpha():
            words.append(piece)
    return words


def _cut_by_script(piece: str) -> Iterator[str]:
    for chinese, word in _SCRIPT_RUN.findall(piece):
        if chinese:
            import rjieba  # loads its dictionary, which other languages need not wait for

            yield from rjieba.cut(chinese)
        elif not _DIGIT.search(word):
            yield word
