import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from ppl_lda import LDA, Corpus, VariationalEM, fit
from ppl_lda.engines import Problem
from ppl_lda.ppl import MeanField
from ppl_lda.runtime import chunks
from tests import oracles
from tests.edits import Edited, roundabout
from tests.oracles import ALPHA, ETA, TINY

LAMBDA = np.random.default_rng(0).uniform(0.5, 4, (3, 5))
ROUTES = pytest.mark.parametrize("model", [LDA(3, ALPHA, ETA), Edited(3, ALPHA, ETA, tokens=roundabout)])


def step_from(topics, model, corpus, engine):
    posed = Problem(model, corpus, dtype=torch.float64)
    with posed.isolated():
        state = engine.init(posed)
        state.params["lambda"].copy_(torch.tensor(topics))
        return engine.step(posed, state)


@ROUTES
@pytest.mark.parametrize("chunk", [1000, 3])
def test_a_pass_is_the_coordinate_ascent_update(tiny, model, chunk, monkeypatch):
    monkeypatch.setattr(chunks, "_FUSED_PAIRS", chunk)
    monkeypatch.setattr(chunks, "_ENUMERATED_VALUES", 3 * chunk)
    state = step_from(LAMBDA, model, tiny, VariationalEM(init="random"))
    gamma, lambda_ = oracles.coordinate_ascent(TINY, ALPHA, ETA, LAMBDA)
    np.testing.assert_allclose(state.params["gamma"], gamma, rtol=1e-10)
    np.testing.assert_allclose(state.params["lambda"], lambda_, rtol=1e-10)
    assert state.objective == pytest.approx(sum(oracles.seven_terms(TINY, ALPHA, ETA, gamma, lambda_).values()))


@ROUTES
def test_point_topics_follow_the_textbook_update_and_its_five_terms(tiny, model):
    beta = LAMBDA / LAMBDA.sum(1, keepdims=True)
    state = step_from(beta, model, tiny, VariationalEM(init="random", smoothed=False))
    # A Dirichlet this concentrated is a point.
    gamma, counts = oracles.coordinate_ascent(TINY, ALPHA, 0, 1e12 * beta)
    beta = counts / counts.sum(1, keepdims=True)
    np.testing.assert_allclose(state.params["lambda"], beta, rtol=1e-8)
    phi = softmax(oracles.expected_log(gamma)[:, None] + np.log(beta).T, axis=-1)
    terms = oracles.seven_terms(TINY, ALPHA, ETA, gamma, 1e12 * beta, phi)
    assert state.objective == pytest.approx(sum(term for name, term in terms.items() if "beta" not in name))


def test_point_topics_floor_an_unseen_word_and_ignore_eta():
    corpus = Corpus.from_counts(np.pad(TINY, ((0, 0), (0, 1))))
    result = fit(LDA(2, 0.5, 0.3, learn_eta=True), corpus, VariationalEM(smoothed=False))
    np.testing.assert_allclose(np.log(result.topic_word[:, -1]), -100)
    assert (result.eta == 0.3).all() and len(result.elbo_terms()) == 5
    assert result.elbo == pytest.approx(result.elbo_terms().sum(), rel=1e-5)
    assert np.isfinite(result.transform(np.ones((1, 6), int))).all()


@settings(max_examples=25)
@given(st.integers(0, 2**31), st.booleans(), st.booleans(), st.sampled_from(["torch", "numba"]))
def test_the_recorded_bound_never_falls(seed, smoothed, learn, backend):
    corpus = LDA(3, 0.3, 0.2).simulate(12, 20, 15, seed=seed).corpus
    engine = VariationalEM(12, tol=0, init="random", smoothed=smoothed)
    result = fit(LDA(4, 0.05, 0.05, learn, learn), corpus, engine, seed=seed, backend=backend)
    bounds = result.history["elbo"]
    assert len(bounds) == 12 and bounds.is_monotonic_increasing and bounds.iloc[-1] > bounds[0]
    assert result.elbo == bounds.iloc[-1] == pytest.approx(result.elbo_terms().sum(), rel=1e-5)


def test_when_a_fresh_start_lowers_the_bound_the_last_gamma_raises_it(bars, monkeypatch):
    monkeypatch.setattr(VariationalEM, "mean_field", lambda engine, posed: MeanField(posed.kernels, iterations=1))
    result = fit(LDA(10, 0.1, 1.0), bars[:50], VariationalEM(5, tol=0))
    assert (result.history["elbo"].diff()[1:] > 0).all()


def test_it_stops_on_convergence(bars):
    result = fit(LDA(10, 1.0, 1.0), bars, VariationalEM(50))
    assert result.run["converged"] and len(result.history) < 50


@pytest.mark.parametrize("setting", [{"passes": 0}, {"tol": -1}, {"init": "kmeans"}, {"smoothed": "no"}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        VariationalEM(**setting)
