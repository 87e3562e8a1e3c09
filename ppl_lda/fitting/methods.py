"""The facts of a methods summary, gathered from a result as plain data."""

from __future__ import annotations

import math
from copy import deepcopy
from typing import TYPE_CHECKING

import numpy as np

from ppl_lda import papers
from ppl_lda.corpus import Pipeline
from ppl_lda.posterior.merging import members
from ppl_lda.report.methods import Facts, convergence

if TYPE_CHECKING:
    from ppl_lda.fitting.result import Result

_UNKNOWN: Facts = {"full_name": None, "extends": None, "references": [], "arguments": {}}
_SYMBOLS = {"mixes": "alpha", "topics": "eta"}


def methods_of(result: Result) -> Facts:
    run = result.run
    provenance = run.get("provenance") or _recovered(result)
    is_imported = provenance.get("imported", False)
    model = _part(run["model"], provenance["model"])
    engine = _part(run["engine"], _UNKNOWN if is_imported else provenance["engine"])
    cited = [*model["references"], *engine["references"], papers.PYRO._asdict()]
    facts = {
        "corpus": _corpus(result),
        "filters": run.get("filters"),
        "model": model | {"n_topics": result.unmerged.n_topics},
        "priors": _priors(result, provenance.get("learned_priors")),
        "engine": engine | {name: run.get(name) for name in ("start", "starts", "scan", "route", "backend", "dtype")},
        "seed": run["seed"],
        "convergence": _convergence(result),
        "imported": is_imported,
        "updated": run.get("updated", False),
        "earlier_fits": provenance.get("earlier_fits", []),
        "topics": _topics(result),
        "versions": provenance.get("versions"),
        "references": list(dict.fromkeys(one["entry"] for one in cited)),
    }
    if is_imported:  # the engine only inferred the mixes
        facts |= {"engine": {"name": engine["name"]}, "seed": None, "convergence": None}
    return deepcopy(facts)


def brief(facts: Facts) -> Facts:
    """What an update remembers of the fit that it continues."""
    sizes = {name: facts["corpus"][name] for name in ("documents", "tokens")}
    return sizes | {"engine": facts["engine"]["name"], "seed": facts["seed"]}


def _recovered(result: Result) -> Facts:
    """An older file names its model and engine, whose classes know the rest. Another engine stands in for a user's."""
    from ppl_lda.fitting.provenance import credits_of

    engine = result.run["engine"]
    return {
        "model": credits_of(result.model) if result.model else _UNKNOWN,
        "engine": credits_of(result.engine) if engine["key"] else _UNKNOWN,
        "imported": bool(engine["key"]) and engine["name"] != type(result.engine).__name__,
    }


def _part(saved: Facts, credits: Facts) -> Facts:
    """The model or the engine. A user's own has no saved settings, but was made with arguments."""
    described = {name: credits[name] for name in ("full_name", "extends", "references")}
    return {"name": saved["name"], **described, "settings": saved["settings"] or credits["arguments"]}


def _corpus(result: Result) -> Facts:
    pipeline = result.pipeline
    return {
        "documents": len(result.doc_lengths),
        "empty_documents": int(np.count_nonzero(result.doc_lengths == 0)),
        "words": len(result.vocabulary),
        "tokens": int(result.doc_lengths.sum()),
        "text": None if result.fields else _text(pipeline),
        "fields": {name: _text(own) for name, own in pipeline.fields} if pipeline else {},
    }


def _text(pipeline: Pipeline | None) -> Facts | None:
    """How text became tokens; None for counts."""
    if pipeline is None:
        return None
    names = ("splitter", "text_rules", "segments", "language", "stem", "phrases")
    asked = {name: getattr(pipeline, name) for name in names}
    return asked | {"stopwords": len(pipeline.stopwords), "keep_whole": len(pipeline.keep_whole)}


def _priors(result: Result, learned_sites: list[str] | None) -> Facts:
    """Each Dirichlet site's concentrations at the end. `learned` is None where an older file does not say."""
    run = result.run
    symbols = {result.site_of(role): symbol for role, symbol in _SYMBOLS.items()}
    has_points = not run["engine"]["settings"].get("smoothed", True)
    priors = {}
    for site, prior in result.priors.items():
        if has_points and run["tables"].get(site) not in run["local_params"]:  # its prior played no part
            continue
        symbol = symbols.get(site)
        if learned_sites is None:
            flag = run["model"]["settings"].get(f"learn_{symbol}")
            is_learned = True if flag else None if flag is None or prior.ndim > 1 else False
        else:
            is_learned = site in learned_sites
        allowed = prior[prior > 0]
        sizes = {"least": float(allowed.min()), "mean": float(allowed.mean()), "most": float(allowed.max())}
        priors[site] = {"symbol": symbol, "learned": is_learned, **sizes}
    return dict(sorted(priors.items(), key=lambda item: item[1]["symbol"] or "~"))


def _convergence(result: Result) -> Facts:
    history = result.history
    objective = history.columns[-1]
    last = history[objective].iloc[-1] if len(history) else math.nan
    total = last if result.elbo is None else result.elbo
    chains, draws = result.draws["log_joint"].shape if "topic_tokens" in result.draws else (None, None)
    return {
        "converged": convergence(result.run),
        "passes": len(history),
        "objective": objective,
        "nats_per_token": float(total / result.doc_lengths.sum()) if math.isfinite(total) else None,
        "chains": chains,
        "draws": draws,
    }


def _topics(result: Result) -> list[Facts]:
    reliability = [None] * result.n_topics if result.reliability is None else result.reliability.tolist()
    columns = {
        "topic": range(result.n_topics),
        "name": result.topic_names,
        "members": members(result.merging, result.n_topics),
        "share": result.topic_sizes.tolist(),
        "reliability": reliability,
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
