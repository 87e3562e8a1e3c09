"""A command's imports, made with the garbage collector off."""

import gc
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any


def after_importing(module: str, command: Callable[..., None]) -> Callable[..., None]:
    """Imports make hundreds of thousands of lasting objects, which the collector would walk again and again."""

    @wraps(command)
    def started(**values: Any) -> None:
        if module not in sys.modules and gc.isenabled():
            gc.disable()
            try:
                import_module(module)
                gc.freeze()
            finally:
                gc.enable()
        command(**values)

    return started
