"""Documents as they came, for quoting them and for the order of their words.

An original is a text, a list of tokens, a list of such lists, or a dict of those by field.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np


def originals_of(documents: Collection[Any]) -> np.ndarray:
    """An entry for each document, even if all are lists of one length."""
    return np.fromiter(documents, object, len(documents))


def by_field(originals: Mapping[str, np.ndarray | None]) -> np.ndarray | None:
    """A dict for each document, of the fields that did not come as counts."""
    known = {name: own for name, own in originals.items() if own is not None}
    if not known:
        return None
    return originals_of([dict(zip(known, row, strict=True)) for row in zip(*known.values(), strict=True)])


def as_text(original: Any) -> str:
    if isinstance(original, str):
        return original
    if isinstance(original, Mapping):
        return " | ".join(filter(None, map(as_text, original.values())))
    return " ".join(map(as_text, original))
