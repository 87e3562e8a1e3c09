"""Figures of how fits went: their training, the engines beside each other, and the choice of K."""

from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.checks import number
from ppl_lda.posterior import Posterior
from ppl_lda.report.plots import lettering
from ppl_lda.report.plots.canvas import COLUMN, PALE, STYLES, Canvas, is_one, new_figure, number_ticks, swatch
from ppl_lda.report.plots.choosing import chosen_among

_MEASURES = {
    "perplexity": "Held-out perplexity\n(lower is better)",
    "reliability": "Reliability\n(higher is better)",
    "npmi": "Coherence, NPMI\n(higher is better)",
    "stability": "Stability\n(higher is better)",
    "nats_per_token": "Nats per token\n(higher is better)",
}
_USUAL_MEASURES = ("perplexity", "reliability", "npmi")


def choice_of_k(table: pd.DataFrame, measures: Any = None, *, width: float = COLUMN, axes: Any = None) -> Any:
    """What `select_k` returns: a panel for each measure against K, with the suggested range and the best K marked.

    Args:
        measures: one or several of the table's columns. By default they are "perplexity", "reliability" and "npmi",
            or the first alone if `axes` is one.
    """
    if not (isinstance(table, pd.DataFrame) and {"k", "best", "suggested", "perplexity"} <= set(table.columns)):
        raise ValueError("table must be the one that select_k returned.")
    known = [name for name in _MEASURES if name in table and table[name].notna().any()]
    usual = [name for name in _USUAL_MEASURES if name in known][: 1 if is_one(axes) else None]
    measures = usual if measures is None else chosen_among(known, measures, "measure", "The table")
    canvas = Canvas(axes, width, len(measures), least_width=0.6 * COLUMN)
    table = table.sort_values("k")
    suggested = table["k"][table["suggested"]]
    best = table[table["best"]]
    is_geometric = table["k"].diff().max() > 2 * table["k"].diff().min()
    for panel, measure in zip(canvas.panels, measures, strict=True):
        panel.plot(table["k"], table[measure], "o-", color=STYLES[0].colour, linewidth=1.1, markersize=3)
        [ring] = panel.plot(best["k"], best[measure], "o", color="black", fillstyle="none", markersize=7)
        panel.axvspan(suggested.min(), suggested.max(), color=PALE, linewidth=8, zorder=0)
        panel.set_xscale("log" if is_geometric else "linear")
        panel.margins(0.06, 0.12)
        ticks = _spaced(table["k"].tolist(), is_geometric, canvas.width - 7 * lettering.em())
        panel.set_xticks(ticks, map(str, ticks))
        panel.minorticks_off()
        number_ticks(panel.yaxis)
        panel.set_ylabel(_MEASURES[measure], fontsize=lettering.small())
    canvas.label("Number of topics, K")
    canvas.set_height(12 if canvas.n_rows > 1 else 18)
    if canvas.is_own:
        canvas.panels.figure.align_ylabels()
    canvas.legend([swatch(PALE), ring], ["Suggested", "Predicts best"])
    return canvas.finish()


def training(result: Posterior, *, width: float = 6, axes: Any = None) -> Any:
    """A `Figure` of the objective per token against the pass, with a line for each chain of a sampler."""
    axes = axes or new_figure(number("width", width, above=True), width * 2 / 3).add_subplot()
    objective = result.history.columns[-1]
    values = result.draws.get("log_joint_by_sweep", result.history[objective].to_numpy()).T
    per_token = values / result.doc_lengths.sum()
    axes.plot(result.history["pass"], per_token, marker="." if len(values) < 50 else "")
    axes.set(xlabel="Pass", ylabel=f"{objective}, nats per token")
    return axes.figure


def comparison(table: pd.DataFrame, axes: Any = None) -> Any:
    """What `compare` returns: the median over seeds, a band from the worst to the best, and a dot where each ended."""
    axes = axes or new_figure(7, 4.5).add_subplot()
    names = list(getattr(table["engine"].dtype, "categories", table["engine"].unique()))
    for name, rows in table.groupby("engine", sort=False, observed=True):
        at = names.index(name)
        times = np.geomspace(rows.groupby("seed")["seconds"].min().max(), rows["seconds"].max(), 100)
        runs = [run for _, run in rows.groupby("seed")]
        curves = np.array([np.interp(np.log(times), np.log(run["seconds"]), run["perplexity"]) for run in runs])
        label = f"{str(name).strip()}, {rows['start'].iloc[0]} start"
        colour = f"C{at}"
        final = rows[rows["final"]]
        axes.plot(times, np.median(curves, 0), "-" if at < 10 else "--", color=colour, label=label)
        axes.fill_between(times, curves.min(0), curves.max(0), color=colour, alpha=0.2, linewidth=0)
        axes.plot(final["seconds"], final["perplexity"], ".", color=colour)
    axes.set(xscale="log", xlabel="Seconds", ylabel="Held-out perplexity (lower is better)")
    _label_plainly(axes.xaxis)
    lettering.as_text(axes.legend(fontsize="small").get_texts())
    return axes.figure


def _spaced(grid: list[int], is_log: bool, width: float) -> list[int]:
    """The values of K whose labels have room along an axis of this many inches."""
    places = np.log(grid) if is_log else np.array(grid, float)
    inches = dict(zip(grid, width * places / (np.ptp(places) or 1), strict=True))
    kept = grid[:1]
    for k in grid[1:]:
        if inches[k] - inches[kept[-1]] > lettering.width_of(f"{k}  "):
            kept.append(k)
    return kept


def _label_plainly(axis: Any) -> None:
    """On a short log axis, Matplotlib's powers of ten run into each other."""

    def minor(value: float, _: int) -> str:
        low, high = axis.get_view_interval()
        leading_digit = f"{value:e}"[0]
        return f"{value:g}" if high < 100 * low and leading_digit in "25" else ""

    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(minor)
