"""Cells that hold a document's tokens: a list, or the text that a list was saved as."""

import ast
import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

_ESCAPE = r"""\\(?:[\\'"bfnrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})"""
_STRING = re.compile(rf"""'(?:[^'\\\n\r\0]|{_ESCAPE})*+'|"(?:[^"\\\n\r\0]|{_ESCAPE})*+\"""")
# NumPy prints no commas. Python would read its ['a' 'b'] as one token, so the list is not left to `ast`.
_ITEMS = rf"\s*+(?:(?:u?(?:{_STRING.pattern})|np\.str_\((?:{_STRING.pattern})\))(?:\s*+,\s*+|\s++|(?=[\])])))*+"
_LIST = re.compile(rf"\[{_ITEMS}\]|\({_ITEMS}\)")
_LIST_OF_LISTS = re.compile(rf"\[\s*+(?:(?:{_LIST.pattern})\s*+,?\s*+)*+\]")
_CELLS_SAMPLED = 30


def token_lists(name: object, cells: Iterable[Any], ids: Iterable[Any], nested: bool = False) -> list[list]:
    """An empty cell has no tokens. If `nested`, a cell has a list of them for each segment."""
    lists = []
    example = "[['cats', 'purr'], ['dogs', 'bark']]" if nested else "['new_york', 'co2']"
    for cell, id in zip(cells, ids, strict=True):
        tokens: list | None = _segments(cell) if nested else _tokens(cell)
        if tokens is None:
            raise ValueError(
                f"{name}, document {id}: {cell!r:.40} is not a whole list of tokens, such as {example}. "
                "If the cells hold text, leave out pretokenized=True (--pretokenized)."
            )
        lists.append(tokens)
    return lists


def warn_if_token_lists(name: object, texts: list[str]) -> None:
    first = [text.strip() for text in texts[:_CELLS_SAMPLED] if text.strip() not in ("", "[]", "()")]
    if first and all(map(_LIST.fullmatch, first)):
        warnings.warn(
            f"{name} holds lists, such as {first[0]:.40}, which are cut again as text. "
            "To keep their tokens as they are, pass pretokenized=True (--pretokenized).",
            stacklevel=2,
        )


def _segments(cell: Any) -> list | None:
    if isinstance(cell, str):
        if not _LIST_OF_LISTS.fullmatch(cell.strip() or "[]"):
            return None
        cell = _LIST.findall(cell.strip()[1:-1])
    if not isinstance(cell, list | tuple | np.ndarray):
        return None
    segments = [_tokens(segment) for segment in cell]
    return None if None in segments else segments


def _tokens(cell: Any) -> list[str] | None:
    if isinstance(cell, str):
        if not _LIST.fullmatch(cell.strip() or "[]"):
            return None
        cell = [ast.literal_eval(string) if "\\" in string else string[1:-1] for string in _STRING.findall(cell)]
    if not (isinstance(cell, list | tuple | np.ndarray) and all(isinstance(token, str) for token in cell)):
        return None
    return [token if token.isascii() else _with_whole_emoji(token) for token in cell]


def _with_whole_emoji(token: str) -> str:
    """JSON escapes an emoji as two halves."""
    return token.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
