"""Covariates as a design matrix, from a formula."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.corpus.metadata.collinearity import dependencies
from ppl_lda.corpus.metadata.columns import find_column, levels_of, numbers_in, require_column, with_meaning
from ppl_lda.corpus.metadata.formula_syntax import alias, parse, unalias
from ppl_lda.extras import require

_FEW_LEVELS = 8  # so many are allowed however few the documents
_MOST_LEVELS = 0.75  # per document
# How many times as far from the mean as any training document a new one may lie. A prior is exponential in it.
_FARTHEST = 10
_MOST_LISTED = 8


class Collinear(ValueError):
    """Some term of a formula follows from the others."""


class Design:
    """A formula's columns, with the levels and knots of the training covariates, at mean 0 and standard deviation 1.

    Attributes:
        terms: each column's name. The intercept is left out.
        scale: each column's standard deviation before that.
        radius: each column's largest distance from its mean before that.
        redundant: the terms that the earlier ones and the intercept determine.

    Args:
        strict: refuse collinear covariates. Otherwise they get a warning, since a prior on the coefficients can
            share an effect among them.
    """

    def __init__(self, formula: str, covariates: dict[str, list], strict: bool = False) -> None:
        self.covariates = pd.DataFrame(covariates)
        parsed = parse(formula)
        texts = {name for name, column in self.covariates.items() if column.dtype != float}
        self._factors = sorted(parsed.factors | (parsed.bare & texts))
        constant = [name for name, column in self.covariates.items() if column.nunique() == 1]
        try:
            matrix, self.spec = _materialise(parsed.formula, self.covariates)
        except ValueError as error:
            if constant:  # it has no scale, and no room for knots
                raise ValueError(f"{_constant(constant)} {error}") from None
            raise
        self.terms = [term for term in matrix.columns if matrix[term].nunique() > 1]
        flat = [term for term in matrix.columns if term not in (*self.terms, "Intercept")]
        if not self.terms:
            cause = f" {_constant(constant or flat)}" if constant or flat else ""
            raise ValueError(f"The formula {formula!r} has no term that varies between the documents.{cause}")
        if constant or flat:
            warnings.warn(f"{_constant(constant or flat)} It gets no effect of its own.", stacklevel=2)
        varying = matrix[self.terms]
        self.centre = varying.mean().to_numpy()
        self.scale = varying.std(ddof=0).to_numpy()
        self.radius = np.abs(varying.to_numpy(float) - self.centre).max(0)
        self.redundant = self._check_rank((varying.to_numpy(float) - self.centre) / self.scale, strict)

    def _check_rank(self, standardised: np.ndarray, strict: bool) -> list[str]:
        """A basis that sums to one, as cr() gives, is collinear with the intercept alone, and that is no fault."""
        parts = [{unalias(column) for column in part.columns} for part in self.spec.structure]
        dependent = {
            self.terms[at]: [self.terms[other] for other in others] for at, others in dependencies(standardised).items()
        }
        for term, others in dependent.items():
            if any({term, *others} <= part for part in parts):
                continue
            message = (
                f"The covariates are collinear: {term!r} follows from {_listed(others)}, so their effects cannot be "
                "told apart. Leave one out of the formula."
            )
            if strict:
                raise Collinear(message)
            warnings.warn(message, stacklevel=3)
            break
        return list(dependent)

    def __call__(self, metadata: pd.DataFrame) -> np.ndarray:
        """Documents x terms. Documents that come with no covariates at all are taken to be average."""
        if all(find_column(metadata, name) is None for name in self.covariates):
            warnings.warn(f"The documents have no {list(self.covariates)}, so they get the average.", stacklevel=2)
            return np.zeros((len(metadata), len(self.terms)))
        is_number = {name: column.dtype == float for name, column in self.covariates.items()}
        table = pd.DataFrame({name: _values(metadata, name, is_number[name]) for name in is_number})
        try:
            matrix, _ = _materialise(self.spec, table)
        except ValueError:
            self._check_seen(table, metadata.index)
            raise
        values = matrix[self.terms].to_numpy(float)
        self._check_range(values, metadata.index)
        return (values - self.centre) / self.scale

    def _check_seen(self, table: pd.DataFrame, ids: pd.Index) -> None:
        for name in self._factors:
            is_new = ~table[name].isin(self.covariates[name]).to_numpy()
            if is_new.any():
                row = is_new.argmax()
                raise ValueError(
                    f"The covariate {name!r} is {table[name].tolist()[row]!r} for document {ids[row]}, a level that no "
                    f"training document has. Use one of {_listed(sorted(set(self.covariates[name])))}, or fit the "
                    "model again with such documents."
                ) from None

    def _check_range(self, values: np.ndarray, ids: pd.Index) -> None:
        is_far = np.abs(values - self.centre) > _FARTHEST * self.radius
        if is_far.any():
            row, at = np.argwhere(is_far)[0]
            raise ValueError(
                f"The covariate {self.terms[at]!r} is {values[row, at]:g} for document {ids[row]}, far outside the "
                f"training documents' {self.centre[at]:g} ± {self.radius[at]:.3g}. Give it in the units that they had, "
                "or fit the model again with such documents."
            )


def covariates_of(formula: str, metadata: pd.DataFrame) -> dict[str, list]:
    """The columns that a formula uses, as numbers or strings."""
    parsed = parse(formula)
    covariates = {}
    for name in parsed.names:
        is_number = _is_number(require_column(metadata, name), name in parsed.factors)
        covariates[name] = _values(metadata, name, is_number)
        if not is_number and name in parsed.factors | parsed.bare:
            _check_levels(name, covariates[name])
    return covariates


def columns_of(formula: str) -> tuple[str, ...]:
    return tuple(parse(formula).names)


def check_formula(formula: str) -> str:
    parse(formula)
    return formula


def _constant(names: list) -> str:
    return f"The covariate {_listed(names)} is constant: it is the same for every document."


def _listed(names: list) -> str:
    return ", ".join(map(repr, names[:_MOST_LISTED])) + (" and others" if len(names) > _MOST_LISTED else "")


def _is_number(column: pd.Series, is_factor: bool) -> bool:
    """A stray word among numbers is a fault to report, not a reason to give each number a level."""
    if is_factor:
        return column.dtype.kind in "iuf"
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return False
    if with_meaning(column).dtype.kind in "iufM":
        return True
    return pd.to_numeric(column, errors="coerce").notna().mean() > 0.5


def _check_levels(name: str, values: list[str]) -> None:
    n_levels = len(set(values))
    if n_levels > max(_FEW_LEVELS, _MOST_LEVELS * len(values)):
        raise ValueError(
            f"The covariate {name!r} is text with {n_levels:,} levels in {len(values):,} documents, such as "
            f"{values[0]!r:.60}, and each level would get its own term. Group them into fewer, leave the column out "
            "of the formula or, if they are dates, write them as 2024-12-31."
        )


def _values(metadata: pd.DataFrame, name: str, is_number: bool) -> list:
    column = require_column(metadata, name)
    values = pd.Series(numbers_in(column), column.index) if is_number else column.astype(str).str.strip()
    missing = column.index[column.isna() | values.isna() | (values == "")]
    if len(missing):
        raise ValueError(
            f"The covariate {name!r} is missing for document {missing[0]}. Fill it in, or leave the document out."
        )
    if not is_number:
        levels_of(name, values)
    return values.tolist()


def _materialise(spec: Any, table: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    """The matrix, and the levels and knots that make it again for other documents."""
    errors = require("formulaic.errors", "covariates")
    aliased = table.assign(**{alias(name): column for name, column in table.items()})
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", errors.DataMismatchWarning)
            matrix = spec.get_model_matrix(aliased, na_action="raise", context={})
    except (errors.FormulaicError, errors.DataMismatchWarning, ValueError) as error:
        reason = unalias(str(error)).split(". They are")[0]
        raise ValueError(f"The covariates do not fit the formula: {reason}") from None
    named = matrix.rename(columns=unalias)
    infinite = named.columns[~np.isfinite(named.to_numpy(float)).all(0)]
    if len(infinite):
        raise ValueError(f"The term {infinite[0]!r} is infinite for some document, as the log of zero would be.")
    return named, matrix.model_spec
