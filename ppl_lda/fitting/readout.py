"""From an engine's parameters to topics and mixes, through the model's own readouts."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ppl_lda.corpus.counting import checksum, word_totals
from ppl_lda.corpus.store.mapped import row_blocks
from ppl_lda.corpus.text.summary import up_to_date
from ppl_lda.engines import METHODS, Engine, Estimate, Problem
from ppl_lda.fitting.provenance import credits_of, versions
from ppl_lda.graph import Structure
from ppl_lda.graph.means import Means
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.models import BUILT_IN, TopicModel
from ppl_lda.models.readouts import mixes_site, topics_site
from ppl_lda.posterior import Posterior
from ppl_lda.ppl.masked import is_dirichlet
from ppl_lda.runtime.on_disk import copy_of, is_mapped
from ppl_lda.runtime.problem import Params
from ppl_lda.updates.pooling.consensus import ROUGHLY_ALIKE, recurrence
from ppl_lda.updates.samplers import topic_site


def check_model(problem: Problem) -> None:
    """Refuse a model that cannot be fitted, or read out, before any work."""
    params = problem.start()
    outline = problem.outline
    try:
        topics = topic_word(problem, params)
        with problem.serving(params):
            mixes = problem.model.doc_topic(Means(outline), outline.batch)
    except KeyError as error:
        raise ValueError(
            f"The model has no site {error}. Define its topic_word and doc_topic, "
            f"which are given the means of {[*outline.tables, *outline.sampled, *outline.latents]}."
        ) from None
    if topics.shape[1:] != (outline.batch.n_words,) or mixes.shape != (len(outline.batch.ids), len(topics)):
        raise ValueError(
            "The model's topic_word must give topics x words, and its doc_topic documents x topics. "
            f"For {len(outline.batch.ids)} documents and {outline.batch.n_words} words they give "
            f"{tuple(topics.shape)} and {tuple(mixes.shape)}. Define these methods to say which rows are the topics."
        )


def check_finite(problem: Problem, params: Params, when: str, factors: bool = True) -> None:
    def check_factors(structure: Structure) -> None:
        for factor in structure.factors:
            is_fixed = factor.level != "token" and not structure.sizes(factor.level)
            for part in factor.inputs:
                if part.isnan().any() or part.isposinf().any() or (is_fixed and part.isinf().any()):
                    raise ValueError(f"The fit stopped {when}: the site {factor.name!r} has no finite log probability.")

    for name, value in params.items():
        if not _is_finite(value):
            raise ValueError(
                f"The fit diverged {when}: the parameter {name!r} is no longer finite. "
                "Check the model's factors, or lower SVI's learning_rate."
            )
    if factors:
        problem.visit(params, check_factors)


def topic_word(problem: Problem, params: Params) -> Tensor:
    """The model's, for the parameters that the problem last started from."""
    with problem.serving(params):
        return problem.model.topic_word(Means(problem.outline))


def mixes(problem: Problem, params: Params) -> np.ndarray:
    """The model's `doc_topic` for every document."""

    def doc_topic(structure: Structure) -> Tensor:
        return problem.model.doc_topic(Means(structure), structure.batch)

    return problem.by_document(params, doc_topic).cpu().numpy()


def read_out(problem: Problem, engine: Engine, estimate: Estimate, history: pd.DataFrame) -> Posterior:
    problem.gather(estimate.params)
    corpus = problem.corpus
    params = problem.start(estimate.params)
    check_finite(problem, params, "by its end", factors=False)
    run = {
        "model": describe_model(problem.model),
        "topic_names": problem.model.topic_names(),
        "engine": _describe(engine, METHODS),
        "checksum": checksum(corpus.counts),
        "filters": None if corpus.has_unrecorded_filters else up_to_date(corpus.filters, corpus.counts),
        "local_params": sorted(problem.local_params),
        "tables": {name: table.param for name, table in problem.outline.tables.items()},
        "roles": {"topics": topics_site(problem.outline.graph), "mixes": mixes_site(problem.outline.graph)},
        **({"at_points": True} if problem.at_points else {}),
        "dtype": str(problem.dtype).removeprefix("torch."),
        **{name: getattr(problem, name) for name in ("route", "backend", "seed")},
        "provenance": _provenance(problem, engine),
        **estimate.notes,
    }
    tables: dict[str, Any] = {name: _array(table) for name, table in estimate.readouts.items()} or {
        "topic_word": _array(topic_word(problem, params)),
        "doc_topic": mixes(problem, params),
    }
    for name, table in tables.items():
        if not _is_finite(torch.from_numpy(table)):
            raise ValueError(f"The model's {name} is not finite, though its parameters are. Check that readout.")
    if problem.short_runs:
        run.setdefault("start", "collapsed")
        run["starts"] = len(problem.short_runs)
        run["reliability"] = recurrence(tables["topic_word"], problem.short_runs, ROUGHLY_ALIKE).tolist()
    return Posterior(
        **tables,
        params={name: _array(value) for name, value in params.items()},
        priors=_priors(problem, params),
        draws=_with_released_keys(estimate.draws, problem.outline),
        word_counts=word_totals(corpus.counts),
        doc_lengths=_lengths(problem),
        vocabulary=corpus.vocabulary,
        named_words=corpus.named_words,
        pipeline=corpus.pipeline,
        ids=corpus.ids,
        history=history,
        elbo=estimate.elbo,
        run=run,
    )


