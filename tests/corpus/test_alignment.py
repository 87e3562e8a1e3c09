import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ppl_lda.corpus import Corpus, Pipeline, align, read_aligned

WORDS = ("mice", "cats", "the")
PIPELINE = Pipeline(frozenset({"and"}), text_rules=2)
TEXTS = ["The cats and the mice", "", "zebra zebra", "cats"]
EXPECTED = [[1, 1, 2], [0, 0, 0], [0, 0, 0], [0, 1, 0]]


def outcome(aligned):
    corpus, n_unknown = aligned
    return corpus.counts.toarray().tolist(), n_unknown


@pytest.mark.parametrize(
    "documents",
    [
        TEXTS,
        np.array(TEXTS),
        pd.Series(TEXTS, index=[9, 8, 7, 6]),
        [text.lower().split() for text in TEXTS],
        Corpus.from_texts(TEXTS, min_df=2),
        Corpus.from_texts(["extra", *TEXTS], min_df=2)[1:],
        Corpus.from_counts([[2, 0, 1, 1], [0] * 4, [0, 2, 0, 0], [0, 0, 1, 0]], ["the", "zebra", "cats", "mice"]),
    ],
)
def test_documents_are_matched_by_word_whatever_their_own_filters(documents):
    assert outcome(align(documents, WORDS, PIPELINE)) == (EXPECTED, 2)


@pytest.mark.parametrize("make", [list, np.array, sparse.csr_array, Corpus.from_counts])
def test_a_bare_matrix_needs_the_models_width(make):
    assert outcome(align(make(EXPECTED), WORDS, PIPELINE)) == (EXPECTED, 0)
    with pytest.raises(ValueError, match="2 columns, but the model has 3 words"):
        align(make([[1, 2]]), WORDS, PIPELINE)


@pytest.mark.parametrize("documents", [["", "and"], [[], []], np.zeros((2, 3))])
def test_empty_documents_keep_their_rows(documents):
    assert outcome(align(documents, WORDS, PIPELINE)) == ([[0, 0, 0]] * 2, 0)


def test_a_held_out_part_keeps_its_ids_and_has_no_unknown_words():
    corpus = Corpus.from_texts(TEXTS, min_df=2, metadata=pd.DataFrame({"year": range(4)}, index=list("abcd")))
    aligned, n_unknown = align(corpus[2:], corpus.vocabulary, corpus.pipeline)
    assert (aligned.metadata["year"].to_dict(), n_unknown) == ({"c": 2, "d": 3}, 0)


@pytest.mark.parametrize("pipeline", [None, Pipeline(splitter="pretokenized")])
def test_text_finds_the_users_own_tokens(pipeline):
    words = ("Paris", "b2b", "new_york", "x", "cats")
    assert outcome(align(["Paris, B2B (New_York) x cats/dogs"], words, pipeline)) == ([[1, 1, 1, 1, 1]], 1)


def test_a_model_without_words_matches_by_column_only():
    numbers = ("0", "1", "2")
    assert outcome(align(Corpus.from_counts(EXPECTED, WORDS), numbers, None, named_words=False)) == (EXPECTED, 0)
    with pytest.raises(ValueError, match="no vocabulary"):
        align(TEXTS, numbers, None, named_words=False)


def test_a_lost_tokenizer_refuses_text_but_not_tokens():
    loaded = Pipeline(splitter="custom")
    assert outcome(align([["cats"]], WORDS, loaded)) == ([[0, 1, 0]], 0)
    with pytest.raises(ValueError, match="custom tokenizer"):
        align(["cats"], WORDS, loaded)


def test_a_bare_string_is_refused():
    with pytest.raises(TypeError, match=r"\[text\]"):
        align("cats", WORDS, PIPELINE)


def test_a_text_file_is_read_with_the_models_pipeline(tmp_path):
    (tmp_path / "new.csv").write_text("year,text\n2001,The cats\n\n2002,zebra\n")
    aligned = read_aligned(tmp_path / "new.csv", WORDS, PIPELINE)
    assert outcome(aligned) == ([[0, 1, 1], [0, 0, 0]], 1)
    assert aligned[0].metadata["year"].to_dict() == {2: 2001, 4: 2002}


def test_a_count_file_uses_the_models_ids_unless_it_has_a_word_file(tmp_path):
    path = tmp_path / "new.ldac"
    path.write_text("2 0:5 1:2\n")
    assert outcome(read_aligned(path, WORDS, PIPELINE)) == ([[5, 2, 0]], 0)
    assert outcome(read_aligned(path, ("0", "1", "2"), None, False)) == ([[5, 2, 0]], 0)
    assert outcome(read_aligned(path, WORDS, PIPELINE, word_file=["the", "zebra"])) == ([[0, 0, 5]], 2)


@pytest.mark.parametrize("pipeline", [None, Pipeline.from_json({"splitter": "pretokenized", "stopwords": []})])
def test_a_model_of_tokens_or_counts_cuts_new_text_by_the_first_rules(pipeline):
    words = ("co2", "example", "govern", "government")
    assert outcome(align(["CO2/cats example@example.org govern-\nment"], words, pipeline)) == ([[0, 2, 1, 0]], 3)
