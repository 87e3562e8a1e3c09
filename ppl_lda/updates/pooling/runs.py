"""Short runs of LDA by CVB0, from random starts and from anchor words."""

from contextlib import nullcontext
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

# Alpha falls to its own value over so many sweeps. A run goes on for at least so many, and a small one for longer,
_FALLING_SWEEPS = 20
_FEWEST_LAST_SWEEPS = 3
_MOST_LAST_SWEEPS = 100
# until a sweep moves less than this share of the tokens.
_SETTLED = 2e-3
# The default number of runs makes about this much work in a sweep of them all.
_WORK = 2**25
_FEWEST_RUNS = 4
_MOST_RUNS = 16
# A fit beyond any of these limits gets a single start. Anchor words cost the square of the topics.
_MOST_WORK = 2**26
_MOST_TOPICS = 256
_FEWEST_TOKENS = 5_000
# A word's tables, and their copies, cost about as much as this many pairs.
_PAIRS_PER_WORD = 4
# Runs that hold less memory than this in all go side by side, each on a thread.
_ABREAST_BYTES = 2**29


def topics_to_pool(problem: Problem) -> int:
    """One, if no discrete site chooses a word's topic."""
    return problem.outline.latents.get(str(problem.outline.graph.roles.topic), 1)


def default_starts(problem: Problem, n_topics: int) -> int:
    counts = problem.corpus.counts
    work = _work(counts.nnz, counts.shape[1], n_topics)
    if work > _MOST_WORK or n_topics > _MOST_TOPICS or problem.n_tokens < _FEWEST_TOKENS:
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

    work = _work(len(pairs.word), pairs.n_words, len(eta))
    threads = problem.threads if problem.backend == "numba" else 1
    at_once = int(np.clip(_ABREAST_BYTES // (work * problem.dtype.itemsize), 1, threads))
    factors = _factors_of_alpha(pairs, alpha)
    most_sweeps = _most_sweeps(work)
    runs = problem.short_runs
    runs.clear()
    for first in range(0, starts + 1, at_once):
        states: dict[int, SoftCounts | None] = dict.fromkeys(range(first, min(first + at_once, starts + 1)))
        parallel(begin, [(run,) for run in states], states)
        _run(problem, [state for state in states.values() if state], alpha, factors, most_sweeps)
    anchored = runs.pop(0) if len(runs) > starts else None
    pooled = consensus(runs, anchored)
    return problem.ranks.copy_from(0, torch.from_numpy(pooled).to(problem.device))


def _work(n_pairs: int, n_words: int, n_topics: int) -> int:
    return (n_pairs + _PAIRS_PER_WORD * n_words) * padded(n_topics)


def _factors_of_alpha(pairs: Pairs, alpha: Tensor) -> np.ndarray:
    """For the falling sweeps. Alpha first weighs as much as a document's words, so that broad themes part first."""
    mean_length = float(pairs.count.sum()) / pairs.n_documents
    highest = max(mean_length / float(alpha.sum(1).mean()), 1)
    return np.geomspace(highest, 1, _FALLING_SWEEPS)


def _most_sweeps(work: int) -> int:
    spare = _FALLING_SWEEPS * (_WORK / (_MOST_RUNS * work) - 1)
    return _FALLING_SWEEPS + int(np.clip(spare, _FEWEST_LAST_SWEEPS, _MOST_LAST_SWEEPS))


def _run(problem: Problem, states: list[SoftCounts], alpha: Tensor, factors: np.ndarray, most_sweeps: int) -> None:
    going = set(range(len(states)))
    n_tokens = [state.count.sum() for state in states]

    def sweep(run: int, number: int, is_abreast: bool) -> None:
        state = states[run]
        if number < _FALLING_SWEEPS:
            state.set_alpha(factors[number] * alpha)
        with use_threads(1) if is_abreast else nullcontext():
            moved = problem.kernels.cvb0_sweep(state)
        if number >= _FALLING_SWEEPS and moved < _SETTLED * n_tokens[run]:
            going.remove(run)

    try:
        for number in range(most_sweeps):
            parallel(sweep, [(run,) for run in going], number, len(going) > 1)
    finally:  # so that Ctrl-C leaves something to keep
        problem.short_runs.extend(state.expected()[1].float().contiguous().cpu().numpy() for state in states)
