"""The two questions asked of the regression: the effect of each term, and the shares along one column."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from ppl_lda.checks import number
from ppl_lda.corpus.metadata.columns import positions_of, require_column, with_meaning
from ppl_lda.corpus.metadata.formula_syntax import parse
from ppl_lda.corpus.metadata.formulas import Collinear, Design, covariates_of
from ppl_lda.effects.regression import Estimates, regress

# Gives documents x topics. It is the slow step, so it is called once the arguments have been checked.
Shares = Callable[[], np.ndarray]

_SPLINE_KNOTS = 5
_CURVE_POINTS = 50
# A group with fewer documents than this gets a straight line, where it is fitted by itself.
_FEWEST_FOR_A_CURVE = 2 * _SPLINE_KNOTS
_SECONDS_A_DAY = 86_400


def share_effects(shares: Shares, metadata: pd.DataFrame, formula: str, level: float) -> pd.DataFrame:
    level = _check_level(level)
    design = Design(formula, covariates_of(formula, metadata), strict=True)
    if design.redundant:
        message = f"The effects are relative to {design.redundant}, since a term's columns add up to a constant."
        warnings.warn(message, stacklevel=3)
    terms = [term for term in design.terms if term not in design.redundant]
    per_unit = np.diag(1 / design.scale[_is_kept(design)])
    contrasts = np.c_[np.zeros(len(terms)), per_unit]
    estimates = regress(_matrix(design, design.covariates), shares(), contrasts, level)
    return _table(estimates, {"term": pd.Index(terms)})


def prevalence(
    shares: Shares, metadata: pd.DataFrame, column: str, formula: str | None, level: float, by: str | None
) -> pd.DataFrame:
    level = _check_level(level)
    if not (isinstance(column, str) and isinstance(by, str | None)):
        raise TypeError(f"column and by must each name one column of the metadata, not {column!r:.60} and {by!r:.60}.")
    if formula is not None:
        return _along(shares, metadata, column, formula, level, by)
    try:
        return _along(shares, metadata, column, _default_formula(metadata, column, by), level, by)
    except Collinear:
        if by is None:
            raise
    return _each_group_apart(shares, metadata, column, level, by)


def _along(
    shares: Shares, metadata: pd.DataFrame, column: str, formula: str, level: float, by: str | None
) -> pd.DataFrame:
    design = Design(formula, covariates_of(formula, metadata), strict=True)
    names = [_name_in(design, formula, name) for name in (by, column) if name is not None]
    if len(set(names)) < len(names):
        raise ValueError(f"by must be another column than {column!r}.")
    factors = parse(formula).factors
    grids = {name: _grid(design.covariates[name], name in factors) for name in names}

    points = pd.MultiIndex.from_product(list(grids.values()), names=list(grids)).to_frame(index=False)
    if design.covariates.shape[1] == len(names):
        contrasts = _matrix(design, points)
    else:  # every document is moved to each point in turn, and keeps its other covariates
        moved = (design.covariates.assign(**point) for point in points.to_dict("records"))
        contrasts = np.array([_matrix(design, documents).mean(0) for documents in moved])
    estimates = regress(_matrix(design, design.covariates), shares(), contrasts, level)
    labels = {name: _labels(grid, require_column(metadata, name)) for name, grid in grids.items()}
    return _table(_within_simplex(estimates), labels)


def _each_group_apart(shares: Shares, metadata: pd.DataFrame, column: str, level: float, by: str) -> pd.DataFrame:
    """A group that covers only part of the column, as a short-lived party does, gets a curve over its own range."""
    [(name, groups)] = covariates_of(f"C(`{by}`)", metadata).items()
    [values] = covariates_of(f"`{column}`", metadata).values()
    levels, group_of = np.unique(groups, return_inverse=True)
    all_shares = shares()
    tables = {}
    too_few = []
    for at, label in enumerate(_labels(levels, require_column(metadata, by))):
        is_own = group_of == at
        own = metadata[is_own]
        n_values = len(set(np.array(values)[is_own]))
        n_terms = 2 if isinstance(values[0], float) else n_values
        if n_values < 2 or len(own) <= n_terms:
            too_few.append(label)
            continue
        formula = _default_formula(own, column, None) if len(own) >= _FEWEST_FOR_A_CURVE else f"`{column}`"
        tables[label] = _along(all_shares[is_own].copy, own, column, formula, level, None)
    message = f"The groups {too_few} of {by!r} have too few documents, or too few values of {column!r}, for a curve."
    if not tables:
        raise ValueError(message)
    if too_few:
        warnings.warn(f"{message} They are left out.", stacklevel=4)
    return pd.concat(tables, names=[_index_name(name)])


def _check_level(level: float) -> float:
    if number("level", level, 0, 1, above=True) == 1:
        raise ValueError("level must be below 1, such as 0.95.")
    return level


def _is_kept(design: Design) -> list[bool]:
    return [term not in design.redundant for term in design.terms]


def _matrix(design: Design, covariates: pd.DataFrame) -> np.ndarray:
    return np.c_[np.ones(len(covariates)), design(covariates)[:, _is_kept(design)]]


def _default_formula(metadata: pd.DataFrame, column: str, by: str | None) -> str:
    """A mean for each level, or a natural spline along a number that takes many values; one for each level of `by`."""
    [values] = covariates_of(f"`{column}`", metadata).values()
    n_values = len(set(values))
    if not isinstance(values[0], float) or n_values <= 2:
        along = f"`{column}`"
    elif n_values <= _SPLINE_KNOTS:
        along = f"poly(`{column}`, {n_values - 1})"  # it passes through each value's mean
    else:
        along = f"cr(`{column}`, df={_SPLINE_KNOTS - 1}, constraints='center')"
    return along if by is None else f"{along} * C(`{by}`)"


def _name_in(design: Design, formula: str, column: str) -> str:
    found = positions_of(column, design.covariates.columns)
    if not found:
        raise ValueError(f"The formula {formula!r} must use the column {column!r}.")
    return design.covariates.columns[found[0]]


def _grid(values: pd.Series, is_factor: bool) -> np.ndarray:
    """The values that occur, or evenly spaced ones for a number that takes many."""
    distinct = np.unique(values)
    if is_factor or values.dtype != float or len(distinct) <= _CURVE_POINTS:
        return distinct
    return np.linspace(distinct[0], distinct[-1], _CURVE_POINTS)


def _labels(grid: np.ndarray, column: pd.Series) -> pd.Index:
    """The grid in the column's own terms: a design counts dates in days, and has whole numbers as floats."""
    if grid.dtype != float:
        return pd.Index(grid == "True") if column.dtype.kind == "b" else pd.Index(grid)
    kind = with_meaning(column).dtype.kind
    if kind == "M":
        return pd.DatetimeIndex(np.round(grid * _SECONDS_A_DAY).astype("datetime64[s]"))
    return pd.Index(grid.astype(int) if kind in "iu" and not (grid % 1).any() else grid)


def _within_simplex(estimates: Estimates) -> Estimates:
    """An unbiased estimate of a share near zero is often negative."""
    estimate = estimates.estimate.clip(0)
    estimate /= estimate.sum(1, keepdims=True)
    low = estimates.low.clip(0, estimate)
    high = estimates.high.clip(estimate, 1)
    return Estimates(estimate, estimates.standard_error, low, high)


def _table(estimates: Estimates, labels: dict[str, pd.Index]) -> pd.DataFrame:
    topics = range(estimates.estimate.shape[1])
    rows = pd.MultiIndex.from_product([*labels.values(), topics], names=[*map(_index_name, labels), "topic"])
    return pd.DataFrame({name: values.ravel() for name, values in estimates._asdict().items()}, rows)


def _index_name(column: str) -> str:
    """A column of the metadata may have one of the table's own names."""
    return f"{column}_" if column in ("topic", *Estimates._fields) else column
