"""The mixture of unigrams (Nigam, McCallum, Thrun and Mitchell, 2000), for texts too short to mix topics."""

from typing import Any

import pyro
from pyro.distributions import Dirichlet
from torch import Tensor

from ppl_lda.models.base import Means
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch, Choice, Optimal, free_dirichlet


class MixtureOfUnigrams(LDA):
    """The corpus has one mix, and each document one topic. `doc_topic` has each topic's probability of being it."""

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.documents():
            z = pyro.sample("z", Choice(theta))
        with batch.tokens():
            pyro.sample("w", Choice(beta, z[batch.document]), obs=batch.word)

    def guide(self, batch: Batch) -> None:
        with pyro.plate("topics", self.n_topics):
            pyro.sample("beta", free_dirichlet("lambda", self.n_topics, batch.n_words))
        pyro.sample("theta", free_dirichlet("gamma", self.n_topics))
        with batch.documents():
            pyro.sample("z", Optimal(self.n_topics))

    def __init__(self, n_topics: int, alpha: Any = 1.0, eta: Any = 0.1, **learning: Any) -> None:
        super().__init__(n_topics, alpha, eta, **learning)

    def doc_topic(self, means: Means, batch: Batch) -> Tensor:
        return means["z"]
