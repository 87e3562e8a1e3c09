"""What a report asks of a result: its documents' mixes, its model's readouts, and the effects of columns."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ppl_lda.corpus import Corpus
from ppl_lda.corpus.metadata.columns import find_column, require_column, with_meaning
from ppl_lda.fitting.methods import methods_of
from ppl_lda.fitting.remaking import PLAIN_MODEL_KEYS
from ppl_lda.metrics.likeness import warn_if_unrelated
from ppl_lda.report.methods import Methods
from ppl_lda.report.page import Extras, Finding, Limits, render
from ppl_lda.report.page.panels import MOST_CURVES
from ppl_lda.report.page.values import encoded
from ppl_lda.storage import write_atomically
from ppl_lda.wording import counted

if TYPE_CHECKING:
    from ppl_lda.fitting.result import Result
    from ppl_lda.models import TopicModel

# A model's column with more levels than this, such as one of authors, gets effects only on request.
_MOST_LEVELS = 20


@dataclass(frozen=True)
class Questions:
    """See `Result.report`. None leaves a question to the model."""

    formula: str | None = None
    prevalence: str | Sequence[str] | None = None
    by: str | None = None
    drop_missing: bool = False
    threads: int | None = None


def write_report(
    result: Result, path: Path, documents: Corpus | None, n_unknown: int, questions: Questions, limits: Limits
) -> Extras:
    """`documents` are in the model's vocabulary, which lacked `n_unknown` of their tokens."""
    extras = Extras()
    training = result.corpus
    mixes = None
    if documents is not None:
        documents, mixes = result.documents_and_mixes(_under_id_column(documents, result))
        if mixes is not result.doc_topic:
            _describe_new(result, documents, mixes, n_unknown, extras)
        elif training is None or documents.metadata.shape[1]:
            training = documents
    model = _declaring_model(result, extras)
    _add_effects(result, model, training, questions, extras)
    if model is not None:
        _add_readouts(result, model, extras)
    if "provenance" in result.run:
        extras.methods = str(Methods(methods_of(result)))
    else:  # it would have to be recovered from the model's class, which imports Torch
        extras.left_out.append("The methods summary, since the model file is older. Use methods() (ppl-lda methods).")
    write_atomically(path, encoded(render(result, documents, mixes, extras, limits)))
    return extras


def _under_id_column(documents: Corpus, result: Result) -> Corpus:
    """The column that gave the fit its ids gives theirs too, if it can and they have no others."""
    name = result.ids.name
    if not isinstance(name, str) or any(documents.ids.names):
        return documents
    column = find_column(documents.metadata, name)
    return documents if column is None or column.hasnans or not column.is_unique else documents.with_ids(name)


def _describe_new(result: Result, documents: Corpus, mixes: np.ndarray, n_unknown: int, extras: Extras) -> None:
    extras.source = f"The top documents are from {counted(len(documents), 'new document')}, with inferred shares."
    if message := warn_if_unrelated(result, documents, mixes, n_unknown):
        extras.alerts.append(message)


def _declaring_model(result: Result, extras: Extras) -> TopicModel | None:
    """The model, if it may declare readouts or columns. Making a saved one imports Torch."""
    saved = result.run["model"]
    if saved["key"] in PLAIN_MODEL_KEYS:
        return None
    if result.model is None:
        extras.left_out.append(f"Any readouts of your own model, which need load(path, model={saved['name']}(...)).")
    return result.model


def _add_readouts(result: Result, model: TopicModel, extras: Extras) -> None:
    for name, method in _readouts(model):
        title = name.replace("_", " ").capitalize()
        note = " ".join((inspect.getdoc(method) or "").replace("`", "").split("\n\n")[0].split())
        finding = partial(Finding, title, note, first_names=model.topic_names())
        _attempt(title, partial(result._read_out, name), finding, extras, is_asked=False)


