"""The estimators of held-out likelihood, by name."""

from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import torch

from ppl_lda.checks import one_of, whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.metrics.completion import complete_documents
from ppl_lda.metrics.marginal import annealed, left_to_right
from ppl_lda.metrics.score import Score
from ppl_lda.models import LDA
from ppl_lda.runtime.problem import Params, Problem

ESTIMATORS: dict[str, Callable[..., Score]] = {
    "completion": complete_documents,
    "left-to-right": left_to_right,
    "ais": annealed,
}


def score(problem: Problem, shared: Params, n_unknown: int, method: str, seed: int, settings: dict[str, Any]) -> Score:
    estimator = ESTIMATORS[one_of("method", method, ESTIMATORS)]
    allowed = list(signature(estimator).parameters)[3:]
    if unknown := settings.keys() - allowed:
        raise TypeError(f"{method} has no setting {min(unknown)!r}. It takes {', '.join(allowed) or 'none'}.")
    found = estimator(problem, shared, whole_number("seed", seed, 0), **settings)
    return replace(found, unknown_tokens=n_unknown)


def pose_lda(topics: np.ndarray, alpha: Any, corpus: Corpus, threads: int | None) -> tuple[Problem, Params]:
    """LDA on the documents, and these topics as its shared parameters."""
    problem = Problem(LDA(len(topics), alpha, 1.0), corpus, threads=threads)
    with problem.isolated():
        return problem, {"lambda": torch.tensor(topics).clamp_(min=torch.finfo(torch.float64).tiny)}
