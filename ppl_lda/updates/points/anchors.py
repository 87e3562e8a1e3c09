"""Topics from how often words occur together, after the anchor words of Arora and others (2013).

Each word's distribution of neighbours is a mix of K that belong to the topics. So the words lie in a simplex, a word
of one topic alone is at a corner, and any word's place in it gives its topics. This holds however the topics are
correlated, and it has no local optima.
"""

import numpy as np
import scipy
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from ppl_lda.kernels import Pairs
from ppl_lda.kernels.soft_counts import SoftCounts

_TOLERANCE = 1e-4
# A rare word's place is noisy. So the corners are among the words that make up this share of the tokens,
_COMMON_SHARE = 0.9
# and a word in this many documents counts as halfway between its place and the middle.
_HALF_TRUSTED = 100
# Every word keeps a little of every topic.
_LEAST_WEIGHT = 1e-3
_FLAT = 1e-5


def anchor_start(
    pairs: Pairs, alpha: Tensor, eta: Tensor, dtype: torch.dtype, random: np.random.Generator
) -> SoftCounts | None:
    """CVB0's first state. Anchor words know nothing of priors that tell the topics apart, unless by their sizes."""
    are_alike = bool((alpha == alpha[0]).all() and (eta == eta[0]).all() and alpha.all())
    shares = word_topics(pairs.as_matrix(), len(eta), random) if are_alike else None
    if shares is None:
        return None
    rank_by_size = alpha[0].argsort(descending=True, stable=True).argsort()
    return SoftCounts.by_word(pairs, alpha, eta, torch.tensor(shares).to(alpha.device, dtype)[:, rank_by_size])


def word_topics(counts: csr_matrix, n_topics: int, random: np.random.Generator) -> np.ndarray | None:
    """Words x topics, p(z | w), with the largest topic first. None if the documents do not show so many."""
    counts = counts[counts.sum(1).A1 > 1].astype(np.float64)
    frequency = counts.sum(0).A1
    if min(counts.shape[0], np.count_nonzero(frequency)) < 2 * n_topics or n_topics == 1:
        return None
    places = _places(counts, frequency, n_topics, random)
    corners = _corners(places, frequency, counts.getnnz(0))
    if corners is None:
        return None
    weights = np.linalg.solve(corners.T, places.T).T.clip(0) + _LEAST_WEIGHT
    shares = weights / weights.sum(1, keepdims=True)
    return shares[:, np.argsort(-frequency @ shares)]


def _places(counts: csr_matrix, frequency: np.ndarray, n_topics: int, random: np.random.Generator) -> np.ndarray:
    """Each word's neighbours, in the leading eigenvectors of the co-occurrence matrix, which is never formed."""
    per_neighbour = 1 / (counts.sum(1).A1 - 1)
    with_itself = counts.T @ per_neighbour
    # Scaling evens out the noise of common and rare words.
    scale = (frequency + np.median(frequency[frequency > 0])) ** -0.5

    def together(vector: np.ndarray) -> np.ndarray:
        scaled = scale * vector.ravel()
        return scale * (counts.T @ (per_neighbour * (counts @ scaled)) - with_itself * scaled)

    # Eigenvectors that had not converged would depend on the seed, and so would the corners.
    matrix = scipy.sparse.linalg.LinearOperator((len(frequency),) * 2, together, dtype=float)
    first = random.standard_normal(len(frequency))
    values, vectors = scipy.sparse.linalg.eigsh(matrix, n_topics, which="LA", v0=first, tol=_TOLERANCE)
    whitened = vectors * np.sqrt(values.clip(0))
    return whitened / (scale * frequency.clip(1))[:, None]


def _corners(places: np.ndarray, frequency: np.ndarray, n_documents: np.ndarray) -> np.ndarray | None:
    """By successive projection: each is the furthest from the span of those before it."""
    n_topics = places.shape[1]
    by_spread = np.argsort(-n_documents, kind="stable")
    n_common = np.searchsorted(frequency[by_spread].cumsum(), _COMMON_SHARE * frequency.sum())
    common = by_spread[: max(n_common, 3 * n_topics)]
    middle = frequency @ places / frequency.sum()
    trust = n_documents[common, None] / (n_documents[common, None] + _HALF_TRUSTED)
    candidates = middle + trust * (places[common] - middle)

    left = candidates.copy()
    chosen = []
    for _ in range(n_topics):
        lengths = np.linalg.norm(left, axis=1)
        if not lengths.max() > _FLAT * np.linalg.norm(middle):
            return None
        chosen.append(lengths.argmax())
        direction = left[chosen[-1]] / lengths.max()
        left -= np.outer(left @ direction, direction)
    return candidates[chosen]
