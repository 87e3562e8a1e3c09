"""The mixture of unigrams (Nigam, McCallum, Thrun and Mitchell, 2000), for texts too short to mix topics."""

from typing import Any

import pyro
from pyro.distributions import Dirichlet

from ppl_lda import papers
from ppl_lda.models.base import TopicModel
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch, Choice


class MixtureOfUnigrams(LDA):
    """The corpus has one mix, and each document one topic. `doc_topic` has each topic's probability of being it."""

    full_name = "a mixture of unigrams"
    references = (papers.UNIGRAMS,)

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.documents():
            z = pyro.sample("z", Choice(theta))
        with batch.tokens():
            pyro.sample("w", Choice(beta, batch.per_token(z)), obs=batch.word)

    guide = TopicModel.guide

    def __init__(self, n_topics: int, alpha: Any = 1.0, eta: Any = 0.1, **learning: Any) -> None:
        super().__init__(n_topics, alpha, eta, **learning)
