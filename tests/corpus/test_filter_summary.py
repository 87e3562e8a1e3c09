import json

import pytest

import ppl_lda as p
from ppl_lda import Corpus
from tests.corpus.test_stems_and_phrases import BOTH, TEXTS

COUNTS = ["words_removed", "tokens_removed", "documents_emptied", "words_left", "tokens_left", "documents_left"]
SMALL = ["the cats said cat dog", "the of", "said", "owl", "dog cats", "dog", "7"]
OPTIONS = {"extra_stopwords": ["said", "the"], "stem": True, "min_df": 2, "max_df": 2}


def rows(corpus):
    return {row["step"]: [row[name] for name in COUNTS] for row in corpus.filter_summary().to_dict("records")}


def test_each_step_has_what_it_removed_and_left(read_file):
    corpus = read_file("a.txt", "\n".join(SMALL), **OPTIONS)
    assert list(rows(corpus).items()) == [
        ("read", [0, 0, 1, 7, 12, 6]),
        ("stop words", [2, 3, 1, 5, 9, 5]),
        ("extra stop words", [1, 2, 1, 4, 7, 4]),
        ("stems", [1, 0, 0, 3, 7, 4]),
        ("min_df", [1, 1, 1, 2, 6, 3]),
        ("max_df", [1, 3, 1, 1, 3, 2]),
    ]
    assert corpus.filter_summary()["examples"].tolist() == ["", "the, of", "said", "cat → cats", "owl", "dog"]


def test_phrases_replace_words():
    # "interest", "gross", "domestic" and "product" give way to two phrases, which have 8 + 2 * 5 tokens fewer.
    assert rows(Corpus.from_texts(TEXTS, **BOTH))["phrases"][:3] == [2, 18, 0]


def test_the_default_bounds_are_shown():
    texts = [f"common w{number % 50}x w{number}y" for number in range(400)]
    settings = Corpus.from_texts(texts).filter_summary().set_index("step")["setting"]
    assert (settings["min_df"], settings["max_df"]) == ("2", "0.5")


def test_a_selection_is_one_more_step():
    corpus = Corpus.from_texts(SMALL, **OPTIONS)
    assert rows(corpus[:2]) == rows(corpus) | {"selection": [0, 1, 0, 1, 2, 1]}
    assert corpus[:3][:2].filter_summary()["setting"].iloc[-1] == "2 of 7 documents"


def test_a_vocabulary_is_a_step():
    summary = rows(Corpus.from_texts(SMALL, vocabulary=["the", "dog"]))
    assert (summary["stop words"][:3], summary["vocabulary"]) == ([1, 1, 0], [4, 6, 2, 2, 5, 4])


def test_counts_have_only_the_steps_that_were_asked_for(read_file):
    assert rows(Corpus.from_counts([[2, 0], [0, 0]])) == {"read": [0, 0, 1, 2, 2, 1]}
    corpus = read_file("a.ldac", "2 0:2 1:1\n1 1:4\n", vocabulary=["cat", "dog"], min_df=2)
    assert rows(corpus) == {"read": [0, 0, 0, 2, 7, 2], "min_df": [1, 2, 0, 1, 5, 2]}


def test_each_field_has_its_rows():
    corpus = Corpus.from_texts({"a": SMALL, "b": SMALL}, fields={"a": OPTIONS, "b": {}})
    summary = corpus.filter_summary()
    assert summary["field"].tolist() == ["a"] * 6 + ["b"] * 2
    assert summary.groupby("field")["tokens_left"].last().sum() == corpus.n_tokens
    assert corpus[:2].filter_summary()["tokens_removed"].iloc[-1] == corpus[2:].n_tokens


@pytest.mark.filterwarnings("ignore")
def test_a_model_keeps_the_summary_of_its_documents(tmp_path):
    corpus = Corpus.from_texts(TEXTS, **BOTH)
    p.fit(p.LDA(2), corpus, p.SVI(2), starts=1).save(tmp_path / "a.lda")
    result = p.load(tmp_path / "a.lda")
    assert result.run["filters"] == json.loads(corpus.filter_summary().to_json(orient="records"))
    steps = p.update(result, ["the banks owl owl"]).run["filters"]
    assert {step["step"]: step["tokens_removed"] for step in steps} == {"read": 0, "stop words": 1, "vocabulary": 2}
