"""How good a set of topics is, and how far a fit can be trusted."""

from ppl_lda.metrics.convergence import diagnose, to_arviz
from ppl_lda.metrics.held_out import held_out
from ppl_lda.metrics.matching import align_topics, stability
from ppl_lda.metrics.quality import coherence, diversity
from ppl_lda.metrics.score import Score

__all__ = ["Score", "align_topics", "coherence", "diagnose", "diversity", "held_out", "stability", "to_arviz"]
