import numpy as np
import pytest
import torch

from ppl_lda.kernels import compiled, reference
from tests.kernels.problems import assert_close, make_problem

BACKENDS = pytest.mark.parametrize("backend", [reference, compiled], ids=["torch", "numba"])


def recount(state):
    """alpha + n_dk and eta + n_kw from phi alone, in float64."""
    tokens = state.count[:, None].double() * state.phi[:, : state.n_topics]
    gamma = state.alpha.double().index_add(0, state.document, tokens)
    return gamma, state.eta.double().index_add(1, state.word, tokens.T)


def assert_tables_are_a_recount(state, rtol, atol):
    gamma, lambda_ = recount(state)
    assert_close(state.gamma, gamma, rtol, atol)
    assert_close(state.lambda_, lambda_, rtol, atol)
    assert_close(state.totals[: state.n_topics], lambda_.sum(1), rtol, atol)


def test_the_reference_is_the_collapsed_conditional(problem):
    state, textbook = problem.soft_counts(torch.float64), problem.soft_counts(torch.float64)
    start = state.phi.clone()
    moved = reference.cvb0_sweep(state)
    for diagonal in map(textbook.blocks.diagonal, range(textbook.blocks.size)):
        gamma, lambda_ = (table.numpy() for table in recount(textbook))
        for pair in range(diagonal.start, diagonal.stop):
            d, w, phi = textbook.document[pair], textbook.word[pair], textbook.phi[pair, : state.n_topics].numpy()
            weights = (gamma[d] - phi) * (lambda_[:, w] - phi) / (lambda_.sum(1) - phi)
            phi[:] = weights / weights.sum()
    assert_close(state.phi, textbook.phi, 1e-7, 1e-12)
    assert_close(moved, state.count @ (state.phi - start).abs().sum(1) / 2, 1e-10)


@BACKENDS
def test_float32_follows_the_float64_reference(problem, backend):
    state, oracle = problem.soft_counts(torch.float32), problem.soft_counts(torch.float64)
    # Taking phi from a float32 count near 1 leaves eta plus one rounding error, which matters only for a tiny eta.
    rtol = max(1e-3, torch.finfo(torch.float32).eps / float(problem.eta.min()))
    for _ in range(3):
        assert_close(backend.cvb0_sweep(state), reference.cvb0_sweep(oracle), 1e-3, 1e-3)
        assert_close(state.phi, oracle.phi, rtol, 1e-4)


@BACKENDS
def test_the_tables_stay_a_recount_from_phi(problem, backend):
    state = problem.soft_counts(torch.float32)
    for _ in range(50):
        backend.cvb0_sweep(state)
    assert_tables_are_a_recount(state, 1e-5, 1e-4)
    assert_close(state.phi.sum(1), 1, 1e-6)
    assert not state.phi[:, state.n_topics :].any()


def test_new_priors_replace_the_old_ones():
    state, other = make_problem(3).soft_counts(torch.float64), make_problem(3, "free priors")
    reference.cvb0_sweep(state)
    state.set_priors(other.alpha, other.eta)
    reference.cvb0_sweep(state)
    assert torch.equal(state.alpha, other.alpha) and torch.equal(state.eta, other.eta)
    assert_tables_are_a_recount(state, 1e-12, 1e-12)


@BACKENDS
def test_priors_too_small_for_float32_leave_phi_finite(backend):
    problem = make_problem(50)
    state = problem._replace(alpha=problem.alpha * 1e-30, eta=problem.eta * 1e-30).soft_counts(torch.float32)
    assert np.isfinite([backend.cvb0_sweep(state) for _ in range(10)]).all()
    assert_close(state.phi.sum(1), 1, 1e-6)


@BACKENDS
def test_moving_a_heavy_pair_costs_at_most_one_rounding_of_its_count(backend):
    state = make_problem(3, "huge count").soft_counts(torch.float32, spread=True)
    for _ in range(50):
        backend.cvb0_sweep(state)
    assert_tables_are_a_recount(state, 1e-5, 70_000 * torch.finfo(torch.float32).eps)
