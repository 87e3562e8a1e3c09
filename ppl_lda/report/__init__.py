"""Pictures of a fit: Matplotlib plots, a notebook table, and one HTML page."""

from ppl_lda.report import ldavis, notebook, page, plots, sheets
from ppl_lda.report.sheets import write_csv

__all__ = ["ldavis", "notebook", "page", "plots", "sheets", "write_csv"]
