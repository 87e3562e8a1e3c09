"""The panels that a figure is drawn on, the look that all figures share, and their files."""

import math
from collections.abc import Sequence
from io import BytesIO
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ppl_lda.checks import number, one_of
from ppl_lda.extras import require
from ppl_lda.report.plots import lettering
from ppl_lda.storage import check_writable, write_atomically

# The inches across one column of a journal's page, and the fewest in which a figure can be read.
COLUMN = 3.4
_NARROWEST = 2
_PRINT_DPI = 300
_ROWS_AT_A_GLANCE = 40


class Style(NamedTuple):
    colour: str
    dashes: Any
    marker: str


# The colours of Okabe and Ito, which colour-blind readers can tell apart. In grey, the dashes and markers do that.
STYLES = (
    Style("#0072B2", "-", "o"),
    Style("#D55E00", (0, (4, 1.5)), "s"),
    Style("#009E73", (0, (1, 1)), "^"),
    Style("#000000", (0, (5, 1, 1, 1)), "D"),
    Style("#CC79A7", (0, (8, 2)), "v"),
    Style("#E69F00", (0, (3, 1, 1, 1, 1, 1)), "P"),
    Style("#56B4E9", (0, (2, 2)), "X"),
)
PALE = "#BFE1F6"
GREY = "0.45"


class Panels(list):
    """The axes of a figure that has several, in reading order. It shows in a notebook as the figure."""

    @property
    def figure(self) -> Any:
        """The Matplotlib `Figure` that holds them."""
        return self[0].figure

    def _repr_png_(self) -> Any:
        return self.figure._repr_png_() if hasattr(self.figure, "_repr_png_") else None


