"""How good a set of topics is."""

from ppl_lda.metrics.completion import complete_documents
from ppl_lda.metrics.held_out import held_out
from ppl_lda.metrics.score import Score

__all__ = ["Score", "complete_documents", "held_out"]
