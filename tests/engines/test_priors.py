import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from ppl_lda import CVB0, LDA, SVI, Corpus, Gibbs, VariationalEM, fit
from ppl_lda.updates.fixed_point import fixed_point
from ppl_lda.updates.priors import newton
from tests import oracles

ALPHA = np.array([0.2, 0.5, 1.5])
TOPICS = np.kron(np.eye(3), np.ones(6)) / 6
ENGINES = [SVI(), VariationalEM(), VariationalEM(init="random"), VariationalEM(smoothed=False), Gibbs(200), CVB0()]


def maximiser(objective, size, entries):
    """By a general optimiser, over `size` distinct values."""
    found = minimize(lambda x: -objective(np.resize(np.exp(x), entries)), np.zeros(size), jac="3-point", tol=1e-10)
    return np.exp(found.x)


@pytest.mark.parametrize("symmetric", [False, True])
@given(st.integers(0, 2**32), st.integers(2, 6), st.sampled_from([1e-4, 1.0, 100.0]))
def test_newton_matches_a_numerical_optimiser(symmetric, seed, entries, start):
    size = 1 if symmetric else entries
    mean_log = oracles.expected_log(0.1 + np.random.default_rng(seed).gamma(0.5, 4, (30, entries))).mean(0)
    expected = maximiser(lambda a: a @ mean_log - oracles.log_beta(a), size, entries)
    found = newton(torch.full((size,), start, dtype=torch.float64), torch.tensor(mean_log))
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("start", [1e-4, 1.0])
def test_the_fixed_point_matches_a_numerical_optimiser(size, start):
    counts = oracles.planted_corpus(np.eye(3), np.arange(200) % 40, ALPHA)
    expected = maximiser(lambda a: (oracles.log_beta(counts + a) - oracles.log_beta(a)).mean(), size, 3)
    found = fixed_point(torch.full((size,), start, dtype=torch.float64), torch.tensor(counts))
    np.testing.assert_allclose(found, expected, rtol=2e-3)


def test_a_value_that_is_never_drawn_keeps_a_positive_prior():
    assert (fixed_point(torch.ones(3).double(), torch.tensor([[5, 0, 1], [0, 0, 7]])) > 0).all()
    assert (newton(torch.ones(3).double(), torch.tensor([-1.0, -1e12, -1.0]).double()) > 0).all()


@pytest.fixture(scope="module")
def planted():
    """A corpus, and the standard errors of the best estimate of alpha, by simulation with the topics known."""
    corpus = Corpus.from_counts(oracles.planted_corpus(TOPICS, [60] * 600, ALPHA))
    repeats = (oracles.planted_corpus(np.eye(3), [60] * 600, ALPHA, seed) for seed in range(1, 31))
    return corpus, np.std([fixed_point(torch.tensor(ALPHA), torch.tensor(counts)) for counts in repeats], 0)


@pytest.mark.parametrize("start", [1e-4, 100])
@pytest.mark.parametrize("engine", ENGINES, ids=repr)
def test_a_planted_alpha_is_recovered_from_a_far_start(planted, engine, start):
    corpus, standard_errors = planted
    result = fit(LDA(3, start, 0.05, learn_alpha=True), corpus, engine)
    found = result.alpha[oracles.match(TOPICS, result.topic_word)[0]]
    assert (np.abs(found - ALPHA) < oracles.z_limit(3) * standard_errors).all()


@pytest.mark.parametrize("engine", [SVI(), VariationalEM(), Gibbs(200), CVB0()], ids=repr)
def test_symmetric_priors_are_recovered_and_stay_symmetric(engine):
    corpus = LDA(5, 0.1, 0.05).simulate(300, 500, 100).corpus
    result = fit(LDA(5, 1.0, 1.0, "symmetric", "symmetric"), corpus, engine)
    assert len(set(result.alpha)) == len(set(result.eta)) == 1
    np.testing.assert_allclose([result.alpha[0], result.eta[0]], [0.1, 0.05], rtol=0.3)


@pytest.mark.parametrize("engine", [SVI(), VariationalEM(), Gibbs(300), CVB0()], ids=repr)
def test_a_vector_eta_finds_the_word_that_all_topics_share(engine):
    topics = np.c_[np.full(3, 0.25), 0.75 * TOPICS]
    result = fit(
        LDA(3, 0.1, 0.1, learn_eta="vector"), Corpus.from_counts(oracles.planted_corpus(topics, [60] * 90, 0.1)), engine
    )
    assert result.eta[0] > 5 * result.eta[1:].max()
