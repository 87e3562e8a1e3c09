"""The figure of topics' shares along a column, by group."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_lda.corpus.metadata.columns import numbers_in, require_column
from ppl_lda.corpus.metadata.missing import complete_rows
from ppl_lda.extras import require
from ppl_lda.posterior import Posterior
from ppl_lda.report.plots import lettering, marks
from ppl_lda.report.plots.canvas import COLUMN, STYLES, Canvas, height_of_rows, is_one, number_ticks
from ppl_lda.report.plots.choosing import chosen_among, chosen_topics, level_names, topic_label, training_documents

_TOPICS_BY_DEFAULT = 6
_MOST_MARKED_POINTS = 12


class Series(NamedTuple):
    """One topic in one group, or in all the documents."""

    topic: int
    group: str | None


def prevalence(
    result: Any,
    column: str | pd.DataFrame,
    topics: Any = None,
    *,
    by: str | None = None,
    groups: Any = None,
    formula: str | None = None,
    level: float = 0.95,
    overlay: bool = False,
    corpus: Any = None,
    metadata: Any = None,
    drop_missing: bool = False,
    threads: int | None = None,
    width: float = COLUMN,
    axes: Any = None,
) -> Any:
    """Topics' expected shares along a column, in a panel for each topic: curves with bands, or dots for its levels.

    A group's curve is drawn over the range of its own documents. With more than seven groups, each gets a panel.

    Args:
        column: as for `Result.prevalence`, or the table that it returned, which is drawn whole.
        topics: one or several, by number or name. By default the six largest, or the largest if groups fill the room.
        by: a column, each of whose levels gets its own curve.
        groups: the levels of `by` to draw; by default, all.
        level: the bands' confidence.
        formula, corpus, metadata, drop_missing, threads: as for `Result.prevalence`.
        overlay: draw all the topics in one panel, as is done when `axes` is one.
    """
    require("matplotlib.figure", "report")
    chosen_topics(result, topics)
    if isinstance(column, pd.DataFrame):
        marks.check_table(result, column, "prevalence")
        described = column.index.to_frame(index=False).iloc[:, :-1]
        by = described.columns[0] if described.shape[1] > 1 else None
        along = described.iloc[:, -1]
    elif isinstance(column, str) and isinstance(by, str | None):
        described = training_documents(result, corpus, metadata).metadata[result.doc_lengths > 0]
        described = described[complete_rows(described, formula, column, by, drop_missing=drop_missing)]
        along = require_column(described, column)
    else:
        raise TypeError(f"column and by must each name one column of the metadata, not {column!r:.60} and {by!r:.60}.")
    group_of = None if by is None else level_names(require_column(described, by))
    wanted = _chosen_groups(group_of, groups, by)
    is_shared = overlay or is_one(axes)
    is_crowded = len(wanted) > (1 if is_shared else len(STYLES))
    shown = chosen_topics(result, topics, 1 if is_crowded else _TOPICS_BY_DEFAULT)
    _arrange(shown, wanted, is_shared)  # to refuse too many before the slow work

    how = {"by": by, "corpus": corpus, "metadata": metadata, "drop_missing": drop_missing, "threads": threads}
    table = column if isinstance(column, pd.DataFrame) else result.prevalence(column, formula, level, **how)
    by_group = {group: _rows_of(table, group, along, group_of) for group in wanted}
    by_group = {group: rows for group, rows in by_group.items() if len(rows)}
    if not by_group:
        raise ValueError(f"There are no estimates for the groups {wanted!r:.200} of {by!r}.")
    values = pd.concat(by_group.values()).index.unique(-2).sort_values()
    drawing = _Drawing(result, by_group, values, str(along.name), by)
    return drawing.draw(_arrange(shown, list(by_group), is_shared), axes, width)


def _chosen_groups(group_of: pd.Series | None, groups: Any, by: str | None) -> list:
    if group_of is None:
        if groups is not None:
            raise ValueError("groups are levels of a column. Name that column with by.")
        return [None]
    levels = group_of.dropna().unique()
    numbers = pd.to_numeric(levels, errors="coerce")
    levels = sorted(levels) if pd.isna(numbers).any() else list(levels[np.argsort(numbers)])
    return levels if groups is None else chosen_among(levels, groups, "group", f"The column {by!r}")


def _arrange(topics: list[int], groups: list, is_shared: bool) -> list[list[Series]]:
    """The series of each panel."""
    series = [Series(topic, group) for topic in topics for group in groups]
    if is_shared:
        panels = [series]
    elif len(groups) > len(STYLES):
        panels = [[one] for one in series]
    else:
        panels = [[one for one in series if one.topic == topic] for topic in topics]
    marks.check_room(len(series if is_shared else panels), is_shared, "topics or groups")
    return panels


def _rows_of(table: pd.DataFrame, group: str | None, along: pd.Series, group_of: pd.Series | None) -> pd.DataFrame:
    """A group's rows, by (value, topic), but for those where it has no documents."""
    if group_of is None:
        return table
    is_group = level_names(table.index.levels[0]).eq(group).to_numpy()
    rows = table[is_group[table.index.codes[0]]].droplevel(0)
    values = rows.index.get_level_values(0).to_series()
    own = along[group_of.eq(group).to_numpy()]
    if rows.empty or not _is_continuous(values):
        return rows[level_names(values).isin(level_names(own)).to_numpy()]
    points = numbers_in(values)
    seen = numbers_in(own)
    rounding = 1e-4 * np.ptp(points)
    return rows[(np.nanmin(seen) - rounding <= points) & (points <= np.nanmax(seen) + rounding)]


