"""Which columns of a design follow from the others."""

import numpy as np

# The share of a column's length that must be left once the earlier ones are taken out. float32 data round at 1e-7.
_LEAST_LEFT = 1e-6


def dependencies(columns: np.ndarray) -> dict[int, list[int]]:
    """Each standardised column that is a linear function of earlier ones, with those that it needs."""
    # R has the columns' lengths and angles in few rows, however many the documents.
    r = np.asarray(np.linalg.qr(columns, mode="r"))
    basis = np.empty((len(r), 0))
    kept: list[int] = []
    found = {}
    for at, column in enumerate(r.T):
        left = column - basis @ (basis.T @ column)
        left -= basis @ (basis.T @ left)  # one pass of Gram-Schmidt leaves rounding errors
        if np.linalg.norm(left) > _LEAST_LEFT * np.linalg.norm(column):
            basis = np.c_[basis, left / np.linalg.norm(left)]
            kept.append(at)
        else:
            weights = np.linalg.lstsq(r[:, kept], column)[0]
            found[at] = [other for other, weight in zip(kept, weights, strict=True) if abs(weight) > _LEAST_LEFT]
    return found
