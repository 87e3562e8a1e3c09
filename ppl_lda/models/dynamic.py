"""Dynamic topics (Blei and Lafferty, 2006): each topic's log probabilities take a random walk through time."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd
import pyro
import scipy
import torch
from pyro.distributions import Dirichlet, Normal
from torch import Tensor

from ppl_lda import papers
from ppl_lda.checks import number, whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.counting import word_totals
from ppl_lda.limits import MAX_TOPICS
from ppl_lda.models.base import Means, TopicModel, readout
from ppl_lda.models.groups import by_tokens, word_choice
from ppl_lda.models.periods import Periods
from ppl_lda.models.prior import Learning, Prior
from ppl_lda.ppl import Batch, Choice

# The standard deviation of a topic's mean deviation from the corpus's log frequencies.
_TOPIC_SPREAD = 2.0


class DynamicTopics(TopicModel):
    """A document reads the topics of its period.

    Args:
        column: holds numbers or dates. A new document outside the training range gets the nearer end's topics.
        periods: how many spans of equal length to cut the range into. By default, one for each distinct time, up to 20.
        drift: the standard deviation of the change in a word's log probability, from the first period to the last.
        alpha, learn_alpha: as for `LDA`.
    """

    full_name = "a dynamic topic model"
    references = (papers.DYNAMIC,)
    axis: Periods
    background: np.ndarray

    def model(self, batch: Batch) -> None:
        background = torch.tensor(self.background, dtype=torch.get_default_dtype(), device=batch.ids.device)
        shape = self.n_topics, batch.n_words
        waves = self.waves().to(background)
        standard = Normal(background.new_zeros(()), 1.0, validate_args=False)
        centre = _TOPIC_SPREAD * pyro.sample("centre", standard.expand(shape).to_event())
        amplitudes = pyro.sample("amplitudes", standard.expand([waves.shape[1], *shape]).to_event())
        walk = torch.tensordot(waves, amplitudes, 1)
        topics = (background + centre + walk).softmax(-1)
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(self._alpha(self.n_topics, batch.ids.device)))
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", word_choice(topics, z, batch, self.axis), obs=batch.word)

    def waves(self) -> Tensor:
        """Periods x cosines, whose sum with standard normal amplitudes is a random walk about its own mean.

        The walk's values are tightly tied to their neighbours', and so are slow to fit. The amplitudes are not.
        """
        n_periods = len(self.axis.tokens)
        step = self.drift / math.sqrt(n_periods - 1)
        frequency = torch.arange(1, n_periods, dtype=torch.float64) * math.pi / n_periods
        time = torch.arange(n_periods, dtype=torch.float64)[:, None] + 0.5
        cosines = (time * frequency).cos() * math.sqrt(2 / n_periods)
        return cosines * step / (2 * (frequency / 2).sin())

    def __init__(
        self,
        n_topics: int,
        column: str,
        periods: int | None = None,
        drift: float = 1.0,
        alpha: Any = None,
        learn_alpha: Learning = None,
    ) -> None:
        if not isinstance(column, str):
            raise TypeError(f"column must be the name of the metadata's column of times, not {column!r:.60}.")
        self.n_topics = whole_number("n_topics", n_topics, most=MAX_TOPICS)
        self.column = column
        self.periods = None if periods is None else whole_number("periods", periods, 2)
        self.drift = number("drift", drift, above=True)
        self._alpha = Prior("alpha", alpha, learn_alpha, default=0.1, usual="vector")
        self._alpha.check(self.n_topics)

    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        periods = Periods.of(corpus, self.column, self.periods)
        return {"periods": periods._asdict(), "word_counts": word_totals(corpus.counts).tolist()}

    def knowing(self, facts: dict[str, Any]) -> Self:
        model = super().knowing(facts)
        model.axis = Periods(**model.facts["periods"])
        model.background = np.log1p(model.facts["word_counts"])
        return model

    def topic_word(self, means: Means) -> Tensor:
        """Each period weighs as its share of the training tokens."""
        return by_tokens(means["w"], self.axis.tokens)

    @readout
    def topics_by_period(self, result: Any) -> pd.DataFrame:
        """Each topic's words in each period.

        It has each word's probability, with a row for the middle of each period and each topic.
        """
        walk = np.tensordot(self.waves().numpy(), result.params["amplitudes_loc"], 1)
        topics = scipy.special.softmax(self.background + _TOPIC_SPREAD * result.params["centre_loc"] + walk, -1)
        rows = pd.MultiIndex.from_product([self.axis.middles, range(self.n_topics)], names=[self.column, "topic"])
        return pd.DataFrame(topics.reshape(len(rows), -1), rows, result.vocabulary)

    @readout
    def words_by_period(self, result: Any, n: int = 10) -> pd.Series:
        """Each topic's top words in each period."""
        topics = self.topics_by_period(result)
        order = np.argsort(-topics.to_numpy(), 1)[:, : whole_number("n", n)]
        return pd.Series([list(topics.columns[row]) for row in order], topics.index, name="words")

    def settings(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("n_topics", "column", "periods", "drift")}
        return own | self._alpha.settings()
