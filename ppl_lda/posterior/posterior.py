"""Everything that a fit found, as arrays and plain values."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ppl_lda.corpus import Pipeline
from ppl_lda.corpus.fields import words_of_field
from ppl_lda.posterior.merging import Groups, Merge, joined_names, member_weights, members, partition, refusal, summed
from ppl_lda.posterior.naming import Topic, labels, renamed, topic_number


@dataclass(eq=False, repr=False)
class Posterior:
    """The arrays and facts of a fit. A `Result` has all of them.

    Attributes:
        topic_word, doc_topic: K x V and D x K; each row sums to one.
        params: the guide's parameters, and any that the model declares, by name.
        priors: each Dirichlet site's prior at the end: a vector, or one for each of the site's rows if they differ.
        draws: what a sampler kept.
        word_counts, doc_lengths: the tokens of each word and of each document in the training corpus.
        history: a row per pass, with the objective and the `seconds` that the engine had used by then.
        elbo: the bound on the whole corpus in nats, or None from a sampler.
        run: how it was fitted: the model, engine, seed, route, backend, start, and whether it converged.
        merging: what `merged` did, if anything. `params`, `priors` and `draws` stay those of the topics as fitted.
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
    merging: Merge | None = field(default=None, kw_only=True)

    @property
    def n_topics(self) -> int:
        """The number of topics, K."""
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
        if self.merging:
            self._require_mixes(site, f"concentration({site!r})")
            return self.sum_by_group(self.unmerged.concentration(site, rows))
        table = self.params[self.run["tables"][site]]
        prior = self.priors[site]
        support = prior.reshape(table.shape)[rows] if prior.size == table.size else prior
        return np.where(support > 0, table[rows].astype(float), 0)

    def site_of(self, role: str) -> str:
        """The model's name for its "mixes" or its "topics"."""
        return self.run.get("roles", {}).get(role, {"mixes": "theta", "topics": "beta"}[role])

    @property
    def alpha(self) -> np.ndarray | None:
        """The prior on the mixes at the end of the fit, if the model has a Dirichlet one."""
        alpha = self.priors.get(self.site_of("mixes"))
        if alpha is None or not self.merging:
            return alpha
        self._require_mixes(self.site_of("mixes"), "alpha")
        return self.sum_by_group(alpha)

    @property
    def eta(self) -> np.ndarray | None:
        """The prior on the topics at the end of the fit, if the model has a Dirichlet one."""
        eta = self.priors.get(self.site_of("topics"))
        if self.merging and eta is not None and eta.ndim > 1:
            raise refusal("An eta that differs by topic", "eta")
        return eta

    @property
    def topic_names(self) -> list[str]:
        """A name for each topic: the one that `named` gave it, its label, its group of seed words, or else ""."""
        return (self.run.get("topic_names", []) + [""] * self.n_topics)[: self.n_topics]

    @property
    def topic_labels(self) -> list[str]:
        """Each topic's number and any name, such as "0 Fires"."""
        return labels(self.topic_names)

    @property
    def is_named(self) -> bool:
        """Whether the user has named the topics. A model's own names do not add to the columns of most tables."""
        return self.run.get("named", False) and any(self.topic_names)

    def topic_number(self, topic: Topic) -> int:
        """The number of a topic that is given by its number or by its name."""
        return topic_number(topic, self.topic_names)

    def named(self, names: Mapping[Topic, str] | Sequence[str]) -> Self:
        """A result whose topics have these names, such as `{0: "Fires"}`. The others keep theirs; "" removes one."""
        return self._with(run=self.run | {"topic_names": renamed(self.topic_names, names), "named": True})

    def merged(self, groups: Iterable[Iterable[Topic]]) -> Self:
        """A result in which each group, as in `[[1, 4]]`, is one topic at the place of its first member.

        Its share is the sum of theirs, and its words are their average, weighted by their tokens. The topics are then
        numbered from 0 again.
        """
        parts = partition(groups, self.topic_names)
        if len(parts) == self.n_topics:
            return self._with()
        fitted = members(self.merging, self.n_topics)
        joined = [[member for topic in part for member in fitted[topic]] for part in parts]
        return self.unmerged.with_groups(joined, joined_names(parts, self.topic_names), self.is_named)

    def with_groups(self, groups: Groups, names: list[str], is_named: bool) -> Self:
        """`merged` for a result that has no merges yet, with a group and a name for every topic that it will have."""
        run = self.run | {"topic_names": names, "named": is_named}
        if self.reliability is not None:
            run["reliability"] = [float(self.reliability[group].min()) for group in groups]
        topic_word = member_weights(self.topic_sizes, groups) @ self.topic_word
        return self._with(
            topic_word=topic_word.astype(self.topic_word.dtype),
            doc_topic=summed(self.doc_topic, groups),
            run=run,
            merging=Merge(groups, self.topic_word, self.doc_topic, self.run),
        )

    @property
    def unmerged(self) -> Self:
        """The result before its first merge."""
        if not self.merging:
            return self
        before = self.merging
        return self._with(topic_word=before.topic_word, doc_topic=before.doc_topic, run=before.run, merging=None)

    @property
    def groups(self) -> Groups:
        """For each topic, the numbers of its members in `unmerged`."""
        return members(self.merging, self.n_topics)

    def sum_by_group(self, table: np.ndarray) -> np.ndarray:
        """Shares or counts, whose last axis has the topics as fitted, for this result's topics."""
        return summed(table, self.merging.groups) if self.merging else table

    def mean_by_group(self, table: np.ndarray) -> np.ndarray:
        """As `sum_by_group`, for what holds of a topic's average token."""
        return table @ member_weights(self.unmerged.topic_sizes, self.merging.groups).T if self.merging else table

    @property
    def reliability(self) -> np.ndarray | None:
        """For each topic, the share of the start's independent short runs in which it recurred; None after one run.

        A merged topic has that of its least reliable member.
        """
        shares = self.run.get("reliability")
        return None if shares is None else np.array(shares, dtype=float)

    @property
    def lambda_(self) -> np.ndarray:
        """K x V: topic k is Dirichlet(lambda_[k]) under the guide."""
        if self.merging:  # a mixture of Dirichlet vectors is no Dirichlet
            raise refusal("lambda_", "lambda_")
        return self.params["lambda"]

    @property
    def gamma(self) -> np.ndarray:
        """D x K: document d's mix is Dirichlet(gamma[d]) under the guide."""
        gamma = self.params["gamma"]
        if self.merging:
            sites = {param: site for site, param in self.run["tables"].items()}
            self._require_mixes(sites.get("gamma"), "gamma")
        return self.sum_by_group(gamma)

    @property
    def assignments(self) -> np.ndarray | None:
        """Chains x draws x tokens, with tokens by document and then by word id, if a sampler kept them."""
        drawn = self.draws.get("assignments")
        if drawn is None or not self.merging:
            return drawn
        if any(name.startswith("assignments/") for name in self.draws):  # then these need not be the topics
            raise refusal("The assignments of a model with several discrete sites", "assignments")
        group_of = {topic: at for at, group in enumerate(self.merging.groups) for topic in group}
        return np.array([group_of[topic] for topic in sorted(group_of)], drawn.dtype)[drawn]

    @property
    def route(self) -> str:
        return self.run["route"]

    @property
    def topic_sizes(self) -> np.ndarray:
        """Each topic's share of the training tokens."""
        if not self.doc_lengths.any():
            return np.full(self.n_topics, 1 / self.n_topics)
        return np.einsum("d,dk->k", self.doc_lengths, self.doc_topic) / self.doc_lengths.sum()

    def _require_mixes(self, site: str | None, what: str) -> None:
        """Entries of a Dirichlet vector add up to one with the sum of their concentrations, if they are the topics."""
        if site != self.site_of("mixes") or self.priors[site].shape[-1] != self.unmerged.n_topics:
            raise refusal(what, what)

    def _with(self, **changes: Any) -> Self:
        """`dataclasses.replace` would read every field, and so make a saved result's model."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed
