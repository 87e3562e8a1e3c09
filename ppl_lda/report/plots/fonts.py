"""Finding installed fonts for the characters that Matplotlib's own lacks, or saying which to install."""

import unicodedata
import warnings
from contextlib import suppress
from typing import Any

from ppl_lda.extras import require

_CJK = {"CJK", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "HANGUL"}
# Their letters join, or change places, which Matplotlib handles from this version.
_SHAPED = {"ARABIC", "HEBREW", "DEVANAGARI", "BENGALI", "GUJARATI", "GURMUKHI", "TAMIL", "TELUGU", "KANNADA", "KHMER"}
_FIRST_TO_SHAPE = (3, 11)


def families_for(text: str) -> list[str]:
    """The font families in force, and then as few others as have the rest of the text's characters."""
    matplotlib = require("matplotlib", "report")
    families = list(matplotlib.rcParams["font.family"])
    missing = {character for character in text if character.isprintable()}
    if matplotlib.__version_info__ < _FIRST_TO_SHAPE and _SHAPED & set(map(_script, missing)):
        message = "This Matplotlib draws Arabic, Hebrew and Indian scripts wrongly. Install version 3.11 or later."
        warnings.warn(message, stacklevel=2)
    for family in families:
        missing -= _covered(family, missing)
    coverage = {family: _covered(family, missing) for family in _installed(missing)} if missing else {}
    while best := max(coverage, key=lambda family: len(coverage[family] & missing), default=None):
        if not coverage[best] & missing:
            break
        families.append(best)
        missing -= coverage[best]
    if missing:
        warnings.warn(_advice(missing), stacklevel=2)
    return families


def font_of(family: str) -> Any:
    manager = require("matplotlib.font_manager", "report")
    return manager.get_font(manager.findfont(manager.FontProperties(family=[family])))


def _covered(family: str, characters: set[str]) -> set[str]:
    font = font_of(family)
    return {character for character in characters if font.get_char_index(ord(character))}


def _installed(characters: set[str]) -> list[str]:
    """The families with a regular face, the most suitable first."""
    manager = require("matplotlib.font_manager", "report")
    # Matplotlib lists the fonts once, and would never see one that was installed on our advice.
    listed = {font.fname for font in manager.fontManager.ttflist}
    for path in sorted(set(manager.findSystemFonts()) - listed):
        with suppress(OSError, RuntimeError):  # a font of pictures, which it cannot draw
            manager.fontManager.addfont(path)
    regular = {font.name for font in manager.fontManager.ttflist if font.style == "normal" and font.weight == 400}
    # A font of last resort has every character, as a box.
    usable = [name for name in regular if "lastresort" not in name.lower().replace(" ", "")]
    scripts = set(map(_script, characters))
    region = "JP" if scripts & {"HIRAGANA", "KATAKANA"} else "KR" if "HANGUL" in scripts else "SC"
    return sorted(usable, key=lambda name: ("Sans" not in name, not name.endswith(region), len(name), name))


def _script(character: str) -> str:
    return unicodedata.name(character, "CJK").split()[0]


def _advice(missing: set[str]) -> str:
    needed = ", ".join(sorted(set(map(_noto_font, missing))))
    return (
        f"No installed font has {''.join(sorted(missing)[:8])!r}, so the figure shows boxes in their place. "
        f"Install {needed}, from https://fonts.google.com/noto or your system's packages, and draw it again."
    )


def _noto_font(character: str) -> str:
    script = _script(character)
    if script in _CJK:
        return "Noto Sans CJK (fonts-noto-cjk on Debian and Ubuntu)"
    if unicodedata.category(character).startswith("S"):
        return "Noto Emoji or Symbola (fonts-symbola on Debian and Ubuntu)"
    return f"Noto Sans {script.title()} (fonts-noto-core on Debian and Ubuntu)"
