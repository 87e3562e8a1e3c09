from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, current_thread, main_thread
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl_lda.kernels import compiled, parallel, use_threads
from ppl_lda.kernels.layout import word_major
from ppl_lda.kernels.threads import queues, ranges
from tests.kernels.problems import make_problem


def e_step(problem):
    return problem.e_step(compiled, torch.float32, 20, 0.01)


def stranded_e_step(problem):
    """Small priors, and mixes that hold one topic, leave most words no topic in common with their document."""
    gamma = 0.001 + (problem.gamma == problem.gamma.amax(1, keepdim=True)) * problem.gamma
    return e_step(problem._replace(gamma=gamma, alpha=problem.alpha / 100, lambda_=problem.lambda_ - 0.045))


def natural_steps(problem):
    return problem.natural_steps(compiled, torch.float32)


def cvb0_sweep(problem):
    state = problem.soft_counts(torch.float32)
    moved = [compiled.cvb0_sweep(state) for _ in range(3)]
    return torch.tensor(moved, dtype=torch.float64), state.phi, state.doc_table, state.word_table, state.totals


def expected_log(problem):
    return [compiled.expected_log(problem.lambda_.float())]


def dirichlet_kl(problem):
    return [compiled.dirichlet_kl(layout(problem.lambda_.float()), problem.eta) for layout in (torch.clone, word_major)]


def log_likelihoods(problem):
    return [compiled.log_likelihoods(problem.pairs, problem.log_mixes, problem.log_topics)]


@pytest.mark.parametrize(
    "run", [e_step, stranded_e_step, natural_steps, cvb0_sweep, expected_log, dirichlet_kl, log_likelihoods]
)
def test_the_thread_count_changes_no_bit(run):
    problem = make_problem(50, n_documents=30, n_words=9000)
    alone = run(problem)
    spy = patch.object(ThreadPoolExecutor, "submit", autospec=True, side_effect=ThreadPoolExecutor.submit)
    for threads in (2, 3):
        with use_threads(threads), spy as submit:
            assert all(map(torch.equal, alone, run(problem)))
        assert submit.called, "the problem is too small to be split"


def test_one_thread_is_the_callers():
    seen = []
    with use_threads(1):
        parallel(lambda task: seen.append((task, current_thread())), [(0,), (1,)])
    assert seen == [(0, current_thread()), (1, current_thread())]


def test_an_error_on_another_thread_reaches_the_caller():
    both_running = Barrier(2, timeout=30)

    def fail_off_the_main_thread():
        both_running.wait()
        if current_thread() is not main_thread():
            raise KeyError

    with use_threads(2), pytest.raises(KeyError):
        parallel(fail_off_the_main_thread, [(), ()])


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([0, 1, 300, 70_000])), st.integers(1, 1000), st.integers(1, 5))
def test_ranges_cover_each_row_once(sizes, cost, threads):
    with use_threads(threads):
        tasks = ranges(np.cumsum([0, *sizes]), cost)
    assert [row for first, last in tasks for row in range(first, last)] == list(range(len(sizes)))
    assert all(first < last for first, last in tasks)


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("cost", [1, 10**4, 10**7])
def test_queues_hand_out_each_row_once(cost, threads):
    with use_threads(threads):
        tasks = queues(np.arange(101), cost)
    taken = []
    for counter, last in tasks:
        taken += range(counter[0], last)
        counter[0] = last
    assert taken == list(range(100))
