"""Counting tokens a block at a time gives what counting each document alone does."""

from collections import Counter

import pytest

from ppl_lda.corpus import counting

DOCUMENTS = [[], ["b", "a", "b"], [], ["c"] * 7, ["a", "d", "c", "a"], []]


@pytest.mark.parametrize("tokens_at_once", [1, 3, 4, 100])
def test_the_counts_do_not_depend_on_where_blocks_end(tokens_at_once, monkeypatch):
    monkeypatch.setattr(counting, "_TOKENS_AT_ONCE", tokens_at_once)
    found = counting.WordCounts.of(map(iter, DOCUMENTS))
    assert found.words == ("b", "a", "c", "d")
    assert found.counts.toarray().tolist() == [[Counter(tokens)[word] for word in found.words] for tokens in DOCUMENTS]
    assert found.document_frequencies().tolist() == [1, 2, 2, 1]


def test_documents_with_no_tokens_keep_their_rows():
    assert counting.WordCounts.of([[], []]).counts.shape == (2, 0)
