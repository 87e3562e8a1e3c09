"""Covariates as a design matrix, from a formula."""

import ast
import warnings
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.corpus.columns import find_column, levels_of, numbers_in, require_column, with_meaning
from ppl_lda.extras import require

# formulaic evaluates a formula as Python, and a model file holds one, so only these may appear in it.
_FUNCTIONS = {"C", "I", "bs", "cr", "cc", "poly", "center", "scale", "log", "log2", "log10", "exp"}
_SYNTAX = (ast.Expression, ast.Name, ast.Constant, ast.Call, ast.keyword, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List)
_SYMBOLS = (ast.operator, ast.unaryop, ast.cmpop, ast.expr_context)


class Design:
    """A formula's columns, with the levels and knots of the training covariates, at mean 0 and standard deviation 1.

    Attributes:
        terms: each column's name. The intercept is left out.
        scale: each column's standard deviation before that.
    """

    def __init__(self, formula: str, covariates: dict[str, list]) -> None:
        self.covariates, (_, parsed) = pd.DataFrame(covariates), _parse(formula)
        matrix = _materialise(parsed, self.covariates)
        self.spec, self.terms = matrix.model_spec, [term for term in matrix.columns if matrix[term].nunique() > 1]
        if not self.terms:
            raise ValueError(f"The formula {formula!r} has no term that varies between the documents.")
        self.centre, self.scale = matrix[self.terms].mean().to_numpy(), matrix[self.terms].std(ddof=0).to_numpy()

    def __call__(self, metadata: pd.DataFrame) -> np.ndarray:
        """Documents x terms. Documents that come with no covariates at all are taken to be average."""
        if all(find_column(metadata, name) is None for name in self.covariates):
            warnings.warn(f"The documents have no {list(self.covariates)}, so they get the average.", stacklevel=2)
            return np.zeros((len(metadata), len(self.terms)))
        table = pd.DataFrame(
            {name: _values(metadata, name, own.dtype == float) for name, own in self.covariates.items()}
        )
        return (_materialise(self.spec, table)[self.terms].to_numpy(float) - self.centre) / self.scale


def covariates_of(formula: str, metadata: pd.DataFrame) -> dict[str, list]:
    """The columns that a formula uses, as numbers or strings."""
    columns = {name: require_column(metadata, name) for name in _parse(formula)[0]}
    return {name: _values(metadata, name, _is_number(own, f"C({name}" in formula)) for name, own in columns.items()}


def _is_number(column: pd.Series, is_factor: bool) -> bool:
    """A stray word among numbers is a fault to report, not a reason to give each number a level."""
    if is_factor:
        return column.dtype.kind in "iuf"
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return False
    return with_meaning(column).dtype.kind in "iufM" or pd.to_numeric(column, errors="coerce").notna().mean() > 0.5


def check_formula(formula: str) -> str:
    _parse(formula)
    return formula


def _values(metadata: pd.DataFrame, name: str, is_number: bool) -> list:
    column = require_column(metadata, name)
    values = pd.Series(numbers_in(column), column.index) if is_number else column.astype(str).str.strip()
    for id in column.index[column.isna() | values.isna() | (values == "")][:1]:
        raise ValueError(f"The covariate {name!r} is missing for document {id}. Fill it in, or leave the document out.")
    if not is_number:
        levels_of(name, values)
    return values.tolist()


def _parse(formula: str) -> tuple[list[str], Any]:
    """The names of the columns, and the formula."""
    formulaic, names = require("formulaic", "covariates"), set[str]()
    try:
        parsed = formulaic.Formula(formula) if isinstance(formula, str) else None
        if not isinstance(parsed, formulaic.SimpleFormula):
            raise SyntaxError("it must have a right side alone")
        for factor in (factor for term in parsed for factor in term.factors if factor.expr != "1"):
            names |= {factor.expr} if factor.eval_method.value == "lookup" else _names_in_code(factor.expr)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"Cannot use the formula {formula!r}: {reason}. Write one like 'party + bs(day, df=4)'."
        ) from None
    return sorted(names), parsed


def _names_in_code(code: str) -> set[str]:
    nodes = list(ast.walk(ast.parse(code, mode="eval")))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    is_plain = all(isinstance(node, _SYNTAX + _SYMBOLS) for node in nodes)
    if not (is_plain and all(getattr(function, "id", None) in _FUNCTIONS for function in called)):
        raise SyntaxError(f"{code} may use only arithmetic and the functions {', '.join(sorted(_FUNCTIONS))}")
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}


def _materialise(spec: Any, table: pd.DataFrame) -> Any:
    errors = require("formulaic.errors", "covariates")
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", errors.DataMismatchWarning)
            matrix = spec.get_model_matrix(table, na_action="raise", context={})
    except (errors.FormulaicError, errors.DataMismatchWarning, ValueError) as error:
        raise ValueError(f"The covariates do not fit the formula: {str(error).split('. They are')[0]}") from None
    if not np.isfinite(matrix.to_numpy(float)).all():
        raise ValueError("The formula gives an infinite value for some document, as the log of zero would.")
    return matrix