def _readouts(model: TopicModel) -> Iterator[tuple[str, Callable]]:
    """Those that need nothing but the result, in the order in which they were written."""
    for name in dict.fromkeys(name for kind in type(model).__mro__ for name in vars(kind)):
        if getattr(getattr(type(model), name, None), "is_readout", False) and not name.startswith("_"):
            method = getattr(model, name)
            with suppress(TypeError):
                inspect.signature(method).bind("the result")
                yield name, method


def _add_effects(
    result: Result, model: TopicModel | None, training: Corpus | None, questions: Questions, extras: Extras
) -> None:
    if training is None and (questions.formula or questions.prevalence or questions.by):
        raise ValueError("Effects need the documents that the model was fitted to. Pass those as documents (--corpus).")
    own_columns = _own_columns(model, training, extras)
    by = questions.by
    asked = [questions.prevalence] if isinstance(questions.prevalence, str) else questions.prevalence
    columns = [name for name in own_columns if name != by] if asked is None else list(filter(None, asked))
    if by and training is not None:
        _check_groups(require_column(training.metadata, by), columns)
    formula = questions.formula
    if formula is None and own_columns:
        undated = [name for name, column in own_columns.items() if column.dtype.kind != "M"]  # a day's effect is tiny
        formula = getattr(model, "formula", None) or " + ".join(f"`{name}`" for name in undated)

    how: dict[str, Any] = {"corpus": training, "drop_missing": questions.drop_missing, "threads": questions.threads}
    complete = " Documents that lack a covariate are left out." if questions.drop_missing else ""
    if formula:
        title = "Effects on the share"
        plain = str(formula).replace("`", "")
        note = f"Per unit of each term of “{plain}”, or against a column's first level, with 95% intervals.{complete}"
        finding = partial(Finding, title, note, axis="Change (percentage points)", is_share=True)
        _attempt(title, partial(result.share_effects, formula, **how), finding, extras, bool(questions.formula))
    for column in columns:
        title = f"Share by {column} and {by}" if by else f"Share by {column}"
        note = f"The topic's expected share of a document, with 95% intervals.{complete}"
        finding = partial(Finding, title, note, axis="Expected share (%)", is_share=True, is_along=True)
        _attempt(title, partial(result.prevalence, column, by=by, **how), finding, extras, bool(asked or by))


def _own_columns(model: TopicModel | None, training: Corpus | None, extras: Extras) -> dict[str, pd.Series]:
    """Those of the model's columns whose effects can be shown. The page says why any other's are not."""
    usable = {}
    missing = []
    for name in model.columns() if model else ():
        column = None if training is None else find_column(training.metadata, name)
        if column is None:
            missing.append(name)
        elif with_meaning(column).dtype.kind in "iufM" or _n_levels(column) <= _MOST_LEVELS:
            usable[name] = with_meaning(column)
        else:
            extras.left_out.append(f"The effects of {name}, which has {_n_levels(column):,} levels.")
    if missing:
        remedy = "the training documents (--corpus)" if training is None else "that metadata (--metadata)"
        extras.alerts.append(f"To see the shares by {', '.join(missing)}, make the report with {remedy}.")
    return usable


def _check_groups(by: pd.Series, columns: Sequence[str]) -> None:
    if not columns:
        raise ValueError("by splits a prevalence into groups. Name a column for that as prevalence (--prevalence).")
    if _n_levels(by) > MOST_CURVES:
        raise ValueError(f"by={by.name!r} has {_n_levels(by):,} levels, and a chart has room for {MOST_CURVES}.")


def _n_levels(column: pd.Series) -> int:
    return column.astype(str).nunique()


def _attempt(title: str, ask: Callable, finding: Callable[..., Finding], extras: Extras, is_asked: bool) -> None:
    """What the user did not ask for must not cost them the page, so its errors and warnings go only into that."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            extras.findings.append(finding(ask()))
        except Exception as error:
            if is_asked:
                raise
            extras.left_out.append(f"{title}: {error}")
    for warning in caught:
        if issubclass(warning.category, UserWarning):
            extras.alerts.append(f"{title}: {warning.message}")
        if is_asked:
            warnings.warn(warning.message, stacklevel=5)
