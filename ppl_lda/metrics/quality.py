"""Coherence and diversity, of lists of top words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppl_lda.checks import one_of
from ppl_lda.corpus import Corpus, align
from ppl_lda.corpus.order import tokens_in_order
from ppl_lda.metrics.c_v import c_v

TopWords = Sequence[Sequence[str]]

# What UMass gives words that never meet. Adding one to a count, as is usual, would depend on the corpus's size.
_NEVER = 1e-12


def coherence(top_words: TopWords, reference: Any, measure: str = "npmi") -> np.ndarray:
    """For each topic, how much its words occur together. Higher is better.

    Args:
        top_words: such as `result.top_words(10)`, the most probable first.
        reference: a Corpus, texts or lists of tokens. In a Corpus with stems or phrases, any spelling finds them.
        measure: "npmi", from -1 for words that never meet (or are absent) to 1 for words that always do;
            "umass", log p(later word | earlier word), at least log 1e-12; or "c_v", at most 1, as gensim has it.
            The first two count documents. "c_v" counts windows of 110 tokens, so counts will not do for it.
    """
    one_of("measure", measure, ("npmi", "umass", "c_v"))
    vocabulary = tuple(dict.fromkeys(_all_words(top_words, least=2)))
    if isinstance(reference, Corpus) and reference.pipeline and reference.pipeline.learns:
        known = set(reference.vocabulary)
        spelt = {word: word if word in known else reference.pipeline.word_for(word) for word in vocabulary}
        top_words = [[spelt[word] for word in words] for words in top_words]
        vocabulary = tuple(dict.fromkeys(spelt.values()))
    if measure == "c_v":
        corpus = reference if isinstance(reference, Corpus) else align(reference, vocabulary, None)[0]
        return c_v(top_words, tokens_in_order(corpus))
    column = {word: at for at, word in enumerate(vocabulary)}
    if isinstance(reference, Corpus):
        reference = Corpus(reference.counts, reference.vocabulary, reference.metadata, unfiltered=reference.unfiltered)
    aligned, _ = align(reference, vocabulary, None)
    present = aligned.counts.sign().tocsc()
    scores = []
    for words in top_words:
        occurs = present[:, [column[word] for word in words]]
        joint = (occurs.T @ occurs).toarray() / len(aligned)
        later, earlier = np.tril_indices(len(words), -1)
        both = joint[later, earlier]
        alone = joint.diagonal()
        with np.errstate(divide="ignore", invalid="ignore"):
            if measure == "umass":
                pairs = np.log(np.where(both > 0, both / alone[earlier], _NEVER))
            else:
                npmi = np.log(both / (alone[later] * alone[earlier])) / -np.log(both)
                pairs = np.select([both == 0, both == 1], [-1, 1], npmi)
        scores.append(pairs.mean())
    return np.array(scores)


def diversity(top_words: TopWords) -> float:
    """The share of all the listed words that are distinct; 1 if no two topics share a word."""
    words = _all_words(top_words, least=1)
    return len(set(words)) / len(words)


def _all_words(top_words: TopWords, least: int) -> list[str]:
    is_lists = not isinstance(top_words, str) and all(not isinstance(words, str) for words in top_words)
    words = [word for topic in top_words for word in topic] if is_lists else []
    if not words or not all(isinstance(word, str) for word in words) or min(map(len, top_words)) < least:
        raise ValueError(f"top_words must be a list of {least} or more words for each topic, as result.top_words() is.")
    return words
