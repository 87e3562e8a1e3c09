"""`pyro.infer.SVI` in a user's own loop is the definition of the SVI engine."""

import numpy as np
import pyro
import pytest
import torch

import ppl_lda as p
from ppl_lda.engines import Problem
from ppl_lda.ppl import isolated
from tests import oracles
from tests.edits import Edited, roundabout
from tests.oracles import ALPHA, ETA, TINY


def loop(model, **settings):
    elbo = p.NaturalELBO()
    return pyro.infer.SVI(model.model, model.guide, p.NaturalGradient(elbo, **settings), elbo)


def stored(name):
    return pyro.param(name).detach().numpy().copy()


@pytest.mark.parametrize("model", [p.LDA(3, ALPHA, ETA), Edited(3, ALPHA, ETA, tokens=roundabout)])
def test_a_step_returns_minus_the_elbo_and_is_coordinate_ascent(tiny, model):
    svi = loop(model)
    with isolated(0):
        svi.step(tiny.batch())
        before = stored("lambda")
        loss = svi.step(tiny.batch())
    gamma, lambda_ = oracles.coordinate_ascent(TINY, ALPHA, ETA, before)
    assert loss == pytest.approx(-sum(oracles.seven_terms(TINY, ALPHA, ETA, gamma, before).values()), rel=1e-9)
    np.testing.assert_allclose(stored("gamma"), gamma, rtol=1e-8)
    np.testing.assert_allclose(stored("lambda"), lambda_, rtol=1e-8)


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_the_engine_takes_the_loop_s_steps(bars, backend):
    model, corpus, starts = p.LDA(4, 1.0, 1.0), bars[:60], []

    class Watched(p.SVI):
        def init(self, problem):
            state = super().init(problem)
            starts.append(state.params["lambda"].double())
            return state

    passes = []
    engine = Watched(2, batch_size=20, tol=0, init="random")
    p.fit(
        model, corpus, engine, backend=backend, callback=lambda run: passes.append(run.state.params["lambda"].clone())
    )
    pyro.param("lambda", starts[0], torch.distributions.constraints.positive)
    svi = loop(model, rate=lambda t: (10 + t) ** -0.7)
    for at, expected in enumerate(passes):
        for rows in Problem(model, corpus).random("order", at).permutation(60).reshape(3, 20):
            svi.step(corpus.batch(rows))
        np.testing.assert_allclose(stored("lambda"), expected, rtol=1e-3)


def test_the_loop_learns_a_prior_too():
    topics = np.kron(np.eye(3), np.ones(4)) / 4
    corpus, model = (
        p.Corpus.from_counts(oracles.planted_corpus(topics, [50] * 100, 0.5)),
        p.LDA(3, 0.1, 0.1, "symmetric"),
    )
    expected = p.fit(model, corpus, p.VariationalEM(tol=1e-6))
    pyro.param("lambda", torch.tensor(expected.lambda_), torch.distributions.constraints.positive)
    svi = loop(model)
    with isolated(0):
        losses = [svi.step(corpus.batch(distinct=True)) for _ in range(100)]
    assert stored("alpha")[0] == pytest.approx(expected.alpha[0], rel=0.1)
    assert -losses[-1] == pytest.approx(expected.elbo, rel=1e-3)
