"""The built-in tokeniser: text in any script to lowercase words."""

import unicodedata
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import regex

from ppl_lda.corpus.text import chinese
from ppl_lda.corpus.text.cleaning import join_broken_words, without_addresses, without_markup

# Runs of tokens, by their first token.
Phrases = dict[str, list[list[str]]]

# Stands among tokens for punctuation, a line end or a dropped token. No learned phrase crosses it.
BREAK = "\0"

_BLANK_ASCII_PUNCTUATION = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
_MARK_ASCII_PUNCTUATION = bytes(
    ord(BREAK) if blanked == ord(" ") and byte not in b" -_" else blanked
    for byte, blanked in enumerate(_BLANK_ASCII_PUNCTUATION)
)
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


def runs_of(script: str) -> regex.Pattern:
    """A run of these characters, or another word, or else punctuation. A hyphen or a zero-width space is none."""
    # Combining marks and joiners continue a word, which keeps Devanagari, Arabic and Persian words whole.
    word = rf"[[\p{{L}}\p{{N}}]--[{script}]][[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--[{script}]]*"
    return regex.compile(rf"([{script}]+)|({word})|[^\u2010\u200b]", regex.V1)


@dataclass(frozen=True)
class Writing:
    """How a language's text is spelt and cut. The defaults serve most languages, Chinese among them.

    Attributes:
        fold: gives one spelling to words that read the same.
        runs: finds the runs of characters that need a dictionary.
        cut: the words of such a run.
        is_word: which tokens to keep, if not those of two or more characters that are no bare number.
        has_spaces: False if a space ends a clause, and not a word.
    """

    fold: Callable[[str], str] = fold
    runs: regex.Pattern = runs_of(r"\p{Han}")
    cut: Callable[[str], list[str]] = chinese.cut
    is_word: Callable[[str], bool] | None = None
    has_spaces: bool = True


def split_words(
    text: str, writing: Writing, keep_whole: frozenset[str], stop_phrases: Phrases, breaks: bool = False
) -> list[str]:
    """The words of a text in order, without single characters and bare numbers unless they are in `keep_whole`.

    With `breaks`, BREAK stands wherever more than spaces or a hyphen parted two words.
    """
    if writing.has_spaces and not text.isascii():
        _warn_if_unspaced(text)
    tokens = _tokens(text, writing, keep_whole, breaks)
    if stop_phrases:
        _blank_phrases(tokens, stop_phrases)
    if writing.is_word is not None:
        tokens = [token if writing.is_word(token) or token in keep_whole else BREAK for token in tokens]
        return tokens if breaks else [token for token in tokens if token != BREAK]
    if breaks:
        return [token if (len(token) > 1 and not token.isdigit()) or token in keep_whole else BREAK for token in tokens]
    return [token for token in tokens if (len(token) > 1 and not token.isdigit()) or token in keep_whole]


def phrases_among(words: Iterable[str], writing: Writing, keep_whole: frozenset[str]) -> Phrases:
    """The tokens of each word that the tokeniser cuts, such as "e-mail" or "new york". The longest come first."""
    phrases: Phrases = {}
    cuts = [tokens for word in words if (tokens := tokens_of(word, writing, keep_whole)) and tokens != [word]]
    for tokens in sorted(cuts, key=len, reverse=True):
        phrases.setdefault(tokens[0], []).append(tokens)
    return phrases


def tokens_of(word: str, writing: Writing, keep_whole: frozenset[str] = frozenset()) -> list[str]:
    """What the tokeniser makes of a listed word, with its single characters and numbers."""
    return [token for token in _tokens(word, writing, keep_whole, breaks=False) if token != BREAK]


def cut_around(keep_whole: frozenset[str], text: str, cut: Callable[[str], list[str]]) -> list[str]:
    """The words of `keep_whole` that are in the text, and `cut`'s tokens of what lies between them."""
    if not keep_whole:
        return cut(text)
    parts = _any_of(keep_whole).split(text)
    return [word for at, part in enumerate(parts) for word in ([part] if at % 2 else cut(part))]


def pieces_of(text: str) -> list[str]:
    """A byte table is several times faster than a pattern, which only the pieces beyond ASCII then need."""
    return text.encode(errors="replace").translate(_BLANK_ASCII_PUNCTUATION).decode().split()


def _pieces_and_breaks(text: str) -> list[str]:
    """As `pieces_of`, with BREAK for the punctuation. A hyphen beside a space or another hyphen is a dash."""
    encoded = text.encode(errors="replace").replace(b"--", b".").replace(b" -", b".").replace(b"- ", b".")
    return encoded.translate(_MARK_ASCII_PUNCTUATION).decode().replace(BREAK, f" {BREAK} ").split()


def _tokens(text: str, writing: Writing, keep_whole: frozenset[str], breaks: bool) -> list[str]:
    gap = "\t" if breaks else " "
    text = writing.fold(join_broken_words(without_markup(text, gap)))
    text = without_addresses(text, keep_whole, gap)
    # Cut at its apostrophe, "won't" would count as the content word "won".
    return cut_around(keep_whole, text.replace("won't", "will not"), lambda part: _cut(part, writing, breaks))


def _cut(text: str, writing: Writing, breaks: bool) -> list[str]:
    pieces = _pieces_and_breaks(text) if breaks else pieces_of(text)
    if text.isascii():
        return pieces
    tokens = []
    for piece in pieces:
        if piece.isascii():
            tokens.append(piece)
            continue
        for run, word in writing.runs.findall(piece):
            tokens += writing.cut(run) if run else [word or BREAK]
        if not writing.has_spaces:
            tokens.append(BREAK)
    return tokens


def _blank_phrases(tokens: list[str], phrases: Phrases) -> None:
    """Punctuation is not matched, so a stop phrase is found across breaks."""
    blanked = []
    for start in [at for at, token in enumerate(tokens) if token in phrases]:
        for phrase in phrases[tokens[start]]:
            places = list(islice((at for at in range(start, len(tokens)) if tokens[at] != BREAK), len(phrase)))
            if [tokens[at] for at in places] == phrase:
                blanked += places
                break
    for at in blanked:
        tokens[at] = BREAK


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
            "which are cut into fragments unless the language is named. Pass language= (--language) as ja, th, lo, km "
            "or my. Or make the Corpus with tokenizer= set to a word breaker, or to str.split if the words have spaces "
            'between them. Or write each document as a list, such as ["銀行", "金利"], and pass --pretokenized.',
            stacklevel=1,
        )


def _beyond_ascii(text: str) -> str:
    """The few such characters of an English text are much quicker to search than all of it."""
    return text.encode(errors="replace").translate(None, _ASCII).decode()
