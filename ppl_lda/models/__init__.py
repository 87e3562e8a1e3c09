"""One file per model: its generative story and its guide."""

from ppl_lda.models.base import Simulation, TopicModel
from ppl_lda.models.lda import LDA

# The models that a file may name. Nothing else is ever built from a file.
BUILT_IN: dict[str, type[TopicModel]] = {"LDA": LDA}

__all__ = ["BUILT_IN", "LDA", "Simulation", "TopicModel"]
