"""What every variant promises, with every engine that serves it."""

import warnings

import numpy as np
import pandas as pd
import pytest

import ppl_lda as p
from ppl_lda.models import BUILT_IN
from tests.conftest import THEMES

ALL_FOUR = ["SVI", "VariationalEM", "Gibbs", "CVB0"]
VARIANTS = {
    "SeededLDA": (p.SeededLDA(3, {"pets": ["Cat"], "money": ["bank"]}), "fused", ALL_FOUR),
    "LabeledLDA": (p.LabeledLDA(), "fused", ALL_FOUR),
    "AuthorTopic": (p.AuthorTopic(3), "exact", ALL_FOUR),
    "MixtureOfUnigrams": (p.MixtureOfUnigrams(3), "exact", ALL_FOUR),
    "DMR": (p.DMR(3, "label + center(rating)"), "fused", ALL_FOUR),
    "CTM": (p.CTM(3), "sampled", ALL_FOUR[:3]),
    "SupervisedLDA": (p.SupervisedLDA(3), "fused", ALL_FOUR[:3]),
    "ProdLDA": (p.ProdLDA(3, hidden=16), "sampled", ["SVI"]),
    "KeyATM": (p.KeyATM(3, {"pets": ["Cat", "pup*"], "money": ["bank"]}), "exact", ALL_FOUR),
    "Pachinko": (p.Pachinko(3, 2), "exact", ALL_FOUR),
    "TopicsOverTime": (p.TopicsOverTime(3, "year"), "exact", ALL_FOUR),
    "STM": (p.STM(3, "center(rating)", "half"), "sampled", ALL_FOUR[:3]),
    "DynamicTopics": (p.DynamicTopics(3, "year", 3), "sampled", ALL_FOUR[:3]),
    "HDP": (p.HDP(3), "sampled", ALL_FOUR[:3]),
}
ENGINES = {"SVI": p.SVI(3), "VariationalEM": p.VariationalEM(3), "Gibbs": p.Gibbs(40), "CVB0": p.CVB0(40)}


@pytest.fixture(scope="module")
def corpus(texts):
    rating = np.tile([1.0, 2.0, 4.0], 10) + np.linspace(-0.2, 0.2, 30)
    metadata = {"Label": list(THEMES) * 10, "author": ["ann", "bo", "cy", "ann", "bo; ann", "cy"] * 5, "rating": rating}
    metadata |= {"year": np.arange(1990, 2020), "half": ["early"] * 15 + ["late"] * 15}
    return p.Corpus.from_texts(texts, metadata=metadata)


@pytest.fixture(scope="module", params=[(name, e) for name in VARIANTS for e in VARIANTS[name][2]], ids="-".join)
def result(request, corpus):
    name, engine = request.param
    if (name, engine) == ("TopicsOverTime", "Gibbs"):  # one short chain in eight merges two themes, as LDA's does
        return p.fit(VARIANTS[name][0], corpus, p.Gibbs(40, chains=2))
    return p.fit(VARIANTS[name][0], corpus, p.SVI(25) if name == "ProdLDA" else ENGINES[engine])


def test_every_built_in_variant_is_listed():
    # These two need corpora of their own, which test_fields_and_segments.py has.
    assert {"LDA", *VARIANTS, "Polylingual", "SentenceLDA"} == set(BUILT_IN)


def test_the_themes_are_found(result):
    topics = result.doc_topic[:3].argmax(1)
    assert result.route == VARIANTS[type(result.model).__name__][1]
    assert (result.doc_topic.argmax(1) == np.tile(topics, 10)).all()
    assert [set(result.top_words(8)[k]) for k in topics] == [set(words.split()) for words in THEMES.values()]
    for table in (result.topic_word, result.doc_topic):
        np.testing.assert_allclose(table.sum(1), 1, rtol=1e-5)


