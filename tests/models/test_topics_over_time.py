"""Topics over time: planted densities, and stamps of every kind."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_lda as p
from tests import oracles

ENGINES = {"SVI": p.SVI(6), "VariationalEM": p.VariationalEM(6), "Gibbs": p.Gibbs(200), "CVB0": p.CVB0(150, 0)}
TOPICS = 0.97 * np.kron(np.eye(3), np.ones(5)) / 5 + 0.03 / 15
SHAPES = {"time_a": np.array([2.0, 6, 8]), "time_b": np.array([8.0, 6, 2])}
YEARS = np.arange(2000, 2012)
EARLY, LATE = ["wire", "news"] * 4, ["web", "news"] * 4


def fit_to(stamps):
    corpus = p.Corpus.from_tokens([EARLY] * 6 + [LATE] * 6, metadata={"When": stamps})
    return p.fit(p.TopicsOverTime(2, "when"), corpus, p.VariationalEM(3))


@pytest.fixture(scope="module")
def by_year():
    return fit_to(YEARS)


@pytest.mark.parametrize("engine", ENGINES)
def test_planted_densities_are_recovered(engine):
    # A simulated document takes one token's stamp, which is every token's own only if they share a topic.
    model = p.TopicsOverTime(3, "year", alpha=0.001, eta=0.1)
    corpus, _ = model.simulate(450, 15, 8, given={"beta": TOPICS, **SHAPES})
    result = p.fit(p.TopicsOverTime(3, "year", alpha=0.05, eta=0.1), corpus, ENGINES[engine])
    order, distances = oracles.match(TOPICS, result.topic_word)
    assert distances.max() < 0.08
    # With 150 stamps a topic, these quantiles have standard errors of at most 0.02.
    truth = stats.beta(*SHAPES.values()).ppf([[0.1], [0.5], [0.9]]).T
    np.testing.assert_allclose(result.topic_times(0.8).iloc[order], truth, atol=0.06)


def test_one_graph_serves_every_batch(by_year):
    assert p.explain(by_year.model, by_year.corpus).graph.branch is None


def test_a_density_is_per_unit_of_the_column(by_year):
    grid = np.linspace(1999, 2012, 1301)
    np.testing.assert_allclose(by_year.time_density(grid).sum() * 0.01, 1, atol=0.01)
    np.testing.assert_allclose(by_year.time_density().index[[0, -1]], [2000, 2011])


def test_a_new_document_s_stamp_decides_between_topics_that_share_its_words(by_year):
    early, late = by_year.topic_times()["median"].argsort()
    stamped = by_year.transform([["news"]] * 3, metadata={"when": [2000, 2011, None]})
    assert stamped[0, early] > 0.85 and stamped[1, late] > 0.85
    np.testing.assert_allclose(by_year.transform([["news"]])[0], stamped[2], rtol=1e-5)
    unstamped = by_year.transform([LATE])
    gamma, _ = oracles.coordinate_ascent(
        by_year.align([LATE])[0].counts.toarray(), by_year.alpha, by_year.eta, by_year.lambda_.astype(float)
    )
    np.testing.assert_allclose(unstamped, gamma / gamma.sum(), atol=1e-3)


def test_a_stamp_outside_the_training_range_counts_as_the_nearer_end(by_year):
    with pytest.warns(UserWarning, match="2 of 2 times in 'when' lie outside the training range"):
        outside = by_year.transform([["news"]] * 2, metadata={"when": [1900, 2050]})
    np.testing.assert_allclose(outside, by_year.transform([["news"]] * 2, metadata={"when": [2000, 2011]}))


def test_dates_are_read_as_numbers_are_and_come_back_as_dates(by_year):
    by_day = fit_to([f"2024-03-{day:02}" for day in range(1, 13)])
    np.testing.assert_allclose(by_day.params["time_a"], by_year.params["time_a"], rtol=1e-4)
    days = (by_day.topic_times() - pd.Timestamp("2024-03-01")) / pd.Timedelta(days=1)
    np.testing.assert_allclose(days, by_year.topic_times() - 2000, atol=1e-3)
    np.testing.assert_allclose(by_day.time_density(["2024-03-03"]), by_year.time_density([2002]), rtol=1e-3)
    drawn = by_day.model.simulate(3, 3, [2, 0, 2]).corpus.metadata["when"]
    assert drawn.isna().tolist() == [False, True, False] and drawn.dtype.kind == "M"
    with pytest.raises(ValueError, match="holds numbers, but the model was fitted to dates"):
        by_day.transform([LATE], metadata={"when": [2024]})


def test_a_topic_with_one_stamp_is_no_narrower_than_the_gap():
    result = fit_to([2000] * 5 + [None] + [2001] * 6)
    times = result.topic_times()
    assert np.isfinite(result.elbo) and (times["high"] - times["low"]).min() > 0.5


@pytest.mark.parametrize(
    ("stamps", "message"),
    [([2000] * 12, "two different times"), ([None] * 12, "two different times"), (["soon"] * 12, "'soon'")],
)
def test_a_column_that_gives_no_range_of_times_is_refused(stamps, message):
    with pytest.raises(ValueError, match=message):
        fit_to(stamps)
