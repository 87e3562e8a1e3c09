"""Everything that a fit found, as arrays and plain values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.corpus import Pipeline
from ppl_lda.corpus.fields import words_of_field
from ppl_lda.posterior.naming import Topic, topic_number


@dataclass(eq=False, repr=False)
class Posterior:
    """Attributes:
    topic_word, doc_topic: K x V and D x K; each row sums to one.
    params: the guide's parameters, and any that the model declares, by name.
    priors: each Dirichlet site's prior at the end: a vector, or a row for each of the site's rows if they differ.
    draws: what a sampler kept.
    word_counts, doc_lengths: the tokens of each word and of each document in the training corpus.
    history: a row per pass, with the objective and the `seconds` that the engine had used by then.
    elbo: the bound on the whole corpus in nats, or None from a sampler.
    run: how it was fitted: the model, engine, seed, route, backend, start, and whether it converged.
    """

    topic_word: np.ndarray
    doc_topic: np.ndarray
    params: dict[str, np.ndarray]
    priors: dict[str, np.ndarray]
    draws: dict[str, np.ndarray]
    word_counts: np.ndarray
    doc_lengths: np.ndarray
    vocabulary: tuple[str, ...]
    named_words: bool
    pipeline: Pipeline | None
    ids: pd.Index
    history: pd.DataFrame
    elbo: float | None
    run: dict[str, Any]

    @property
    def n_topics(self) -> int:
        return len(self.topic_word)

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the training corpus's fields, if it had any."""
        return self.pipeline.field_names if self.pipeline else ()

    def field_topics(self, field: str) -> pd.DataFrame:
        """Topics x the words of one field, without its name. Each row sums to one."""
        if field not in self.fields:
            known = f"Its fields are {list(self.fields)}." if self.fields else "Its corpus had none."
            raise ValueError(f"The model has no field {field!r}. {known}")
        columns = words_of_field(self.vocabulary, field)
        topics = self.topic_word[:, list(columns.values())]
        return pd.DataFrame(topics / topics.sum(1, keepdims=True), columns=pd.Index(list(columns), name="word"))

    def concentration(self, site: str, rows: Any = slice(None)) -> np.ndarray:
        """A conjugate site's Dirichlet under the guide, in float64. It is zero where the model forbids a value."""
        table = self.params[self.run["tables"][site]]
        prior = self.priors[site]
        support = prior.reshape(table.shape)[rows] if prior.size == table.size else prior
        return np.where(support > 0, table[rows].astype(float), 0)

    @property
    def alpha(self) -> np.ndarray | None:
        return self.priors.get(self.run.get("roles", {}).get("mixes", "theta"))

    @property
    def eta(self) -> np.ndarray | None:
        return self.priors.get(self.run.get("roles", {}).get("topics", "beta"))

    @property
    def topic_names(self) -> list[str]:
        """A name for each topic: its label, its group of seed words, or else an empty string."""
        return (self.run.get("topic_names", []) + [""] * self.n_topics)[: self.n_topics]

    def topic_number(self, topic: Topic) -> int:
        """The number of a topic that is given by its number or by its name."""
        return topic_number(topic, self.topic_names)

    @property
    def reliability(self) -> np.ndarray | None:
        """For each topic, the share of the start's independent short runs in which it recurred; None after one run."""
        shares = self.run.get("reliability")
        return None if shares is None else np.array(shares, dtype=float)

    @property
    def lambda_(self) -> np.ndarray:
        """K x V: topic k is Dirichlet(lambda_[k]) under the guide."""
        return self.params["lambda"]

    @property
    def gamma(self) -> np.ndarray:
        """D x K: document d's mix is Dirichlet(gamma[d]) under the guide."""
        return self.params["gamma"]

    @property
    def assignments(self) -> np.ndarray | None:
        """Chains x draws x tokens, with tokens by document and then by word id, if a sampler kept them."""
        return self.draws.get("assignments")

    @property
    def route(self) -> str:
        return self.run["route"]

    @property
    def topic_sizes(self) -> np.ndarray:
        """Each topic's share of the training tokens."""
        if not self.doc_lengths.any():
            return np.full(self.n_topics, 1 / self.n_topics)
        return np.einsum("d,dk->k", self.doc_lengths, self.doc_topic) / self.doc_lengths.sum()
