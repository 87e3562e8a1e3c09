from itertools import combinations
from unittest.mock import patch

import numpy as np
import pyro
import pytest
import torch

from ppl_lda import DMR, LDA, SVI, Corpus, LabeledLDA, fit
from ppl_lda.engines import Problem, svi
from ppl_lda.kernels import compiled
from ppl_lda.ppl import MeanField, NaturalELBO, Parameters
from ppl_lda.runtime import chunks
from ppl_lda.updates import sample, start
from tests import oracles
from tests.edits import Edited, roundabout
from tests.oracles import ALPHA, ETA, TINY

LAMBDA = np.random.default_rng(0).uniform(0.5, 4, (3, 5))
ROUTES = {"fused": LDA(3, ALPHA, ETA), "exact": Edited(3, ALPHA, ETA, tokens=roundabout)}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("backend", "dtype", "rtol"),
    [("torch", torch.float64, 1e-10), ("torch", torch.float32, 1e-4), ("numba", torch.float32, 1e-4)],
)
def test_a_full_batch_step_is_the_coordinate_ascent_update(tiny, route, backend, dtype, rtol):
    problem, engine = Problem(ROUTES[route], tiny, backend=backend, dtype=dtype), SVI(init="random", step_size=1)
    with problem.isolated():
        state = engine.init(problem)
        state.params["lambda"].copy_(torch.tensor(LAMBDA))
        state = engine.step(problem, state)
    gamma, lambda_ = oracles.coordinate_ascent(TINY, ALPHA, ETA, LAMBDA)
    assert problem.route == route
    np.testing.assert_allclose(state.params["gamma"], gamma, rtol=rtol)
    np.testing.assert_allclose(state.params["lambda"], lambda_, rtol=rtol)


def test_minibatch_steps_follow_the_schedule(tiny):
    problem = Problem(ROUTES["fused"], tiny, dtype=torch.float64)
    engine, expected = SVI(batch_size=2, init="random", tau=3, kappa=0.6), LAMBDA
    for t, rows in enumerate(problem.random("order", 0).permutation(4).reshape(2, 2)):
        target = ETA + 2 * (oracles.coordinate_ascent(TINY[rows], ALPHA, ETA, expected)[1] - ETA)
        expected = expected + (3 + t) ** -0.6 * (target - expected)
    with problem.isolated():
        state = engine.init(problem)
        state.params["lambda"].copy_(torch.tensor(LAMBDA))
        np.testing.assert_allclose(engine.step(problem, state).params["lambda"], expected, rtol=1e-10)


@pytest.mark.parametrize("route", ROUTES)
def test_natural_gradients_of_minibatches_are_unbiased(tiny, route):
    def gradient(rows):
        with Parameters({"lambda": torch.tensor(LAMBDA)}, batch := tiny.batch(rows)) as served:
            NaturalELBO(MeanField()).loss_and_grads(ROUTES[route].model, ROUTES[route].guide, batch)
        return served.leaves["lambda"].grad

    for size in (1, 3):
        mean = np.mean([gradient(rows) for rows in combinations(range(4), size)], 0)
        np.testing.assert_allclose(mean, gradient(None), rtol=1e-10)


def test_the_torch_backend_takes_every_step_through_pyros_svi(bars, monkeypatch):
    steps, step = [], pyro.infer.SVI.step
    monkeypatch.setattr(pyro.infer.SVI, "step", lambda svi, batch: steps.append(len(batch.ids)) or step(svi, batch))
    fit(LDA(3), bars, SVI(2, batch_size=200, tol=0), backend="torch")
    assert steps == [167, 167, 166] * 2


def test_both_routes_and_both_backends_give_the_same_fit(bars):
    engine, corpus = SVI(3, batch_size=20, tol=0, init="random"), bars[:60]
    models = LDA(4, 1.0, 1.0), Edited(4, 1.0, 1.0, tokens=roundabout)
    fits = [fit(model, corpus, engine, backend=backend) for model in models for backend in ("torch", "numba")]
    assert [result.route for result in fits] == ["fused", "fused", "exact", "exact"]
    for result in fits[1:]:
        np.testing.assert_allclose(result.lambda_, fits[0].lambda_, rtol=1e-3)
        assert result.elbo == pytest.approx(fits[0].elbo, rel=1e-6)


@pytest.mark.parametrize("most_pairs", [300, 1000, 10**6])
@pytest.mark.parametrize(
    "model", [LDA(4, learn_alpha=True, learn_eta=True), LabeledLDA(), DMR(4, "x")], ids=["lda", "labeled", "dmr"]
)
def test_runs_of_minibatches_take_the_steps_of_single_ones(bars, monkeypatch, model, most_pairs):
    metadata = {"label": ["a", "b; c", "a; c"] * 20, "x": np.linspace(0, 1, 60)}
    corpus = Corpus.from_counts(bars.counts[:60], metadata=metadata)
    engine = SVI(2, batch_size=16, tol=0, init="random")
    monkeypatch.setattr(chunks, "_FUSED_PAIRS", most_pairs)
    with patch.object(compiled, "natural_steps", wraps=compiled.natural_steps) as kernel:
        in_runs = fit(model, corpus, engine)
    assert sum(len(call.args[1]) for call in kernel.call_args_list) == 8
    monkeypatch.setattr(svi, "step_through", lambda *_: False)
    singly = fit(model, corpus, engine)
    np.testing.assert_allclose(in_runs.lambda_, singly.lambda_, rtol=1e-3)
    np.testing.assert_allclose(in_runs.history["elbo"], singly.history["elbo"], rtol=1e-6)


def test_a_run_that_is_cut_short_leaves_the_last_pass_s_mixes(bars):
    problem = Problem(LDA(3, 1.0, 1.0), bars[:20])
    engine = SVI(batch_size=5, init="random")
    with problem.isolated():
        state = engine.step(problem, engine.init(problem))
        before = state.params["gamma"].clone()
        with patch.object(compiled, "natural_steps", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
            engine.step(problem, state)
    assert torch.equal(state.params["gamma"], before)


@pytest.mark.parametrize(("engine", "starts"), [(SVI(), 1), (SVI(batch_size=64, init="random", tau=1, kappa=0.51), 5)])
def test_the_bars_are_recovered(bars, engine, starts):
    # About half of all random starts end in a local optimum, which the ELBO ranks below the true one.
    fits = [fit(LDA(10, 1.0, 1.0), bars, engine, seed=seed) for seed in range(starts)]
    result = max(fits, key=lambda result: result.elbo)
    matched, _ = oracles.match(oracles.bars(), result.topic_word)
    top_five = np.sort(np.argsort(-result.topic_word[matched])[:, :5])
    np.testing.assert_array_equal(top_five, np.nonzero(oracles.bars())[1].reshape(10, 5))


def test_an_edited_prior_changes_the_fit_and_stays_fused(bars):
    seeded = Edited(10, 1.0, 1.0, priors=lambda alpha, eta, batch: (alpha, eta + 500 * torch.tensor(oracles.bars())))
    result = fit(seeded, bars)
    assert result.route == "fused" and result.eta.shape == (10, 25)
    assert oracles.match(oracles.bars(), result.topic_word)[0].tolist() == list(range(10))
    assert oracles.match(oracles.bars(), fit(LDA(10, 1.0, 1.0), bars).topic_word)[0].tolist() != list(range(10))


def test_a_prior_computed_from_parameters_is_learned_by_its_gradient():
    alpha = np.array([0.2, 0.4, 0.8])
    topics = np.kron(np.eye(3), np.ones(4)) / 4
    corpus = Corpus.from_counts(oracles.planted_corpus(topics, [100] * 600, alpha))
    model = Edited(3, eta=0.1, priors=lambda _, eta, batch: (pyro.param("log_alpha", torch.zeros(3)).exp(), eta))
    by_gradient = fit(model, corpus, SVI(60, batch_size=200, tol=0))
    by_newton = fit(LDA(3, 1.0, 0.1, learn_alpha=True), corpus, SVI(60, batch_size=200, tol=0))
    assert by_gradient.route == "fused"
    np.testing.assert_allclose(by_gradient.alpha, by_newton.alpha, rtol=0.05)


def test_it_stops_on_convergence_unless_tol_is_zero(bars):
    stopped, full = (fit(LDA(10, 1.0, 1.0), bars, SVI(30, tol=tol)) for tol in (1e-3, 0))
    assert stopped.run["converged"] and len(stopped.history) < 30
    assert not full.run["converged"] and len(full.history) == 30


def test_a_start_on_a_sample_stands_for_the_whole_corpus(bars, monkeypatch):
    monkeypatch.setattr(sample, "_BUDGET_BYTES", bars.counts.nnz * sample._FEWEST_PAIR_BYTES // 4)
    problem = Problem(LDA(10, 1.0, 1.0), bars)
    with problem.isolated():
        params, _ = start.begin(problem, "collapsed")
    assert (params["gamma"].sum(1) > 100).sum() == pytest.approx(125, abs=3)
    assert float(params["lambda"].sum()) == pytest.approx(bars.n_tokens + 250, rel=1e-4)


@pytest.mark.parametrize(
    "setting",
    [{"passes": 0}, {"batch_size": 1.5}, {"tol": -1}, {"init": "kmeans"}, {"tau": 0}, {"kappa": 0.5}, {"step_size": 2}],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        SVI(**setting)
