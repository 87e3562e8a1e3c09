"""Exact answers, written from the formulas in NumPy and SciPy, with nothing from the package."""

from itertools import product

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import digamma, gammaln, softmax, xlogy
from scipy.stats import binomtest, chisquare, norm

TINY = np.array([[2, 0, 1, 0, 3], [0, 0, 0, 0, 0], [1, 4, 0, 0, 1], [0, 1, 1, 2, 0]])
ALPHA = np.array([0.3, 0.9, 2.0])
ETA = np.array([0.2, 0.5, 1.0, 1.5, 0.7])


FALSE_ALARM = 1e-4


def z_limit(comparisons=1):
    """Standard errors allowed, for one false alarm in 10,000 tests."""
    return norm.isf(FALSE_ALARM / 2 / comparisons)


def expected_log(a):
    return digamma(a) - digamma(a.sum(-1, keepdims=True))


def log_beta(a):
    return gammaln(a).sum(-1) - gammaln(a.sum(-1))


def best_phi(gamma, lambda_):
    """Documents x words x topics."""
    return softmax(expected_log(gamma)[:, None] + expected_log(lambda_).T, axis=-1)


def seven_terms(counts, alpha, eta, gamma, lambda_, phi=None):
    phi = best_phi(gamma, lambda_) if phi is None else phi
    log_theta, log_topics, tokens = expected_log(gamma), expected_log(lambda_), counts[..., None] * phi

    def dirichlet(a, log_x):
        a = np.broadcast_to(a, log_x.shape)
        return ((a - 1) * log_x).sum() - log_beta(a).sum()

    return {
        "log p(beta)": dirichlet(eta, log_topics),
        "log p(theta)": dirichlet(alpha, log_theta),
        "log p(z)": (tokens * log_theta[:, None]).sum(),
        "log p(w)": (tokens * log_topics.T).sum(),
        "-log q(beta)": -dirichlet(lambda_, log_topics),
        "-log q(theta)": -dirichlet(gamma, log_theta),
        "-log q(z)": -xlogy(tokens, phi).sum(),
    }


def coordinate_ascent(counts, alpha, eta, lambda_, iterations=100, tolerance=1e-3):
    """One E-step from flat gammas, a document at a time, and then lambda's update."""
    gamma = np.ones((len(counts), len(lambda_)))
    for d, (row, prior) in enumerate(zip(counts, np.broadcast_to(alpha, gamma.shape), strict=True)):
        for _ in range(iterations):
            before, gamma[d] = gamma[d].copy(), prior + row @ best_phi(gamma[[d]], lambda_)[0]
            if np.abs(gamma[d] - before).mean() < tolerance:
                break
    return gamma, eta + np.einsum("dw,dwk->kw", counts, best_phi(gamma, lambda_))


def tokens_of(counts):
    """Each token's document and word, by document and then by word."""
    document, word = np.nonzero(counts)
    return np.repeat(document, counts[document, word]), np.repeat(word, counts[document, word])


def tally(counts, z, n_topics):
    """n_dk and n_kw."""
    document, word = tokens_of(counts)
    n_dk, n_kw = np.zeros((len(counts), n_topics)), np.zeros((n_topics, counts.shape[1]))
    np.add.at(n_dk, (document, z), 1)
    np.add.at(n_kw, (z, word), 1)
    return n_dk, n_kw


def log_joint(counts, z, alpha, eta):
    n_dk, n_kw = tally(counts, z, np.shape(alpha)[-1])
    return sum((log_beta(n + a) - log_beta(np.broadcast_to(a, n.shape))).sum() for n, a in ((n_dk, alpha), (n_kw, eta)))


def enumerate_joint(counts, alpha, eta):
    """log p(w, z) for every z, in the order of its digits in base K."""
    states = product(range(np.shape(alpha)[-1]), repeat=counts.sum())
    return np.array([log_joint(counts, np.array(z), alpha, eta) for z in states])


def bars():
    """Griffiths and Steyvers' ten topics: the rows and columns of a 5 x 5 grid."""
    rows = np.kron(np.eye(5), np.ones(5)) / 5
    return np.vstack([rows, np.tile(np.eye(5), 5) / 5])


def planted_corpus(topics, lengths, alpha, seed=0):
    random = np.random.default_rng(seed)
    mixes = random.dirichlet(np.broadcast_to(alpha, len(topics)), len(lengths))
    return np.array([random.multinomial(n, mix @ topics) for n, mix in zip(lengths, mixes, strict=True)])


def match(truth, found):
    """For each true topic, the found one that it is paired with, and their total variation distance."""
    distances = np.abs(truth[:, None] - found).sum(-1) / 2
    rows, columns = linear_sum_assignment(distances)
    return columns, distances[rows, columns]


def frequency_p_value(draws, probabilities):
    """Pearson's test of independent draws of whole numbers, with the rare values pooled."""
    expected, observed = probabilities * len(draws), np.bincount(draws, minlength=len(probabilities))
    group = np.where(expected < 5, expected.argmax(), np.arange(len(expected)))
    used = np.unique(group)
    return chisquare(np.bincount(group, observed)[used], np.bincount(group, expected)[used]).pvalue


def state_numbers(z, n_topics):
    """Each assignment's place in `enumerate_joint`."""
    return z @ n_topics ** np.arange(z.shape[-1])[::-1]


def mean_z_scores(differences):
    """Standard errors from zero of each column's mean, for independent rows."""
    return np.mean(differences, 0) / (np.std(differences, 0, ddof=1) / np.sqrt(len(differences)))


def binomial_p_value(hits, n, chance):
    return binomtest(int(hits), n, chance).pvalue
