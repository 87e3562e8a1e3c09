"""From source to kernels that can be called, by way of numba's disk cache."""

import hashlib
import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.misc.appdirs import AppDirs

from ppl_lda.compiler.lowering import Lowered
from ppl_lda.compiler.writing.source import Source
from ppl_lda.kernels.compiled.jit import aligned


class Kernel:
    """A generated function, which picks its arguments by name."""

    def __init__(self, source: Source, name: str) -> None:
        self.function, self.parameters = _loaded(source, name)

    def __call__(self, arguments: Mapping[str, Any]) -> float:
        return self.function(*[arguments[name] for name in self.parameters])


def scratch(source: Source, lowered: Lowered) -> dict[str, np.ndarray]:
    """One thread's arrays for partial results."""
    arrays = {}
    for name, scope in source.scratch.items():
        arrays[name] = aligned(lowered.room(scope), dtype=np.float64 if "double" in name else getattr(np, source.real))
        arrays[name].fill(0)
    return arrays


@cache
def _loaded(source: Source, name: str) -> tuple[Any, list[str]]:
    function = getattr(_module(source.text()), name)
    return function, list(inspect.signature(function.py_func).parameters)


@cache
def _module(text: str) -> ModuleType:
    """The file only gives numba a name for its cache. It is never read, so damage to it does no harm."""
    name = f"ppl_lda_kernels_{hashlib.sha256(text.encode()).hexdigest()[:24]}"
    folder = Path(numba.config.CACHE_DIR or AppDirs("ppl_lda", appauthor=False).user_cache_dir, "generated")  # type: ignore[attr-defined]
    path = folder / f"{name}.py"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_text(text, encoding="utf-8")
    sys.modules[name] = module = ModuleType(name)
    exec(compile(text, path, "exec"), vars(module))
    return module
