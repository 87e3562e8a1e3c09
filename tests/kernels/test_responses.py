import numpy as np
import pytest
import torch

from ppl_lda.kernels import compiled, reference
from ppl_lda.kernels.quadratic import Quadratic
from tests.kernels.problems import assert_close, make_problem, rounded

CASES = pytest.mark.parametrize(
    ("n_topics", "kind", "rank"), [(3, "plain", 1), (1, "plain", 1), (17, "free priors", 2), (50, "tiny priors", 0)]
)


def responses(problem, rank, strength=4.0):
    """Concave ones, of the shares."""
    random = np.random.default_rng(0)
    n_documents, n_topics = problem.gamma.shape
    curvature = -strength * random.uniform(0, 1, (n_documents, rank))
    direction = random.normal(size=(n_documents, rank, n_topics))
    return Quadratic(*map(rounded, (random.normal(0, 2, (n_documents, n_topics)), curvature, direction)))


def tables(problem, dtype):
    return [table.to(dtype) for table in (problem.log_topics, problem.alpha, problem.gamma)]


def of_counts(problem, response):
    return response.of_counts(problem.pairs.lengths.clamp(min=1).double())


@CASES
@pytest.mark.parametrize("holds_gamma", [False, True])
def test_the_compiled_e_step_for_a_mean_is_the_reference(n_topics, kind, rank, holds_gamma):
    problem = make_problem(n_topics, kind)
    found = []
    for backend, dtype in ((compiled, torch.float32), (reference, torch.float64)):
        log_topics, alpha, gamma = tables(problem, dtype)
        response = of_counts(problem, responses(problem, rank))
        found.append(
            backend.mean_e_step(problem.pairs, log_topics, None if holds_gamma else alpha, gamma, response, 3, 0)
        )
    for ours, expected in zip(*found, strict=True):
        assert_close(ours, expected, 1e-3, 1e-4)


@CASES
def test_the_compiled_e_step_for_a_mix_is_the_reference(n_topics, kind, rank):
    problem = make_problem(n_topics, kind)
    response = responses(problem, rank)
    ours = compiled.mix_e_step(problem.pairs, *tables(problem, torch.float32), response, 3, 0)
    assert_close(ours, reference.mix_e_step(problem.pairs, *tables(problem, torch.float64), response, 3, 0), 1e-3, 1e-4)


@CASES
def test_the_compiled_cvb0_sweep_is_the_reference(n_topics, kind, rank):
    problem = make_problem(n_topics, kind)
    response = of_counts(problem, responses(problem, rank))
    steps = torch.linspace(0.5, 1, len(problem.gamma))
    ours, expected = problem.soft_counts(torch.float32), problem.soft_counts(torch.float64)
    moved = compiled.response_cvb0_sweep(ours, response, steps)
    assert moved == pytest.approx(reference.response_cvb0_sweep(expected, response, steps), rel=1e-3, abs=1e-3)
    for name in ("phi", "gamma", "lambda_"):
        assert_close(getattr(ours, name), getattr(expected, name), 2e-3, 2e-3)


@pytest.mark.parametrize("n_topics", [3, 17])
def test_the_compiled_sums_over_phi_are_the_reference(n_topics):
    problem = make_problem(n_topics)
    pairs = problem.pairs
    phi = (problem.log_mixes[pairs.document] + problem.log_topics.T[pairs.word]).softmax(1)
    for along in (None, problem.log_mixes):
        arguments = pairs.count, pairs.document, pairs.n_documents, along
        assert_close(compiled.add_rows(phi.float(), *arguments), reference.add_rows(phi, *arguments), 1e-5, 1e-6)
    assert_close(compiled.entropy(phi.float(), pairs.count), reference.entropy(phi, pairs.count), 1e-5)


def test_with_no_response_the_sweep_is_plain_cvb0():
    problem = make_problem(3)
    ours, plain = problem.soft_counts(torch.float64), problem.soft_counts(torch.float64)
    nothing = responses(problem, 0)._replace(slope=torch.zeros_like(problem.gamma))
    reference.response_cvb0_sweep(ours, nothing, torch.ones(len(problem.gamma)))
    reference.cvb0_sweep(plain)
    assert_close(ours.phi, plain.phi, 1e-9, 1e-12)


def expected_value(response, mean, covariance):
    hessian = torch.einsum("dr,drk,drl->dkl", response.curvature, response.direction, response.direction)
    return (response.slope * mean).sum() + (hessian * (covariance + mean[:, :, None] * mean[:, None])).sum() / 2


@pytest.mark.parametrize("strength", [4.0, 100.0])
def test_the_e_step_for_a_mean_ends_where_the_bound_is_flat_in_phi(strength):
    problem = make_problem(3, n_documents=10, n_words=20)
    pairs = problem.pairs
    response = of_counts(problem, responses(problem, 2, strength))
    gamma, phi = compiled.mean_e_step(pairs, *tables(problem, torch.float32), response, 2000, 1e-7)

    logits = phi.double().log().requires_grad_()
    phi = logits.softmax(1)
    members = torch.eye(len(gamma)).double()[pairs.document] * pairs.count[:, None]
    covariance = torch.einsum("pd,pkl->dkl", members, phi.diag_embed() - phi[:, :, None] * phi[:, None])
    scores = gamma.double().digamma()[pairs.document] + problem.log_topics.T[pairs.word] - phi.log()
    bound = (pairs.count.double() @ (phi * scores)).sum() + expected_value(response, members.T @ phi, covariance)
    assert torch.autograd.grad(bound, logits)[0].abs().max() < 1e-3
    assert_close(gamma, problem.alpha + members.T @ phi.detach(), 1e-4)


@pytest.mark.parametrize("strength", [4.0, 100.0])
def test_the_e_step_for_a_mix_ends_where_the_bound_is_flat_in_gamma(strength):
    problem = make_problem(3, n_documents=10, n_words=20)
    response = responses(problem, 2, strength)
    found = compiled.mix_e_step(problem.pairs, *tables(problem, torch.float32), response, 5000, 1e-7)

    log_gamma = found.double().log().requires_grad_()
    gamma = log_gamma.exp()
    total = gamma.sum(1, keepdim=True)
    mean = gamma / total
    covariance = (mean.diag_embed() - mean[:, :, None] * mean[:, None]) / (total[..., None] + 1)
    words = reference.log_likelihoods(problem.pairs, reference.expected_log(gamma), problem.log_topics).sum()
    bound = words - reference.dirichlet_kl(gamma, problem.alpha) + expected_value(response, mean, covariance)
    assert torch.autograd.grad(bound, log_gamma)[0].abs().max() < 1e-3
