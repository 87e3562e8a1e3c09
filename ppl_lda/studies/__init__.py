"""Questions that take many fits to answer."""

from ppl_lda.studies.calibration import Calibration, calibrate
from ppl_lda.studies.comparison import compare
from ppl_lda.studies.selection import select_k

__all__ = ["Calibration", "calibrate", "compare", "select_k"]