def _provenance(problem: Problem, engine: Engine) -> dict[str, Any]:
    outline = problem.outline
    return {
        "model": credits_of(problem.model),
        "engine": credits_of(engine),
        "learned_priors": [site for site, prior in _dirichlet_priors(outline).items() if outline.reaching([prior])],
        "tol": float(engine.tol),
        "versions": versions(),
    }


def _with_released_keys(draws: dict[str, np.ndarray], outline: Structure) -> dict[str, np.ndarray]:
    """The documented keys go by name: "assignments" is the site z if there is one, and any other has its own."""
    site = topic_site(outline)
    if "assignments" not in draws or site in (None, "z"):
        return draws
    topics = draws["assignments"]
    return draws | {f"assignments/{site}": topics, "assignments": draws.get("assignments/z", topics)}


def _priors(problem: Problem, params: Params) -> dict[str, np.ndarray]:
    """A vector for each Dirichlet site, or a row for each of its rows if they differ; by document only if those do."""
    sites: dict[str, Any] = {**problem.outline.tables, **problem.outline.sampled}

    def by_document(name: str, structure: Structure) -> Tensor:
        prior = _dirichlet_priors(structure)[name]
        return prior.unflatten(0, (len(structure.batch.ids) if sites[name].local else 1, -1))

    def differing(structure: Structure) -> set[str]:
        local = [name for name in first if sites[name].local]
        return {name for name in local if (unbroadcast(by_document(name, structure)) != first[name]).any()}

    def rows(name: str) -> np.ndarray:
        if problem.ranks.any(name in varied):
            return problem.by_document(params, lambda own: by_document(name, own).double()).squeeze(1).cpu().numpy()
        own = first[name]
        return _array((own[0] if (unbroadcast(own) == own[0]).all() else own).double())

    first = {name: by_document(name, problem.outline)[0] for name in _dirichlet_priors(problem.outline)}
    varied = set().union(*problem.map(params, differing))
    return {name: rows(name) for name in first}


def _lengths(problem: Problem) -> np.ndarray:
    counts = problem.corpus.counts
    done = 0
    lengths = problem.shard.zeros(counts.shape[:1], torch.int64).cpu().numpy()
    for block in row_blocks(counts):
        lengths[done : done + block.shape[0]] = block.sum(1).A1
        done += block.shape[0]
    return lengths


def _is_finite(tensor: Tensor) -> bool:
    """By its extremes, which takes no room."""
    if not (tensor.is_floating_point() and tensor.numel()):
        return True
    return bool(tensor.amin().isfinite() and tensor.amax().isfinite())


def _dirichlet_priors(structure: Structure) -> dict[str, Tensor]:
    drawn = [site for site in structure.sampled.values() if is_dirichlet(site.prior)]
    priors = {site.name: torch.atleast_2d(site.prior.concentration) for site in drawn}
    return priors | {name: table.prior for name, table in structure.tables.items()}


def _copy(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.detach().to(dtype, copy=True, memory_format=torch.contiguous_format)


def _array(tensor: Tensor) -> np.ndarray:
    return (copy_of(tensor) if is_mapped(tensor) else _copy(tensor, tensor.dtype)).cpu().numpy()


def describe_model(model: TopicModel) -> dict[str, Any]:
    printed = vars(type(model)).get("printed")
    names = list(printed) if isinstance(printed, tuple) else []
    return _describe(model, BUILT_IN) | {"facts": model.known or {}, "printed": names}


def _describe(thing: Any, built_in: dict[str, Any]) -> dict[str, Any]:
    """A built-in model or engine can be made again from its key and settings. Of any other, only the name is kept."""
    key = next((key for key, kind in built_in.items() if type(thing) is kind), None)
    return {"name": type(thing).__name__, "key": key, "settings": thing.settings() if key else {}}
