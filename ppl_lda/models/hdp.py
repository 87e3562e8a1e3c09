"""The hierarchical Dirichlet process (Teh, Jordan, Beal and Blei, 2006), as the finite mixture whose limit it is."""

from typing import Any

import numpy as np
import pyro
import torch
from pyro.distributions import Dirichlet

from ppl_lda import papers
from ppl_lda.checks import number, whole_number
from ppl_lda.limits import MAX_TOPICS
from ppl_lda.models.base import TopicModel, merged_readout
from ppl_lda.models.prior import Learning, Prior
from ppl_lda.ppl import Batch, Choice
from ppl_lda.summaries import topics_in_use


class HDP(TopicModel):
    """The documents' mixes vary about shared weights, whose sparse prior switches off the topics that are not needed.

    Args:
        max_topics: the truncation. If nearly all are in use, raise it.
        alpha: as for `LDA`, but one number. A mix has the concentration `max_topics * alpha`, which the weights share.
        eta, learn_alpha, learn_eta: as for `LDA`.
        gamma: the concentration of the weights. A larger one expects more topics.
    """

    full_name = "a truncated hierarchical Dirichlet process"
    references = (papers.HDP,)
    printed = ("topics_in_use",)

    def model(self, batch: Batch) -> None:
        alpha = self._alpha(self.max_topics, batch.ids.device)
        eta = self._eta(batch.n_words, batch.ids.device)
        weights = pyro.sample("weights", Dirichlet(torch.full_like(alpha, self.gamma / self.max_topics)))
        with pyro.plate("topics", self.max_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha.sum() * weights))
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, z), obs=batch.word)

    def __init__(
        self,
        max_topics: int,
        alpha: Any = None,
        eta: Any = None,
        learn_alpha: Learning = None,
        learn_eta: Learning = None,
        gamma: float = 1.0,
    ) -> None:
        self.max_topics = whole_number("max_topics", max_topics, most=MAX_TOPICS)
        self._alpha = Prior("alpha", alpha, learn_alpha, default=0.1, usual="symmetric")
        self._eta = Prior("eta", eta, learn_eta, default=0.1, usual="symmetric")
        self.gamma = number("gamma", gamma, 0, self.max_topics, above=True)
        if self._alpha.value.dim() or self._alpha.learn == "vector":
            raise ValueError("HDP's alpha is one number, since the weights give each topic its own part of it.")

    @merged_readout
    def topics_in_use(self, result: Any, least_share: float | None = None) -> np.ndarray:
        """The topics that have at least a tenth of an even share of the tokens, largest first.

        `least_share` sets another threshold.
        """
        return topics_in_use(result, least_share)

    def settings(self) -> dict[str, Any]:
        return {"max_topics": self.max_topics, "gamma": self.gamma, **self._alpha.settings(), **self._eta.settings()}
