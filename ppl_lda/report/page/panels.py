"""Effects and readouts as the page draws them: as curves, as bars with intervals, or else as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.posterior import Posterior
from ppl_lda.report.page.tidying import OTHER_TOPIC, TOPIC, VALUE, tidy
from ppl_lda.report.page.values import as_text, rounded

_MOST_CELLS = 80_000
_MOST_PLAIN_ROWS = 200
_NEAREST_TOPICS = 8
MOST_CURVES = 8  # one for each of the page's colours
_INTERVAL = ["estimate", "low", "high"]

Panel = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    """Something to show: what a readout returned, or a table of effects.

    Attributes:
        axis: what its numbers measure.
        is_share: whether they are shares, which are shown in percent.
        is_along: whether its last label is a quantity, even if that counts from 0 as the numbers of groups do.
        first_names: see `tidy`.
    """

    title: str
    note: str
    value: Any
    axis: str = ""
    is_share: bool = False
    is_along: bool = False
    first_names: Sequence[str] = ()


def panels(findings: Sequence[Finding], result: Posterior) -> tuple[list[Panel], list[str]]:
    """The panels, and what was left out of them. A table replaces an earlier one that has the same rows."""
    distinct: dict[str, Panel] = {}
    left_out = []
    for finding in findings:
        try:
            table = tidy(finding.value, result, finding.first_names)
            panel, n_kept = _panel(table, result.n_topics, finding)
        except (TypeError, ValueError) as error:
            left_out.append(f"{finding.title}: {error}")
            continue
        if n_kept < len(table) and OTHER_TOPIC not in table.index.names:
            left_out.append(f"{finding.title}: {len(table) - n_kept:,} of its {len(table):,} rows.")
        axis = finding.axis or f"{finding.title} {as_text(table.columns.name)}".strip()
        if n_kept:
            key = repr(panel["topics"]) if panel["kind"] == "table" else finding.title
            distinct[key] = panel | {"title": finding.title, "note": finding.note, "axis": axis}
    return list(distinct.values()), left_out


def _panel(table: pd.DataFrame, n_topics: int, finding: Finding) -> tuple[Panel, int]:
    """The panel, and how many of the table's rows it has."""
    labels = table.index.to_frame(index=False)
    if TOPIC not in table.index.names:
        kept = table.iloc[: min(_MOST_PLAIN_ROWS, _MOST_CELLS // max(table.shape[1], 1))]
        return {"kind": "plain", "columns": _columns(table), "rows": _cells(kept)}, len(kept)
    topics = labels.pop(TOPIC).to_numpy()
    numbers = _numbers(table)
    scale = 100 if finding.is_share else 1
    if numbers is None:
        table = table.droplevel(TOPIC) if labels.shape[1] else table.set_axis([""] * len(table))
        chosen = _first_rows(topics, _MOST_CELLS // (n_topics * (table.shape[1] + 1)))
        panel = {"kind": "table", "columns": _columns(table)}
        rows = _cells(table.iloc[chosen])
    elif _is_curve(labels, finding.is_along):
        chosen = _even_rows(topics, labels, _MOST_CELLS // (n_topics * numbers.shape[1]))
        panel, rows = _curves(labels.iloc[chosen], scale * numbers[chosen])
    else:
        chosen = _largest_rows(topics, labels, numbers, _MOST_CELLS // (n_topics * (numbers.shape[1] + 1)))
        panel, rows = _bars(labels.iloc[chosen], scale * numbers[chosen])
    by_topic: list[list[Any]] = [[] for _ in range(n_topics)]
    for topic, row in zip(topics[chosen], rows, strict=True):
        by_topic[topic].append(row)
    return panel | {"topics": by_topic}, len(chosen)


def _numbers(table: pd.DataFrame) -> np.ndarray | None:
    """The one number in each row, or an estimate and its interval. None if the rows hold more, or something else."""
    if set(_INTERVAL) <= set(table):
        table = table[_INTERVAL]
    elif table.shape[1] != 1:
        return None
    return table.to_numpy(float) if all(dtype.kind == "f" for dtype in table.dtypes) else None


def _is_curve(labels: pd.DataFrame, is_along: bool) -> bool:
    """Whether the last label is a named number or date with several values. Any before it tell the curves apart."""
    if not labels.shape[1] or not isinstance(name := labels.columns[-1], str) or name == OTHER_TOPIC:
        return False
    along = labels[name]
    if not is_along and along.dtype.kind == "i" and set(along) == set(range(along.nunique())):
        return False
    return along.dtype.kind in "ifM" and along.nunique() > 2 and len(set(_joined(labels.iloc[:, :-1]))) <= MOST_CURVES


def _curves(labels: pd.DataFrame, numbers: np.ndarray) -> tuple[Panel, list[list[Any]]]:
    """A row is the curve's place among the labels, x, and the numbers. A date is in milliseconds."""
    along = labels.iloc[:, -1]
    is_date = along.dtype.kind == "M"
    if is_date:
        along = (along.dt.tz_localize(None) - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(1, "s") * 1000
    curves, names = pd.factorize(np.array(_joined(labels.iloc[:, :-1]), dtype=object))
    rows = [[int(curve), x, *rounded(own)] for curve, x, own in zip(curves, rounded(along, 10), numbers, strict=True)]
    return {"kind": "curves", "labels": list(names), "along": as_text(labels.columns[-1]), "isDate": is_date}, rows


def _bars(labels: pd.DataFrame, numbers: np.ndarray) -> tuple[Panel, list[list[Any]]]:
    """A row is its label's place among the labels, or the other topic's number; and then the numbers."""
    if list(labels) == [OTHER_TOPIC]:
        places = labels[OTHER_TOPIC].to_numpy()
        names = None
    else:
        places, distinct = pd.factorize(np.array(_joined(labels), dtype=object))
        names = list(distinct)
    rows = [[int(place), *rounded(own)] for place, own in zip(places, numbers, strict=True)]
    return {"kind": "bars", "labels": names}, rows


def _first_rows(topics: np.ndarray, n: int) -> np.ndarray:
    """The positions of each topic's first `n` rows."""
    return np.flatnonzero(pd.Series(topics).groupby(topics).cumcount() < max(n, 1))


def _even_rows(topics: np.ndarray, labels: pd.DataFrame, n: int) -> np.ndarray:
    """The positions of about `n` of each topic's rows, evenly spaced along the last label."""
    steps = labels.iloc[:, -1].rank(method="dense").to_numpy() - 1
    stride = np.ceil(np.bincount(topics).max() / max(n, 2))
    return np.flatnonzero((steps % stride == 0) | (steps == steps.max()))


def _largest_rows(topics: np.ndarray, labels: pd.DataFrame, numbers: np.ndarray, n: int) -> np.ndarray:
    """The positions of each topic's `n` largest rows, in their order. Of other topics, there are the few nearest."""
    if list(labels) == [OTHER_TOPIC]:
        others = np.flatnonzero(labels[OTHER_TOPIC] != topics)
        order = others[np.argsort(-numbers[others, 0], kind="stable")]
        return order[_first_rows(topics[order], _NEAREST_TOPICS)]
    order = np.argsort(-np.abs(numbers[:, 0]), kind="stable")
    return np.sort(order[_first_rows(topics[order], n)])


def _joined(labels: pd.DataFrame) -> list[str]:
    """An unnamed level has a number for its name. A named one that holds numbers is spelled out, as "group 2"."""
    columns = [
        [f"{name} {as_text(cell, 4)}" if isinstance(name, str) else as_text(cell, 4) for cell in column]
        if column.dtype.kind in "ifb"
        else list(map(as_text, column))
        for name, column in labels.items()
    ]
    return [", ".join(row) for row in zip(*columns, strict=True)] if columns else [""] * len(labels)


def _has_labels(table: pd.DataFrame) -> bool:
    return set(table.index) != {""}


def _columns(table: pd.DataFrame) -> list[str]:
    own = [name if table.columns.name is None else f"{table.columns.name} {name}" for name in table]
    names = [*table.index.names, *own] if _has_labels(table) else own
    return ["" if name == VALUE else as_text(name) for name in names]


def _cells(table: pd.DataFrame) -> list[list[str]]:
    labels = table.index.to_frame().items() if _has_labels(table) else ()
    columns = [[as_text(cell, 4) for cell in _coarse(column)] for _, column in (*labels, *table.items())]
    return [list(row) for row in zip(*columns, strict=True)]


def _coarse(column: pd.Series) -> pd.Series:
    """Computed dates that lie months apart have no use for a time of day."""
    is_far_apart = column.dtype.kind == "M" and column.max().toordinal() - column.min().toordinal() > 60
    return column.dt.date if is_far_apart else column
