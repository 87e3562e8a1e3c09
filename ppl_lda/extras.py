"""Importing an optional dependency."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {error.name}, which comes with the {extra!r} extra. "
            f'Install it with: pip install "ppl-lda[{extra}]" (in a checkout: pip install ".[{extra}]")'
        ) from None
