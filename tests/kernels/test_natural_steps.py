import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

from ppl_lda.kernels import Pairs, compiled, reference
from ppl_lda.kernels.layout import word_major
from ppl_lda.kernels.reference.natural_steps import Step
from tests import oracles
from tests.kernels.problems import assert_close, make_problem
from tests.oracles import ALPHA, ETA, TINY


def test_a_whole_step_of_the_reference_is_coordinate_ascent():
    start = np.random.default_rng(0).uniform(0.5, 4, (3, 5))
    lambda_ = torch.tensor(start)
    alpha = torch.tensor(ALPHA).expand(4, 3)
    tables = alpha, torch.ones_like(alpha), torch.tensor(ETA).expand(3, 5), lambda_
    pairs = Pairs.from_counts(csr_matrix(TINY))
    gamma = reference.natural_steps(pairs, [Step(np.arange(4), 1.0, 1.0)], *tables, 100, 1e-3)
    for table, expected in zip((gamma, lambda_), oracles.coordinate_ascent(TINY, ALPHA, ETA, start), strict=True):
        assert_close(table, expected, 1e-10)


@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, word_major])
def test_the_compiled_steps_follow_the_reference(problem, layout):
    expected = problem.natural_steps(reference, torch.float64)
    # E[log beta] is near -1 / eta, so float32 holds it, and phi, less exactly the smaller eta is.
    rtol = 1e-3 + 1e-6 / float(problem.eta.min())
    for table, oracle in zip(problem.natural_steps(compiled, torch.float32, layout), expected, strict=True):
        assert_close(table, oracle, rtol, 1e-4)


def test_a_second_process_with_the_same_documents_doubles_the_counts():
    problem = make_problem(17)
    expected = problem.natural_steps(reference, torch.float64, add_up=lambda own: own.mul_(2))
    actual = problem.natural_steps(compiled, torch.float32, add_up=lambda own: own.mul_(2))
    for table, oracle in zip(actual, expected, strict=True):
        assert_close(table, oracle, 1e-3, 1e-4)


def test_a_process_with_no_document_in_a_step_takes_it_too():
    problem = make_problem(17)
    lambda_ = word_major(problem.lambda_.float())
    tables = problem.alpha, problem.gamma, problem.eta, lambda_
    gamma = compiled.natural_steps(problem.pairs, [Step(np.arange(0), 2.0, 0.25)], *tables, 3, 0, lambda own: own)
    assert_close(gamma, problem.gamma, 0)
    assert_close(lambda_, 0.75 * problem.lambda_ + 0.25 * problem.eta, 1e-6)


def test_a_word_and_a_document_that_share_no_topic_take_the_likelier_one():
    """The document lacks topic 1 by exp(-1000), and word 1 lacks topic 0 by exp(-500)."""
    alpha = torch.tensor([[0.001, 0.001]])
    eta = torch.full((2, 2), 0.002)
    lambda_ = eta + 9 * torch.eye(2)
    pairs = Pairs.from_counts(csr_matrix([[5, 2]]))
    gamma = alpha + torch.tensor([7, 0])
    compiled.natural_steps(pairs, [Step(np.arange(1), 3.0, 1.0)], alpha, gamma, eta, lambda_, 20, 1e-4)
    assert_close(lambda_, eta + torch.tensor([[15, 6], [0, 0]]), 1e-6)
