"""The arguments that an object was made with, as plain data by which two objects can be compared."""

import hashlib
import inspect
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from typing import Any, Self

import numpy as np
import pandas as pd
import torch


class KeepsArguments:
    """A base class. A subclass need do nothing, nor even call `super().__init__`."""

    _arguments: tuple[tuple, dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if (args or kwargs) and cls.__init__ is object.__init__:
            raise TypeError(f"{cls.__name__}() takes no arguments")
        made = super().__new__(cls)
        vars(made)["_arguments"] = args, kwargs
        return made


def arguments_of(made: KeepsArguments) -> dict[str, Any]:
    """By name, with the defaults. Of a function or an unknown object, only the kind is kept."""
    args, kwargs = made._arguments
    named: dict = dict(enumerate(args)) | kwargs
    with suppress(TypeError):
        bound = inspect.signature(made.__init__).bind(*args, **kwargs)  # type: ignore[misc]
        bound.apply_defaults()
        named = dict(bound.arguments)
    return {str(name): _plain(value) for name, value in named.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().to_dense().numpy()
    if isinstance(value, pd.DataFrame | pd.Series):
        value = pd.util.hash_pandas_object(value.astype(str)).to_numpy()
    if isinstance(value, np.ndarray) and value.size > 1000 and value.dtype != object:
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and value != value:
        return "NaN"
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, KeepsArguments):
        return [type(value).__name__, arguments_of(value)]
    if isinstance(value, Mapping) or (is_dataclass(value) and hasattr(value, "__dict__")):
        parts = value if isinstance(value, Mapping) else vars(value)
        return {str(name): _plain(part) for name, part in parts.items()}
    if isinstance(value, Set):
        return sorted(map(_plain, value), key=str)
    if isinstance(value, list | tuple | range):
        return [_plain(part) for part in value]
    return type(value).__name__
