from math import log

import numpy as np
import pytest

from ppl_lda import LDA, Corpus, coherence, diversity, fit
from ppl_lda.metrics.topics import word_scores

TEXTS = ["cat dog dog", "cat dog vet", "cat", "bank vet"]


def test_coherence_matches_a_worked_example():
    # Of 4 documents, cat is in 3, dog in 2 and vet in 2; cat and dog share 2, and each shares 1 with vet.
    npmi = [log(0.5 / (0.75 * 0.5)) / -log(0.5), log(0.25 / (0.75 * 0.5)) / -log(0.25), 0]
    assert coherence([["cat", "dog", "vet"]], TEXTS) == pytest.approx([np.mean(npmi)])
    assert coherence([["cat", "dog", "vet"]], TEXTS, "umass") == pytest.approx([log(2 / 3 * 1 / 3 * 1 / 2) / 3])


@pytest.mark.parametrize(("measure", "floor"), [("npmi", -1), ("umass", log(1e-12))])
def test_absent_words_get_the_floor_and_doubling_changes_nothing(measure, floor):
    topics = [["zebra", "cat"], ["cat", "zebra"], ["zebra", "quagga"], ["dog", "bank"], ["cat", "dog", "zebra"]]
    scores = coherence(topics, TEXTS, measure)
    assert scores[:4].tolist() == [floor] * 4 and scores[4] > floor
    np.testing.assert_array_equal(coherence(topics, Corpus.from_texts(TEXTS * 2), measure), scores)


def test_words_in_every_document_are_perfectly_coherent():
    assert coherence([["cat", "dog"]], ["cat dog", "dog cat vet"]) == [1]


def test_diversity_counts_distinct_words():
    assert diversity([["a", "b"], ["b", "c"]]) == 0.75


@pytest.mark.parametrize("top_words", [["cat", "dog"], [["cat"]], [[1, 2]], []])
def test_anything_but_lists_of_words_is_refused(top_words):
    with pytest.raises(ValueError, match="top_words"):
        coherence(top_words, TEXTS)


def test_rankings_match_worked_examples():
    topics, sizes = np.array([[0.6, 0.3, 0.1], [0.6, 0.05, 0.35]]), np.array([0.8, 0.2])
    assert word_scores(topics, sizes, "relevance")[0, 1] == pytest.approx(0.6 * log(0.3) + 0.4 * log(0.3 / 0.25))
    # In topic 0 the words' quantiles are 1, 2/3 and 1/3 by probability, and 2/3, 1 and 1/3 by exclusivity.
    assert word_scores(topics, sizes, "frex", 0.5)[0] == pytest.approx([0.8, 0.8, 1 / 3])


def test_a_result_ranks_its_words_and_documents(texts):
    corpus = Corpus.from_tokens([[]] + [text.split() + ["said"] * 8 for text in texts], metadata={"n": range(31)})
    result = fit(LDA(3, 0.1, 0.1), corpus)
    assert result.top_words(1) == result.top_words(1, "relevance", 1) == [["said"]] * 3
    assert not any("said" in words for by in ("relevance", "frex") for words in result.top_words(8, by, 0.1))
    top = result.top_documents(int(result.doc_topic[1].argmax()), 40)
    assert set(top.index[:10]) == set(range(1, 31, 3)) and 0 not in top.index and top.is_monotonic_decreasing
    np.testing.assert_array_equal(result.coherence(n=5), coherence(result.top_words(5), corpus))
