"""The models' readouts that `ppl-lda topics` prints. They are apart from the models, so that it needs no Torch."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from ppl_lda.checks import number
from ppl_lda.corpus.metadata.formulas import Design

# A topic is in use if it has this fraction of an even share of the tokens.
_IN_USE = 0.1
_PRINTED_BEFORE_VERSION_4 = {"DMR": ["effects"], "HDP": ["topics_in_use"]}


def printed(result: Any) -> list[str]:
    """The names of those that the model declared."""
    saved = result.run["model"]
    return saved.get("printed", _PRINTED_BEFORE_VERSION_4.get(saved["key"], []))


def topics_in_use(result: Any, least_share: float | None = None) -> np.ndarray:
    """See `HDP.topics_in_use`."""
    least = _IN_USE / result.n_topics if least_share is None else number("least_share", least_share, 0, 1)
    sizes = result.topic_sizes
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= least)]


def saved_effects(result: Any) -> pd.DataFrame:
    """`DMR.effects`, from what a file keeps of the model."""
    saved = result.run["model"]
    design = Design(saved["settings"]["formula"], saved["facts"]["covariates"])
    return prior_effects(result, design, saved["settings"]["spread"])


def prior_effects(result: Any, design: Design, spread: float, level: float = 0.9) -> pd.DataFrame:
    """See `DMR.effects`."""
    if result.run.get("updated"):
        raise ValueError("An update does not refit the coefficients. Take the effects from the first result.")
    scores = _scores(result, design)
    information = scores.T @ scores + np.eye(scores.shape[1]) / spread**2
    variance = np.linalg.inv(information).diagonal().reshape(-1, result.n_topics)[:-1]
    scale = design.scale[:, None]
    estimate = result.params["coefficients"] / scale
    error = variance**0.5 / scale
    half = scipy.special.ndtri((1 + number("level", level, 0, 1, above=True)) / 2) * error
    columns = {"estimate": estimate, "standard_error": error, "low": estimate - half, "high": estimate + half}
    rows = pd.MultiIndex.from_product([design.terms, range(result.n_topics)], names=["term", "topic"])
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, rows)
    return table.rename_axis(columns="on log prior weight, not on share")


def _scores(result: Any, design: Design) -> np.ndarray:
    """Documents x (terms and the intercept, by topic): the gradient of each document's log likelihood."""
    digamma = scipy.special.digamma
    x = np.c_[design(design.covariates), np.ones(len(result.gamma))]
    alpha = np.broadcast_to(result.alpha, result.gamma.shape)
    part, whole = np.modf((result.gamma - alpha).clip(0))
    total = alpha.sum(1, keepdims=True)
    gain = digamma(alpha + whole) + part / (alpha + whole) - digamma(alpha)
    slopes = alpha * (gain - digamma(total + result.doc_lengths[:, None]) + digamma(total))
    return (x[:, :, None] * slopes[:, None]).reshape(len(x), -1)
