"""STM and DynamicTopics: what was planted is found, and a covariate that cannot serve is named."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import ppl_lda as p
from tests import oracles

TOPICS = 0.97 * np.kron(np.eye(4), np.ones(5)) / 5 + 0.03 / 20
ENGINES = pytest.mark.parametrize("engine", [p.SVI(), p.VariationalEM(), p.Gibbs(200)], ids=["SVI", "EM", "Gibbs"])
SIDES = {"side": ["left", "right"] * 200}


def matched(result, topics):
    order, distances = oracles.match(topics, result.topic_word)
    assert distances.max() < 0.08
    return order


@ENGINES
@pytest.mark.quick_cases(2)
def test_a_correlation_of_nine_tenths_is_found(engine):
    """Six topics, so that centring the logits leaves the correlation near what was planted."""
    topics = np.random.default_rng(1).dirichlet(np.full(300, 0.05), 6)
    covariance = np.eye(6)
    covariance[:2, :2] = [[4, 3.6], [3.6, 4]]
    root = np.linalg.cholesky(covariance).astype("f4")
    corpus, truth = p.CTM(6).simulate(1000, 300, 150, given={"beta": topics, "root": root})
    result = p.fit(p.CTM(6), corpus, engine)
    order = matched(result, topics)
    planted = np.corrcoef((truth["x"] - truth["x"].mean(1, keepdims=True)).T)
    assert planted[0, 1] > 0.75
    np.testing.assert_allclose(result.correlations()[np.ix_(order, order)], planted, atol=0.1)


@ENGINES
@pytest.mark.quick_cases(1)
def test_prevalence_coefficients_are_found(engine):
    coefficients = np.array([[0.8, -0.8, 0, 0]], "f4")
    given = {"beta": TOPICS, "coefficients": coefficients, "root": np.eye(4, dtype="f4")}
    model = p.STM(4, "side")
    result = p.fit(model, model.simulate(400, 20, 80, metadata=SIDES, given=given).corpus, engine)
    found = result.params["coefficients"][:, matched(result, TOPICS)]
    np.testing.assert_allclose(found - found.mean(), coefficients, atol=0.2)


@ENGINES
@pytest.mark.quick_cases(1)
def test_content_effects_are_found(engine):
    by_both = np.zeros((2, 4, 20), "f4")
    by_both[0, 0, 0] = by_both[1, 0, 1] = 1.2
    given = {"by_topic": np.log(TOPICS, dtype="f4"), "by_level": 0 * by_both[:, :1], "by_both": by_both}
    model = p.STM(4, content="side")
    result = p.fit(model, model.simulate(400, 20, 80, metadata=SIDES, given=given).corpus, engine)
    planted = softmax(np.log(TOPICS) + by_both, -1)
    order = matched(result, planted.mean(0))
    found = result.content_topics().to_numpy().reshape(2, 4, 20)[:, order]
    assert np.abs(found - planted).max() < 0.04
    assert [result.content_words(1)[side, order[0]] for side in ("left", "right")] == [["0"], ["1"]]


@ENGINES
@pytest.mark.quick_cases(1)
def test_drifting_topics_are_followed(engine):
    model = p.DynamicTopics(4, "year", drift=1.5, alpha=0.3)
    years = {"year": 2000 + np.arange(600) % 6}
    corpus, truth = model.simulate(600, 20, 80, metadata=years, given={"centre": np.log(TOPICS, dtype="f4") / 2})
    planted = softmax(np.log(TOPICS) + np.tensordot(model.prepared(corpus).waves().numpy(), truth["amplitudes"], 1), -1)
    result = p.fit(model, corpus, engine)
    by_period = result.topics_by_period()
    found = by_period.to_numpy().reshape(6, 4, 20)[:, matched(result, planted.mean(0))]
    assert np.abs(found - planted).sum() < 0.3 * np.abs(planted.mean(0) - planted).sum()
    np.testing.assert_allclose(by_period.index.levels[0], range(2000, 2006))
    assert result.words_by_period(3).map(len).eq(3).all()


def test_the_waves_make_a_random_walk():
    corpus = p.Corpus.from_counts(np.ones((7, 3), int), metadata={"day": pd.date_range("2020-01-01", periods=7)})
    steps = p.DynamicTopics(2, "day", drift=3).prepared(corpus).waves().diff(dim=0).numpy()
    np.testing.assert_allclose(steps @ steps.T, np.eye(6) * 3**2 / 6, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "cells", "words"),
    [
        (p.STM(2, content="group"), ["a", "a", "a", "a"], "'group' must have from 2"),
        (p.STM(2, content="group"), ["a", None, "b", "a"], "'group' is missing for document 1"),
        (p.STM(2, content="other"), ["a", "b", "b", "a"], "no column 'other'"),
        (p.DynamicTopics(2, "group"), [1, 1, 1, 1], "'group' must hold at least two"),
        (p.DynamicTopics(2, "group"), [1, 2, None, 3], "'group' is missing for document 2"),
    ],
)
def test_a_column_that_cannot_serve_is_named(tiny, model, cells, words):
    with pytest.raises(ValueError, match=words):
        p.fit(model, tiny.with_metadata({"group": cells}))


def test_new_documents_need_a_known_level_or_none(tiny):
    result = p.fit(p.STM(2, content="group"), tiny.with_metadata({"group": [1, 2, 2, 1]}), p.SVI(2))
    np.testing.assert_allclose(result.transform(tiny[:1], metadata={"group": [1.0]}), result.doc_topic[:1], atol=0.02)
    with pytest.raises(ValueError, match="'group' has the level '3'"):
        result.transform(tiny[:1], metadata={"group": [3]})
    with pytest.warns(UserWarning, match="no 'group', so they get the average"):
        assert result.transform(tiny[:1]).sum() == pytest.approx(1)
