from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from ppl_lda.corpus import Corpus

TEXTS = ["The cats chase mice and mice.", "of the", "Dogs chase cats"]
COUNTS = [[1, 0, 2], [0, 0, 0], [0, 70, 0]]


def test_texts_are_counted_in_sorted_columns():
    corpus = Corpus.from_texts(iter(TEXTS))
    assert corpus.vocabulary == ("cats", "chase", "dogs", "mice")
    assert corpus.counts.toarray().tolist() == [[1, 1, 0, 2], [0, 0, 0, 0], [1, 1, 1, 0]]
    assert corpus.ids.tolist() == [0, 1, 2]
    assert repr(corpus) == "Corpus(3 documents, 4 words, 7 tokens)"


def test_stop_words_replace_the_default_list(tmp_path):
    (tmp_path / "stop.txt").write_bytes("\ufeffCats \r\n\r\nchase\r\nDon’t".encode())
    texts = ["the cats don't chase"]
    assert Corpus.from_texts(texts, stopwords=tmp_path / "stop.txt").vocabulary == ("the",)
    assert Corpus.from_texts(texts, stopwords=()).vocabulary == ("cats", "chase", "don", "the")


def test_a_vocabulary_fixes_the_columns_even_for_stop_words():
    corpus = Corpus.from_texts(TEXTS, vocabulary=["mice", "the", "absent"])
    assert corpus.counts.toarray().tolist() == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert corpus.pipeline.tokens("of the mice") == ["the", "mice"]


def test_tokens_are_kept_as_given():
    corpus = Corpus.from_tokens([["The", "a", "b2b", "a"], []] * 100)
    assert corpus.vocabulary == ("The", "a", "b2b")
    assert corpus.counts[:2].toarray().tolist() == [[1, 2, 1], [0, 0, 0]]
    assert Corpus.from_tokens([["The", "a"]], stopwords=["the"]).vocabulary == ("a",)


@pytest.mark.parametrize(
    ("options", "vocabulary"),
    [
        ({"min_df": 2}, ("cats", "chase")),
        ({"min_df": 2 / 3}, ("cats", "chase")),
        ({"max_df": 1}, ("dogs", "mice")),
        ({"max_df": 1.0}, ("cats", "chase", "dogs", "mice")),
    ],
)
def test_an_int_bound_is_documents_and_a_float_a_share(options, vocabulary):
    assert Corpus.from_texts(TEXTS, **options).vocabulary == vocabulary


def test_default_filters_grow_with_the_corpus():
    themes = ["ant", "bee", "cow", "dog"]
    texts = [f"report {themes[at % 4]} {'four' * (at < 4)} {'five' * (at < 5)}" for at in range(2500)]
    assert Corpus.from_texts(texts[:16], stopwords=()).vocabulary == (*themes, "five", "four", "report")
    assert Corpus.from_texts(texts, stopwords=(), text_rules=1).vocabulary == (*themes, "five")
    assert Corpus.from_texts(texts, stopwords=()).vocabulary == (*themes, "five", "four")  # the texts are short
    assert len(Corpus.from_texts(texts, stopwords=(), min_df=1, max_df=1.0).vocabulary) == 7


def test_default_filters_spare_a_narrow_vocabulary():
    assert Corpus.from_texts(["cats dogs"] * 120 + ["bank loan"] * 80).vocabulary == ("bank", "cats", "dogs", "loan")
    assert len(Corpus.from_texts([f"w{at}" for at in range(400)], tokenizer=str.split).vocabulary) == 400


@pytest.mark.parametrize(
    ("texts", "options", "error", "cause"),
    [
        ("one text", {}, TypeError, "single string"),
        (pd.DataFrame({"text": TEXTS}), {}, TypeError, "one column"),
        (["fine", float("nan")], {}, TypeError, "Document 1 is nan"),
        ([["token"]], {}, TypeError, "from_tokens"),
        ([], {}, ValueError, "no documents"),
        (["", " "], {}, ValueError, "every text is empty"),
        (["a 1"], {}, ValueError, "no words"),
        (["of the"], {}, ValueError, r"stopwords=\(\)"),
        (TEXTS, {"min_df": 3}, ValueError, "filtered out by min_df=3: words occur in 1 to 2 of the 3"),
        (TEXTS, {"min_df": -1}, ValueError, "min_df"),
        (TEXTS, {"max_df": 1.5}, ValueError, "max_df"),
        (TEXTS, {"max_df": "half"}, TypeError, "max_df"),
        (TEXTS, {"stopwords": "english"}, OSError, "stopwords as a file or a list"),
        (TEXTS, {"tokenizer": "jieba"}, TypeError, "function"),
        (TEXTS, {"tokenizer": str.lower}, TypeError, "returned str"),
        (TEXTS, {"metadata": {"year": [1]}}, ValueError, "1 row for 3 documents"),
        (TEXTS, {"vocabulary": ["cats", "cats"]}, ValueError, "'cats' appears 2 times"),
        (TEXTS, {"vocabulary": {"dogs": 1, "cats": 0}}, TypeError, "column order"),
        (TEXTS, {"vocabulary": ["Cats"]}, ValueError, "none is in the vocabulary"),
        (TEXTS, {"vocabulary": ["cats"], "min_df": 2}, ValueError, "one or the other"),
    ],
)
def test_bad_texts_and_options_name_the_cause(texts, options, error, cause):
    with pytest.raises(error, match=cause):
        Corpus.from_texts(texts, **options)


