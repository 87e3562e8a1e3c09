"""How a batch divides into outer units."""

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
