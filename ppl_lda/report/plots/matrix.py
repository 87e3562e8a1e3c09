"""The figure of the correlations between topics."""

from typing import Any

import numpy as np
import scipy

from ppl_lda.extras import require
from ppl_lda.metrics.correlations import share_correlations
from ppl_lda.report.plots import lettering
from ppl_lda.report.plots.canvas import COLUMN, Canvas, number_ticks
from ppl_lda.report.plots.choosing import chosen_topics, topic_label

# Of the figure's width, the share that the topics' labels may take.
_FOR_LABELS = 0.3


def correlations(result: Any, topics: Any = None, *, width: float = COLUMN, axes: Any = None) -> Any:
    """A map of `Result.correlations`, in which each positive one has a plus sign.

    Args:
        topics: the numbers or names of those to draw, in order. By default they are the largest, as many as have room,
            and those that go together are put side by side.
    """
    shown = chosen_topics(result, topics)
    if len(shown) < 2:
        raise ValueError("Correlations need at least two topics.")
    canvas = Canvas(axes, width)
    [panel] = canvas.panels
    matrix = np.array(result.correlations(), float)
    if matrix.shape != (result.n_topics, result.n_topics):  # a user's readout of that name may be about something else
        matrix = share_correlations(result.doc_topic, result.doc_lengths > 0)
    np.fill_diagonal(matrix, np.nan)
    side = (1 - _FOR_LABELS) * canvas.width - 3 * lettering.em()
    if topics is None:
        shown = _clustered(matrix, shown[: max(int(side / lettering.em()), 2)])
    matrix = matrix[np.ix_(shown, shown)]

    limit = np.nan_to_num(np.abs(matrix)).max() or 1
    colours = require("matplotlib", "report").colormaps["RdBu_r"].with_extremes(bad="0.8")
    image = panel.imshow(matrix, cmap=colours, vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
    rows, columns = np.nonzero(matrix > 0)  # in grey, the sign could not be seen
    inks = np.where(matrix[rows, columns] > 0.6 * limit, "white", "black")
    panel.scatter(columns, rows, (0.55 * lettering.small()) ** 2, inks, marker="+", linewidths=0.6)

    canvas.rows(panel, [topic_label(result, k, _FOR_LABELS * canvas.width) for k in shown])
    panel.set_ylim(len(shown) - 0.5, -0.5)
    is_crowded = lettering.width_of(f"{max(shown)} ") * len(shown) > side
    panel.set_xticks(range(len(shown)), map(str, shown), rotation=90 if is_crowded else 0)
    panel.tick_params(length=0)
    part = "" if len(shown) == result.n_topics else f" ({len(shown)} of {result.n_topics})"
    canvas.label(f"Topic{part}", "Topic")
    bar = panel.figure.colorbar(image, ax=panel, location="top", aspect=30, pad=0.02)
    bar.set_label("Correlation", fontsize=lettering.large())
    bar.ax.tick_params(labelsize=lettering.small())
    number_ticks(bar.ax.xaxis, width=side)
    canvas.set_height(max(side / lettering.em(), len(shown)) + 9)
    return canvas.finish()


def _clustered(matrix: np.ndarray, topics: list[int]) -> list[int]:
    distances = 1 - np.nan_to_num(matrix[np.ix_(topics, topics)])[np.triu_indices(len(topics), 1)]
    tree = scipy.cluster.hierarchy.linkage(distances.clip(0), "average", optimal_ordering=True)
    return [topics[at] for at in scipy.cluster.hierarchy.leaves_list(tree)]
