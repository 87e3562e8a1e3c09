"""Figures of all the topics at once."""

from typing import Any

import numpy as np

from ppl_lda.checks import whole_number
from ppl_lda.posterior import Posterior
from ppl_lda.report.plots import lettering
from ppl_lda.report.plots.canvas import COLUMN, PALE, STYLES, Canvas, height_of_rows, number_ticks
from ppl_lda.report.plots.choosing import as_list, chosen_topics, topic_label

_COLUMNS = 5
_PANEL_WIDTH = 2.6


def shares(
    result: Any,
    n_words: int = 5,
    *,
    topics: Any = None,
    largest: int | None = None,
    by: str = "probability",
    field: str | None = None,
    width: float = COLUMN,
    axes: Any = None,
) -> Any:
    """A bar for each topic's share of the tokens, largest first, with its name and as many of `n_words` as fit.

    Args:
        topics: the numbers or names of those to draw; by default, all.
        largest: draw only this many.
        by, field: which words, as for `Result.top_words`.
    """
    wanted = chosen_topics(result, topics)
    most = None if largest is None else whole_number("largest", largest)
    shown = [k for k in chosen_topics(result, None) if k in wanted][:most]
    words = result.top_words(whole_number("n_words", n_words), by, field=field)
    canvas = Canvas(axes, width)
    [panel] = canvas.panels
    labels = [topic_label(result, k, 0.33 * canvas.width, 2) if result.topic_names[k] else str(k) for k in shown]
    margins = max(map(lettering.width_of, labels)) + 3.5 * lettering.em()
    room = canvas.width - (margins if canvas.is_own else lettering.em())

    panel.barh(range(len(shown)), result.topic_sizes[shown], 0.85, color=PALE)
    for row, k in enumerate(shown):
        line = lettering.listed(words[k], room)
        place = {"transform": panel.get_yaxis_transform(), "va": "center", "clip_on": True, "in_layout": False}
        canvas.keep(panel.text(0.01, row, line, fontsize=lettering.small(), **place))
    canvas.rows(panel, labels)
    number_ticks(panel.xaxis, 100, width=room)
    part = "" if len(shown) == result.n_topics else f" ({len(shown)} of {result.n_topics})"
    canvas.label("Share of the tokens (%)", f"Topic{part}")
    canvas.set_height(height_of_rows(labels))
    return canvas.finish()


def topics(result: Posterior, n_words: int = 10, chosen: Any = None, *, width: float | None = None) -> Any:
    """A `Figure` with a bar chart of the top words of each topic, or of those `chosen` by number or name."""
    chosen = range(result.n_topics) if chosen is None else as_list(chosen)
    if not chosen:
        raise ValueError("chosen must hold at least one topic.")
    from_the_end = range(-result.n_topics, 0)
    chosen = [result.topic_number(k + result.n_topics if k in from_the_end else k) for k in chosen]
    n_words = whole_number("n_words", n_words)
    least_width = 0.99 * _PANEL_WIDTH if width is None else 0.45 * COLUMN
    width = _PANEL_WIDTH * min(len(chosen), _COLUMNS) if width is None else width
    canvas = Canvas(None, width, len(chosen), least_width)
    for panel, k in zip(canvas.panels, chosen, strict=True):
        words = np.argsort(-result.topic_word[k], kind="stable")[:n_words]
        panel.barh(range(len(words))[::-1], result.topic_word[k, words[::-1]], color=STYLES[0].colour)
        canvas.rows(panel, [lettering.shortened(result.vocabulary[word], 0.45 * canvas.width) for word in words])
        number_ticks(panel.xaxis, width=0.45 * canvas.width)
        name = lettering.shortened(result.topic_names[k], 0.6 * canvas.width)
        canvas.title(panel, f"Topic {k} ({result.topic_sizes[k]:.1%})\n{name}".strip())
    canvas.label("Probability")
    canvas.set_height(6 + 1.4 * min(n_words, len(result.vocabulary)))
    canvas.finish()
    return canvas.panels.figure
