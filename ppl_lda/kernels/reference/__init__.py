"""The kernels in plain Torch, for any device and precision."""

from .cvb0 import cvb0_sweep
from .derived import derived_cvb0_sweep, derived_scan
from .dirichlet import dirichlet_kl, expected_log
from .e_step import e_step, log_likelihoods
from .gibbs import fold_in_scan, parallel_scan, sequential_scan
from .logistic_normal import logistic_normal_modes
from .natural_steps import natural_steps
from .partial import document_scan, draw_topics
from .phi_sums import add_rows, entropy
from .responses import mean_e_step, mix_e_step, response_cvb0_sweep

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
