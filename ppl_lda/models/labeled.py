"""Labeled LDA (Ramage, Hall, Nallapati and Manning, 2009): a document may use only the topics of its labels."""

from typing import Any

import numpy as np
import pandas as pd
import pyro
from pyro.distributions import Dirichlet

from ppl_lda import papers
from ppl_lda.checks import whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.metadata.columns import distinct_names, names_in
from ppl_lda.models.base import TopicModel
from ppl_lda.models.prior import Learning, Prior
from ppl_lda.ppl import Batch, Choice, MaskedDirichlet


class LabeledLDA(TopicModel):
    """There is a topic for each label, in alphabetical order. A document with no label may use them all.

    Args:
        label_column: each cell is a label, a list of them, or text such as "sport; business".
        n_shared: further topics that every document may use.
    """

    full_name = "labeled LDA"
    references = (papers.LABELED,)

    def model(self, batch: Batch) -> None:
        alpha, eta = self._alpha(self.n_topics, batch.ids.device), self._eta(batch.n_words, batch.ids.device)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with batch.documents():
            theta = pyro.sample("theta", MaskedDirichlet(alpha, batch.per_document(self.allowed)))
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, z), obs=batch.word)

    def __init__(
        self,
        label_column: str = "label",
        n_shared: int = 0,
        alpha: Any = 0.1,
        eta: Any = None,
        learn_alpha: Learning = None,
        learn_eta: Learning = None,
    ) -> None:
        self.targets, self.n_shared = (label_column,), whole_number("n_shared", n_shared, 0)
        self._alpha = Prior("alpha", alpha, learn_alpha, default=0.1, usual="symmetric")
        self._eta = Prior("eta", eta, learn_eta, default=0.1, usual="symmetric")

    @property
    def n_topics(self) -> int:
        return len(self.facts["labels"]) + self.n_shared

    def allowed(self, metadata: pd.DataFrame) -> np.ndarray:
        topics = {label: k for k, label in enumerate(self.facts["labels"])}
        mask = np.ones((len(metadata), self.n_topics), bool)
        for row, labels in zip(mask, names_in(metadata, *self.targets), strict=True):
            if new := [label for label in labels if label not in topics]:
                raise ValueError(f"The label {new[0]!r} has no topic. Fit all the documents together.")
            row[: len(topics)] = not labels
            row[[topics[label] for label in labels]] = True
        return mask

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        if not (labels := distinct_names(corpus.metadata, *self.targets)):
            raise ValueError(f"The column {self.targets[0]!r} holds no labels.")
        return {"labels": labels}

    def topic_names(self) -> list[str]:
        return self.facts["labels"]

    def settings(self) -> dict[str, Any]:
        priors = self._alpha.settings() | self._eta.settings()
        return {"label_column": self.targets[0], "n_shared": self.n_shared, **priors}
