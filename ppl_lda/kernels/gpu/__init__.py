"""The kernels in Triton: float32, for a GPU. `reference` documents what each computes, and supplies the rest."""

from ..reference import (
    add_rows,
    derived_cvb0_sweep,
    derived_scan,
    dirichlet_kl,
    draw_topics,
    entropy,
    expected_log,
    fold_in_scan,
    logistic_normal_modes,
    mean_e_step,
    mix_e_step,
    natural_steps,
    parallel_scan,
    response_cvb0_sweep,
    sequential_scan,
)
from .cvb0 import cvb0_sweep
from .e_step import e_step, log_likelihoods
from .partial import document_scan

__all__ = [
    "add_rows",
    "cvb0_sweep",
    "derived_cvb0_sweep",
    "derived_scan",
    "dirichlet_kl",
    "document_scan",
    "draw_topics",
    "e_step",
    "entropy",
    "expected_log",
    "fold_in_scan",
    "log_likelihoods",
    "logistic_normal_modes",
    "mean_e_step",
    "mix_e_step",
    "natural_steps",
    "parallel_scan",
    "response_cvb0_sweep",
    "sequential_scan",
]
