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
    is_simplified = _converter("t2s").convert(run) == run
    if is_simplified or len(twin := _converter("tw2s").convert(run)) != len(run):
        return rjieba.cut(run)
    ends = accumulate(map(len, rjieba.cut(twin)), initial=0)
    return [run[start:end] for start, end in pairwise(ends)]


def simplified(word: str) -> str:
    """A traditional word in simplified characters, with Taiwan's variants, such as 隨著 for 随着."""
    return _converter("tw2s").convert(word) if not word.isascii() and _HAN.fullmatch(word) else word


@cache
def _converter(config: str) -> Any:
    import opencc

    return opencc.OpenCC(f"{config}.json")
