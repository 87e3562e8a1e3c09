"""Whether a sampler's chains agree, judged by ArviZ on quantities that do not depend on topic numbers."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.extras import require
from ppl_lda.metrics.matching import align_topics
from ppl_lda.posterior import Posterior
from ppl_lda.posterior.naming import labels

_LARGEST_R_HAT = 1.05
_FEWEST_DRAWS = 4


def to_arviz(result: Posterior) -> Any:
    """A DataTree of the draws. Each chain's topics are renumbered to match the result's."""
    draws = _aligned_draws(result)
    n_drawn = draws["topic_share"].shape[-1]
    has_names = result.is_named and n_drawn == result.n_topics
    coords = {"topic": labels(result.topic_names) if has_names else np.arange(n_drawn)}
    dims = {"topic_share": ["topic"]}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Found chain dimension to be longer")
        arviz = require("arviz_base", "diagnostics")
        return arviz.from_dict({"posterior": draws}, coords=coords, dims=dims)


def diagnose(result: Posterior) -> pd.DataFrame:
    """R-hat and the effective sample size of the log joint and of each topic's share. Warns if the chains disagree."""
    chains, draws = _aligned_draws(result)["log_joint"].shape
    if chains < 2 or draws < _FEWEST_DRAWS:
        raise ValueError(
            f"Diagnostics need 2 or more chains of {_FEWEST_DRAWS} or more draws, not {chains} of {draws}. "
            "Fit with Gibbs(chains=4)."
        )
    arviz = require("arviz_stats", "diagnostics")
    tree = to_arviz(result)
    with np.errstate(invalid="ignore", divide="ignore"):  # a quantity that never varies has neither
        found = {"r_hat": arviz.rhat(tree), "ess": arviz.ess(tree)}
    shares = [f"topic_share[{k}]" for k in found["ess"]["topic"].values]
    table = pd.DataFrame(index=pd.Index(["log_joint", *shares], name="quantity"))
    for name, values in found.items():
        table[name] = np.r_[values["log_joint"].values, values["topic_share"].values]
    n_bad = int((table["r_hat"] > _LARGEST_R_HAT).sum())
    if n_bad:
        warnings.warn(
            f"The chains disagree: R-hat is above {_LARGEST_R_HAT} for {n_bad} of {len(table)} quantities, and reaches "
            f"{table['r_hat'].max():.2f} for {table['r_hat'].idxmax()}. They have settled on different topics, or not "
            "yet settled. The result and its intervals describe one chain, not the whole posterior. "
            "More sweeps or fewer topics may help.",
            stacklevel=2,
        )
    return table


def _aligned_draws(result: Posterior) -> dict[str, np.ndarray]:
    if "topic_tokens" not in result.draws:
        raise ValueError(
            f"{result.run['engine']['name']} makes no draws. Read its history, and compare seeds with stability()."
        )
    tokens = result.draws["topic_tokens"]
    chains = result.draws.get("topic_word", np.eye(tokens.shape[-1])[None])
    reference = chains[result.run["chain"]]
    orders = [align_topics(reference, topics).second for topics in chains]
    aligned = np.stack([chain[:, order] for chain, order in zip(tokens, orders, strict=True)])
    if result.merging and aligned.shape[-1] != result.unmerged.n_topics:
        raise ValueError("The draws are not of this model's topics, and cannot be merged. Diagnose result.unmerged.")
    shares = result.sum_by_group(aligned) / aligned.sum(-1, keepdims=True)
    return {"log_joint": result.draws["log_joint"], "topic_share": shares}
