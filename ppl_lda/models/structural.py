"""The structural topic model (Roberts, Stewart and Airoldi, 2016): covariates shape the mixes, and the words."""

from typing import Any, Self

import numpy as np
import pandas as pd
import pyro
import scipy
import torch
from pyro.distributions import Dirichlet, MultivariateNormal, Normal, constraints
from torch import Tensor

from ppl_lda import papers
from ppl_lda.checks import number, whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.counting import word_totals
from ppl_lda.corpus.metadata.formulas import Design, check_formula, columns_of, covariates_of
from ppl_lda.models.base import Means, readout
from ppl_lda.models.correlated import CTM, FIRST_SCALE
from ppl_lda.models.groups import Groups, by_tokens, word_choice
from ppl_lda.models.prior import Learning
from ppl_lda.ppl import Batch, Choice

# The standard deviation of a topic's deviation from the corpus's log frequencies.
_TOPIC_SPREAD = 2.0


class STM(CTM):
    """The correlated model, with a mean that follows a formula, and topics whose words may differ between groups.

    Args:
        formula: over the metadata's columns, such as "party + bs(day, df=4)".
        content: the column whose levels each have their own wording of every topic.
        spread: the standard deviation of the coefficients' normal prior, per standard deviation of a covariate.
        content_spread: that of a level's deviations in a word's log probability.
        eta, learn_eta: as for `LDA`, if there is no `content`.
    """

    full_name = "the structural topic model"
    references = (papers.STRUCTURAL,)
    design: Design
    groups: Groups
    background: np.ndarray

    def model(self, batch: Batch) -> None:
        root = pyro.param("root", lambda: FIRST_SCALE * torch.eye(self.n_topics), constraints.lower_cholesky)
        mean = self.prevalence_mean(batch)
        topics = self.worded_topics(batch) if self.content else self.plain_topics(batch)
        with batch.documents():
            x = pyro.sample("x", MultivariateNormal(mean, scale_tril=root, validate_args=False))
        with batch.tokens():
            z = pyro.sample("z", Choice(x.softmax(-1).to(topics.dtype), batch.document))
            word = word_choice(topics, z, batch, self.groups) if self.content else Choice(topics, z)
            pyro.sample("w", word, obs=batch.word)

    def prevalence_mean(self, batch: Batch) -> Tensor:
        mean = pyro.param("mean", lambda: torch.zeros(self.n_topics))
        if self.formula is None:
            return mean
        covariates = batch.per_document(self.design).to(mean.dtype)
        coefficients = pyro.param("coefficients", lambda: mean.new_zeros(covariates.shape[1], self.n_topics))
        pyro.factor("shrinkage", Normal(0.0, self.spread).log_prob(coefficients).sum())
        return mean + covariates @ coefficients

    def plain_topics(self, batch: Batch) -> Tensor:
        with pyro.plate("topics", self.n_topics):
            return pyro.sample("beta", Dirichlet(self._eta(batch.n_words, batch.ids.device)))

    def worded_topics(self, batch: Batch) -> Tensor:
        """Levels x topics x words."""
        background = torch.tensor(self.background, dtype=torch.get_default_dtype(), device=batch.ids.device)

        def deviations(name: str, spread: float, *shape: int) -> Tensor:
            prior = Normal(background.new_zeros(()), spread, validate_args=False)
            return pyro.sample(name, prior.expand([*shape, batch.n_words]).to_event())

        by_topic = deviations("by_topic", _TOPIC_SPREAD, self.n_topics)
        by_level = deviations("by_level", self.content_spread, len(self.groups.levels), 1)
        by_both = deviations("by_both", self.content_spread, len(self.groups.levels), self.n_topics)
        return (background + by_topic + by_level + by_both).softmax(-1)

    def __init__(
        self,
        n_topics: int,
        formula: str | None = None,
        content: str | None = None,
        eta: Any = None,
        learn_eta: Learning = None,
        spread: float = 1.0,
        content_spread: float = 0.3,
    ) -> None:
        super().__init__(n_topics, eta, learn_eta)
        if not (content is None or isinstance(content, str)):
            raise TypeError(f"content must be the name of a column of the metadata, not {content!r:.60}.")
        if content and (eta is not None or learn_eta):
            raise ValueError("With content, the topics have normal priors and no eta. Use content_spread.")
        self.formula = None if formula is None else check_formula(formula)
        self.content = content
        self.spread = number("spread", spread, above=True)
        self.content_spread = number("content_spread", content_spread, above=True)

    def columns(self) -> tuple[str, ...]:
        prevalence = columns_of(self.formula) if self.formula else ()
        return tuple(dict.fromkeys([*prevalence, self.content] if self.content else prevalence))

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        facts: dict[str, Any] = {"covariates": covariates_of(self.formula, corpus.metadata)} if self.formula else {}
        if self.content:
            facts["groups"] = Groups.of(corpus, self.content)._asdict()
            facts["word_counts"] = word_totals(corpus.counts).tolist()
        return facts

    def knowing(self, facts: dict[str, Any]) -> Self:
        model = super().knowing(facts)
        if self.formula:
            model.design = Design(self.formula, model.facts["covariates"])
        if self.content:
            model.groups = Groups(**model.facts["groups"])
            model.background = np.log1p(model.facts["word_counts"])
        return model

    def topic_word(self, means: Means) -> Tensor:
        """With content, each level's wording weighs as its share of the training tokens."""
        return by_tokens(means["w"], self.groups.tokens) if self.content else super().topic_word(means)

    def doc_topic(self, means: Means, batch: Batch) -> Tensor:
        return means["x"].softmax(-1)

    @readout
    def content_topics(self, result: Any) -> pd.DataFrame:
        """Each topic's words in each group of documents.

        It has each word's probability, with a row for each level of the content column and each topic.
        """
        if not self.content:
            raise ValueError("This STM has no content column. Fit one with STM(n_topics, content=...).")
        deviations = sum(result.params[f"{site}_loc"].astype(float) for site in ("by_topic", "by_level", "by_both"))
        topics = scipy.special.softmax(self.background + deviations, -1)
        rows = pd.MultiIndex.from_product([self.groups.levels, range(self.n_topics)], names=[self.content, "topic"])
        return pd.DataFrame(topics.reshape(len(rows), -1), rows, result.vocabulary)

    @readout
    def content_words(self, result: Any, n: int = 10) -> pd.Series:
        """The words that most set each group's wording of a topic apart from the other groups'."""
        topics = self.content_topics(result)
        average = result.topic_word[topics.index.get_level_values("topic")]
        order = np.argsort(-(topics * np.log(topics / average)).to_numpy(), 1)[:, : whole_number("n", n)]
        return pd.Series([list(topics.columns[row]) for row in order], topics.index, name="words")

    def settings(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("formula", "content", "spread", "content_spread")}
        return ({"n_topics": self.n_topics} if self.content else super().settings()) | own
