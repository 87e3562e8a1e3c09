"""How a batch divides into documents, outer units and the cells of a grid for threads."""

import math

import numpy as np

from ppl_lda.compiler.addresses import along_vectors
from ppl_lda.compiler.lowering import Lowered
from ppl_lda.kernels.layout import padded


def outer_units(lowered: Lowered) -> dict[str, np.ndarray]:
    """Each document's first outer unit, and which entries of an array over their joint values are real."""
    plan = lowered.plan
    structure = lowered.structure
    sizes = [plan.size_of[site] for site in plan.outer]
    valid = along_vectors(np.ones(sizes), np.float64) if plan.vector in plan.outer else np.ones(math.prod(sizes))
    units = structure.blocks.document.numpy().searchsorted(np.arange(len(structure.batch.ids) + 1))
    return {"units": units, "valid": np.r_[valid.ravel(), np.zeros(padded(valid.size) - valid.size)]}


def even_cuts(costs: np.ndarray, n_parts: int) -> np.ndarray:
    """The ends of runs that cost about the same."""
    return np.r_[np.r_[0, costs.cumsum()].searchsorted(np.arange(n_parts) * costs.sum() / n_parts), len(costs)]
