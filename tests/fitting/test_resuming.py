"""A checkpoint belongs to one model, as traced and with its arguments, and goes on to any number of passes."""

import numpy as np
import pyro
import pytest
import torch

import ppl_lda as p
from tests.edits import Edited, story

CORPUS = p.LDA(3, 0.3, 0.1).simulate(80, 20, 15, metadata={"x": np.linspace(0, 1, 80)}).corpus
LEARNED = p.LDA(3, learn_alpha=True)


def assert_same(found, expected):
    for name in ("topic_word", "doc_topic", "params", "draws", "run"):
        np.testing.assert_equal(getattr(found, name), getattr(expected, name))
    assert found.history.drop(columns="seconds").equals(expected.history.drop(columns="seconds"))


@pytest.mark.parametrize(
    ("model", "first", "second", "passes_left"),
    [
        (LEARNED, p.Gibbs(40, burn_in=20), p.Gibbs(80, burn_in=20), 40),
        (LEARNED, p.Gibbs(45, burn_in=20), p.Gibbs(73, burn_in=20), 28),
        (LEARNED, p.Gibbs(30), p.Gibbs(70), 40),
        (LEARNED, p.Gibbs(12, 2, 2), p.Gibbs(30, 2, 2), 30),
        (p.DMR(3, "x"), p.Gibbs(45, burn_in=20), p.Gibbs(75, burn_in=20), 30),
        (LEARNED, p.CVB0(25, tol=0), p.CVB0(42, tol=0), 17),
        (LEARNED, p.CVB0(5, tol=0), p.CVB0(22, tol=0), 22),
        (LEARNED, p.SVI(2, 20, tol=0), p.SVI(4, 20, tol=0), 2),
        (LEARNED, p.VariationalEM(2, tol=0), p.VariationalEM(4, tol=0), 2),
    ],
)
def test_a_finished_fit_goes_on_as_an_unbroken_one(tmp_path, model, first, second, passes_left):
    passes = []
    p.fit(model, CORPUS, first, checkpoint=tmp_path / "c")
    resumed = p.fit(model, CORPUS, second, checkpoint=tmp_path / "c", callback=passes.append)
    assert_same(resumed, p.fit(model, CORPUS, second))
    assert len(passes) == passes_left


def test_a_burn_in_that_has_already_passed_is_named_and_the_same_one_works(tmp_path):
    p.fit(LEARNED, CORPUS, p.Gibbs(40), checkpoint=tmp_path / "c")
    with pytest.raises(ValueError, match=r"another engine \(burn_in=20\)"):
        p.fit(LEARNED, CORPUS, p.Gibbs(50), checkpoint=tmp_path / "c")
    assert len(p.fit(LEARNED, CORPUS, p.Gibbs(50, burn_in=20), checkpoint=tmp_path / "c").history) == 50


@pytest.mark.parametrize("engine", [lambda n: p.Gibbs(n, 1, 1), lambda n: p.SVI(n, tol=0)], ids=["gibbs", "svi"])
def test_fewer_passes_than_were_run_is_said(tmp_path, engine):
    p.fit(p.LDA(3), CORPUS, engine(5), checkpoint=tmp_path / "c")
    with pytest.warns(UserWarning, match="has run 5 passes, more than the 3"):
        assert len(p.fit(p.LDA(3), CORPUS, engine(3), checkpoint=tmp_path / "c").history) == 5


class Own(p.LDA):
    def __init__(self, smoothing=0.1, weights=None):
        super().__init__(3)
        self.smoothing, self.weights = smoothing, weights

    def priors(self, batch):
        alpha, eta = super().priors(batch)
        alpha = alpha if self.weights is None else alpha * self.weights[batch.ids, None]
        return alpha, torch.full_like(eta, self.smoothing)


def edited_afterwards():
    model = Own()
    model.smoothing = 0.101
    return model


def shrunk(strength):
    def after(theta, beta, batch):
        pyro.factor("shrinkage", -strength * pyro.param("x", torch.zeros(2)).square().sum())

    return Edited(3, after=after)


def shifted(by):
    def tokens(theta, beta, batch):
        pyro.sample("w", p.Choice(beta, (pyro.sample("z", p.Choice(theta, batch.document)) + by) % 3), obs=batch.word)

    return Edited(3, tokens=tokens)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (Own(0.1), Own(50), "smoothing=0.1"),
        (Own(weights=torch.ones(80)), Own(weights=1.0 + (torch.arange(80) == 79)), "weights="),
        (Own(), edited_afterwards(), "site 'beta'"),
        (shrunk(1), shrunk(2), "site 'shrinkage'"),
        (shifted(1), shifted(2), "site 'w'"),
        (Edited(3, tokens=story), shrunk(1), "after=None"),
    ],
)
def test_another_model_of_the_same_class_is_refused_by_the_difference(tmp_path, first, second, cause):
    done = p.fit(first, CORPUS, p.SVI(1), checkpoint=tmp_path / "c")
    with pytest.raises(ValueError, match=f"another model.*{cause}"):
        p.fit(second, CORPUS, p.SVI(1), checkpoint=tmp_path / "c")
    assert_same(p.fit(first, CORPUS, p.SVI(1), checkpoint=tmp_path / "c", callback=pytest.fail), done)


def test_the_same_arguments_in_another_spelling_resume(tmp_path):
    done = p.fit(Own(), CORPUS, p.SVI(1), checkpoint=tmp_path / "c")
    assert_same(p.fit(Own(smoothing=0.1), CORPUS, p.SVI(1), checkpoint=tmp_path / "c", callback=pytest.fail), done)


class Idle(p.Engine):
    def __init__(self, n, rate):
        self.passes = n

    def init(self, problem):
        return p.State(problem.start())

    def step(self, problem, state):
        return state


def test_an_engine_s_own_arguments_count_too_but_for_its_passes(tmp_path):
    p.fit(p.LDA(3), CORPUS, Idle(2, 0.5), checkpoint=tmp_path / "c")
    with pytest.raises(ValueError, match=r"another engine \(rate=0.5\)"):
        p.fit(p.LDA(3), CORPUS, Idle(2, 0.1), checkpoint=tmp_path / "c")
    assert len(p.fit(p.LDA(3), CORPUS, Idle(3, 0.5), checkpoint=tmp_path / "c").history) == 3
