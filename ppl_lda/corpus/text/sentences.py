"""Cutting a text into segments. A saved model names its rule, so these patterns can never change."""

from collections.abc import Callable

import regex

# The documents came as lists of segments. New text is then cut into sentences.
GIVEN = "given"

_CLOSERS = r"""["'”’»)\]」』）]*+"""
_ABBREVIATION = r"(?<![\w'’])(?:\p{L}|mrs?|ms|dr|prof|st|jr|sr|vs|cf|fig|inc|ltd|gen|gov|sen|rev|mt) ?"
_SENTENCE_END = rf"(?:(?<!{_ABBREVIATION})\.|[!?]){_CLOSERS}\s|[。！？]{_CLOSERS}|(?<=\p{{Han}})[!?]|\n[^\S\n]*+\n"
_ENDS = {"sentences": regex.compile(_SENTENCE_END, regex.IGNORECASE), "lines": regex.compile(r"\n")}

# Where a language is named, the full stops of Indic, Arabic, Armenian, Khmer and Burmese script count too.
_OTHER_END = rf"[।॥؟۔։។။]{_CLOSERS}|(?<=[\p{{Hiragana}}\p{{Katakana}}])[!?]"
_ENDS_IN_A_LANGUAGE = _ENDS | {"sentences": regex.compile(f"{_SENTENCE_END}|{_OTHER_END}", regex.IGNORECASE)}

RULES = (*_ENDS, GIVEN)
# A tokeniser that looks far ahead may never agree with a cut, and each try takes longer than the last.
_MOST_SKIPPED = 3


def cut_segments(
    text: str, rule: str, split: Callable[[str], list[str]], language: str | None = None
) -> list[list[str]]:
    """The tokens of each segment. End to end they are `split(text)`, so segments change no document's counts.

    A cut that would change the tokens, as one inside a tag or a word to keep whole does, is skipped.
    """
    tokens = split(text)
    segments = []
    start = 0
    n_taken = 0
    n_skipped = 0
    for end in (_ENDS_IN_A_LANGUAGE if language else _ENDS)[rule].finditer(text):
        piece = split(text[start : end.end()])
        segment = tokens[n_taken : n_taken + len(piece)]
        if segment != piece and n_skipped < _MOST_SKIPPED:
            n_skipped += 1
            continue
        segments.append(segment)
        start = end.end()
        n_taken += len(segment)
        n_skipped = 0
    return [*segments, tokens[n_taken:]]
