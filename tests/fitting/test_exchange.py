"""Tables out, other libraries' topics in, and more documents later."""

import csv

import numpy as np
import pandas as pd
import pytest

import ppl_lda as p
from tests import oracles
from tests.conftest import THEMES


def test_mixes_join_back_to_the_user_s_table(texts):
    table = pd.DataFrame({"text": texts, "theme": list(THEMES) * 10}, pd.Index(range(100, 130), name="key"))
    result = p.fit(p.LDA(3), p.Corpus.from_dataframe(table.sample(frac=1, random_state=0)))
    for mixes in (result.mixes_table(), result.mixes_table(p.Corpus.from_dataframe(table[::-1]))):
        assert table.assign(top=mixes.idxmax(axis=1)).groupby("theme")["top"].nunique().eq(1).all()
    words = result.topics_table(8).groupby("topic")
    assert words["word"].agg(list).tolist() == result.top_words(8) and (words["probability"].sum() > 0.95).all()


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "\t=d", 'a,"b"\n=c', "猫"]
    result = p.fit(p.LDA(1), p.Corpus.from_counts(np.diag(range(7, 0, -1)), names, pd.DataFrame(index=names)))
    for table, column in ((result.topics_table(), "word"), (result.mixes_table(), "id")):
        p.write_csv(table, tmp_path / "a.csv")
        with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
            assert [row[column] for row in csv.DictReader(file)] == [f"'{name}" for name in names[:5]] + names[5:]


def gensim_model(lists):
    from gensim.corpora import Dictionary
    from gensim.models import LdaModel

    words = Dictionary(lists)
    model = LdaModel([words.doc2bow(own) for own in lists], 3, words, passes=5, random_state=0)
    return (model,), [dict(model.show_topic(k, 24)) for k in range(3)]


def tomotopy_model(lists):
    import tomotopy

    model = tomotopy.LDAModel(k=3, seed=1)
    for own in lists:
        model.add_doc(own)
    model.train(50, workers=1)
    return (model,), [dict(model.get_topic_words(k, 24)) for k in range(3)]


def scikit_learn_model(lists):
    from sklearn.decomposition import LatentDirichletAllocation
    from sklearn.feature_extraction.text import CountVectorizer

    words = CountVectorizer(analyzer=list)
    model = LatentDirichletAllocation(3, random_state=0).fit(words.fit_transform(lists))
    return (model, words), [
        dict(zip(words.get_feature_names_out(), row / row.sum(), strict=True)) for row in model.components_
    ]


@pytest.mark.parametrize("make", [gensim_model, tomotopy_model, scikit_learn_model])
@pytest.mark.parametrize("with_documents", [False, True])
def test_imported_topics_are_matched_by_word(make, with_documents, texts, tmp_path):
    corpus, (source, topics) = p.Corpus.from_texts(texts), make([text.split() for text in texts])
    result = p.import_topics(*source, documents=corpus if with_documents else None)
    in_our_order = [[topic[word] for word in corpus.vocabulary] for topic in topics]
    assert result.perplexity(corpus) == pytest.approx(
        p.held_out(in_our_order, corpus, result.alpha).perplexity, rel=0.05
    )
    np.testing.assert_allclose(
        result.topic_word, [[topic[word] for word in result.vocabulary] for topic in topics], rtol=1e-4
    )
    result.save(tmp_path / "m.lda")
    p.load(tmp_path / "m.lda").report(tmp_path / "page.html", texts)
    assert "kitten" in (tmp_path / "page.html").read_text() and len(result.doc_topic) == 30 * with_documents


def test_a_bare_matrix_needs_its_words_and_alpha():
    for arguments, message in (
        ({}, "vocabulary"),
        ({"vocabulary": ["a", "b"]}, "alpha"),
        ({"vocabulary": ["a"], "alpha": 1}, "1 words"),
    ):
        with pytest.raises(ValueError, match=message):
            p.import_topics(np.ones((2, 2)), **arguments)


@pytest.mark.parametrize("engine", [p.SVI(), p.VariationalEM(), p.Gibbs(10), p.CVB0()], ids=repr)
def test_with_one_topic_an_update_equals_a_fit_to_everything(tiny, engine):
    model = p.LDA(1, 1.0, oracles.ETA)
    updated = p.update(p.fit(model, tiny[:2], engine), tiny[2:])
    np.testing.assert_allclose(updated.lambda_, p.fit(model, tiny, engine).lambda_, rtol=1e-5)
    assert updated.ids.tolist() == [2, 3] and updated.eta.tolist() == oracles.ETA.tolist()


@pytest.mark.parametrize(
    "model", [p.LDA(3), p.MixtureOfUnigrams(3), p.CTM(3), p.LabeledLDA()], ids=lambda m: type(m).__name__
)
def test_an_update_keeps_the_topics_numbers_and_adds_words_on_request(texts, tmp_path, model):
    first = p.fit(model, p.Corpus.from_texts(texts, metadata={"label": list(THEMES) * 10}), p.SVI(2))
    before, later = first.lambda_.copy(), ["The ferret, a ferret, cat dog vet"] * 20
    assert p.update(first, later).vocabulary == first.vocabulary
    p.update(first, later, new_words="add").save(tmp_path / "m.lda")
    second, pets = p.load(tmp_path / "m.lda"), first.doc_topic[0].argmax()
    assert second.vocabulary == (*first.vocabulary, "ferret") and "ferret" in second.top_words(4)[pets]
    assert second.transform(["ferret ferret", *texts[1:3]]).argmax(1).tolist() == first.doc_topic[:3].argmax(1).tolist()
    np.testing.assert_array_equal(first.lambda_, before)


def test_what_an_update_cannot_learn_is_refused(tiny):
    corpus = tiny.with_metadata({"label": list("abab")})
    with pytest.raises(ValueError, match="label 'c' has no topic"):
        p.update(p.fit(p.LabeledLDA(), corpus), corpus.with_metadata({"label": list("abca")}))
    with pytest.raises(ValueError, match="first result"):
        p.update(p.fit(p.DMR(2, "label"), corpus), corpus).effects()


def test_a_table_may_have_a_column_named_as_its_ids_are(tiny, tmp_path):
    corpus = tiny.with_metadata({"id": ["=a", "b", "c", "d"]})
    p.write_csv(p.fit(p.LDA(1), corpus).mixes_table().join(corpus.metadata), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[:2] == ["id,topic_0,id", "0,1.0,'=a"]


def test_point_topics_cannot_be_updated(tiny):
    with pytest.raises(ValueError, match="Dirichlet posterior"):
        p.update(p.fit(p.LDA(2), tiny, p.VariationalEM(smoothed=False)), tiny)