@pytest.mark.quick_cases(20)
def test_a_new_document_gets_the_same_mix_alone_and_in_a_batch(result, texts):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        together, alone = result.transform([*texts[:3], "", texts[0]]), result.transform(texts[:1])
    assert together[:3].argmax(1).tolist() == result.doc_topic[:3].argmax(1).tolist()
    np.testing.assert_allclose(together[[0, 4]], [alone[0]] * 2, atol=1e-4)
    assert together[3].max() < 0.6 and together[3].sum() == pytest.approx(1)


@pytest.mark.quick_cases(12)
def test_a_saved_result_does_what_the_original_does(result, corpus, tmp_path):
    result.save(tmp_path / "model.lda")
    loaded = p.load(tmp_path / "model.lda")
    assert type(loaded.model) is type(result.model) and loaded.topic_names == result.topic_names
    np.testing.assert_array_equal(loaded.transform(corpus[:4]), result.transform(corpus[:4]))
    # Each theme has 8 equally likely words, of 24.
    assert 7 < loaded.perplexity(corpus) == result.perplexity(corpus) < 11
    loaded.report(tmp_path / "page.html", corpus[:4])
    assert "kitten" in (tmp_path / "page.html").read_text()


@pytest.mark.quick_cases(16)
def test_the_terms_add_up_to_the_elbo(result):
    if result.elbo is not None:
        assert result.elbo_terms().sum() == pytest.approx(result.elbo, rel=0.05 if result.route == "sampled" else 1e-4)


@pytest.mark.parametrize("name", VARIANTS)
def test_explain_lists_the_engines_and_the_others_refuse_as_it_says(name, corpus):
    model, route, engines = VARIANTS[name]
    explanation = p.explain(model, corpus)
    assert (explanation.route, explanation.engines) == (route, engines) and "w" in explanation.sites.index
    for engine, reason in explanation.refusals.items():
        with pytest.raises(p.NotConjugate) as refusal:
            p.fit(model, corpus, ENGINES[engine])
        assert str(refusal.value) == reason and reason in repr(explanation)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.quick_cases(3)
def test_compare_runs_the_engines_that_apply(name, corpus):
    model, _, engines = VARIANTS[name]
    table = p.compare(model, corpus, seeds=1, seconds=0.01)
    assert table["engine"].unique().tolist() == engines and np.isfinite(table["perplexity"]).all()


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.quick_cases(5)
def test_the_seed_alone_decides_the_result_and_both_backends_agree(name, corpus):
    def topics(**how):
        return p.fit(VARIANTS[name][0], corpus, p.SVI(1, init="random"), **how).topic_word

    first = topics(threads=1)
    np.testing.assert_array_equal(first, topics(threads=2))
    np.testing.assert_allclose(first, topics(backend="torch"), atol=2e-3)
    assert name == "LabeledLDA" or not np.allclose(first, topics(seed=1))  # one label leaves nothing to chance


@pytest.mark.parametrize("name", VARIANTS)
def test_simulate_draws_a_corpus_that_the_variant_can_fit(name, corpus):
    model = VARIANTS[name][0]
    drawn = model.simulate(30, length=5, metadata=corpus.metadata, vocabulary=corpus.vocabulary).corpus
    assert drawn.n_tokens == 150 and np.isfinite(p.fit(model, drawn, p.SVI(1)).elbo)


@pytest.mark.parametrize("model", [p.LabeledLDA("x"), p.AuthorTopic(2, "x"), p.DMR(2, "x"), p.SupervisedLDA(2, "x")])
def test_a_missing_column_is_named_with_those_that_there_are(model, corpus):
    with pytest.raises(ValueError, match="no column 'x'.*'author'"):
        p.fit(model, corpus)


def test_a_fitted_model_forgets_its_corpus_when_fitted_to_another(corpus):
    first = p.fit(p.LabeledLDA(), corpus, p.SVI(1))
    second = p.fit(first.model, corpus.with_metadata(pd.DataFrame({"label": ["a", "b"] * 15})), p.SVI(1))
    assert (first.topic_names, second.topic_names) == (sorted(THEMES), ["a", "b"])
