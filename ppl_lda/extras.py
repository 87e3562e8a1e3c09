"""Importing an optional dependency."""

from importlib import import_module, metadata
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        # ppl_lda is on no package index, so outside a checkout pip must be given the extra's own packages.
        packages = " ".join(f'"{requirement}"' for requirement in _requirements(extra))
        anywhere = f"pip install {packages}, or " if packages else ""
        raise ImportError(
            f"This needs {error.name}, which comes with the {extra!r} extra. "
            f'Install it with {anywhere}pip install ".[{extra}]" in a checkout.'
        ) from None


def _requirements(extra: str) -> list[str]:
    """Empty if ppl_lda runs from its source without being installed."""
    declared = [line for found in metadata.distributions(name="ppl-lda") for line in found.requires or ()]
    return sorted({line.partition(";")[0].strip() for line in declared if f'extra == "{extra}"' in line})
