"""Which topics are close: by their words, as circles on a map, and by the documents that they share."""

from typing import Any

import numpy as np

from ppl_lda.metrics.correlations import share_correlations
from ppl_lda.metrics.matching import hellinger
from ppl_lda.posterior import Posterior
from ppl_lda.report.page.values import rounded
from ppl_lda.summaries import topics_in_use

# In pixels.
_LEAST_SIDE = 440
_LARGEST_RADIUS = 40
_GAP = 1.5
# The square has this many times the room that the circles' own squares take.
_ROOM = 2.2

_COMPANIONS = 4
_LEAST_CORRELATION = 0.05


def companions(result: Posterior) -> list[list[tuple[int, float | None]]]:
    """For each topic, the few others whose shares rise most with its own, and their correlations."""
    has_words = result.doc_lengths > 0
    if has_words.sum() < 2:
        return [[] for _ in range(result.n_topics)]
    correlations = share_correlations(result.doc_topic, has_words)
    np.fill_diagonal(correlations, 0)
    correlations *= np.isin(np.arange(result.n_topics), topics_in_use(result))  # an unused one follows only the lengths
    best = np.argsort(-correlations, axis=1, kind="stable")[:, :_COMPANIONS]
    kept = [others[row[others] >= _LEAST_CORRELATION] for row, others in zip(correlations, best, strict=True)]
    return [list(zip(own.tolist(), rounded(correlations[k, own], 2), strict=True)) for k, own in enumerate(kept)]


def topic_map(topics: np.ndarray) -> np.ndarray:
    """Points from -1 to 1 whose distances follow the topics' Hellinger distances, by classical scaling."""
    centring = np.eye(len(topics)) - 1 / len(topics)
    values, vectors = np.linalg.eigh(-centring @ hellinger(topics, topics) ** 2 @ centring)
    points = np.pad(vectors * np.sqrt(values.clip(0)), ((0, 0), (1, 0)))[:, :-3:-1]
    return points / max(np.abs(points).max(), 1e-3)


def circles(topics: np.ndarray, sizes: np.ndarray) -> list[list[Any]]:
    """Each topic's x, y and radius in pixels. A circle's area shows its size, but always has room for its number."""
    least_radius = max(9, 3 + 3 * len(str(len(sizes) - 1)))
    radii = 100 * np.sqrt(sizes)
    radii = (radii * min(1, _LARGEST_RADIUS / radii.max())).clip(least_radius)
    side = max(_LEAST_SIDE, np.sqrt(_ROOM * ((2 * radii + _GAP) ** 2).sum()))
    points = topic_map(topics) @ [1, 1j]
    points -= complex(points.real.min() + points.real.max(), points.imag.min() + points.imag.max()) / 2
    reach = side / 2 - radii.max()
    centres = _spread(points * reach / max(np.abs([points.real, points.imag]).max(), 1e-3), radii, reach)
    return np.c_[centres.real, centres.imag, radii].round(1).tolist()


def _spread(wanted: np.ndarray, radii: np.ndarray, reach: float) -> np.ndarray:
    """From the largest down, each circle takes the free place nearest to the one it wants. A place is x + iy."""
    steps = np.linspace(-reach, reach, max(151, 5 * int(np.sqrt(len(radii)))))
    places = (steps + 1j * steps[:, None]).ravel()
    clearance = np.full(len(places), np.inf)
    centres = np.empty_like(wanted)
    for k in np.argsort(-radii, kind="stable"):
        overlap = (radii[k] + _GAP - clearance).clip(0)
        centres[k] = places[np.argmin(np.abs(places - wanted[k]) + 1e6 * overlap)]
        clearance = np.minimum(clearance, np.abs(places - centres[k]) - radii[k])
    return centres
