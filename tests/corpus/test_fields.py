"""Several texts for each document, from every reader, and as new documents."""

import json

import numpy as np
import pandas as pd
import pytest

from ppl_lda import Corpus
from ppl_lda.corpus import Pipeline, align, read_aligned

TEXTS = {"en": ["the hand of a dog", "the bank", ""], "de": ["die Hand", None, "die Bank, der Hund"]}
FIELDS = {"en": {}, "de": {"stopwords": ["die", "der"]}}
WORDS = ("en:bank", "en:dog", "en:hand", "de:bank", "de:hand", "de:hund")
COUNTS = [[0, 1, 1, 0, 1, 0], [1, 0, 0, 0, 0, 0], [0, 0, 0, 1, 0, 1]]
TABLE = pd.DataFrame(TEXTS | {"year": [1, 2, 3]})
CORPUS = Corpus.from_texts(TEXTS, fields=FIELDS)


def aligned(documents, corpus=CORPUS):
    found, n_unknown = align(documents, corpus.vocabulary, corpus.pipeline)
    assert found.fields == corpus.fields
    return found.counts.toarray().tolist(), n_unknown


@pytest.mark.parametrize("texts", [TEXTS, TABLE, TABLE.to_dict("records")], ids=["columns", "table", "records"])
def test_each_field_has_its_own_words_and_filters(texts):
    corpus = Corpus.from_texts(texts, fields=FIELDS, metadata={"x": [4, 5, 6]})
    assert (corpus.fields, corpus.vocabulary, corpus.counts.toarray().tolist()) == (("en", "de"), WORDS, COUNTS)
    assert corpus.metadata["x"].tolist() == [4, 5, 6] and corpus.excerpt(0) == "the hand of a dog | die Hand"


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_table_s_other_columns_are_its_metadata(suffix, tmp_path):
    path = tmp_path / f"table.{suffix}"
    write = {"csv": TABLE.to_csv, "parquet": TABLE.to_parquet, "xlsx": TABLE.to_excel}.get(suffix)
    write(path, index=False) if write else TABLE.to_json(path, orient="records", lines=True)
    for corpus in (Corpus.read(path, fields=FIELDS), read_aligned(path, WORDS, CORPUS.pipeline)[0]):
        assert (corpus.vocabulary, corpus.counts.toarray().tolist()) == (WORDS, COUNTS)
        assert corpus.metadata.to_dict("list") == {"year": [1, 2, 3]}
    german, _ = read_aligned(path, WORDS, CORPUS.pipeline, fields=["de"])
    assert german.counts.toarray().tolist() == (np.array(COUNTS) * [0, 0, 0, 1, 1, 1]).tolist()


def test_a_new_file_may_have_one_field_alone(tmp_path):
    (tmp_path / "de.csv").write_text("de,year\nHund,4")
    (tmp_path / "de.txt").write_text("Hund")
    for name, fields in (("de.csv", None), ("de.txt", ["de"])):
        assert read_aligned(tmp_path / name, WORDS, CORPUS.pipeline, fields=fields)[0].counts.indices.tolist() == [5]
    with pytest.raises(ValueError, match="Say which of the fields"):
        read_aligned(tmp_path / "de.txt", WORDS, CORPUS.pipeline)


def test_tags_may_stand_beside_a_text(tmp_path):
    table = pd.DataFrame({"text": ["Cats purr", "Banks lend"], "tags": [["New York"], None]}, index=[7, 3])
    corpus = Corpus.from_dataframe(table, fields={"text": {}, "tags": {"pretokenized": True}})
    assert corpus.vocabulary[-1] == "tags:New York" and corpus.ids.tolist() == [7, 3]
    table.to_csv(tmp_path / "new.csv")
    assert not (read_aligned(tmp_path / "new.csv", corpus.vocabulary, corpus.pipeline)[0].counts != corpus.counts).nnz


def test_columns_with_no_header_go_by_number(tmp_path):
    (tmp_path / "bare.tsv").write_text("dog\tHund\ncat\tKatze")
    assert Corpus.read(tmp_path / "bare.tsv", header=False, fields=[1, 0]).fields == ("column_1", "column_0")


