"""Whether a model is compiled or interpreted."""

import math
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

from ppl_lda.compiler.plan import NotCompiled, Underflow
from ppl_lda.graph import Structure

T = TypeVar("T")

# With fewer pairs x joint values than this in the corpus, a whole fit takes less time than compiling would.
SMALLEST_COMPILED = 2**18


def is_worth_compiling(kernels: ModuleType, structure: Structure) -> bool:
    batch = structure.batch
    work = len(batch.word) * batch.scale * math.prod(structure.latents.values())
    has_choices = max(structure.latents.values(), default=1) > 1 and len(batch.word) > 0
    return kernels.__name__.endswith(".compiled") and has_choices and work >= SMALLEST_COMPILED


def compiled(kernels: ModuleType, structure: Structure, make: Callable[[], T], insist: bool = False) -> T | None:
    """What `make` gives, or None where the model is to be interpreted. `insist` compiles for a small corpus too."""
    if not insist and not is_worth_compiling(kernels, structure):
        return None
    try:
        return make()
    except Underflow:
        return None
    except NotCompiled as why:
        warnings.warn(f"The model is interpreted, which is slower, because {why}.", stacklevel=2)
        return None
