"""Dirichlet-multinomial regression (Mimno and McCallum, 2008): covariates shape each document's prior."""

from typing import Any, Self

import pandas as pd
import pyro
import torch
from pyro.distributions import Normal
from torch import Tensor

from ppl_lda import papers
from ppl_lda.checks import number
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.metadata.formulas import Design, check_formula, columns_of, covariates_of
from ppl_lda.models.base import readout
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch
from ppl_lda.summaries import prior_effects


class DMR(LDA):
    """A document's prior is alpha times exp(its covariates . coefficients). alpha is that of the average document.

    Args:
        formula: over the metadata's columns, such as "party + bs(day, df=4)".
        spread: the standard deviation of the coefficients' normal prior, per standard deviation of a covariate.
    """

    full_name = "Dirichlet-multinomial regression"
    references = (papers.DMR,)
    printed = ("effects",)
    design: Design

    def priors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        (alpha, eta), x = super().priors(batch), batch.per_document(self.design)
        coefficients = pyro.param("coefficients", lambda: x.new_zeros(x.shape[1], self.n_topics))
        pyro.factor("shrinkage", Normal(0.0, self.spread).log_prob(coefficients).sum())
        return alpha * torch.exp(x @ coefficients), eta

    def __init__(self, n_topics: int, formula: str, spread: float = 1.0, **priors: Any) -> None:
        super().__init__(n_topics, **priors)
        self.formula, self.spread = check_formula(formula), number("spread", spread, above=True)

    def columns(self) -> tuple[str, ...]:
        return columns_of(self.formula)

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        return {"covariates": covariates_of(self.formula, corpus.metadata)}

    def knowing(self, facts: dict[str, Any]) -> Self:
        model = super().knowing(facts)
        model.design = Design(self.formula, model.facts["covariates"])
        return model

    @readout
    def effects(self, result: Any, level: float = 0.9) -> pd.DataFrame:
        """The change in each topic's log prior weight per unit of each term, with an interval.

        It is not a change in the topic's share: a term may raise every weight, and leave all the shares as they were.
        `result.share_effects` gives that change, with intervals that are fit to report.

        The information is the outer product of the documents' scores, so the interval allows for doubt about the
        tokens' topics, but not about the topics' words.
        """
        return prior_effects(result, self.design, self.spread, level)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"formula": self.formula, "spread": self.spread}
