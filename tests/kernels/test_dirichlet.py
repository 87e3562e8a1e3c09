import numpy as np
import pytest
import torch
from scipy import special, stats
from torch.distributions import Dirichlet, kl_divergence

from ppl_lda.kernels import compiled, reference
from ppl_lda.kernels.layout import word_major
from ppl_lda.kernels.reference.dirichlet import expected_log_density, log_beta
from tests.kernels.problems import assert_close, make_problem

LAYOUTS = pytest.mark.parametrize("layout", [torch.Tensor.contiguous, word_major])


def sites(problem):
    return (problem.gamma, problem.alpha), (problem.lambda_, problem.eta)


def test_reference_expectations_match_scipy():
    a = np.array([0.3, 2.0, 7.5])
    log_x = reference.expected_log(torch.tensor(a))
    assert_close(log_x, [stats.beta(part, a.sum() - part).expect(np.log) for part in a], 1e-7)
    assert_close(expected_log_density(torch.tensor(a), log_x), -stats.dirichlet(a).entropy(), 1e-12)


def test_reference_kl_matches_torch(problem):
    for concentration, prior in sites(problem):
        expected = kl_divergence(Dirichlet(concentration), Dirichlet(prior)).sum()
        assert_close(reference.dirichlet_kl(concentration, prior), expected, 1e-10, 1e-9)


@pytest.mark.parametrize("shape", [(), (20,), (3, 1), (3, 20)])
@LAYOUTS
def test_a_prior_may_be_broadcast_along_either_axis(shape, layout):
    random = np.random.default_rng(0)
    concentration = layout(torch.tensor(random.uniform(0.1, 9, (3, 20))).float())
    prior = torch.tensor(random.uniform(0.1, 2, shape)).expand(3, 20)
    dense = prior.numpy().copy()
    assert_close(log_beta(prior), special.gammaln(dense).sum() - special.gammaln(dense.sum(1)).sum(), 1e-12)
    expected = reference.dirichlet_kl(concentration, torch.tensor(dense))
    assert_close(compiled.dirichlet_kl(concentration, prior), expected, 1e-8)


@LAYOUTS
def test_compiled_expected_log_matches_the_reference(problem, layout):
    for concentration, _ in sites(problem):
        actual = compiled.expected_log(layout(concentration.float()))
        assert_close(actual, reference.expected_log(concentration), 1e-6, 2e-6)


@LAYOUTS
def test_compiled_kl_matches_the_reference(problem, layout):
    for concentration, prior in sites(problem):
        actual = compiled.dirichlet_kl(layout(concentration.float()), prior)
        assert_close(actual, reference.dirichlet_kl(concentration, prior), 1e-8, 1e-6)


@LAYOUTS
def test_a_zero_lies_outside_the_support(layout):
    random = np.random.default_rng(0)
    support = torch.tensor(random.random((19, 40)) < 0.3)
    support[:, 0], support[:, 16:32] = True, False
    concentration, prior = (layout(torch.tensor(random.uniform(0.1, 9, (19, 40))) * support) for _ in range(2))
    concentration = concentration.float()
    log_x = compiled.expected_log(concentration)
    assert log_x[~support].isneginf().all()
    assert_close(log_x[support], reference.expected_log(concentration)[support], 1e-5, 2e-6)
    assert_close(compiled.dirichlet_kl(concentration, prior), reference.dirichlet_kl(concentration, prior), 1e-8)


def test_compiled_kernels_hold_on_a_vocabulary_of_50_000():
    problem = make_problem(17, "tiny priors", n_documents=4, n_words=50_000)
    topics = word_major(problem.lambda_.float())
    assert_close(compiled.expected_log(topics), reference.expected_log(problem.lambda_), 1e-6)
    assert_close(compiled.dirichlet_kl(topics, problem.eta), reference.dirichlet_kl(topics, problem.eta), 1e-8)
