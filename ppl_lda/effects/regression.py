"""Least squares of the shares on a design, with errors that allow each document its own variance."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

# A document with more leverage than this is fitted exactly, as the only one of its level is.
_FULL_LEVERAGE = 1 - 1e-8


class Estimates(NamedTuple):
    """Each is contrasts x topics."""

    estimate: np.ndarray
    standard_error: np.ndarray
    low: np.ndarray
    high: np.ndarray


def regress(x: np.ndarray, shares: np.ndarray, contrasts: np.ndarray, level: float) -> Estimates:
    """Linear functions of the coefficients, with HC2 sandwich errors.

    A residual holds both a document's own departure from its expected mix and the noise in the estimate of that mix.

    Args:
        x: documents x terms, of full rank, with its intercept.
        contrasts: a row of weights on the terms for each quantity wanted.
    """
    n_documents, n_terms = x.shape
    if n_documents <= n_terms:
        raise ValueError(
            f"The formula has {n_terms} terms with its intercept, and {n_documents} documents have words. "
            "Intervals need more documents than terms."
        )
    q, r = np.linalg.qr(x)
    weights = np.linalg.solve(r.T, contrasts.T).T @ q.T
    leverage = (q**2).sum(1, keepdims=True)
    squares = (shares - q @ (q.T @ shares)) ** 2
    pooled = squares.sum(0) / (n_documents - n_terms)
    variances = np.where(leverage < _FULL_LEVERAGE, squares / (1 - leverage.clip(max=_FULL_LEVERAGE)), pooled)

    estimate = weights @ shares
    error = np.sqrt(weights**2 @ variances)
    # The error of a small group's mean rests on its few documents, however many there are in all.
    n_effective = (weights**2).sum(1) ** 2 / (weights**4).sum(1)
    freedom = (n_effective - 1).clip(1, n_documents - n_terms)
    half = stdtrit(freedom, (1 + level) / 2)[:, None] * error
    return Estimates(estimate, error, estimate - half, estimate + half)
