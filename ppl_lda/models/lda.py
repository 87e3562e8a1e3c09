"""Latent Dirichlet allocation (Blei, Ng and Jordan, 2003), with a prior on the topics."""

from typing import Any

import pyro
from pyro.distributions import Dirichlet
from torch import Tensor

from ppl_lda import papers
from ppl_lda.checks import whole_number
from ppl_lda.limits import MAX_TOPICS
from ppl_lda.models.base import TopicModel
from ppl_lda.models.prior import Learning, Prior
from ppl_lda.ppl import Batch, Choice, Responsibilities, free_dirichlet


class LDA(TopicModel):
    """Each topic is a distribution over words, and each document a mix of topics.

    Args:
        alpha: the prior on a document's mix: a number for each topic (not their sum), or a vector.
        eta: the prior on a topic's words: a number or a vector.
        learn_alpha, learn_eta: True, False, "symmetric" or "vector". By default a prior that is given stays fixed,
            and one that is not is learned from a start of 0.1: alpha as a vector, and eta as one number. Below 20,000
            tokens it stays at that start.
    """

    full_name = "latent Dirichlet allocation"
    references = (papers.LDA,)

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, z), obs=batch.word)

    def guide(self, batch: Batch) -> None:
        """gamma, phi and lambda. A subclass that changes the story, and writes no guide, gets the derived one."""
        kind = type(self)
        if kind.guide is LDA.guide and (kind.model is not LDA.model or kind.priors is not LDA.priors):
            return super().guide(batch)
        with pyro.plate("topics", self.n_topics):
            pyro.sample("beta", topics := free_dirichlet("lambda", self.n_topics, batch.n_words))
        with batch.documents():
            pyro.sample("theta", mixes := free_dirichlet("gamma", batch.corpus_size, self.n_topics))
        with batch.tokens():
            phi = Responsibilities(mixes.concentration, batch.document, topics.concentration, batch.word)
            pyro.sample("z", phi, infer={"enumerate": "parallel"})
        return None

    def __init__(
        self,
        n_topics: int,
        alpha: Any = None,
        eta: Any = None,
        learn_alpha: Learning = None,
        learn_eta: Learning = None,
    ) -> None:
        self.n_topics = whole_number("n_topics", n_topics, most=MAX_TOPICS)
        self._alpha = Prior("alpha", alpha, learn_alpha, default=0.1, usual="vector")
        self._eta = Prior("eta", eta, learn_eta, default=0.1, usual="symmetric")
        self._alpha.check(self.n_topics)

    def priors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """alpha and eta, as vectors over topics and words."""
        return self._alpha(self.n_topics, batch.ids.device), self._eta(batch.n_words, batch.ids.device)

    @property
    def alpha(self) -> Tensor:
        return self._alpha.value.expand(self.n_topics)

    @property
    def eta(self) -> Tensor:
        return self._eta.value

    def settings(self) -> dict[str, Any]:
        return {"n_topics": self.n_topics, **self._alpha.settings(), **self._eta.settings()}
