"""Figures for a paper, drawn with Matplotlib. None of them touches pyplot, or changes Matplotlib's settings.

A function makes a figure that is `width` inches wide, or draws into the `axes` that it is given. It returns the axes,
or `Panels` if there are several. Either shows in a notebook, and `save` writes either to a file. `topics`, `training`
and `comparison` return the whole `Figure`.
"""

from ppl_lda.report.plots.canvas import Panels, check_image, save
from ppl_lda.report.plots.contrasts import group_contrast, topic_contrast
from ppl_lda.report.plots.curves import prevalence
from ppl_lda.report.plots.fits import choice_of_k, comparison, training
from ppl_lda.report.plots.matrix import correlations
from ppl_lda.report.plots.overview import shares, topics
from ppl_lda.report.plots.terms import effects

__all__ = [
    "Panels",
    "check_image",
    "choice_of_k",
    "comparison",
    "correlations",
    "effects",
    "group_contrast",
    "prevalence",
    "save",
    "shares",
    "topic_contrast",
    "topics",
    "training",
]
