"""Document completion: fit each document's own sites on half of its tokens, and score the other half."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ppl_lda.corpus import Corpus
from ppl_lda.corpus.halves import halve, halve_segments
from ppl_lda.graph import Structure, exact
from ppl_lda.graph.blindness import require_blind
from ppl_lda.kernels import Pairs, reference
from ppl_lda.kernels.reference.dirichlet import log_mean
from ppl_lda.metrics.score import Score
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.rules import mean_field_for

ITERATIONS = 100
# A word's probability is averaged over this many draws of the sites that are not conjugate.
_DRAWS = 32


def complete_documents(problem: Problem, shared: Params, seed: int) -> Score:
    """Score a model by its own predictive distribution. Every engine's tables are read alike, as their means."""
    seen, unseen = _halves(problem.corpus, seed)
    observed = problem.on(seen)
    points = mean_field_for(observed, iterations=ITERATIONS, tolerance=0, point_topics=True, point_mixes=True)

    def score(structure: Structure) -> Tensor:
        points.converge(structure.without_responses())
        rows = structure.batch.ids.cpu().numpy()
        scored = unseen.batch(rows, problem.device, distinct=True, segments=observed.uses_segments)
        return _log_likelihoods(structure, scored.pairs)

    with observed.isolated():
        log_likelihoods = torch.cat(observed.map(observed.start(shared), score)).cpu().numpy()
    return Score("completion", log_likelihoods, np.asarray(unseen.counts.sum(1)).ravel())


def _halves(corpus: Corpus, seed: int) -> tuple[Corpus, Corpus]:
    """Segments do not change which tokens are scored, so models with and without them can be compared."""
    counts = halve(corpus.counts, seed)
    segments = (None, None) if corpus.segments is None else halve_segments(corpus.segments, counts[0], seed)
    seen, unseen = (replace(corpus, counts=own, segments=part) for own, part in zip(counts, segments, strict=True))
    return seen, unseen


@torch.no_grad()
def _log_likelihoods(seen: Structure, pairs: Pairs) -> Tensor:
    logs = {name: log_mean(table.posterior.double()) for name, table in seen.tables.items()}
    if seen.lda:
        return reference.log_likelihoods(pairs, *(logs[table.name] for table in seen.lda))
    require_blind(seen, pairs, "Completion")
    by_draw = []
    for _ in range(_DRAWS if seen.sampled and not seen.at_points else 1):
        seen = seen.again()
        # The draws come from the guide on the observed half, so an amortised guide never sees the scored words.
        unseen = seen.again(pairs)
        by_draw.append(exact.log_predictive(unseen, logs))
    by_pair = torch.stack(by_draw).logsumexp(0) - math.log(len(by_draw))
    by_unit = exact.beliefs(seen, logs).log_c[:, 0] + exact.sum_by_unit(unseen, by_pair)
    return exact.sum_units(unseen, by_unit.logsumexp(0))
