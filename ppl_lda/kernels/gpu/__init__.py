"""The kernels in Triton: float32, for a GPU. `reference` documents what each computes, and supplies the rest."""

from ..reference import (
    derived_cvb0_sweep,
    derived_scan,
    dirichlet_kl,
    draw_topics,
    expected_log,
    fold_in_scan,
    parallel_scan,
    sequential_scan,
)
from .cvb0 import cvb0_sweep
from .e_step import e_step, log_likelihoods
from .partial import document_scan

__all__ = [
    "cvb0_sweep",
    "derived_cvb0_sweep",
    "derived_scan",
    "dirichlet_kl",
    "document_scan",
    "draw_topics",
    "e_step",
    "expected_log",
    "fold_in_scan",
    "log_likelihoods",
    "parallel_scan",
    "sequential_scan",
]
