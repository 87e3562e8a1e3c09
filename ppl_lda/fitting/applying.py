"""The parts of a Result that run its model, on new documents or on the training ones. Its methods document them."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from ppl_lda.checks import whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.metadata.columns import without_columns
from ppl_lda.effects import unbiased_shares
from ppl_lda.fitting.new_documents import check_applies
from ppl_lda.fitting.readout import mixes
from ppl_lda.fitting.result import Result
from ppl_lda.graph import Structure, exact
from ppl_lda.metrics import Score, estimators
from ppl_lda.posterior.merging import refusal
from ppl_lda.ppl.isolation import plain_torch
from ppl_lda.runtime.problem import Params, Problem


def transform(result: Result, corpus: Corpus, **how: Any) -> np.ndarray:
    problem = _pose_new(result, corpus, **how)
    starts = corpus.counts.indptr
    if n_empty := np.count_nonzero(starts[1:] == starts[:-1]):
        message = f"{n_empty} of {len(corpus)} documents have no word that the model knows, and get the prior mean."
        warnings.warn(message, stacklevel=3)
    with problem.isolated("transform"):
        params = problem.start(_params(result, local=False, device=problem.device))
        result.engine.infer(problem, params)
        return mixes(problem, params)


def score(
    result: Result,
    corpus: Corpus,
    n_unknown: int,
    method: str,
    seed: int,
    threads: int | None,
    settings: dict[str, Any],
) -> Score:
    problem = _pose_new(result, corpus, threads=threads)
    return estimators.score(problem, _params(result, local=False), n_unknown, method, seed, settings)


def phi(result: Result, training: Corpus, document: int) -> pd.DataFrame:
    problem = _pose(result, training)
    if whole_number("document", document, 0) >= len(problem.corpus):
        raise ValueError(f"document must be a position below {len(problem.corpus)}, not {document}.")
    with problem.isolated():
        params = _start(result, problem)
    with problem.isolated(), problem.reading(params, problem.batch([document])) as structure:
        mean_field = result.engine.mean_field(problem)
        structure = mean_field.explicit(structure)
        log_tables = {name: mean_field.log(table).double() for name, table in structure.tables.items()}
        phi = exact.beliefs(structure, log_tables).joint(structure).detach().flatten(0, 1).T.numpy()
    words = [result.vocabulary[word] for word in structure.batch.word]
    index = pd.Index(words, name="word")
    if (segments := structure.batch.pairs.segments) is not None:
        index = pd.MultiIndex.from_arrays([segments.of_pair.numpy(), words], names=["segment", "word"])
    if phi.shape[1] == result.unmerged.n_topics:
        return pd.DataFrame(result.sum_by_group(phi), index).rename_axis(columns="topic")
    if result.merging:
        raise refusal("phi, whose columns are not this model's topics,", "phi()")
    return pd.DataFrame(phi, index)


def elbo_terms(result: Result, training: Corpus) -> pd.Series:
    problem = _pose(result, training)
    engine = result.engine

    @torch.no_grad()
    def terms(structure: Structure) -> dict[str, float]:
        mean_field = engine.mean_field(problem)
        shared, own = exact.bound_terms(mean_field.explicit(structure), mean_field.points(structure))
        counted = shared | own if structure.batch.ids[0] == 0 else own
        return {name: float(term) for name, term in counted.items()}

    with problem.isolated():
        chunks = problem.map(_start(result, problem), terms, enumerated=True)
    totals = pd.DataFrame(chunks).sum()
    return totals.sort_index(key=lambda names: names.str.startswith("-"), kind="stable")


def shares(result: Result, training: Corpus, threads: int | None) -> np.ndarray:
    def posed(corpus: Corpus) -> tuple[Problem, Params]:
        return _pose(result, corpus), _params(result)

    return unbiased_shares(result, training, posed, threads)


def check_places(result: Result, corpus: Corpus, device: Any) -> None:
    problem = _pose(result, corpus, device=device)
    check_applies(problem, _params(result, local=False, device=problem.device), len(result.doc_lengths))


def _pose(result: Result, corpus: Corpus, **how: Any) -> Problem:
    dtype = getattr(torch, result.run["dtype"])
    return Problem(result.require_model(), corpus, result.run["seed"], dtype=dtype, **how)


def _pose_new(result: Result, corpus: Corpus, **how: Any) -> Problem:
    metadata = without_columns(corpus.metadata, result.model.targets if result.model else ())
    problem = _pose(result, replace(corpus, metadata=metadata), **how)
    problem.is_new = True
    problem.at_points = result.run.get("at_points", False)
    result.check_applies(problem.corpus, problem.device)
    return problem


def _start(result: Result, problem: Problem) -> Params:
    """On the training documents. A mix that responses read is a table only at points."""
    params = problem.start(_params(result))
    if result.run["tables"].keys() & problem.outline.sampled.keys():
        problem.hold_points()
        return problem.start(_params(result))
    return params


def _params(result: Result, local: bool = True, device: Any = None) -> Params:
    left_out = () if local else result.run["local_params"]
    kept = {name: value for name, value in result.params.items() if name not in left_out}
    with plain_torch():
        return {name: torch.tensor(value, device=device) for name, value in kept.items()}