def _is_continuous(values: Any) -> bool:
    return values.dtype.kind in "iufM"


@dataclass
class _Drawing:
    """`by_group` has each group's rows of the table, and `values` all the values of the column."""

    result: Posterior
    by_group: dict[Any, pd.DataFrame]
    values: pd.Index
    column: str
    by: str | None

    def draw(self, panels: list[list[Series]], axes: Any, width: float) -> Any:
        is_continuous = _is_continuous(self.values)
        canvas = Canvas(axes, width, len(panels), least_width=(0.45 if is_continuous else 0.9) * COLUMN)
        draw_panel = self._curves if is_continuous else self._levels
        for panel, series in zip(canvas.panels, panels, strict=True):
            handles = draw_panel(canvas, panel, series)
            canvas.title(panel, self._title(series, canvas.width * (0.75 if is_continuous else 0.55)))

        # The panels of one topic are on one scale, which starts at zero.
        highest = pd.concat(self.by_group.values())["high"].groupby(level="topic").max()
        for panel, series in zip(canvas.panels, panels, strict=True):
            set_limits = panel.set_ylim if is_continuous else panel.set_xlim
            set_limits(0, 1.05 * max(highest[one.topic] for one in series) or 1)
            if is_continuous:
                number_ticks(panel.yaxis, 100)
            else:
                number_ticks(panel.xaxis, 100, width=0.5 * canvas.width)
        if is_continuous:
            canvas.label(lettering.shortened(self.column, 0.6 * canvas.width), "Expected share (%)")
        else:
            canvas.label("Expected share (%)", lettering.shortened(self.column, 7 * lettering.em()))
        if len(panels[0]) > 1:
            self._legend(canvas, panels[0], handles)
        return canvas.finish()

    def _rows(self, series: Series) -> pd.DataFrame:
        return self.by_group[series.group].xs(series.topic, level="topic")

    def _curves(self, canvas: Canvas, panel: Any, series: list[Series]) -> list[Any]:
        is_marked = len(self.values) <= _MOST_MARKED_POINTS
        handles = [marks.curve(panel, self._rows(one), place, is_marked) for place, one in enumerate(series)]
        room = canvas.width - 4 * lettering.em()
        if len(self.values) > 1:
            margin = 0.02 * (self.values[-1] - self.values[0])
            panel.set_xlim(self.values[0] - margin, self.values[-1] + margin)
        if self.values.dtype.kind == "M":
            _date_ticks(panel.xaxis, room)
        else:
            is_whole = self.values.dtype.kind != "f" or np.ptp(self.values) > 10
            number_ticks(panel.xaxis, width=room, whole=is_whole)
        canvas.set_height(np.clip(0.7 * canvas.width / lettering.em(), 15, 30))
        return handles

    def _levels(self, canvas: Canvas, panel: Any, series: list[Series]) -> list[Any]:
        parts = [self._rows(one).reindex(self.values) for one in series]
        handles = [marks.dots(panel, part, place, len(parts)) for place, part in enumerate(parts)]
        labels = [lettering.wrapped(name, 0.35 * canvas.width) for name in level_names(self.values)]
        canvas.rows(panel, labels)
        canvas.set_height(height_of_rows(labels, max(1.5, 0.4 + 0.7 * len(series))) + 1)
        return handles

    def _title(self, series: list[Series], width: float) -> str:
        """What all the panel's series have in common."""
        topics, groups = map(set, zip(*series, strict=True))
        lines = [topic_label(self.result, series[0].topic, width, 2)] if len(topics) == 1 else []
        if self.by is not None and len(groups) == 1:
            lines.append(lettering.shortened(f"{self.by}: {series[0].group}", width))
        return "\n".join(lines)

    def _legend(self, canvas: Canvas, series: list[Series], handles: list[Any]) -> None:
        """What tells a panel's series apart."""
        topics, groups = map(set, zip(*series, strict=True))
        if len(topics) == 1:
            canvas.legend(handles, [str(one.group) for one in series], str(self.by))
            return
        labels = [topic_label(self.result, one.topic, 0.34 * canvas.width) for one in series]
        if len(groups) > 1:
            labels = [f"{label} ({one.group})" for label, one in zip(labels, series, strict=True)]
        canvas.legend(handles, labels)


def _date_ticks(axis: Any, width: float) -> None:
    dates = require("matplotlib.dates", "report")
    most = int(np.clip(width / lettering.width_of("Mar 2000"), 3, 8))
    locator = dates.AutoDateLocator(minticks=2, maxticks=most + 1)
    # Its own steps are too short for so few ticks.
    locator.intervald |= {dates.MONTHLY: [1, 2, 3, 4, 6, 12], dates.DAILY: [1, 2, 4, 7, 14, 31]}
    locator.intervald |= {dates.HOURLY: [1, 2, 3, 6, 12, 24], dates.MINUTELY: [1, 5, 10, 15, 30, 60]}
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))
