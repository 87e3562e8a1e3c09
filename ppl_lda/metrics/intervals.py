"""Credible intervals for the entries of a Dirichlet site."""

from typing import Any

import numpy as np
from scipy.special import betaincinv

from ppl_lda.checks import number
from ppl_lda.posterior import Posterior


def intervals(result: Posterior, site: str, level: float, rows: Any) -> tuple[np.ndarray, np.ndarray]:
    """An entry of a Dirichlet is a Beta. A sampler's mixture of them is read as the Beta with its mean and variance."""
    tail = (1 - number("level", level, 0, 1, above=True)) / 2
    name = result.run["tables"].get(site)
    if name is None:
        raise ValueError(f"site must be a conjugate Dirichlet, and this model's are {list(result.run['tables'])}.")
    is_smoothed = result.run["engine"]["settings"].get("smoothed", True)
    if not is_smoothed and name not in result.run["local_params"]:
        raise ValueError(f"{site!r} was fitted as a point, so it has no intervals. Use smoothed=True.")
    concentration = result.concentration(site, rows)
    total = concentration.sum(-1, keepdims=True)
    mean = concentration / total
    variances = result.draws.get(f"variance/{site}")
    if variances is not None:
        variance = variances[rows].clip(np.finfo(np.float32).tiny)
        total = (mean * (1 - mean) / variance - 1).clip(1e-12)
    is_free = (mean > 0) & (mean < 1)

    def quantile(q: float) -> np.ndarray:
        return np.where(is_free, betaincinv(total * mean, total * (1 - mean), q), mean)

    return quantile(tail), quantile(1 - tail)
