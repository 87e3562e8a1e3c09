"""Sentence LDA (Jo and Oh, 2011): all the words of a sentence come from one topic."""

import pyro
from pyro.distributions import Dirichlet

from ppl_lda import papers
from ppl_lda.models.base import TopicModel
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch, Choice


class SentenceLDA(LDA):
    """Each document has a mix, as in LDA, and each of its segments draws one topic from it."""

    full_name = "sentence LDA"
    references = (papers.SENTENCE,)

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.segments():
            z = pyro.sample("z", Choice(theta, batch.segment_document))
        with batch.tokens():
            pyro.sample("w", Choice(beta, batch.per_token(z, "segment")), obs=batch.word)

    guide = TopicModel.guide
