"""Seeded LDA: a lasting prior ties some topics to the user's words."""

from typing import Any

import torch
from torch import Tensor

from ppl_lda.checks import number
from ppl_lda.corpus import Corpus
from ppl_lda.models.keywords import as_word_groups, find_words
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch


class SeededLDA(LDA):
    """Topic k's prior has extra counts for the words of group k. Any further topics are free.

    Args:
        seeds: lists of words, or a dict of them by the topic's name. A star stands for any characters.
        strength: each seed word's extra counts; by default, as many as it has tokens in the corpus.
    """

    full_name = "a seeded form of latent Dirichlet allocation"

    def priors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        alpha, eta = super().priors(batch)
        topic, word, extra = torch.tensor(self.facts["seeds"], dtype=eta.dtype, device=eta.device).T
        # Word-major, as the engines keep the topics.
        by_word = eta[:, None].repeat(1, self.n_topics).index_put_((word.long(), topic.long()), extra, accumulate=True)
        return alpha, by_word.T

    def __init__(
        self, n_topics: int, seeds: Any, strength: float | None = None, eta: Any = 0.01, **priors: Any
    ) -> None:
        super().__init__(n_topics, eta=eta, **priors)
        self.seeds = as_word_groups("seeds", seeds, n_topics)
        self.strength = None if strength is None else number("strength", strength)

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        tokens = corpus.counts.sum(0).A1
        seeds = [
            [topic, word, max(int(tokens[word]), 1) if self.strength is None else self.strength]
            for topic, words in enumerate(find_words("seed words", self.seeds, corpus))
            for word in words
        ]
        return {"seeds": seeds}

    def topic_names(self) -> list[str]:
        return list(self.seeds)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"seeds": self.seeds, "strength": self.strength}
