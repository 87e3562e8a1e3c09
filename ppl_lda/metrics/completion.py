"""Document completion: fit each document's mix on half of its tokens, and score the other half."""

from dataclasses import replace

import numpy as np

from ppl_lda.corpus.halves import halve
from ppl_lda.engines import Problem
from ppl_lda.engines.problem import Params
from ppl_lda.kernels import reference
from ppl_lda.kernels.reference.dirichlet import log_mean
from ppl_lda.metrics.score import Score
from ppl_lda.ppl import MeanField, Structure, exact

ITERATIONS = 100


def complete_documents(problem: Problem, shared: Params, seed: int) -> Score:
    """Score a model by its own predictive distribution. Every engine's tables are read alike, as their means."""
    halves = halve(problem.corpus.counts, seed)
    observed, held_out = (problem.on(replace(problem.corpus, counts=half)) for half in halves)
    with observed.isolated():
        params = observed.start(shared)
        observed.map(params, MeanField(observed.kernels, ITERATIONS, 0, point_topics=True, point_mixes=True).converge)
        log_likelihoods = np.concatenate(held_out.map(held_out.start(params), _log_likelihoods))
    return Score("completion", log_likelihoods, np.asarray(held_out.corpus.counts.sum(1)).ravel())


def _log_likelihoods(structure: Structure) -> np.ndarray:
    batch = structure.batch
    logs = {name: log_mean(table.concentration.detach().double()) for name, table in structure.tables.items()}
    if structure.lda:
        return reference.log_likelihoods(batch.pairs, *(logs[table.name] for table in structure.lda)).cpu().numpy()
    pairs = exact.log_predictive(structure, logs).detach()
    return pairs.new_zeros(len(batch.ids)).index_add_(0, batch.document, pairs * batch.count).cpu().numpy()
