"""Seeded LDA: a lasting prior ties some topics to the user's words."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from ppl_lda.checks import number
from ppl_lda.corpus import Corpus, Pipeline
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch


class SeededLDA(LDA):
    """Topic k's prior has extra counts for the words of group k. Any further topics are free.

    Args:
        seeds: lists of words, or a dict of them by the topic's name.
        strength: each seed word's extra counts; by default, as many as it has tokens in the corpus.
    """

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
        groups = seeds if isinstance(seeds, Mapping) else dict(enumerate(seeds if isinstance(seeds, Iterable) else ()))
        if not groups or not all(isinstance(words, list | tuple) and words for words in groups.values()):
            raise ValueError(f"seeds must hold a list of words for each seeded topic, not {seeds!r:.60}.")
        if len(groups) > n_topics:
            raise ValueError(f"There are {len(groups)} groups of seeds, but only {n_topics} topics.")
        self.seeds = {str(name): list(map(str, words)) for name, words in groups.items()}
        self.strength = None if strength is None else number("strength", strength)

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        columns = {word: at for at, word in enumerate(corpus.vocabulary)}
        tokens = corpus.counts.sum(0).A1
        normalise = (corpus.pipeline or Pipeline()).normalise
        seeds = []
        for topic, (name, words) in enumerate(self.seeds.items()):
            found = {word: columns.get(word, columns.get(normalise(word))) for word in words}
            if missing := [word for word, at in found.items() if at is None]:
                message = (
                    f"The seed words {missing} of topic {name} are not in the vocabulary: misspelt, or filtered out."
                )
                if len(missing) == len(found):
                    raise ValueError(f"{message} It has no others.")
                warnings.warn(message, stacklevel=2)
            for at in sorted({at for at in found.values() if at is not None}):
                seeds.append([topic, at, max(int(tokens[at]), 1) if self.strength is None else self.strength])
        return {"seeds": seeds}

    def topic_names(self) -> list[str]:
        return list(self.seeds)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"seeds": self.seeds, "strength": self.strength}
