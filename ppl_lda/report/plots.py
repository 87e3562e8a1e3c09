"""Matplotlib figures. Each function returns a `Figure`, and touches neither pyplot nor its settings."""

import math
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.checks import one_of, whole_number
from ppl_lda.extras import require
from ppl_lda.posterior import Posterior
from ppl_lda.storage import check_writable, write_atomically

_CHINESE_FONTS = ("Noto Sans CJK", "Source Han Sans", "WenQuanYi", "PingFang", "Hiragino Sans", "Microsoft YaHei")
_COLUMNS = 5


def topics(result: Posterior, n_words: int = 10, chosen: Any = None) -> Any:
    """A bar chart of the top words of each topic, or of the `chosen` ones."""
    chosen = np.arange(result.n_topics) if chosen is None else np.atleast_1d(chosen)
    n_words = whole_number("n_words", n_words)
    columns = min(len(chosen), _COLUMNS)
    rows = math.ceil(len(chosen) / columns)
    figure = _figure(2.6 * columns, (0.7 + 0.2 * n_words) * rows)
    sizes = result.topic_sizes
    text = _as_text()
    for place, k in enumerate(chosen, 1):
        axes = figure.add_subplot(rows, columns, place)
        words = np.argsort(-result.topic_word[k])[:n_words][::-1]
        axes.barh(range(len(words)), result.topic_word[k, words])
        axes.set_yticks(range(len(words)), [result.vocabulary[word] for word in words], **text)
        axes.set_title(f"Topic {k} ({sizes[k]:.1%})", fontsize="medium")
    return figure


def training(result: Posterior) -> Any:
    """The objective per token against the pass, with a line for each chain of a sampler."""
    axes = _figure(6, 4).add_subplot()
    objective = result.history.columns[-1]
    values = result.draws.get("log_joint_by_sweep", result.history[objective].to_numpy()).T
    per_token = values / result.doc_lengths.sum()
    axes.plot(result.history["pass"], per_token, marker="." if len(values) < 50 else "")
    axes.set(xlabel="Pass", ylabel=f"{objective}, nats per token")
    return axes.figure


def comparison(table: pd.DataFrame, axes: Any = None) -> Any:
    """What `compare` returns: the median over seeds, a band from the worst to the best, and a dot where each ended."""
    axes = axes or _figure(7, 4.5).add_subplot()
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
    for label in axes.legend(fontsize="small").get_texts():
        label.set(**_as_text())
    return axes.figure


def check_image(path: str | PathLike) -> None:
    """Fail now, and not after the fits, if a figure cannot be saved here."""
    check_writable(Path(path))
    formats = _figure(1, 1).canvas.get_supported_filetypes()
    one_of(f"The extension of {path}", _format(path), formats)


def save(figure: Any, path: str | PathLike) -> None:
    image = BytesIO()
    figure.savefig(image, format=_format(path), dpi=120)
    write_atomically(Path(path), image.getvalue())


def _label_plainly(axis: Any) -> None:
    """On a short log axis, Matplotlib's powers of ten run into each other."""

    def minor(value: float, _: int) -> str:
        low, high = axis.get_view_interval()
        leading_digit = f"{value:e}"[0]
        return f"{value:g}" if high < 100 * low and leading_digit in "25" else ""

    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(minor)


def _format(path: str | PathLike) -> str:
    return Path(path).suffix[1:].lower()


def _figure(width: float, height: float) -> Any:
    return require("matplotlib.figure", "report").Figure((width, height), layout="constrained")


def _as_text() -> dict[str, Any]:
    """Users' words are not mathematics, and may be Chinese."""
    installed = require("matplotlib.font_manager", "report").get_font_names()
    chinese = sorted(name for name in installed if name.startswith(_CHINESE_FONTS))
    return {"parse_math": False, "fontfamily": ["sans-serif", *chinese[:1]]}
