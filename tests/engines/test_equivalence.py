"""The engines answer the same question."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from ppl_lda import CVB0, LDA, SVI, Corpus, Gibbs, VariationalEM, fit
from ppl_lda.engines import Problem
from ppl_lda.updates import start
from tests import oracles


@pytest.mark.parametrize("engine", [SVI(10, 2), VariationalEM(30, init="random"), CVB0(10)], ids=repr)
@settings(max_examples=15)
@given(st.integers(0, 2**31))
def test_the_elbo_never_exceeds_the_exact_evidence(engine, seed):
    random = np.random.default_rng(seed)
    counts, priors = random.multinomial(6, [1 / 9] * 9).reshape(3, 3), [random.gamma(1, 2, n) + 0.01 for n in (2, 3)]
    result = fit(LDA(2, *priors), Corpus.from_counts(counts), engine, seed=seed)
    assert max(result.elbo, *result.history["elbo"]) < logsumexp(oracles.enumerate_joint(counts, *priors))


@pytest.mark.parametrize("engine", [SVI(), VariationalEM(), CVB0(), Gibbs(2)], ids=repr)
def test_with_one_topic_every_objective_is_the_exact_evidence(tiny, engine):
    result = fit(LDA(1, 0.5, oracles.ETA), tiny, engine)
    evidence = oracles.log_beta(oracles.TINY.sum(0) + oracles.ETA) - oracles.log_beta(oracles.ETA)
    assert result.history[engine.objective].iloc[-1] == pytest.approx(evidence, rel=1e-5)


@pytest.mark.parametrize("backend", ["torch", "numba"])
def test_all_engines_find_the_same_planted_topics(backend):
    corpus, truth = LDA(5, 0.2, 0.1).simulate(300, 100, 60)
    engines = [SVI(), VariationalEM(), VariationalEM(smoothed=False), CVB0(), Gibbs(200), Gibbs(200, scan="parallel")]
    fits = [fit(LDA(5, 0.2, 0.1), corpus, engine, backend=backend) for engine in engines]
    # No engine can do better than the frequencies under the true assignments.
    seen = np.histogram2d(truth["z"], truth["w"], (np.arange(6), np.arange(101)))[0]
    floor = oracles.match(truth["beta"], seen / seen.sum(1, keepdims=True))[1].max()
    aligned = []
    for result in fits:
        order, distances = oracles.match(truth["beta"], result.topic_word)
        assert distances.max() < 2 * floor
        aligned.append((result.topic_word[order], result.doc_topic[:, order]))
    for first, second in combinations(aligned, 2):
        assert all(np.abs(a - b).sum(1).mean() / 2 < floor for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize(("starts", "sweeps"), [(1, 100), (16, 30)])
def test_the_collapsed_start_is_the_cvb0_engine(bars, starts, sweeps):
    problem = Problem(LDA(10, 1.0, 1.0), bars)
    problem.starts = starts
    with problem.isolated():
        params, _ = start.begin(problem, "collapsed")
    engine = CVB0(sweeps, tol=0)
    np.testing.assert_array_equal(params["lambda"], fit(problem.model, bars, engine, starts=starts).lambda_)


def test_cvb0_stops_once_its_tokens_settle(bars):
    result = fit(LDA(10, 1.0, 1.0), bars, CVB0(1000))
    assert result.run["converged"] and oracles.match(oracles.bars(), result.topic_word)[1].max() < 0.15
