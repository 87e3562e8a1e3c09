"""Chinese words, in either script. The libraries load on first use, so other languages need not wait for them."""

from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import regex

_HAN = regex.compile(r"\p{Han}+")


def cut(run: str) -> list[str]:
    """The words of a run of Chinese characters, in the run's own script."""
    import rjieba

    # rjieba's dictionary is simplified, so the cuts are found in that script and made in the original.
    twin = simplified(run) if _is_traditional(run) else run
    if twin == run or len(twin) != len(run):
        return rjieba.cut(run)
    ends = accumulate(map(len, rjieba.cut(twin)), initial=0)
    return [run[start:end] for start, end in pairwise(ends)]


def simplified(word: str) -> str:
    """A traditional word in simplified characters, with Taiwan's variants, such as 隨著 for 随着."""
    return _converter("tw2s").convert(word) if not word.isascii() and _HAN.fullmatch(word) else word


def _is_traditional(run: str) -> bool:
    """The characters are quick to look up, but a few, as in 乾隆, are traditional only in some words."""
    return any(map(_has_simplified_form, run)) and _converter("t2s").convert(run) != run


@cache
def _has_simplified_form(character: str) -> bool:
    return _converter("t2s").convert(character) != character


@cache
def _converter(config: str) -> Any:
    import opencc

    return opencc.OpenCC(f"{config}.json")
