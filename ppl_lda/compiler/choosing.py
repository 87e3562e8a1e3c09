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
# The interpreter tries the values of an outer site one at a time, with every token going in and out of the counts.
_OUTER_COST = 4
# Each site is a loop and each factor a few lines in it, and compiling takes longer with both.
_MOST_SITES = 6
_MOST_FACTORS = 16


def obstacle(structure: Structure) -> str | None:
    """Why none of its kernels can be compiled, if none can."""
    factors = [factor for factor in structure.factors if structure.is_enumerated(factor)]
    if max(structure.latents.values(), default=1) == 1 or not len(structure.batch.word):
        return "there are no discrete values to sum over"
    if structure.log_guide:
        return f"the guide of {next(iter(structure.log_guide))!r} is not the optimal one"
    if len(structure.latents) > _MOST_SITES or len(factors) > _MOST_FACTORS:
        return f"it has more than {_MOST_SITES} discrete sites, or more than {_MOST_FACTORS} sites in their plates"
    scaled = [factor.name for factor in factors if factor.table and factor.is_scaled]
    return f"the site {scaled[0]!r} reads a table with a scale" if scaled else None


def is_worth_compiling(kernels: ModuleType, structure: Structure) -> bool:
    batch = structure.batch
    work = len(batch.word) * batch.scale * math.prod(structure.latents.values())
    if structure.outer_latents:
        work *= _OUTER_COST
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
