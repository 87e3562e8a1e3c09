"""Refusing what cannot fit in memory, with the figure, before or in place of an allocator's error."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ppl_lda.limits import MAX_SAMPLED_TOKENS, check_count, check_memory

# A table, its logs, its expected counts and its mean; or a parameter, its gradient and Adam's moments.
BYTES_PER_CELL = 24
# A token's document, word, value and uniform.
BYTES_PER_TOKEN = 32

_FEWER = "Use fewer topics or words."
_SIZE_FIRST = {torch.zeros, torch.ones, torch.empty, torch.full, torch.rand, torch.randn}
_SIZE_SECOND = {Tensor.new_zeros, Tensor.new_ones, Tensor.new_empty, Tensor.new_full}


def check_parameter(name: str, shape: Sequence[int]) -> None:
    size = " x ".join(f"{n:,}" for n in shape)
    check_memory(f"A fit of {name}, {size},", BYTES_PER_CELL * math.prod(shape), _FEWER)


def check_tokens(purpose: str, n_tokens: int, remedy: str) -> None:
    """For work that holds every token, where the rest holds each distinct word of a document once."""
    check_count(f"tokens for {purpose}", n_tokens, MAX_SAMPLED_TOKENS, remedy)
    check_memory(f"Holding {n_tokens:,} tokens for {purpose}", BYTES_PER_TOKEN * n_tokens, remedy)


def initial_value(name: str, initial: Any) -> Tensor:
    """A parameter's start, from a tensor or from a function whose tensors are sized up before they are made."""
    if not callable(initial):
        return initial
    with _Sizing(name):
        return initial()


@contextmanager
def reporting_no_memory() -> Iterator[None]:
    """A model may compute anything, so no estimate can foresee every allocation."""
    try:
        yield
    except RuntimeError as error:
        if not (asked := re.search(r"DefaultCPUAllocator.*allocate (\d+) bytes", str(error))):
            raise
        raise ValueError(f"This needs at least {int(asked[1]) / 1e9:,.1f} GB more than there is. {_FEWER}") from None


class _Sizing(TorchFunctionMode):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        sizes = args[1:] if func in _SIZE_SECOND else args if func in _SIZE_FIRST else ()
        if func is torch.eye and args:
            sizes = (args[0], args[-1])
        if sizes:
            check_parameter(self.name, sizes[0] if isinstance(sizes[0], Sequence) else sizes)
        return func(*args, **(kwargs or {}))
