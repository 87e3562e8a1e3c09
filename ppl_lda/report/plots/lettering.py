"""Users' words in a figure: kept as text, in a font that has them, and cut to the room that there is."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any

import regex

from ppl_lda.extras import require
from ppl_lda.report.plots import fonts

# Shares of Matplotlib's font size, which is 10 points unless the user has set another.
_SMALL = 0.7
_LARGE = 0.8
_POINTS_AN_INCH = 72


def small() -> float:
    """The size of words and of ticks' labels, in points."""
    return _SMALL * _setting("font.size")


def large() -> float:
    """The size of titles and of axes' labels, in points."""
    return _LARGE * _setting("font.size")


def em() -> float:
    """The small size in inches. Figures are laid out in this unit, and so grow with the font."""
    return small() / _POINTS_AN_INCH


def as_text(texts: Iterable[Any]) -> None:
    """Make Matplotlib `Text`s show their characters, and never read them as mathematics."""
    texts = list(texts)
    families = fonts.families_for("".join(text.get_text() for text in texts))
    for text in texts:
        text.set(parse_math=False, usetex=False, fontfamily=families)


def width_of(text: str) -> float:
    """The inches that its longest line takes, at the small size."""
    family = _setting("font.family")[0]
    return em() * max(sum(_advance(character, family) for character in line) for line in text.split("\n"))


def shortened(text: str, width: float) -> str:
    """One line of at most `width` inches."""
    text = _printable(text)
    return text if width_of(text) <= width else _start(text, width - width_of("…")).rstrip(" ,") + "…"


def wrapped(text: str, width: float, n_lines: int = 2) -> str:
    """Lines of at most `width` inches, broken at a space or a hyphen where there is one."""
    text = _printable(text)
    if n_lines == 1 or width_of(text) <= width:
        return shortened(text, width)
    line = _start(text, width)
    words = regex.sub(r"[^ -]*$", "", text[: len(line) + 1])[: len(line)].rstrip()
    line = words if len(words) > len(line) / 3 else line
    return f"{line}\n{wrapped(text[len(line) :], width, n_lines - 1)}"


def listed(words: list[str], width: float, before: str = "") -> str:
    """As many whole words as fit on one line, or the start of the first."""
    lines = (before + ", ".join(words[:n]) for n in range(len(words), 1, -1))
    return shortened(next((line for line in lines if width_of(line) <= width), before + words[0]), width)


def _start(text: str, width: float) -> str:
    """The letters that fit, each with its accents."""
    start = ""
    for letter in regex.findall(r"\X", text):
        if width_of(start + letter) > width:
            break
        start += letter
    return start


def _printable(text: str) -> str:
    return regex.sub(r"[\s\p{Cc}]+", " ", text).strip()


@cache
def _advance(character: str, family: str) -> float:
    """In ems. It is a guess for a character that another font will supply."""
    font = fonts.font_of(family)
    if font.get_char_index(ord(character)):
        font.set_size(100, _POINTS_AN_INCH)
        return font.load_char(ord(character)).linearHoriAdvance / 2**16 / 100
    if unicodedata.category(character) == "Mn":
        return 0
    return 1 if unicodedata.east_asian_width(character) in "WF" else 0.7


def _setting(name: str) -> Any:
    return require("matplotlib", "report").rcParams[name]
