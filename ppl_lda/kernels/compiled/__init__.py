"""The kernels in numba: float32, vectorised and threaded. `reference` documents what each computes."""

from .cvb0 import cvb0_sweep
from .dirichlet import dirichlet_kl, expected_log
from .e_step import e_step
from .weights import log_likelihoods

__all__ = ["cvb0_sweep", "dirichlet_kl", "e_step", "expected_log", "log_likelihoods"]
