"""From an engine's parameters to topics and mixes, through the model's own readouts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ppl_lda.engines import METHODS, Engine, Estimate, Problem
from ppl_lda.engines.problem import Params
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.models import BUILT_IN
from ppl_lda.posterior import Posterior
from ppl_lda.ppl import Structure
from ppl_lda.ppl.structure import Table


def check_model(problem: Problem) -> None:
    """Refuse a model that cannot be fitted, or read out, before any work."""
    problem.start()
    outline, means = problem.outline, _means(problem.outline.tables.values())
    try:
        topics, mixes = problem.model.topic_word(means), problem.model.doc_topic(means, outline.batch)
    except KeyError as error:
        raise ValueError(
            f"The model has no Dirichlet site {error}. Define its topic_word and doc_topic, "
            f"which are given the means of {list(outline.tables)}."
        ) from None
    if topics.shape[1:] != (outline.batch.n_words,) or mixes.shape[:-1] != outline.batch.ids.shape:
        raise ValueError("The model's topic_word must give topics x words, and its doc_topic documents x topics.")


def mixes(problem: Problem, params: Params, means: dict[str, Tensor] | None = None) -> np.ndarray:
    """The model's `doc_topic` for every document. `means` has those of the global tables, if they are at hand."""
    shared = means or _means(problem.outline.global_tables)

    def read(structure: Structure) -> Tensor:
        return problem.model.doc_topic(shared | _means(structure.local_tables), structure.batch)

    return _array(torch.cat(problem.map(params, read)))


def read_out(problem: Problem, engine: Engine, estimate: Estimate, history: pd.DataFrame) -> Posterior:
    corpus, params = problem.corpus, problem.start(estimate.params)
    for name, value in params.items():
        if not value.isfinite().all():
            raise ValueError(
                f"The fit diverged: the parameter {name!r} is no longer finite. Check the model's factors."
            )
    chunks = problem.map(params, lambda structure: {name: table.prior for name, table in structure.tables.items()})
    priors = {
        name: _one_row_if_alike(torch.cat([chunk[name] for chunk in chunks]) if table.local else chunks[0][name])
        for name, table in problem.outline.tables.items()
    }
    run = {
        "model": _describe(problem.model, BUILT_IN),
        "engine": _describe(engine, METHODS),
        "local_params": sorted(problem.local_params),
        "tables": {name: table.param for name, table in problem.outline.tables.items()},
        "dtype": str(problem.dtype).removeprefix("torch."),
        **{name: getattr(problem, name) for name in ("route", "backend", "seed")},
        **estimate.notes,
    }
    means = _means(problem.outline.tables.values())
    return Posterior(
        topic_word=_array(problem.model.topic_word(means)),
        doc_topic=mixes(problem, params, means),
        params={name: _array(value) for name, value in params.items()},
        priors=priors,
        draws=estimate.draws,
        word_counts=np.asarray(corpus.counts.sum(0)).ravel(),
        doc_lengths=np.asarray(corpus.counts.sum(1)).ravel(),
        vocabulary=corpus.vocabulary,
        named_words=corpus.named_words,
        pipeline=corpus.pipeline,
        ids=corpus.ids,
        history=history,
        elbo=estimate.elbo,
        run=run,
    )


def _means(tables: Iterable[Table]) -> dict[str, Tensor]:
    copies = {table.name: _copy(table.concentration, torch.float64) for table in tables}
    return {name: table.div_(table.sum(-1, keepdim=True)) for name, table in copies.items()}


def _copy(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.detach().to(dtype, copy=True, memory_format=torch.contiguous_format)


def _array(tensor: Tensor) -> np.ndarray:
    return _copy(tensor, tensor.dtype).cpu().numpy()


def _one_row_if_alike(prior: Tensor) -> np.ndarray:
    return _array((prior[0] if (unbroadcast(prior) == unbroadcast(prior)[0]).all() else prior).double())


def _describe(thing: Any, built_in: dict[str, Any]) -> dict[str, Any]:
    """A built-in model or engine can be made again from its key and settings. Of any other, only the name is kept."""
    key = next((key for key, kind in built_in.items() if type(thing) is kind), None)
    return {"name": type(thing).__name__, "key": key, "settings": thing.settings() if key else {}}
