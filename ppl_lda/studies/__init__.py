"""Questions that take many fits to answer."""

from ppl_lda.studies.calibration import Calibration, calibrate
from ppl_lda.studies.comparison import compare
from ppl_lda.studies.explanation import Explanation, explain
from ppl_lda.studies.selection import select_k

__all__ = ["Calibration", "Explanation", "calibrate", "compare", "explain", "select_k"]
