"""The built-in tokeniser: text in any script to lowercase words."""

import unicodedata
import warnings
from collections.abc import Callable, Iterable
from functools import lru_cache

import regex

from ppl_lda.corpus.text import chinese
from ppl_lda.corpus.text.cleaning import join_broken_words, without_addresses, without_markup

# Runs of tokens, by their first token.
Phrases = dict[str, list[list[str]]]

# Combining marks and joiners continue a word, which keeps Devanagari, Arabic and Persian words whole.
SCRIPT_RUN = regex.compile(
    r"(\p{Han}+)|([[\p{L}\p{N}]--\p{Han}][[\p{L}\p{N}\p{M}\u200c\u200d]--\p{Han}]*)",
    regex.V1,
)
_BLANK_ASCII_PUNCTUATION = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
_ASCII = bytes(range(128))
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u20e3]")
# Joiners are part of the spelling in Arabic and Indic scripts, and Thai or Khmer may part words with U+200B.
_MEANINGFUL = regex.compile(r"[\u200c\u200d](?<=[\p{Arabic}\p{ccc=Virama}]\p{M}*.)\p{L}|(?<=\p{Line_Break=SA})\u200b")
_DOTTED_I = regex.compile(r"i\u0307+")
_FINAL_SIGMA = regex.compile(r"σ(?<=[\p{L}\p{M}].)(?![\p{L}\p{M}])")
_UNSPACED = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Line_Break=SA}]")
_MOST_UNSPACED = 0.1  # of a text's characters; less is a quoted name or an emoticon


def normalise(text: str) -> str:
    """One spelling for names that read the same, and for words under rules 1: NFKC, lowercase, straight apostrophes."""
    text = unicodedata.normalize("NFKC", text).lower()
    return text.replace("\u2019", "'").replace("\u02bc", "'").replace("\xad", "")


def fold(text: str) -> str:
    """One spelling for words that read the same: as `normalise`, but case-folded and without invisible characters."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", text).casefold()
    if _INVISIBLE.search(_beyond_ascii(text)):
        text = _INVISIBLE.sub(lambda found: found[0] if _MEANINGFUL.match(found.string, found.start()) else "", text)
    # Case folding leaves the dot of İ as a mark, takes some letters apart, and spells ς as σ.
    text = normalise(_DOTTED_I.sub("i", text))
    return _FINAL_SIGMA.sub("ς", text)


def split_words(text: str, keep_whole: frozenset[str], stop_phrases: Phrases) -> list[str]:
    """The words of a text in order, without single characters and bare numbers unless they are in `keep_whole`."""
    if not text.isascii():
        _warn_if_unspaced(text)
    tokens = _tokens(text, keep_whole)
    if stop_phrases:
        tokens = _without_phrases(tokens, stop_phrases)
    return [token for token in tokens if (len(token) > 1 and not token.isdigit()) or token in keep_whole]


def phrases_among(words: Iterable[str], keep_whole: frozenset[str]) -> Phrases:
    """The tokens of each word that the tokeniser cuts, such as "e-mail" or "new york". The longest come first."""
    phrases: Phrases = {}
    cuts = [tokens for word in words if (tokens := _tokens(word, keep_whole)) and tokens != [word]]
    for tokens in sorted(cuts, key=len, reverse=True):
        phrases.setdefault(tokens[0], []).append(tokens)
    return phrases


def cut_around(keep_whole: frozenset[str], text: str, cut: Callable[[str], list[str]]) -> list[str]:
    """The words of `keep_whole` that are in the text, and `cut`'s tokens of what lies between them."""
    if not keep_whole:
        return cut(text)
    parts = _any_of(keep_whole).split(text)
    return [word for at, part in enumerate(parts) for word in ([part] if at % 2 else cut(part))]


def pieces_of(text: str) -> list[str]:
    """A byte table is several times faster than a pattern, which only the pieces beyond ASCII then need."""
    return text.encode(errors="replace").translate(_BLANK_ASCII_PUNCTUATION).decode().split()


def _tokens(text: str, keep_whole: frozenset[str]) -> list[str]:
    text = fold(join_broken_words(without_markup(text)))
    text = without_addresses(text, keep_whole)
    # Cut at its apostrophe, "won't" would count as the content word "won".
    return cut_around(keep_whole, text.replace("won't", "will not"), _cut)


def _cut(text: str) -> list[str]:
    if text.isascii():
        return pieces_of(text)
    tokens = []
    for piece in pieces_of(text):
        if piece.isascii():
            tokens.append(piece)
            continue
        for han, word in SCRIPT_RUN.findall(piece):
            tokens += chinese.cut(han) if han else [word]
    return tokens


def _without_phrases(tokens: list[str], phrases: Phrases) -> list[str]:
    kept = []
    end = 0
    for start in [at for at, token in enumerate(tokens) if token in phrases]:
        for phrase in phrases[tokens[start]]:
            if tokens[start : start + len(phrase)] == phrase:
                kept += tokens[end:start]
                end = max(end, start + len(phrase))
                break
    return kept + tokens[end:]


@lru_cache(maxsize=8)
def _any_of(words: frozenset[str]) -> regex.Pattern:
    """The longest match wins. Outside Chinese, a match may not begin or end inside a word."""
    letter = r"[[\p{L}\p{N}\p{M}]--\p{Han}]"
    boundary = rf"(?!(?<={letter}){letter})"
    return regex.compile(rf"{boundary}(\L<words>){boundary}", regex.V1, words=words)


def _warn_if_unspaced(text: str) -> None:
    if len(_UNSPACED.findall(_beyond_ascii(text))) > max(1, _MOST_UNSPACED * len(text)):
        # One wording from one place, so that Python shows it once for a whole corpus.
        warnings.warn(
            "Some texts are in Japanese, Thai, Lao, Khmer, Burmese or another script without spaces between words, "
            "which the built-in tokeniser cuts into fragments. Make the Corpus with tokenizer= set to a word breaker "
            "for the language, or to str.split if the words already have spaces between them. On the command line, "
            'write each document as a list of its words, such as ["銀行", "金利"], and pass --pretokenized.',
            stacklevel=1,
        )


def _beyond_ascii(text: str) -> str:
    """The few such characters of an English text are much quicker to search than all of it."""
    return text.encode(errors="replace").translate(None, _ASCII).decode()
