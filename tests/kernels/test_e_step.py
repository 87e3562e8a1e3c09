import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix
from scipy.special import digamma, logsumexp, softmax

from ppl_lda.kernels import Pairs, compiled, reference
from tests.kernels.problems import assert_close, make_problem

BACKENDS = pytest.mark.parametrize("backend", [reference, compiled], ids=["torch", "numba"])


def textbook(problem, iterations, tolerance, log=digamma):
    """One document at a time, with a dense K x V phi."""
    log_topics, gamma = problem.log_topics.numpy(), problem.gamma.numpy().copy()
    expected_counts = np.zeros_like(log_topics)

    def phi(gamma):
        return softmax(log(gamma)[:, None] - log(gamma.sum()) + log_topics, axis=0)

    for d, (counts, alpha) in enumerate(zip(problem.counts, problem.alpha.numpy(), strict=True)):
        for _ in range(iterations):
            previous, gamma[d] = gamma[d].copy(), alpha + phi(gamma[d]) @ counts
            if abs(gamma[d] - previous).mean() < tolerance:
                break
        expected_counts += phi(gamma[d]) * counts
    return gamma, expected_counts


@pytest.mark.parametrize(("iterations", "tolerance"), [(0, 0), (3, 0), (30, 0.01)])
def test_the_reference_is_the_textbook_loop(problem, iterations, tolerance):
    actual = problem.e_step(reference, torch.float64, iterations, tolerance)
    for table, expected in zip(actual, textbook(problem, iterations, tolerance), strict=True):
        assert_close(table, expected, 1e-9, 1e-12)


def test_plug_in_reads_the_mean_and_scale_touches_only_the_counts(problem):
    gamma, counts = problem.e_step(reference, torch.float64, 3, 0, scale=2.5, plug_in=True)
    expected_gamma, expected_counts = textbook(problem, 3, 0, np.log)
    assert_close(gamma, expected_gamma, 1e-9)
    assert_close(counts, 2.5 * expected_counts, 1e-9, 1e-12)


@BACKENDS
@pytest.mark.parametrize("plug_in", [False, True])
@pytest.mark.parametrize("iterations", [0, 1, 5])
def test_float32_follows_the_float64_reference(problem, backend, iterations, plug_in):
    actual = problem.e_step(backend, torch.float32, iterations, 0, 2.5, plug_in)
    expected = problem.e_step(reference, torch.float64, iterations, 0, 2.5, plug_in)
    for table, oracle in zip(actual, expected, strict=True):
        assert_close(table, oracle, 1e-4, 1e-5)


def test_skipping_topics_reaches_the_references_fixed_point(problem):
    actual = problem.e_step(compiled, torch.float32, 5000, 1e-6)
    expected = problem.e_step(reference, torch.float64, 5000, 1e-6)
    for table, oracle in zip(actual, expected, strict=True):
        assert_close(table, oracle, 1e-3, 1e-2)


@BACKENDS
@pytest.mark.parametrize("iterations", [1, 4, 100])
def test_every_token_is_counted_once(problem, backend, iterations):
    gamma, counts = problem.e_step(backend, torch.float32, iterations, 0.01)
    assert_close(gamma.double().sum(1), problem.alpha.sum(1).numpy() + problem.counts.sum(1), 1e-5)
    assert_close(counts.double().sum(0), problem.counts.sum(0), 1e-5)
    assert torch.equal(gamma[[0, -1]], problem.alpha[[0, -1]].float())


@BACKENDS
def test_500_topics_with_tiny_priors_stay_close_to_float64(backend):
    problem = make_problem(500, "tiny priors")
    expected = problem.e_step(reference, torch.float64, 5, 0)
    for table, oracle in zip(problem.e_step(backend, torch.float32, 5, 0), expected, strict=True):
        assert_close(table, oracle, 1e-4, 1e-5)


@BACKENDS
def test_a_document_is_unaffected_by_its_batch(backend):
    problem = make_problem(17)
    together, _ = problem.e_step(backend, torch.float32, 50, 0.01)
    for d in range(len(together)):
        alone = problem._replace(
            pairs=Pairs.from_counts(csr_matrix(problem.counts[[d]])), alpha=problem.alpha[[d]], gamma=problem.gamma[[d]]
        )
        assert_close(alone.e_step(backend, torch.float32, 50, 0.01)[0][0], together[d], 1e-5)


@BACKENDS
def test_the_arguments_are_left_unchanged(backend):
    problem = make_problem(3, "free priors")
    tables = [table.float() for table in (problem.log_topics, problem.alpha, problem.gamma)]
    before = [table.clone() for table in tables]
    backend.e_step(problem.pairs, *tables, 5, 0.01)
    assert all(map(torch.equal, tables, before))


@BACKENDS
def test_log_likelihoods_match_a_dense_sum(problem, backend):
    expected = (problem.counts * logsumexp(problem.log_mixes[:, :, None] + problem.log_topics, axis=1)).sum(1)
    actual = backend.log_likelihoods(problem.pairs, problem.log_mixes.float(), problem.log_topics.float())
    lengths = problem.counts.sum(1).clip(1)
    assert_close(actual.numpy() / lengths, expected / lengths, *((1e-12, 0) if backend is reference else (1e-7, 2e-6)))


@BACKENDS
def test_log_likelihoods_are_exact_where_a_document_and_a_word_share_no_topic(backend):
    log_mixes, log_topics = torch.tensor([[0.0, -1000]]), torch.tensor([[-50_000.0], [0]])
    assert backend.log_likelihoods(Pairs.from_counts(csr_matrix([[1]])), log_mixes, log_topics).tolist() == [-1000]


@pytest.mark.parametrize(
    ("backend", "dtype"), [(reference, torch.float64), (reference, torch.float32), (compiled, torch.float32)]
)
@pytest.mark.parametrize("iterations", [0, 1, 20])
@pytest.mark.parametrize(("log_absent", "expected"), [(-50_000.0, [[5, 0], [0, 2]]), (-500.0, [[5, 2], [0, 0]])])
def test_a_word_and_a_document_that_share_no_topic_take_the_likelier_one(
    backend, dtype, iterations, log_absent, expected
):
    """The document lacks topic 1 by exp(-1000), and word 1 lacks topic 0, so both of their products underflow."""
    tables = [[0, log_absent], [log_absent, 0]], [[0.001, 0.001]], [[7.001, 0.001]]
    log_topics, alpha, gamma = (torch.tensor(table, dtype=dtype) for table in tables)
    gamma, counts = backend.e_step(Pairs.from_counts(csr_matrix([[5, 2]])), log_topics, alpha, gamma, iterations, 1e-4)
    assert_close(counts, expected, 1e-6, 1e-6)
    if iterations:
        assert_close(gamma, alpha + counts.sum(1), 1e-6)
