"""Supervised LDA, after Blei and McAuliffe (2007): each document also has a number to predict."""

from typing import Any

import numpy as np
import pandas as pd
import pyro
import torch
from pyro.distributions import Dirichlet, Normal, constraints

from ppl_lda.corpus import Corpus
from ppl_lda.corpus.arguments import as_metadata
from ppl_lda.corpus.metadata.columns import find_column, numbers_in, require_column
from ppl_lda.models.base import Simulation, readout
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch, Choice


class SupervisedLDA(LDA):
    """The response is normal about a weighted sum of the document's mix. A document may lack one.

    New documents come without it, and for them the model is plain LDA.
    """

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        weights = pyro.param("weights", lambda: torch.zeros_like(alpha))
        noise = pyro.param("noise", lambda: alpha.new_ones(()), constraints.positive)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha))
            if find_column(batch.corpus_metadata, *self.targets) is not None:
                y = batch.per_document(self.standardised)
                pyro.sample("y", Normal(theta @ weights, noise).mask(~y.isnan()), obs=y.nan_to_num())
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, z), obs=batch.word)

    def __init__(self, n_topics: int, response_column: str = "rating", **priors: Any) -> None:
        super().__init__(n_topics, **priors)
        self.targets = (response_column,)

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        y = numbers_in(require_column(corpus.metadata, *self.targets))
        if np.isnan(y).all():
            raise ValueError(f"The column {self.targets[0]!r} holds no responses.")
        return {"centre": float(np.nanmean(y)), "scale": float(np.nanstd(y)) or 1.0}

    def standardised(self, metadata: pd.DataFrame) -> np.ndarray:
        return (numbers_in(require_column(metadata, *self.targets)) - self.facts["centre"]) / self.facts["scale"]

    @readout
    def coefficients(self, result: Any) -> np.ndarray:
        """The expected response of a document that is wholly about each topic."""
        return self.facts["centre"] + self.facts["scale"] * result.params["weights"]

    @readout
    def predict(self, result: Any, documents: Any) -> np.ndarray:
        """The expected response of new documents."""
        return result.transform(documents) @ self.coefficients(result)

    def simulate(self, n_documents: int = 100, *sizes: Any, **options: Any) -> Simulation:
        """The responses are drawn too, into the metadata."""
        metadata = as_metadata(options.get("metadata"), n_documents).assign(**{self.targets[0]: 0.0})
        options |= {"metadata": metadata, "given": {"y": None} | (options.get("given") or {})}
        corpus, values = super().simulate(n_documents, *sizes, **options)
        facts = self.known or {"centre": 0, "scale": 1}
        return Simulation(
            corpus.with_metadata({self.targets[0]: facts["centre"] + facts["scale"] * values["y"]}), values
        )

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"response_column": self.targets[0]}
