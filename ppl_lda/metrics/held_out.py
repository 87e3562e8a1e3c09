"""Held-out likelihood for any topic matrix."""

from typing import Any

import numpy as np
import torch

from ppl_lda.corpus import Corpus
from ppl_lda.engines import Problem
from ppl_lda.metrics.completion import complete_documents
from ppl_lda.metrics.score import Score
from ppl_lda.models import LDA


def held_out(topic_word: np.ndarray, corpus: Corpus, alpha: Any) -> Score:
    """Score topics, ours or another library's, by document completion. Their columns are the corpus's."""
    model = LDA(len(topic_word), alpha)
    return complete_documents(lambda half: Problem(model, half), {"lambda": torch.tensor(topic_word)}, corpus)
