"""Pictures of a fit: Matplotlib plots, a notebook table, and one HTML page."""

from ppl_lda.report import notebook, page, plots

__all__ = ["notebook", "page", "plots"]
