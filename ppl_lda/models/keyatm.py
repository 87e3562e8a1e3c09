"""The keyword-assisted topic model (Eshima, Imai and Sasaki, 2024)."""

from typing import Any

import numpy as np
import pandas as pd
import pyro
import torch
from pyro import poutine
from pyro.distributions import Dirichlet
from torch import Tensor

from ppl_lda import papers
from ppl_lda.checks import number
from ppl_lda.corpus import Corpus
from ppl_lda.models.base import Means, TopicModel, readout
from ppl_lda.models.keywords import as_word_groups, find_words
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch, Choice, MaskedDirichlet


class KeyATM(LDA):
    """A topic with keywords has a second distribution, over those alone, and a coin that sends some tokens to it.

    Args:
        keywords: lists of words by the topic's name. A star stands for any characters. Further topics have none.
        keyword_eta: the prior on a topic's distribution over its keywords.
    """

    full_name = "the keyword-assisted topic model"
    references = (papers.KEYATM,)

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        is_keyword, sides = self.supports(batch)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
            pi = pyro.sample("pi", MaskedDirichlet(eta.new_ones(2), sides))
        with pyro.plate("keyword_topics", self.n_keyword_topics):
            keyword_beta = pyro.sample("keyword_beta", MaskedDirichlet(eta.new_tensor([self.keyword_eta]), is_keyword))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            s = pyro.sample("s", Choice(pi, z))
            with poutine.mask(mask=s == 0):  # type: ignore[call-overload]
                pyro.sample("w", Choice(beta, z), obs=batch.word)
            # A later topic's coin never falls this way, so any row will do for it.
            with poutine.mask(mask=s == 1):  # type: ignore[call-overload]
                pyro.sample("keyword", Choice(keyword_beta, z.clamp(max=self.n_keyword_topics - 1)), obs=batch.word)

    guide = TopicModel.guide

    def __init__(self, n_topics: int, keywords: Any, keyword_eta: float = 0.1, **priors: Any) -> None:
        super().__init__(n_topics, **priors)
        self.keywords = as_word_groups("keywords", keywords, self.n_topics)
        self.keyword_eta = number("keyword_eta", keyword_eta, 1e-12, 1e12)

    @property
    def n_keyword_topics(self) -> int:
        return len(self.keywords)

    def supports(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The words that each keyword topic has as keywords, and the sides on which each topic's coin can fall."""
        is_keyword = np.zeros((self.n_keyword_topics, batch.n_words), bool)
        for row, words in zip(is_keyword, self.facts["keywords"], strict=True):
            row[words] = True
        sides = np.ones((self.n_topics, 2), bool)
        sides[self.n_keyword_topics :, 1] = False
        return torch.tensor(is_keyword, device=batch.ids.device), torch.tensor(sides, device=batch.ids.device)

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        return {"keywords": find_words("keywords", self.keywords, corpus)}

    def topic_word(self, means: Means) -> Tensor:
        """Both of a topic's distributions, weighed by its coin."""
        pi = means["pi"]
        topics = pi[:, :1] * means["beta"]
        topics[: self.n_keyword_topics] += pi[: self.n_keyword_topics, 1:] * means["keyword_beta"]
        return topics

    def topic_names(self) -> list[str]:
        return list(self.keywords)

    @readout
    def keyword_shares(self, result: Any) -> pd.DataFrame:
        """The share of a topic's tokens that are its `keywords`, and that its `switch` drew from the keywords alone."""
        coins = result.params["pi_concentration"][: self.n_keyword_topics].astype(float)
        shares = {
            "keywords": [result.topic_word[topic, words].sum() for topic, words in enumerate(self.facts["keywords"])],
            "switch": coins[:, 1] / coins.sum(1),
        }
        return pd.DataFrame(shares, pd.Index(self._names(result), name="topic"))

    @readout
    def keywords_table(self, result: Any) -> pd.DataFrame:
        """Each keyword in the vocabulary, with its probability in its topic and its rank there."""
        rows = [
            (name, result.vocabulary[word], topic[word], 1 + (topic > topic[word]).sum())
            for name, topic, words in zip(self._names(result), result.topic_word, self.facts["keywords"], strict=False)
            for word in sorted(words, key=topic.__getitem__, reverse=True)
        ]
        return pd.DataFrame(rows, columns=["topic", "word", "probability", "rank"])

    def _names(self, result: Any) -> list[str]:
        """Of the keyword topics, which the user may have renamed."""
        return [name or own for name, own in zip(result.topic_names, self.keywords, strict=False)]

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"keywords": self.keywords, "keyword_eta": self.keyword_eta}
