"""Supervised LDA, after Blei and McAuliffe (2007): each document also has a number to predict."""

from typing import Any

import numpy as np
import pandas as pd
import pyro
import torch
from pyro.distributions import Dirichlet, Normal, constraints

from ppl_lda import papers
from ppl_lda.checks import one_of
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.arguments import as_metadata
from ppl_lda.corpus.metadata.columns import find_column, numbers_in, require_column
from ppl_lda.corpus.store.mapped import row_blocks
from ppl_lda.models.base import Simulation, merged_readout
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch, Choice


class SupervisedLDA(LDA):
    """The response is normal about a weighted sum of the document's topics. A document may lack one.

    New documents come without it, and for them the model is plain LDA.

    Args:
        regress_on: "theta", the document's mix; or "z", the mean of its tokens' topics, as in the paper.
    """

    full_name = "supervised LDA"
    references = (papers.SUPERVISED,)

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        weights = pyro.param("weights", lambda: torch.zeros_like(alpha))
        noise = pyro.param("noise", lambda: alpha.new_ones(()), constraints.positive)
        has_responses = find_column(batch.corpus_metadata, *self.targets) is not None
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with (documents := batch.documents()):
            theta = pyro.sample("theta", Dirichlet(alpha))
            if has_responses and self.regress_on == "theta":
                self._respond(batch, Normal(theta @ weights, noise))
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, z), obs=batch.word)
        if has_responses and self.regress_on == "z":
            with documents:
                mean_z = batch.mean_of(z, self.n_topics).to(weights.dtype)
                self._respond(batch, Normal(mean_z @ weights, noise).mask(batch.pairs.lengths > 0))

    def _respond(self, batch: Batch, distribution: Any) -> None:
        y = batch.per_document(self.standardised)
        pyro.sample("y", distribution.mask(~y.isnan()), obs=y.nan_to_num())

    def __init__(
        self, n_topics: int, response_column: str = "rating", *, regress_on: str = "theta", **priors: Any
    ) -> None:
        super().__init__(n_topics, **priors)
        self.targets = (response_column,)
        self.regress_on = one_of("regress_on", regress_on, ("theta", "z"))

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        y = numbers_in(require_column(corpus.metadata, *self.targets))
        if np.isnan(y).all():
            raise ValueError(f"The column {self.targets[0]!r} holds no responses.")
        return {"centre": float(np.nanmean(y)), "scale": float(np.nanstd(y)) or 1.0}

    def standardised(self, metadata: pd.DataFrame) -> np.ndarray:
        return (numbers_in(require_column(metadata, *self.targets)) - self.facts["centre"]) / self.facts["scale"]

    @merged_readout
    def coefficients(self, result: Any) -> np.ndarray:
        """The expected response of a document that is wholly about each topic."""
        return self.facts["centre"] + self.facts["scale"] * result.mean_by_group(result.params["weights"])

    @merged_readout
    def predict(self, result: Any, documents: Any) -> np.ndarray:
        """The expected response of new documents."""
        result = result.unmerged  # the members of a merged topic have their own weights
        corpus, _ = result.align(documents)
        shares = result.transform(corpus)
        if self.regress_on == "z":  # a mix is (alpha + n) / (sum alpha + N), and an empty document keeps its own
            lengths = np.concatenate([block.sum(1).A for block in row_blocks(corpus.counts)])
            counts = shares * (result.alpha.sum(-1, keepdims=True) + lengths) - result.alpha
            shares = np.where(lengths > 0, counts / lengths.clip(min=1), shares)
        return shares @ self.coefficients(result)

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
        # The default form is left out, so that its files are those that earlier versions read and wrote.
        form = {} if self.regress_on == "theta" else {"regress_on": self.regress_on}
        return super().settings() | {"response_column": self.targets[0]} | form
