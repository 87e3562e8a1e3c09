"""A Dirichlet prior as users give it: a number or a vector, fixed or learned."""

from copy import copy
from typing import Any, Literal

import numpy as np
import pyro
import torch
from pyro.distributions import constraints
from torch import Tensor

Learning = bool | Literal["symmetric", "vector"] | None

# Outside this range digamma, or a count added to the prior, is lost in float32.
_LIMITS = (1e-12, 1e12)
# With too few repeated words, learned priors grow without end, and all topics become alike.
_FEWEST_TOKENS = 20_000


class Prior:
    """The argument `name` and its flag `learn_<name>`.

    A value that is given stays fixed unless the flag says otherwise. A flag of True learns the prior in its `usual`
    form, as does giving neither.
    """

    def __init__(self, name: str, value: Any, learn: Learning, default: float, usual: Learning) -> None:
        if not any(learn is flag for flag in (None, True, False)) and learn not in ("symmetric", "vector"):
            raise ValueError(f"learn_{name} must be True, False, 'symmetric' or 'vector', not {learn!r}.")
        self.name, self.value = name, _as_concentration(name, default if value is None else value)
        self.is_default = value is None and learn is None
        is_symmetric = len(self.value.unique()) == 1
        if learn is True or self.is_default:
            learn = usual if is_symmetric else "vector"
        if learn == "symmetric" and not is_symmetric:
            raise ValueError(f"learn_{name}='symmetric' needs one number as the start for {name}, not a vector.")
        self.learn = learn or False

    def suited_to(self, n_tokens: int) -> "Prior":
        """A default prior stays at its start on a small corpus."""
        if not self.is_default or n_tokens >= _FEWEST_TOKENS:
            return self
        fixed = copy(self)
        fixed.learn = False
        fixed.is_default = False
        return fixed

    def widened(self, size: int) -> "Prior":
        """A vector gets a typical entry for each new word."""
        if not self.value.dim() or len(self.value) == size:
            return self
        value = self.value.numpy()
        return Prior(self.name, np.pad(value, (0, size - len(value)), "median"), self.learn, 0, None)

    def settings(self) -> dict[str, Any]:
        return {self.name: self.value.tolist(), f"learn_{self.name}": self.learn}

    def check(self, size: int) -> None:
        if self.value.dim() and len(self.value) != size:
            entries = "topics" if self.name == "alpha" else "words"
            raise ValueError(f"{self.name} has {len(self.value)} entries, but there are {size} {entries}.")

    def __call__(self, size: int, device: torch.device) -> Tensor:
        """The vector for a model to use. If it is learned, it is a `pyro.param`."""
        self.check(size)
        value = self.value.to(device).expand(size)
        if not self.learn:
            return value
        start = value[:1] if self.learn == "symmetric" else value
        return pyro.param(self.name, start.clone, constraint=constraints.positive).expand(size)


def _as_concentration(name: str, value: Any) -> Tensor:
    array = np.asarray(value.detach().cpu() if isinstance(value, Tensor) else value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a positive number or a vector of them, not {value!r}.")
    if array.ndim > 1 or not array.size:
        raise ValueError(f"{name} must be a number or a vector, but it has shape {array.shape}.")
    wrong = array[~((array >= _LIMITS[0]) & (array <= _LIMITS[1]))]
    if wrong.size:
        raise ValueError(f"{name} must be positive, from {_LIMITS[0]:g} to {_LIMITS[1]:g}, but it holds {wrong[0]:g}.")
    with torch.inference_mode(False):  # or no gradient could pass through a product with it
        return torch.from_numpy(array.astype(np.float64))
