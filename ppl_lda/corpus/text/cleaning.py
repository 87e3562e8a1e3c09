"""What stands between a raw text and its words: markup, breaks at line ends, and addresses."""

import html
import re
from string import punctuation

import regex

# Only common tags, with real attributes, so that "List<String>" and "x<a or y>b" keep their words.
_TAG = re.compile(
    r"</?(?:a|b|blockquote|br|code|div|em|font|h[1-6]|hr|i|img|li|ol|p|pre|span|strong|table|td|th|tr|u|ul)"
    r"(?:\s+[\w-]+=[^<>]*+|\s*/?)>",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{1,10};")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")

_BREAK = r"[\p{Zs}\t]*+(?:\r\n|[\n\r\f\x85\u2028])[\p{Zs}\t\f]*+"
# A pattern that starts with a literal is found many times faster, so each hyphen has its own.
_BROKEN_AT = {
    hyphen: regex.compile(rf"{hyphen}(?<=(\p{{L}})\p{{M}}*.){_BREAK}(?=(\p{{L}}))") for hyphen in "-\xad\u2010\u2011"
}

# These scripts may touch an address with no space between, so they end it.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=SA}]]"
_IN_PATH = rf"[{_LETTER}\-.~:/?#@!$&'*+,;=%]"
_IN_MAILBOX = rf"[{_LETTER}\-.+%']"
_PATH = rf"(?:[/?#](?:{_IN_PATH}++|\({_IN_PATH}*+\))*+)?"
# Each may start only where a run of its characters does, which keeps the search linear in a long token.
_WEB = rf"(?:(?<![a-z])[a-z]++://|(?<!{_LETTER})www\.(?={_LETTER}))[{_LETTER}\-.:@]*+{_PATH}"
_MAIL = rf"(?:mailto:)?(?<!{_IN_MAILBOX}){_IN_MAILBOX}++@[{_LETTER}\-]++(?:\.[{_LETTER}\-]++)++"
_ADDRESS = regex.compile(f"{_MAIL}|{_WEB}", regex.V1)


def without_markup(text: str, gap: str = " ") -> str:
    """Scraped text and logs would otherwise yield words such as "br" and "nbsp". A tag leaves `gap`."""
    if not ("<" in text or "&" in text or "\x1b" in text):
        return text
    text = _TAG.sub(gap, _COLOUR_CODE.sub("", text))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def join_broken_words(text: str) -> str:
    """Undo hyphenation at line ends. A capital after a small letter, as in "anti-American", starts a new word."""
    if text.isprintable():  # it has no line end
        return text
    for hyphen, pattern in _BROKEN_AT.items():
        if hyphen in text:
            text = pattern.sub(_joint, text)
    return text


def without_addresses(text: str, keep_whole: frozenset[str], gap: str = " ") -> str:
    """Lowercase text with `gap` for each web or mail address that is not in `keep_whole`."""
    if not ("@" in text or "://" in text or "www." in text):  # far quicker than the pattern
        return text
    return _ADDRESS.sub(lambda found: found[0] if found[0].strip(punctuation) in keep_whole else gap, text)


def _joint(found: regex.Match) -> str:
    before, after = found.groups()
    return " " if before.islower() and after.isupper() else ""
