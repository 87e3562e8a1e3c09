"""Polylingual and SentenceLDA, from their own simulations to saved models."""

from dataclasses import replace

import numpy as np
import pytest

import ppl_lda as p
from ppl_lda.graph import reader
from tests import oracles

BARS = np.kron(np.eye(3), np.ones(3)) / 3
# The second field's topics are in another order, so only the shared mixes can match them up.
BY_FIELD = np.array([np.c_[BARS, 0 * BARS], np.c_[0 * BARS, BARS[[2, 0, 1]]]])
OVERLAPPING = 0.8 * BARS + 0.2 / 9
PLANTED = {
    p.Polylingual: p.Polylingual(3, 0.3).simulate(120, 18, 30, given={"beta": BY_FIELD}).corpus,
    p.SentenceLDA: p.SentenceLDA(3, 2.0).simulate(120, 9, 30, given={"beta": OVERLAPPING}).corpus,
}
TOPICS = {p.Polylingual: BY_FIELD.mean(0), p.SentenceLDA: OVERLAPPING}
ENGINES = [p.SVI(2, batch_size=60), p.VariationalEM(2), p.Gibbs(100), p.CVB0(25)]
BOTH = pytest.mark.parametrize("kind", PLANTED)


@BOTH
@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: type(engine).__name__)
def test_the_planted_topics_are_recovered(kind, engine):
    result = p.fit(kind(3, 0.5, 0.1), PLANTED[kind], engine)
    assert oracles.match(TOPICS[kind], result.topic_word)[1].max() < 0.1


def test_one_field_alone_finds_its_translation_after_saving(tmp_path):
    texts = {"en": ["dog cat", "bank loan", "goal match"] * 6, "de": ["Hund Katze", "Bank Kredit", "Tor Spiel"] * 6}
    corpus = p.Corpus.from_texts(texts, fields=["en", "de"])
    p.fit(p.Polylingual(3, 0.1, 0.01), corpus, p.Gibbs(200)).save(tmp_path / "model.lda")
    result = p.load(tmp_path / "model.lda")
    english = result.transform({"en": ["cat", "bank", "goal"]}).argmax(1)
    assert result.transform({"de": ["Hund", "Kredit", "Spiel"]}).argmax(1).tolist() == english.tolist()
    assert set(result.top_words(2, field="de")[english[1]]) == {"bank", "kredit"}
    np.testing.assert_allclose(result.field_topics("de"), 2 * result.topic_word[:, 6:])
    assert result.perplexity(corpus) < 6
    result.report(tmp_path / "page.html", {"de": ["Hund"]})
    with pytest.raises(ValueError, match="no field 'fr'"):
        result.top_words(field="fr")
    with pytest.raises(ValueError, match="cannot be added to a model with fields"):
        p.update(result, texts, new_words="add")


def test_a_saved_model_cuts_new_text_into_sentences(tmp_path):
    texts = ["Cats purr. Banks lend.", "Banks lend. Banks lend.", "Cats purr. Cats purr."] * 5
    corpus = p.Corpus.from_texts(texts, segments="sentences")
    p.fit(p.SentenceLDA(2, 0.5, 0.01), corpus, p.Gibbs(50)).save(tmp_path / "model.lda")
    result = p.load(tmp_path / "model.lda")
    with pytest.warns(UserWarning, match="1 of 2 documents have no word"):
        mixes = result.transform(["Cats cats purr purr purr. Banks. Lend!", ""])
    np.testing.assert_allclose(np.sort(mixes), [[1.5 / 4, 2.5 / 4], [0.5, 0.5]], atol=0.01)
    assert result.phi(0, corpus).index.tolist() == [(0, "cats"), (0, "purr"), (1, "banks"), (1, "lend")]
    with pytest.raises(ValueError, match="needs segments"):
        result.transform(corpus.counts)


@pytest.mark.parametrize("engine", [p.SVI(1, batch_size=8), p.Gibbs(4)], ids=repr)
def test_a_model_that_asks_for_no_segments_fits_and_scores_as_without_them(engine):
    corpus = PLANTED[p.SentenceLDA][:20]
    plain = replace(corpus, segments=None)
    found, expected = (p.fit(p.LDA(3), own, engine) for own in (corpus, plain))
    np.testing.assert_equal(found.params, expected.params)
    assert found.perplexity(corpus) == expected.perplexity(plain)


@BOTH
def test_one_graph_serves_every_batch_and_gives_the_same_fit(kind, monkeypatch):
    corpus = kind(2).simulate(8, 6, [0, 0, 0, 0, 0, 1, 6, 8]).corpus
    model = kind(2, 2.0, learn_alpha=True, learn_eta=True)
    engine = p.SVI(1, batch_size=2, init="random")
    assert p.explain(model, corpus).graph.branch is None
    bound = p.fit(model, corpus, engine)
    monkeypatch.setattr(reader, "_TRACES_BEFORE_A_GRAPH", np.inf)
    np.testing.assert_equal(bound.params, p.fit(model, corpus, engine).params)


@BOTH
def test_an_update_adds_the_new_tokens_on_the_same_support(kind):
    corpus = PLANTED[kind]
    first = p.fit(kind(3, 5.0, 0.1), corpus[:20], p.SVI(1, batch_size=10, init="random"))
    second = p.update(first, corpus[20:30], p.VariationalEM(1, init="random"))
    before, after = (result.concentration("beta") for result in (first, second))
    assert after.sum() - before.sum() == pytest.approx(300, rel=1e-4)
    assert ((after > 0) == (before > 0)).all() and (first.intervals("beta")[1][before == 0] == 0).all()


@BOTH
def test_a_checkpoint_resumes_and_knows_its_fields_and_segments(kind, tmp_path):
    corpus = PLANTED[kind][:3]
    model = kind(3, 0.5, 0.1)
    path = tmp_path / "fit.checkpoint"
    p.fit(model, corpus, p.CVB0(2, tol=0), checkpoint=path)
    resumed = p.fit(model, corpus, p.CVB0(3, tol=0), checkpoint=path)
    np.testing.assert_equal(resumed.params, p.fit(model, corpus, p.CVB0(3, tol=0)).params)
    if corpus.fields:
        other = replace(corpus, pipeline=replace(corpus.pipeline, fields=corpus.pipeline.fields[::-1]))
    else:
        other = replace(corpus, segments=corpus.segments.whole(corpus.counts))
    with pytest.raises(ValueError, match="corpus"):
        p.fit(model, other, p.CVB0(3, tol=0), checkpoint=path)


@pytest.mark.parametrize(("kind", "option"), [(p.Polylingual, "--fields"), (p.SentenceLDA, "--segments")])
def test_a_corpus_that_lacks_what_the_model_needs_is_refused(kind, option, tiny):
    with pytest.raises(ValueError, match=option):
        p.fit(kind(2), tiny)
