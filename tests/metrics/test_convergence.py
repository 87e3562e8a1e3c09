import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import beta

from ppl_lda import LDA, Corpus, Gibbs, VariationalEM, align_topics, diagnose, fit, stability, to_arviz
from tests import oracles


@given(st.permutations(range(10)))
def test_alignment_undoes_a_permutation(order):
    alignment = align_topics(oracles.bars()[order], oracles.bars())
    assert alignment.second.tolist() == order and alignment.distances.max() < 1e-7


def test_alignment_minimises_the_total_where_greed_would_not():
    def topics(*angles):
        return np.c_[np.cos(angles), np.sin(angles)] ** 2

    alignment = align_topics(topics(0.5, 0.1), topics(0.4, 0.8))
    assert alignment.second.tolist() == [1, 0]
    np.testing.assert_allclose(alignment.distances, np.sqrt(1 - np.cos(0.3)))


def test_results_are_aligned_by_word(texts):
    corpus = Corpus.from_texts(texts)
    backwards = Corpus.from_counts(corpus.counts[:, ::-1], corpus.vocabulary[::-1])
    fits = [fit(LDA(3, 0.1, 0.1), each, seed=seed) for seed, each in enumerate([corpus, backwards, corpus])]
    assert stability(fits) > 0.99 and stability([np.eye(4)[:2], np.eye(4)[2:]]) == 0


@pytest.fixture(scope="module")
def chains():
    topics = np.kron(np.eye(3), np.ones(4)) * 0.24 + 0.04 / 12
    counts = np.vstack([oracles.planted_corpus(topics[[k]], [30] * n, 1.0, k) for k, n in enumerate((15, 20, 25))])
    return fit(LDA(3, 0.5, 0.5), Corpus.from_counts(counts), Gibbs(1200, 200, 5, chains=4))


def test_chains_that_differ_only_in_topic_numbers_agree(chains):
    assert len({tuple(own[-1].argsort()) for own in chains.draws["topic_tokens"]}) > 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        table = diagnose(chains)
    assert len(table) == 4 and table["r_hat"].max() < 1.05 and table["ess"].min() > 100
    shares = to_arviz(chains).posterior["topic_share"]
    assert shares.sizes == {"chain": 4, "draw": 200, "topic": 3}
    np.testing.assert_allclose(shares.mean("draw"), [chains.topic_sizes] * 4, atol=0.02)


def test_chains_that_disagree_get_a_plain_warning(chains):
    apart = chains.draws | {"log_joint": chains.draws["log_joint"] + [[0], [0], [0], [-200]]}
    with pytest.warns(UserWarning, match="The chains disagree.* log_joint"):
        diagnose(replace(chains, draws=apart))


def test_diagnostics_need_chains(tiny):
    with pytest.raises(ValueError, match="no draws"):
        diagnose(fit(LDA(2), tiny))
    with pytest.raises(ValueError, match="chains=4"):
        diagnose(fit(LDA(2), tiny, Gibbs(100)))


def test_variational_intervals_are_the_guide_s_quantiles(tiny):
    result = fit(LDA(3, 0.5, 0.5), tiny)
    for site, table in (("theta", result.gamma), ("beta", result.lambda_)):
        expected = beta.interval(0.8, table, table.sum(1, keepdims=True) - table)
        np.testing.assert_allclose(result.intervals(site, 0.8), expected, rtol=1e-4)
    assert result.intervals(rows=2)[0].shape == (3,) and np.equal(fit(LDA(1), tiny).intervals(), 1).all()
    with pytest.raises(ValueError, match="point"):
        fit(LDA(2), tiny, VariationalEM(smoothed=False)).intervals("beta")


def test_a_sampler_s_intervals_are_the_exact_posterior_s_quantiles():
    """The first document has one token, so its mix is a mixture of two Betas, which no single one matches."""
    counts, alpha, eta = np.array([[1, 0], [2, 3]]), np.array([0.2, 0.5]), np.array([0.4, 0.8])
    posterior = softmax(oracles.enumerate_joint(counts, alpha, eta))
    a = np.array([oracles.tally(counts, np.array(z), 2)[0][0, 0] for z in np.ndindex(*[2] * 6)]) + alpha[0]
    fits = (fit(LDA(2, alpha, eta), Corpus.from_counts(counts), Gibbs(420, 20, 1), seed=seed) for seed in range(15))
    ends = np.array([np.array(result.intervals(level=0.5))[:, 0, 0] for result in fits])
    errors = beta.cdf(ends[..., None], a, 1.7 - a) @ posterior - [0.25, 0.75]
    assert np.abs(oracles.mean_z_scores(errors)).max() < oracles.z_limit(2) and np.std(errors) < 0.05


def test_a_sampler_s_intervals_cover_rare_words():
    """One Beta for each entry would leave 14% of the true probabilities below their intervals."""
    model = LDA(5, 0.5, 0.05)
    corpus, truth = model.simulate(150, 400, 60)
    result = fit(model, corpus, Gibbs(1000, 200, 4))
    low, high = (end[align_topics(truth["beta"], result).second] for end in result.intervals("beta", 0.9))
    for is_missed in (truth["beta"] < low, truth["beta"] > high):
        assert oracles.binomial_p_value(is_missed.sum(), is_missed.size, 0.05) > oracles.FALSE_ALARM
    np.testing.assert_allclose(result.intervals("beta", rows=2), np.array(result.intervals("beta"))[:, 2])
