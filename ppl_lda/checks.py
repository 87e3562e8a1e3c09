"""Checks on settings, with errors that name the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def whole_number(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if int(value) > most:
        raise ValueError(f"{name} is {value:,}, and the limit is {most:,}.")
    return int(value)


def number(name: str, value: Any, least: float = 0, most: float = math.inf, *, above: bool = False) -> float:
    """A finite number from `least`, or `above` it, to `most`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and least <= value <= most) or (above and value == least):
        upper = f" and at most {most:g}" if most < math.inf else ""
        raise ValueError(
            f"{name} must be a number {'above' if above else 'of at least'} {least:g}{upper}, not {value!r}."
        )
    return float(value)


def one_of(name: str, value: Any, options: Collection[Any]) -> Any:
    if value not in list(options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value
