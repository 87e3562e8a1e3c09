"""Which topics occur together."""

import numpy as np

_CELLS_AT_ONCE = 2**22
# A share that varies less than this is constant but for rounding.
_LEAST_SPREAD = 1e-7


def share_correlations(mixes: np.ndarray, has_words: np.ndarray) -> np.ndarray:
    """Pearson's, over the documents that have words. A topic whose share never varies gets 0 with the others."""
    rows = np.flatnonzero(has_words)
    if len(rows) < 2:
        raise ValueError(f"Correlations need 2 or more documents with words, and this result has {len(rows)}.")
    mean = mixes.mean(0, dtype=float, where=has_words[:, None])
    covariance = np.zeros((len(mean), len(mean)))
    for block in np.array_split(rows, mixes.size // _CELLS_AT_ONCE + 1):
        centred = mixes[block] - mean
        covariance += centred.T @ centred / len(rows)
    spread = np.sqrt(covariance.diagonal())
    spread[spread < _LEAST_SPREAD] = np.inf
    correlations = (covariance / np.outer(spread, spread)).clip(-1, 1)
    np.fill_diagonal(correlations, 1)
    return correlations
