"""ProdLDA (Srivastava and Sutton, 2017): topics multiply, and a network gives each document's guide."""

from typing import Any

import numpy as np
import pyro
import torch
from pyro.distributions import Normal
from torch import Tensor, nn

from ppl_lda import papers
from ppl_lda.checks import number, whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.limits import MAX_TOPICS
from ppl_lda.models.base import Means, TopicModel
from ppl_lda.ppl import Batch, Choice, network


class ProdLDA(TopicModel):
    """A document's words follow the softmax of a mix of the topics' logits, added to the corpus's log frequencies.

    Args:
        hidden: the width of the encoder's hidden layer.
        spread: the standard deviation of the logits' normal prior.
    """

    full_name = "ProdLDA"
    references = (papers.PRODLDA,)

    def model(self, batch: Batch) -> None:
        logits = pyro.param("logits", lambda: torch.randn(self.n_topics, batch.n_words))
        background = pyro.param("background", lambda: torch.tensor(self.facts["word_counts"]).add(1).log())
        pyro.factor("shrinkage", -logits.square().sum() / (2 * self.spread**2))
        with batch.documents():
            x = pyro.sample("x", Normal(logits.new_zeros(self.n_topics), 1.0).to_event(1))
        words = (x.softmax(-1) @ logits + background).softmax(-1)
        with batch.tokens():
            pyro.sample("w", Choice(words, batch.document), obs=batch.word)

    def guide(self, batch: Batch) -> None:
        encode = network("encoder", lambda: self._encoder(batch.n_words))
        counts = batch.dense_counts()
        loc, log_scale = (encode(counts.log1p_()) * (batch.pairs.lengths[:, None] > 0)).chunk(2, -1)
        with batch.documents():
            pyro.sample("x", Normal(loc, log_scale.exp(), validate_args=False).to_event(1))

    def __init__(self, n_topics: int, hidden: int = 100, spread: float = 10.0) -> None:
        self.n_topics, self.hidden = whole_number("n_topics", n_topics, most=MAX_TOPICS), whole_number("hidden", hidden)
        self.spread = number("spread", spread, above=True)

    def _encoder(self, n_words: int) -> nn.Module:
        first, last = nn.Linear(n_words, self.hidden), nn.Linear(self.hidden, 2 * self.n_topics)
        return nn.Sequential(first, nn.LayerNorm(self.hidden), nn.GELU(), last)

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        return {"word_counts": np.asarray(corpus.counts.sum(0)).ravel().tolist()}

    def topic_word(self, means: Means) -> Tensor:
        """The words of a document that is wholly about each topic."""
        return (means["logits"] + means["background"]).softmax(-1)

    def doc_topic(self, means: Means, batch: Batch) -> Tensor:
        return means["x"].softmax(-1)

    def settings(self) -> dict[str, Any]:
        return {"n_topics": self.n_topics, "hidden": self.hidden, "spread": self.spread}