def test_corpora_of_any_origin_join_as_fields():
    tags = Corpus.from_counts([[1, 0], [0, 2]], metadata={"x": [1, 2]})
    corpus = Corpus.from_fields({"words": Corpus.from_tokens(pd.Series([["a"], ["b"]], [7, 3])), "tags": tags})
    assert corpus.vocabulary == ("words:a", "words:b", "tags:0", "tags:1")
    assert corpus.metadata["x"].to_dict() == {7: 1, 3: 2}
    assert aligned({"tags": [[0, 3]]}, corpus) == ([[0, 0, 0, 3]], 0)


def test_new_documents_may_lack_fields():
    assert aligned({"de": ["die Hand und"]}) == ([[0, 0, 0, 0, 1, 0]], 1)
    assert aligned([{"de": "Bank"}, {"en": "bank"}]) == ([[0, 0, 0, 1, 0, 0], [1, 0, 0, 0, 0, 0]], 0)
    assert aligned(TABLE) == aligned(CORPUS) == aligned(COUNTS) == (COUNTS, 0)
    assert aligned({"en": Corpus.from_texts(["dog"])})[0] == [[0, 1, 0, 0, 0, 0]]
    assert aligned(Corpus.from_texts(TEXTS, fields=["de", "en"], stopwords=["hand"])) == (COUNTS, 0)


def test_parts_and_saved_pipelines_keep_the_fields():
    assert all(part.fields == CORPUS.fields for part in (*CORPUS.split(), CORPUS[1:]))
    assert Pipeline.from_json(json.loads(json.dumps(CORPUS.pipeline.to_json()))) == CORPUS.pipeline
    batch = CORPUS.batch([0, 2])
    assert batch.field.tolist() == [0, 0, 1, 1, 1] and batch.field_words.sum(1).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Corpus.from_texts(TEXTS, fields="en"), "a list of names"),
        (lambda: Corpus.from_texts(TEXTS, fields=[]), "one or more"),
        (lambda: Corpus.from_texts(TEXTS, fields=["en", "en"]), "twice"),
        (lambda: Corpus.from_texts(TEXTS, fields=["e:n"]), "no ':'"),
        (lambda: Corpus.from_texts(TEXTS, fields=["fr"]), "No document has the field 'fr'"),
        (lambda: Corpus.from_texts(TEXTS, fields={"en": {"lemmas": True}}), "no option 'lemmas'"),
        (lambda: Corpus.from_texts(TEXTS, fields={"de": {"min_df": 9}}), "In the field 'de': Every word"),
        (lambda: Corpus.from_texts(TEXTS, fields=["en"], vocabulary=["dog"]), "its own vocabulary"),
        (lambda: Corpus.from_texts({"a": ["dog"], "b": ["cat", "cow"]}, fields=["a", "b"]), "'b' has 2 documents"),
        (lambda: Corpus.from_dataframe(TABLE, "en", fields=["de"]), "leave out text_column"),
        (lambda: Corpus.from_fields({"a": CORPUS}), "fields of its own"),
        (lambda: aligned({"en": pd.Series(["a", "b"], [1, 2]), "de": pd.Series(["a", "b"], [2, 1])}), "other ids"),
        (lambda: aligned(["a dog"]), "which of the fields"),
        (lambda: aligned({"fr": ["chien"]}), "no field 'fr'"),
        (lambda: aligned(Corpus.from_texts(["dog"])), "none of the model's fields"),
        (lambda: aligned(CORPUS, Corpus.from_texts(["dog"])), "the model has none"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


@pytest.mark.parametrize("option", [{"fields": ["en", "de"]}, {"text_column": "en", "segments": "lines"}])
def test_a_converted_corpus_has_neither_fields_nor_segments(option, tmp_path):
    TABLE.to_csv(tmp_path / "table.csv")
    with pytest.raises(ValueError, match=f"A converted corpus cannot have {list(option)[-1]}"):
        Corpus.read(tmp_path / "table.csv", into=tmp_path / "out", **option)
