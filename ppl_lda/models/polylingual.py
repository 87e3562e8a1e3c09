"""The polylingual topic model (Mimno, Wallach, Naradowsky, Smith and McCallum, 2009)."""

import pyro
from pyro.distributions import Dirichlet

from ppl_lda import papers
from ppl_lda.models.base import TopicModel
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch, Choice, MaskedDirichlet


class Polylingual(LDA):
    """A document's fields share its mix, and each topic has a distribution over the words of each field.

    `topic_word` gives the fields equal weight, and `result.field_topics(name)` has one field's topics.
    """

    full_name = "the polylingual topic model"
    references = (papers.POLYLINGUAL,)

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        with pyro.plate("topics", self.n_topics), pyro.plate("fields", batch.n_fields):
            beta = pyro.sample("beta", MaskedDirichlet(eta, batch.field_words[:, None, :]))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, (batch.field, z)), obs=batch.word)

    guide = TopicModel.guide
