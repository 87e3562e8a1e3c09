"""The one training loop, and what it returns."""

from ppl_lda.fitting.importing import import_topics
from ppl_lda.fitting.interruption import Interrupted
from ppl_lda.fitting.loop import fit
from ppl_lda.fitting.progress import Progress
from ppl_lda.fitting.result import Result, load
from ppl_lda.fitting.updating import update

__all__ = ["Interrupted", "Progress", "Result", "fit", "import_topics", "load", "update"]
