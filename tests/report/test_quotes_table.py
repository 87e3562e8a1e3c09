"""A topic's top documents, whole and each once."""

import numpy as np
import pandas as pd
import pytest

from ppl_lda import LDA, Corpus, fit, load
from ppl_lda.report.quotes import quotes_table, top_rows


@pytest.fixture(scope="module")
def corpus(texts):
    long_texts = [f"{text}. " * 4 for text in texts]
    table = pd.DataFrame({"key": [f"d{at}" for at in range(30)], "year": range(2000, 2030)})
    return Corpus.from_texts(long_texts, metadata=table).with_ids("key")


@pytest.fixture(scope="module")
def result(corpus):
    return fit(LDA(3), corpus, starts=1)


def test_quotes_are_the_top_documents_in_full_with_their_metadata(result, corpus, texts):
    quotes = result.quotes(1, 4)
    top = result.top_documents(1, 4)
    rows = corpus.ids.get_indexer(top.index)
    assert list(quotes) == ["id", "share", "text", "key", "year"]
    assert quotes["id"].tolist() == top.index.tolist() and quotes["share"].tolist() == top.tolist()
    assert quotes["text"].tolist() == [f"{texts[row]}. " * 4 for row in rows]
    assert quotes["year"].tolist() == (2000 + rows).tolist()


def test_a_saved_model_gives_the_training_texts_their_fitted_ids_and_shares(result, corpus, tmp_path):
    result.save(tmp_path / "model.lda")
    saved = load(tmp_path / "model.lda")
    pd.testing.assert_frame_equal(saved.quotes(0, 3, list(corpus.originals)), result.quotes(0, 3).iloc[:, :3])
    with pytest.raises(ValueError, match="corpus="):
        saved.quotes(0)


def test_other_documents_get_inferred_shares(result):
    new = ["bank loan credit", "cat dog vet"]
    topic = result.transform(new)[1].argmax()
    quotes = result.quotes(topic, 5, new)
    assert quotes["text"].tolist() == new[::-1]
    np.testing.assert_array_equal(quotes["share"], result.transform(new)[::-1, topic])


def test_unrelated_documents_get_a_warning(result):
    with pytest.warns(UserWarning, match="look unrelated"):
        result.quotes(0, 1, ["the orchestra played a symphony for the cat"])


def test_repeats_and_empty_documents_are_passed_over():
    corpus = Corpus.from_texts(["Good food!", "good  food", "", "not good food", "bad food"], min_df=1, max_df=1.0)
    shares = np.array([0.9, 0.9, 1.0, 0.8, 0.1])
    assert top_rows(corpus, shares, 2) == [0, 3]
    assert top_rows(corpus, shares, 9) == [0, 3, 4]


def test_columns_that_clash_keep_their_values():
    metadata = {"id": [7, 8], "share": ["a", "b"], "text": [1, 2], "text_": [3, 4]}
    corpus = Corpus.from_tokens([["x"], ["y"]], metadata=metadata)
    [first] = quotes_table(corpus, np.array([0.2, 0.6]), 1).to_dict("records")
    assert first == {"id": 1, "share": 0.6, "text": "y", "id_": 8, "share_": "b", "text__": 2, "text_": 4}
    assert list(quotes_table(corpus.with_ids("id"), np.ones(2), 1))[:4] == ["id", "share", "text", "share_"]


def test_every_kind_of_corpus_has_a_text(tmp_path):
    assert Corpus.from_tokens([iter(["b", "a", "b"]), ["c"]]).text(0) == "b a b"
    assert Corpus.from_tokens([[["b"], ["a", "b"]], [["c"]]], segments="given")[::-1].text(1) == "b a b"
    assert Corpus.from_counts([[1, 3]], ["a", "b"]).text(0) == "b a"
    assert (
        Corpus.from_texts({"en": ["A dog."], "de": ["Ein Hund."]}, fields=["en", "de"]).text(0) == "A dog. | Ein Hund."
    )
    (tmp_path / "pets.txt").write_text("cat dog dog\n")
    assert Corpus.read(tmp_path / "pets.txt", into=tmp_path / "pets.corpus").text(0) == "dog cat"


@pytest.mark.parametrize(("topic", "cause"), [(3, "no topic 3"), (-1, "no topic -1"), ("x", "named 'x'"), (0.5, "0.5")])
def test_an_unknown_topic_is_named(result, topic, cause):
    with pytest.raises(ValueError, match=cause):
        result.quotes(topic)