@pytest.mark.parametrize(("lists", "cause"), [(["a text"], "from_texts"), ([[1, 2]], "from_counts")])
def test_bad_tokens_name_the_remedy(lists, cause):
    with pytest.raises(TypeError, match=cause):
        Corpus.from_tokens(lists)


@pytest.mark.parametrize(
    "make",
    [
        list,
        np.array,
        lambda rows: np.array(rows, dtype=np.float16),
        lambda rows: sparse.csc_array(np.array(rows, dtype=np.uint8)),
        sparse.lil_matrix,
        pd.DataFrame,
        torch.tensor,
        lambda rows: torch.tensor(rows, dtype=torch.bfloat16, requires_grad=True),
        lambda rows: torch.tensor(rows).to_sparse(),
    ],
)
def test_every_kind_of_matrix_gives_the_same_counts(make):
    corpus = Corpus.from_counts(make(COUNTS))
    assert corpus.counts.toarray().tolist() == COUNTS
    assert (corpus.counts.format, corpus.counts.dtype) == ("csr", np.int64)
    assert (corpus.vocabulary, corpus.named_words, corpus.pipeline) == (("0", "1", "2"), False, None)


def test_counts_are_canonical_and_the_callers_matrix_is_untouched():
    matrix = sparse.csr_matrix((np.array([200, 0, 200, 1], dtype=np.uint8), [2, 1, 2, 0], [0, 4]), shape=(1, 3))
    counts = Corpus.from_counts(matrix).counts
    assert (counts.indices.tolist(), counts.data.tolist()) == ([0, 2], [1, 400])
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([2, 1, 2, 0], [200, 0, 200, 1])
    assert not np.shares_memory(Corpus.from_counts(counts).counts.data, counts.data)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ([[1, -1]], "Row 0, column 1.*negative"),
        ([[1, np.nan]], "NaN"),
        ([[1, np.inf]], "finite"),
        ([[1], [0.25]], "Row 1, column 0.*tf-idf"),
        (np.zeros((0, 3)), "no documents"),
        ([], "no documents"),
        (np.zeros((2, 3)), "no words"),
        ([1, 2], "two axes"),
        ([[1, 2], [1]], "one length"),
    ],
)
def test_bad_counts_name_the_cause(matrix, cause):
    with pytest.raises(ValueError, match=cause):
        Corpus.from_counts(matrix)


def test_a_vocabulary_must_match_the_width():
    with pytest.raises(ValueError, match="2 words, but the matrix has 3 columns"):
        Corpus.from_counts(COUNTS, ["a", "b"])


@pytest.mark.parametrize("rows", [slice(None, None, 2), [0, 2], np.array([0, -1]), np.array([True, False, True])])
def test_selection_keeps_ids_and_vocabulary(rows):
    metadata = pd.DataFrame({"year": [1, 2, 3]}, index=["x", "y", "z"])
    part = Corpus.from_counts(COUNTS, ["a", "b", "c"], metadata)[rows]
    assert part.counts.toarray().tolist() == [COUNTS[0], COUNTS[2]]
    assert part.metadata["year"].to_dict() == {"x": 1, "z": 3}
    assert (part.vocabulary, part.named_words) == (("a", "b", "c"), True)


@pytest.mark.parametrize(("fraction", "n_test"), [(0.25, 5), (0.001, 1), (0.999, 19)])
def test_a_split_is_a_seeded_partition(fraction, n_test):
    corpus = Corpus.from_counts(np.eye(20))
    train, test = corpus.split(fraction, seed=1)
    assert len(test) == n_test
    assert sorted([*train.ids, *test.ids]) == list(range(20))
    assert test.counts.indices.tolist() == test.ids.tolist() == corpus.split(fraction, seed=1)[1].ids.tolist()
    assert test.ids.tolist() != corpus.split(fraction, seed=2)[1].ids.tolist()


def test_impossible_splits_are_refused():
    with pytest.raises(ValueError, match="test_fraction"):
        Corpus.from_counts(COUNTS).split(10)
    with pytest.raises(ValueError, match="at least 2"):
        Corpus.from_counts([[1]]).split()


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.lists(st.lists(st.text("abC", max_size=2))).filter(any))
def test_counts_equal_a_recount(lists):
    corpus = Corpus.from_tokens(lists)
    assert corpus.counts.toarray().tolist() == [[Counter(row)[word] for word in corpus.vocabulary] for row in lists]
    assert corpus.n_tokens == sum(map(len, lists))
    assert corpus.counts.has_canonical_format and corpus.counts.dtype == np.int64
