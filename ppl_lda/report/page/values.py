"""Numbers and cells as the page's JSON holds them."""

import json
import math
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd


def as_json(value: Any) -> str:
    """With no "<", so that no text can end the script element."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")


def encoded(text: str) -> bytes:
    """Half of a surrogate pair, which UTF-8 lacks, becomes the escape that JSON has for it."""
    return text.encode("utf-8", "backslashreplace")


def rounded(values: Any, digits: int = 4) -> list[float | None]:
    """To significant digits. JSON has no NaN or infinity, so those are None."""
    numbers = np.asarray(values, dtype=float).tolist()
    return [float(f"{number:.{digits}g}") if math.isfinite(number) else None for number in numbers]


def as_text(cell: Any, digits: int = 15) -> str:
    """A cell, an id or a label, as a person would write it. A gap is empty."""
    if isinstance(cell, list | tuple | np.ndarray) and np.ndim(np.asarray(cell, dtype=object)):
        return ", ".join(as_text(part, digits) for part in cell)
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float | np.floating):
        whole_digits = len(f"{abs(cell):.0f}")
        return f"{float(str(cell)):.{max(digits, min(whole_digits, 15))}g}"  # str() keeps a float32's own digits
    if isinstance(cell, datetime):
        return str(cell.date()) if cell.time() == time() else cell.isoformat(" ", "seconds")
    return str(cell)
