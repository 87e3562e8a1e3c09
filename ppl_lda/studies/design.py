"""What the studies share: one split, and a list of seeds."""

from collections.abc import Iterable
from typing import Any

from ppl_lda.checks import whole_number
from ppl_lda.corpus import Corpus, align
from ppl_lda.metrics.held_out import keep_words


def train_and_test(corpus: Corpus, test: Any) -> tuple[Corpus, Corpus]:
    """`test` is a fraction or other documents. Words unseen in training say nothing about a fit, and are not scored."""
    if not isinstance(corpus, Corpus):
        raise TypeError(f"corpus must be a Corpus, not {type(corpus).__name__}.")
    if isinstance(test, float | int):
        corpus, test = corpus.split(test)
    test, _ = align(test, corpus.vocabulary, corpus.pipeline, corpus.named_words)
    test = keep_words(test, corpus.counts.getnnz(0) > 0)
    if not test.n_tokens:
        raise ValueError("There is nothing to score: the test documents share no word with the training documents.")
    return corpus, test


def as_seeds(seeds: int | Iterable[int]) -> list[int]:
    listed = list(seeds if isinstance(seeds, Iterable) else range(whole_number("seeds", seeds)))
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must be a number of seeds, or a list of different ones, not {seeds!r}.")
    return [whole_number("seeds", seed, 0) for seed in listed]
