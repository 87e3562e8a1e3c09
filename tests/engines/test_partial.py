"""The partially collapsed sampler is parallel, and yet exact on corpora where the parallel scan is not."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import beta, kstest

from ppl_lda import LDA, AuthorTopic, Corpus, Gibbs, LabeledLDA, fit
from ppl_lda.kernels import compiled, reference, use_threads
from ppl_lda.ppl import isolated
from tests import oracles
from tests.kernels.problems import KINDS, assert_recounts, make_problem

CASES = {
    "two topics": (np.array([[2, 1, 0], [0, 0, 0], [0, 1, 1]]), np.array([0.4, 1.5]), np.array([0.3, 0.6, 1.0])),
    "more than a vector": (np.array([[1, 0], [1, 0]]), np.geomspace(0.05, 2, 20), np.array([0.5, 1.0])),
}
BACKENDS = pytest.mark.parametrize("backend", [reference, compiled], ids=["torch", "numba"])
ON_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def posterior_p_value(case, scan="partial", **how):
    (counts, alpha, eta), engine = CASES[case], Gibbs(60, 59, chains=10_000, scan=scan, keep_assignments=True)
    z = fit(LDA(len(alpha), alpha, eta), Corpus.from_counts(counts), engine, **how).assignments[:, 0]
    posterior = softmax(oracles.enumerate_joint(counts, alpha, eta))
    return oracles.frequency_p_value(oracles.state_numbers(z, len(alpha)), posterior)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("backend", ["torch", "numba", pytest.param("triton", marks=ON_GPU)])
def test_it_matches_the_exact_posterior(case, backend):
    assert (
        posterior_p_value(case, backend=backend, device="cuda" if backend == "triton" else None) > oracles.FALSE_ALARM
    )


def test_stale_counts_fail_the_same_test():
    assert posterior_p_value("two topics", "parallel", backend="torch") < oracles.FALSE_ALARM**2


def test_the_topics_mean_in_place_of_a_draw_fails_it_too(monkeypatch):
    def mean(state, dtype):
        return ((state.n_wk + state.eta) / (state.n_k + state.eta_total)[:, None]).to(dtype)

    monkeypatch.setattr(compiled, "draw_topics", mean)
    assert posterior_p_value("two topics") < oracles.FALSE_ALARM**2


@BACKENDS
def test_the_topics_are_drawn_from_their_dirichlet(backend):
    problem = make_problem(1, n_documents=3, n_words=6)
    state, a = problem.hard_counts(chains=5000), problem.counts.sum(0) + 0.5
    state.set_priors(problem.alpha, torch.full((6, 1), 0.5))
    with isolated(0):
        drawn = backend.draw_topics(state, torch.float32)[..., 0].T
    for column, own in zip(drawn, a, strict=True):
        assert kstest(column, beta(own, a.sum() - own).cdf).pvalue > oracles.FALSE_ALARM / len(a)


@pytest.mark.parametrize("n_topics", [1, 17, 500])
@pytest.mark.parametrize("kind", KINDS)
def test_the_counts_stay_a_recount_on_any_threads(n_topics, kind):
    problem = make_problem(n_topics, kind)
    states = [problem.hard_counts() for _ in range(2)]
    for threads, state in enumerate(states, 1):
        with isolated(0), use_threads(threads):
            for _ in range(3):
                compiled.document_scan(state, compiled.draw_topics(state, torch.float32), torch.rand(state.z.shape))
                state.pool()
    assert torch.equal(states[0].z, states[1].z)
    assert_recounts(state, problem.counts)


@BACKENDS
@pytest.mark.parametrize("uniform", [0, np.nextafter(np.float32(1), 0)])
def test_uniforms_at_the_ends_give_a_valid_topic(backend, uniform):
    state = (problem := make_problem(17, "tiny priors")).hard_counts()
    with isolated(0):
        backend.document_scan(
            state, backend.draw_topics(state, torch.float32), torch.full(state.z.shape, float(uniform))
        )
    state.pool()
    assert_recounts(state, problem.counts)


@pytest.mark.parametrize("backend", ["torch", "numba"])
def test_a_document_keeps_to_its_labels(tiny, backend):
    corpus = tiny.with_metadata({"label": ["a", "a", "b; c", "c"]})
    z = fit(LabeledLDA(), corpus, Gibbs(20, 0, 1, 50, "partial", True), backend=backend).assignments
    assert [set(own.flat) for own in np.split(z, [6, 12], -1)] == [{0}, {1, 2}, {2}]


def test_it_finds_the_bars(bars):
    result = fit(LDA(10, 1.0, 1.0), bars, Gibbs(500, scan="partial"))
    assert oracles.match(oracles.bars(), result.topic_word)[1].max() < 0.15


def test_tokens_of_another_shape_are_refused(tiny):
    with pytest.raises(ValueError, match="scan='partial' needs tokens of LDA's shape"):
        fit(AuthorTopic(2), tiny.with_metadata({"author": list("abab")}), Gibbs(scan="partial"))
