"""What several runs agree on. Each run is a table of topics x words, in expected counts or in probabilities."""

from collections.abc import Sequence

import numpy as np
import scipy

# A topic recurs in a run if its partner there has a greater cosine than this.
ALIKE = 0.9
# A short run's topics are still rough. On real text they pass this about as often as a converged run's pass `ALIKE`.
ROUGHLY_ALIKE = 0.8
# Fewer runs than this could agree by chance.
_FEWEST_WITNESSES = 4


def recurrence(topics: np.ndarray, runs: Sequence[np.ndarray], cosine: float = ALIKE) -> np.ndarray:
    """For each topic, the share of the runs in which it recurs. A run's topic is the partner of only one."""
    times = np.zeros(len(topics))
    for run in runs:
        cosines = _cosines(topics, run)
        own, partners = scipy.optimize.linear_sum_assignment(cosines, maximize=True)
        times[own] += cosines[own, partners] > cosine
    return times / len(runs)


def consensus(runs: Sequence[np.ndarray], anchored: np.ndarray | None) -> np.ndarray:
    """The runs' topics, clustered.

    The clusters of a few runs still differ from seed to seed, and a run from anchor words does not. So that one weighs
    as much as all the others together, and a topic of it gives way only to a cluster that most of them prefer.
    """
    clusters = _clusters(runs)
    if anchored is None:
        return clusters
    _, partners = scipy.optimize.linear_sum_assignment(_cosines(anchored, clusters), maximize=True)
    rivals = clusters[partners]
    lead = (recurrence(rivals, runs) - recurrence(anchored, runs)) * len(runs)
    gives_way = lead.round() >= max(len(runs) // 2 + 1, _FEWEST_WITNESSES)
    centres = np.where(gives_way[:, None], rivals, anchored)

    every = np.vstack(runs)
    nearest = _cosines(np.sqrt(every), np.sqrt(centres)).argmax(1)
    members = np.eye(len(centres), dtype=every.dtype)[nearest].T
    return (len(runs) * centres + members @ every) / (len(runs) + members.sum(1, keepdims=True))


def _clusters(runs: Sequence[np.ndarray]) -> np.ndarray:
    """By Ward's method on Hellinger distances. Each takes the number that its members had, as a prior may ask."""
    n_topics = len(runs[0])
    every = np.vstack(runs)
    roots = np.sqrt(every)
    distances = np.sqrt((1 - _cosines(roots, roots)).clip(0))
    tree = scipy.cluster.hierarchy.ward(distances[np.triu_indices(len(every), 1)])
    labels = scipy.cluster.hierarchy.cut_tree(tree, n_topics).ravel()
    members = np.eye(n_topics, dtype=every.dtype)[labels].T
    votes = members.reshape(n_topics, len(runs), n_topics).sum(1)
    _, by_number = scipy.optimize.linear_sum_assignment(votes.T, maximize=True)
    return (members @ every / members.sum(1, keepdims=True))[by_number]


def _cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each row of one table and each of the other. A row of zeros is like none."""
    lengths = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    return first @ second.T / lengths.clip(np.finfo(lengths.dtype).tiny)
