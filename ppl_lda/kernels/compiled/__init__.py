"""The kernels in numba: float32, vectorised and threaded. `reference` documents what each computes."""

from .block_scan import parallel_scan
from .cvb0 import cvb0_sweep
from .derived import derived_cvb0_sweep, derived_scan
from .dirichlet import dirichlet_kl, expected_log
from .e_step import e_step
from .exact_scans import fold_in_scan, sequential_scan
from .logistic_normal import logistic_normal_modes
from .partial import document_scan, draw_topics
from .weights import log_likelihoods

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
    "logistic_normal_modes",
    "parallel_scan",
    "sequential_scan",
]
