"""Drawing a table's estimates with their intervals, and checking that there is such a table and room for it."""

from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.posterior import Posterior
from ppl_lda.report.plots.canvas import STYLES

_MOST_PANELS = 200


def curve(panel: Any, rows: pd.DataFrame, place: int, is_marked: bool) -> Any:
    """A line and its band, along the index. `place` counts the sets of estimates in the panel."""
    style = STYLES[place]
    x = rows.index.to_numpy()
    marker = style.marker if is_marked or len(rows) == 1 else ""
    panel.fill_between(x, rows["low"], rows["high"], color=style.colour, alpha=0.18, linewidth=0)
    look = {"color": style.colour, "linestyle": style.dashes, "linewidth": 1.1, "marker": marker, "markersize": 2.5}
    [line] = panel.plot(x, rows["estimate"].to_numpy(), **look)
    return line


def dots(panel: Any, rows: pd.DataFrame, place: int, n_places: int) -> Any:
    """A dot and its interval in each row. Several sets sit one below another within the row."""
    style = STYLES[place]
    y = np.arange(len(rows)) + 0.7 * ((place + 0.5) / n_places - 0.5)
    panel.hlines(y, rows["low"], rows["high"], color=style.colour, linewidth=1)
    look = {"color": style.colour, "markersize": 3, "clip_on": False, "in_layout": False}
    [line] = panel.plot(rows["estimate"].to_numpy(), y, style.marker, **look)
    panel.grid(axis="y", color="0.92", linewidth=0.5)
    panel.set_axisbelow(True)
    return line


def check_table(result: Posterior, table: pd.DataFrame, method: str) -> None:
    is_indexed = table.index.nlevels > 1 and table.index.names[-1] == "topic"
    has_terms = table.index.names[0] == "term"
    if not (is_indexed and {"estimate", "low", "high"} <= set(table.columns)) or (
        has_terms != (method != "prevalence")
    ):
        raise ValueError(f"The table must be one that result.{method} returned, with its index.")
    if set(table.index.unique("topic")) != set(range(result.n_topics)):
        raise ValueError(f"The table must have all of this result's {result.n_topics} topics. Choose some with topics.")


def check_room(n_sets: int, in_one_panel: bool, what: str) -> None:
    most = len(STYLES) if in_one_panel else _MOST_PANELS
    if n_sets > most:
        room = f"one panel can tell only {most} apart" if in_one_panel else f"a figure can have only {most} panels"
        raise ValueError(f"There are {n_sets:,} sets of estimates to draw, and {room}. Choose fewer {what}.")