class Canvas:
    """Panels to draw on: the user's `axes`, or else those of a new figure.

    It is made before the slow work, so that a missing Matplotlib or unfit axes are reported first.

    Attributes:
        width: the inches that each panel has, with its labels.
    """

    def __init__(self, axes: Any, width: float, n_panels: int = 1, least_width: float = math.inf) -> None:
        require("matplotlib.figure", "report")
        self.is_own = axes is None
        self._texts: list[Any] = []
        if self.is_own:
            self._make(number("width", width, _NARROWEST, 100), n_panels, least_width)
        else:
            self._take(axes, n_panels)

    def _make(self, width: float, n_panels: int, least_width: float) -> None:
        from ppl_lda.report.plots.displayed import Axes

        self.n_columns = int(np.clip(width // least_width, 1, n_panels))
        self.n_rows = math.ceil(n_panels / self.n_columns)
        self.width = width / self.n_columns
        figure = new_figure(width, width, dpi=_PRINT_DPI)
        grid = figure.add_gridspec(self.n_rows, self.n_columns)
        self.panels = Panels(figure.add_subplot(grid[at], axes_class=Axes) for at in range(n_panels))

    def _take(self, axes: Any, n_panels: int) -> None:
        self.panels = Panels(np.ravel(axes))
        if not all(isinstance(panel, require("matplotlib.axes", "report").Axes) for panel in self.panels):
            raise TypeError(f"axes must be Matplotlib axes, or a list of them, not {axes!r:.60}.")
        if len(self.panels) != n_panels:
            raise ValueError(f"This figure has {n_panels} panels, but axes has {len(self.panels)}.")
        self.n_columns = self.n_rows = 1
        self.width = max(min(panel.bbox.width / panel.figure.dpi for panel in self.panels), _NARROWEST)

    def set_height(self, ems: float) -> None:
        """Of each row of panels, with its labels."""
        if self.is_own:
            self.panels.figure.set_figheight(self.n_rows * ems * lettering.em())

    def is_leftmost(self, at: int) -> bool:
        return at % self.n_columns == 0

    def label(self, x: str = "", y: str = "") -> None:
        """Name the axes. In a figure of our own, that is done for the panels at its edges."""
        for at, panel in enumerate(self.panels):
            if x and (at + self.n_columns >= len(self.panels) or not self.is_own):
                self.keep(panel.set_xlabel(x, fontsize=lettering.large()))
            if y and self.is_leftmost(at):
                self.keep(panel.set_ylabel(y, fontsize=lettering.large()))

    def title(self, panel: Any, title: str) -> None:
        self.keep(panel.set_title(title, fontsize=lettering.small(), pad=3))

    def rows(self, panel: Any, labels: Sequence[str]) -> None:
        """Label the rows 0, 1, ... from the top down."""
        panel.set_yticks(range(len(labels)), labels, linespacing=1)
        panel.set_ylim(len(labels) - 0.4, -0.6)
        panel.tick_params("y", length=0)
        if len(labels) > _ROWS_AT_A_GLANCE:
            panel.tick_params(top=True, labeltop=True)
        self.keep(*panel.get_yticklabels())

    def legend(self, handles: Sequence[Any], labels: Sequence[str], title: str = "") -> None:
        """Above the panels of a figure of our own, which grows to hold it; else inside the first."""
        width = self.width * self.n_columns - lettering.em()
        key_width = 4.6 * lettering.em()
        labels = [lettering.shortened(label, width - key_width) for label in labels]
        n_columns = int(np.clip(width // (max(map(lettering.width_of, labels)) + key_width), 1, len(labels)))
        n_lines = math.ceil(len(labels) / n_columns)
        look = {"fontsize": lettering.small(), "title_fontsize": lettering.small(), "frameon": False}
        spacing = {"handlelength": 2.8, "handletextpad": 0.5, "columnspacing": 1.2, "labelspacing": 0.3}
        figure = self.panels.figure
        holder = figure if self.is_own else self.panels[0]
        place = (
            {"loc": "outside upper center", "ncols": math.ceil(len(labels) / n_lines), "borderpad": 0}
            if self.is_own
            else {}
        )
        # Matplotlib would drop a label that starts with an underscore.
        legend = holder.legend(handles, ["label"] * len(labels), **look, **spacing, **place)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        legend.set_title(lettering.shortened(title, width))
        self.keep(legend.get_title(), *legend.get_texts())
        if self.is_own:
            figure.set_figheight(figure.get_figheight() + 1.4 * (n_lines + bool(title)) * lettering.em())

    def keep(self, *texts: Any) -> None:
        """Note the texts that may hold users' words."""
        self._texts += texts

    def finish(self) -> Any:
        """What a figure's function returns: the axes, or `Panels` if there are several."""
        for panel in self.panels:
            panel.spines[["top", "right"]].set_visible(False)
            panel.tick_params(labelsize=lettering.small(), pad=3)
            for axis in (panel.xaxis, panel.yaxis):
                axis.get_offset_text().set_fontsize(lettering.small())
        lettering.as_text(self._texts)
        return self.panels if len(self.panels) > 1 else self.panels[0]


def height_of_rows(labels: Sequence[str], least: float = 1.5) -> float:
    """In ems, with the axis below them, and never less than a label along their side needs."""
    n_lines = [label.count("\n") + 1 for label in labels]
    row = max([least, *(0.63 * (above + below) for above, below in pairwise(n_lines))])
    return max(4 + row * len(labels), 10)


def is_one(axes: Any) -> bool:
    """Whether the user gave a single panel."""
    return axes is not None and np.size(axes) == 1


def number_ticks(axis: Any, factor: float = 1, *, width: float | None = None, whole: bool = False) -> None:
    """Round ticks that show the values times `factor`: a few, or as many as fit along an axis `width` inches wide."""
    ticker = require("matplotlib.ticker", "report")

    def label(value: float, _: Any = None) -> str:
        return f"{value * factor + 0:.10g}".replace("-", "−")

    low, high = sorted(axis.get_view_interval())
    for most in range(5 if width is None else 8, 0, -1):
        locator = ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole)
        ticks = locator.tick_values(low, high)
        widest = max(lettering.width_of(f"{label(tick)}    ") for tick in ticks)
        if width is None or widest < width * (ticks[1] - ticks[0]) / (high - low):
            break
    axis.set_major_locator(locator)
    axis.set_major_formatter(label)


def swatch(colour: str) -> Any:
    """A block of colour for a legend."""
    return require("matplotlib.patches", "report").Patch(color=colour)


def new_figure(width: float, height: float, dpi: float | None = None) -> Any:
    require("matplotlib.figure", "report")
    from ppl_lda.report.plots.displayed import Figure

    return Figure((width, height), dpi, layout="constrained")


def check_image(path: str | PathLike) -> None:
    """Fail now, and not after the slow work, if a figure cannot be saved here."""
    check_writable(Path(path))
    formats = new_figure(1, 1).canvas.get_supported_filetypes()
    one_of(f"The extension of {path}", _format(path), formats)


def save(figure: Any, path: str | PathLike, dpi: float = _PRINT_DPI) -> None:
    """Write a figure, or the one that holds these axes, as PDF, SVG or PNG by the file's extension.

    A PDF embeds its fonts as TrueType, and not as Type 3. An SVG holds the letters' outlines.
    """
    check_image(path)
    from ppl_lda.report.plots.displayed import for_print

    image = BytesIO()
    with for_print():
        np.ravel(figure)[0].figure.savefig(image, format=_format(path), dpi=number("dpi", dpi, above=True))
    write_atomically(Path(path), image.getvalue())


def _format(path: str | PathLike) -> str:
    return Path(path).suffix[1:].lower()
