"""The training curve, and how the fit ended."""

from typing import Any

import numpy as np

from ppl_lda.posterior import Posterior
from ppl_lda.report.methods import convergence
from ppl_lda.report.page.values import rounded
from ppl_lda.wording import counted

_POINTS = 300
_OBJECTIVES = {"elbo": "ELBO", "log_joint": "Log joint"}


def curve(result: Posterior) -> dict[str, Any] | None:
    """None if the engine reported no objective."""
    objective = result.history.columns[-1]
    history = result.history[np.isfinite(result.history[objective].astype(float))]
    if history.empty:
        return None
    history = history.iloc[np.unique(np.linspace(0, len(history) - 1, _POINTS).round().astype(int))]
    per_token = rounded(history[objective] / result.doc_lengths.sum(), 7)
    points = list(zip(history["pass"].tolist(), per_token, strict=True))
    return {"axis": f"{_OBJECTIVES.get(objective, objective)} per token (nats)", "points": points}


def ending(result: Posterior) -> dict[str, str]:
    """A `verdict` of a few words, its `detail`, and a `kind` for its colour."""
    passes = counted(len(result.history), "pass", "passes")
    converged = convergence(result.run)
    if result.history.empty:
        return {"kind": "unknown", "verdict": "No training history", "detail": "The fit ran no pass."}
    if converged:
        detail = "The last two passes changed the fit by less than the engine's tolerance."
        return {"kind": "good", "verdict": f"Converged after {passes}", "detail": detail}
    if converged is False:
        detail = "It had not yet settled within the engine's tolerance. Allow more passes if the curve is rising."
        return {"kind": "doubtful", "verdict": f"Not converged after {passes}", "detail": detail}
    detail = "See whether the curve has levelled off. For a sampler, diagnose(result) compares several chains."
    return {"kind": "unknown", "verdict": f"Ran for {passes}, with no test of convergence", "detail": detail}
