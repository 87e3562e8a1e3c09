"""Short runs of LDA by CVB0, from random starts and from anchor words."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ppl_lda.kernels import Pairs, parallel, use_threads
from ppl_lda.kernels.layout import padded
from ppl_lda.kernels.soft_counts import LARGEST_FLOAT32_COUNT, SoftCounts
from ppl_lda.runtime.problem import Problem
from ppl_lda.updates.points.anchors import anchor_start
from ppl_lda.updates.pooling.consensus import consensus

# Alpha falls to its own value over so many sweeps, and then stays there for so many.
_FALLING_SWEEPS = 20
_LAST_SWEEPS = 3
# A sweep's work is its pairs times its topics. The default number of runs makes about this much of them together,
_WORK = 2**25
_FEWEST_RUNS = 4
_MOST_RUNS = 16
# but a corpus with more work than this, or with too few tokens to settle its topics, gets a single start.
_MOST_WORK = 2**26
_FEWEST_TOKENS = 5_000
# Runs that hold less memory than this in all go side by side, each on a thread.
_ABREAST_BYTES = 2**29


def topics_to_pool(problem: Problem) -> int:
    """One, if no discrete site chooses a word's topic."""
    return problem.outline.latents.get(str(problem.outline.graph.roles.topic), 1)


def default_starts(problem: Problem, n_topics: int) -> int:
    work = problem.corpus.counts.nnz * padded(n_topics)
    if work > _MOST_WORK or problem.n_tokens < _FEWEST_TOKENS:
        return 1
    return int(np.clip(_WORK // work, _FEWEST_RUNS, _MOST_RUNS))


def pooling_bytes(problem: Problem) -> int:
    """For the runs that were asked for: three float32 copies of their topics, and the distances between those."""
    n_pooled = topics_to_pool(problem) * problem.starts if problem.starts and problem.starts > 1 else 0
    return 12 * n_pooled * len(problem.corpus.vocabulary) + 24 * n_pooled**2


def pooled_topics(problem: Problem, pairs: Pairs, alpha: Tensor, eta: Tensor, starts: int) -> Tensor:
    """Topics x words, as expected counts on these pairs. The independent runs are left in `problem.short_runs`."""
    pairs = replace(pairs, count=pairs.count.clamp(max=LARGEST_FLOAT32_COUNT))

    def begin(run: int, states: dict[int, SoftCounts | None]) -> None:
        start = anchor_start if run == 0 else SoftCounts.random
        states[run] = start(pairs, alpha, eta, problem.dtype, problem.random("short run", run))

    n_bytes = len(pairs.word) * padded(len(eta)) * problem.dtype.itemsize
    threads = problem.threads if problem.backend == "numba" else 1
    at_once = int(np.clip(_ABREAST_BYTES // n_bytes, 1, threads))
    mean_length = float(pairs.count.sum() / pairs.n_documents)
    runs = problem.short_runs
    runs.clear()
    for first in range(0, starts + 1, at_once):
        states: dict[int, SoftCounts | None] = dict.fromkeys(range(first, min(first + at_once, starts + 1)))
        parallel(begin, [(run,) for run in states], states)
        _run(problem, [state for state in states.values() if state], alpha, mean_length)
    anchored = runs.pop(0) if len(runs) > starts else None
    pooled = consensus(runs, anchored)
    return problem.ranks.copy_from(0, torch.from_numpy(pooled).to(problem.device))


def _run(problem: Problem, states: list[SoftCounts], alpha: Tensor, mean_length: float) -> None:
    """Alpha first weighs as much as a document's words, so that the broad themes part before any document commits."""

    def sweep(state: SoftCounts, factor: float) -> None:
        state.set_alpha(factor * alpha)
        problem.kernels.cvb0_sweep(state)

    def sweep_alone(state: SoftCounts, factor: float) -> None:
        with use_threads(1):
            sweep(state, factor)

    highest = max(mean_length / float(alpha.sum(1).mean()), 1)
    try:
        for factor in [*np.geomspace(highest, 1, _FALLING_SWEEPS), *[1] * _LAST_SWEEPS]:
            parallel(sweep_alone if len(states) > 1 else sweep, [(state,) for state in states], factor)
    finally:  # so that Ctrl-C leaves something to keep
        problem.short_runs.extend(state.expected()[1].float().contiguous().cpu().numpy() for state in states)
