"""The one training loop, and what it returns."""

from ppl_lda.fitting.loop import Progress, fit
from ppl_lda.fitting.result import Result, load

__all__ = ["Progress", "Result", "fit", "load"]
