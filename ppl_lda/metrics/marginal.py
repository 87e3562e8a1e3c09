"""The probability of whole documents, each with its mix summed out."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from ppl_lda.checks import one_of, whole_number
from ppl_lda.corpus.halves import document_seeds
from ppl_lda.graph import Structure
from ppl_lda.graph.blindness import require_blind
from ppl_lda.kernels import parallel
from ppl_lda.kernels.layout import padded
from ppl_lda.kernels.reference.dirichlet import log_mean
from ppl_lda.limits import check_memory
from ppl_lda.metrics.score import Score
from ppl_lda.ppl.allocation import check_tokens
from ppl_lda.runtime.problem import Params, Problem

# A topic that forbids a word gets this instead, as point topics do.
_SMALLEST_LOG = -100
# Each token has a row of log beta, and one of weights.
_BYTES_PER_TOPIC = 12
_REMEDY = "Score by method='completion'."


def left_to_right(
    problem: Problem, shared: Params, seed: int, particles: int = 20, resample: bool = True, select: bool = True
) -> Score:
    from ppl_lda.kernels.compiled import marginals

    resample = bool(one_of("resample", resample, (True, False)))
    select = bool(one_of("select", select, (True, False)))
    particles = whole_number("particles", particles)
    estimator = partial(marginals.left_to_right, particles=particles, resample=resample, select=select)
    return _score("left-to-right", estimator, problem, shared, seed)


def annealed(problem: Problem, shared: Params, seed: int, particles: int = 4, temperatures: int = 1000) -> Score:
    from ppl_lda.kernels.compiled import marginals

    particles = whole_number("particles", particles)
    temperatures = whole_number("temperatures", temperatures)
    estimator = partial(marginals.annealed, particles=particles, temperatures=temperatures)
    return _score("ais", estimator, problem, shared, seed)


def _score(method: str, estimator: Callable[..., float], problem: Problem, shared: Params, seed: int) -> Score:
    counts = problem.corpus.counts
    seeds = document_seeds(counts, seed).tolist()
    log_likelihoods = np.zeros(len(problem.corpus))

    def score_chunk(structure: Structure) -> None:
        mixes, topics = structure.require_lda(method)
        require_blind(structure, structure.batch.pairs, method)
        longest = int(structure.batch.pairs.lengths.max())
        check_tokens(method, longest, _REMEDY)
        needed = longest * _BYTES_PER_TOPIC * len(topics.prior)
        check_memory(f"Scoring a document of {longest:,} tokens by {method}", needed, _REMEDY)
        log_beta = log_mean(topics.concentration.detach().double()).clamp(min=_SMALLEST_LOG).T.cpu()
        n_topics = log_beta.shape[1]
        alpha = torch.nn.functional.pad(mixes.prior.detach(), (0, padded(n_topics) - n_topics))

        def score_document(row: int, prior: np.ndarray) -> None:
            pairs = slice(*counts.indptr[row : row + 2])
            random = np.random.default_rng(seeds[row])
            # The order does not change the probability, but runs of one word make it harder to estimate.
            words = random.permutation(np.repeat(counts.indices[pairs], counts.data[pairs]))
            if len(words):
                log_likelihoods[row] = estimator(log_beta[words], prior, int(random.integers(2**63)))

        rows = structure.batch.ids.tolist()
        parallel(score_document, zip(rows, alpha.float().cpu().numpy(), strict=True))

    with problem.isolated():
        problem.visit(problem.start(shared), score_chunk)
    return Score(method, log_likelihoods, np.asarray(counts.sum(1)).ravel())
