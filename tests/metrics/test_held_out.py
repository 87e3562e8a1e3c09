from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from ppl_lda import LDA, Corpus, fit, held_out
from tests import oracles
from tests.edits import Edited, roundabout
from tests.oracles import ALPHA, TINY

TOPICS = np.random.default_rng(0).dirichlet([0.5] * 5, 3)
METHODS = pytest.mark.parametrize("method", ["completion", "left-to-right", "ais"])


def exact_log_probability(topics, counts, alpha):
    words, n_topics = np.repeat(np.arange(len(counts)), counts), len(topics)
    return logsumexp(
        [
            np.log(topics[z, words]).sum() + oracles.log_beta(alpha + np.bincount(z, minlength=n_topics))
            for z in product(range(n_topics), repeat=len(words))
        ]
    ) - oracles.log_beta(alpha)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("left-to-right", {"particles": 30}),
        ("left-to-right", {"particles": 30, "resample": False}),
        ("left-to-right", {"particles": 1, "resample": False, "select": False}),
        ("ais", {"particles": 20, "temperatures": 10}),
    ],
)
@settings(max_examples=4)
@given(st.integers(0, 2**32), st.sampled_from([(3, 5), (18, 3)]))
def test_the_estimates_of_a_probability_are_unbiased(method, options, seed, shape):
    (n_topics, length), random = shape, np.random.default_rng(seed)
    topics, alpha = random.dirichlet([2.0] * 6, n_topics), random.uniform(0.1, 1, n_topics) / n_topics**0.5
    counts = random.multinomial(length, [1 / 6] * 6)
    # The seed of a document comes from its columns, so copies of the topics give it many streams.
    documents, copies = np.kron(np.eye(300, dtype=int), counts), np.tile(topics, 300)
    logs = held_out(copies, documents, alpha, method, **options).log_likelihoods + length * np.log(300)
    ratios = np.exp(logs - exact_log_probability(topics, counts, alpha))
    assert abs(oracles.mean_z_scores(ratios - 1)) < oracles.z_limit(16)


@pytest.mark.parametrize(
    ("method", "options"),
    [("left-to-right", {}), ("left-to-right", {"resample": False}), ("ais", {"temperatures": 30})],
)
def test_many_particles_give_the_exact_answer(method, options):
    exact = [exact_log_probability(TOPICS, row, ALPHA / 3) if row.any() else 0 for row in TINY]
    runs = [held_out(TOPICS, TINY, ALPHA / 3, method, seed=seed, particles=3000, **options) for seed in range(20)]
    errors = np.array([run.log_likelihoods for run in runs]) - exact
    assert not errors[:, 1].any() and errors.std(0).max() < 0.05
    assert np.abs(oracles.mean_z_scores(errors[:, [0, 2, 3]])).max() < oracles.z_limit(3)


def test_the_published_left_to_right_is_exact_for_two_tokens_and_biased_after():
    def z_score(counts):
        runs = (
            held_out(TOPICS, [counts], 0.1, "left-to-right", seed=s, particles=3000, resample=False, select=False)
            for s in range(40)
        )
        return oracles.mean_z_scores(
            [run.log_likelihoods[0] - exact_log_probability(TOPICS, counts, np.full(3, 0.1)) for run in runs]
        )

    assert abs(z_score([1, 0, 0, 1, 0])) < oracles.z_limit() < abs(z_score([0, 0, 0, 0, 7]))


def test_completion_is_exact_where_the_mix_is_known():
    score = held_out(TOPICS, 25 * np.eye(5, dtype=int), 1e9 * ALPHA)
    np.testing.assert_allclose(score.log_likelihoods, score.tokens * np.log(ALPHA @ TOPICS / ALPHA.sum()), rtol=1e-6)


@METHODS
def test_uniform_topics_score_the_size_of_the_vocabulary(bars, method):
    assert held_out(np.ones((7, 25)), bars[:10], 0.3, method).perplexity == pytest.approx(25, rel=1e-12)


@METHODS
def test_repeating_the_test_set_or_adding_threads_changes_nothing(bars, method):
    once = held_out(oracles.bars(), bars[:4], 1.0, method, threads=1)
    tenfold = held_out(oracles.bars(), bars[[0, 1, 2, 3] * 10], 1.0, method, threads=2)
    assert tenfold.perplexity == pytest.approx(once.perplexity, rel=1e-14) and once.perplexity < 25
    assert tenfold.standard_error == pytest.approx(once.standard_error * np.sqrt(3 / 39))


@METHODS
def test_another_library_s_topics_are_matched_by_word_and_unknown_words_are_reported(method):
    counts, words = [[5, 0, 3], [1, 0, 8]], ["dog", "never", "cat"]
    score = held_out(counts, ["cat cat dog zebra never cat dog"], 0.5, method, vocabulary=words)
    same = held_out(np.divide(counts, 7), [[2, 0, 3]], 0.5, method)
    assert score.unknown_tokens == 2 and score.perplexity == pytest.approx(same.perplexity)


def test_a_result_scores_under_its_own_priors(bars):
    result = fit(LDA(10), bars[:100])
    ours, plain = (
        result.score(bars[100:110], "left-to-right"),
        held_out(result.topic_word, bars[100:110], result.alpha, "left-to-right"),
    )
    assert ours.perplexity == pytest.approx(plain.perplexity, rel=1e-4)
    with pytest.raises(ValueError, match="LDA's shape"):
        fit(Edited(3, tokens=roundabout), Corpus.from_counts(TINY)).score(TINY, "ais")


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((np.log(TOPICS), TINY, 1), {}, "not negative"),
        ((TOPICS.T, TINY, 1), {}, "columns"),
        ((TOPICS[0], TINY, 1), {}, "shape"),
        ((TOPICS, TINY, [1, 1]), {}, "alpha"),
        ((TOPICS, TINY, 1, "harmonic"), {}, "method"),
        ((TOPICS, TINY, 1), {"particles": 5}, "particles"),
        ((TOPICS, TINY, 1, "ais"), {"temperatures": 0}, "temperatures"),
        ((TOPICS, TINY, 1), {"vocabulary": ["a"]}, "vocabulary"),
        ((TOPICS, TINY[[1]], 1), {}, "nothing to score"),
    ],
)
def test_bad_input_is_named(arguments, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        held_out(*arguments, **options)
