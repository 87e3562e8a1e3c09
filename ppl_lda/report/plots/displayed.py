"""A figure and axes that show in a notebook without pyplot. This module alone imports Matplotlib at its top."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
import matplotlib.axes
import matplotlib.figure

_SCREEN_DPI = 130


@contextmanager
def for_print() -> Iterator[None]:
    """Journals refuse Matplotlib's usual Type 3 fonts, and `savefig` has no argument for the type."""
    with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        yield


class Figure(matplotlib.figure.Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        with for_print(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # `fonts` has said once what to install
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = BytesIO()
        self.savefig(image, format="png", dpi=2 * _SCREEN_DPI)
        return image.getvalue(), {"width": round(self.get_figwidth() * _SCREEN_DPI)}


class Axes(matplotlib.axes.Axes):
    def _repr_png_(self) -> Any:
        return self.figure._repr_png_()  # type: ignore[union-attr]
