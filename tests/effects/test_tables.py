"""The tables that `share_effects` and `prevalence` give, for every model, and what they refuse."""

import warnings

import numpy as np
import pandas as pd
import pytest

import ppl_lda as p
from ppl_lda.effects import prevalence
from tests.conftest import THEMES
from tests.models.test_variants import ENGINES, VARIANTS

COLUMNS = ["estimate", "standard_error", "low", "high"]


@pytest.fixture(scope="module")
def corpus(texts):
    metadata = {
        "Label": list(THEMES) * 10,
        "author": ["ann", "bo", "cy"] * 10,
        "rating": np.random.default_rng(0).normal(size=30),
        "year": np.arange(1990, 2020),
        "sent on": pd.date_range("2024-01-01", periods=30, freq="W").astype(str),
        "is_late": np.arange(30) >= 15,
        "half": ["odd", "even"] * 15,
        "wave": np.arange(30) // 10,
    }
    return p.Corpus.from_texts(texts, metadata=metadata)


@pytest.fixture(scope="module")
def result(corpus):
    return p.fit(p.LDA(3), corpus)


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize(("name", "engine"), [(name, engine) for name in VARIANTS for engine in VARIANTS[name][2]])
def test_every_saved_model_finds_that_a_label_takes_its_topic(name, engine, corpus, tmp_path):
    fitted = p.fit(VARIANTS[name][0], corpus, p.SVI(25) if name == "ProdLDA" else ENGINES[engine])
    fitted.save(tmp_path / "m.lda")
    effects = p.load(tmp_path / "m.lda").share_effects("label", corpus=corpus)
    pd.testing.assert_frame_equal(effects, fitted.share_effects("label"))
    pets, money, _ = fitted.doc_topic[:3].argmax(1)
    if pets != money:  # a short chain may merge two themes
        assert effects.loc[("label[T.pets]", pets), "low"] > 0.5 > -0.5 > effects.loc[("label[T.pets]", money), "high"]


def test_effects_are_indexed_by_term_and_topic_and_add_up_to_zero(result):
    effects = result.share_effects("label * is_late + rating")
    assert effects.index.names == ["term", "topic"] and list(effects) == COLUMNS
    assert len(effects) == 6 * 3 and "label[T.pets]:is_late[T.True]" in effects.index
    np.testing.assert_allclose(effects["estimate"].groupby("term").sum(), 0, atol=1e-9)


def test_an_effect_is_per_unit_and_its_interval_follows_the_level(result, corpus):
    effects = result.share_effects("rating")
    tenfold = result.share_effects("x", metadata={"x": 10 * corpus.metadata["rating"] + 2000})
    np.testing.assert_allclose(10 * tenfold, effects)
    assert (result.share_effects("rating", 0.5)["high"] < effects["high"]).all()


def test_prevalence_by_level_agrees_with_the_effects(result):
    table = result.prevalence("IS_LATE", "is_late + rating")
    shares = table["estimate"].unstack()
    assert table.index.names == ["is_late", "topic"] and shares.index.tolist() == [False, True]
    effects = result.share_effects("is_late + rating").loc["is_late[T.True]", "estimate"]
    np.testing.assert_allclose(shares.loc[True] - shares.loc[False], effects, atol=1e-9)


@pytest.mark.parametrize("column", ["label", "year", "sent on", "rating", "wave"])
def test_prevalence_is_a_share_at_the_column_s_own_values(result, corpus, column):
    table = result.prevalence(column)
    own = corpus.metadata.rename(columns=str.lower)[column]
    assert set(table.index.levels[0]) == set(pd.to_datetime(own) if column == "sent on" else own)
    assert (np.diff(np.c_[np.zeros(len(table)), table[["low", "estimate", "high"]], np.ones(len(table))]) >= 0).all()
    np.testing.assert_allclose(table["estimate"].unstack().sum(axis=1), 1)


def test_each_level_of_by_gets_a_curve(result):
    table = result.prevalence("year", by="label")
    assert table.index.names == ["label", "year", "topic"]
    assert (table.loc["pets", "estimate"].unstack()[result.doc_topic[0].argmax()] > 0.9).all()


def test_a_basis_that_sums_to_one_is_no_fault(result):
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(result.prevalence("year", "cr(year, df=5)"), result.prevalence("year"), atol=1e-9)
    with pytest.warns(UserWarning, match="relative to.*足球"):
        assert len(result.share_effects("0 + label")) == 2 * 3


def test_a_level_with_one_document_gets_a_wide_interval(result):
    effects = result.share_effects("kind", metadata={"kind": ["a"] * 29 + ["b"]})
    assert (effects["low"] < -1).all() and np.isfinite(effects).all(axis=None)


def test_empty_documents_are_left_out(corpus):
    counts = corpus.counts.toarray()
    counts[0] = 0
    gapped = p.Corpus.from_counts(counts, metadata={"x": [None, *range(29)]})
    assert np.isfinite(p.fit(p.LDA(3), gapped).share_effects("x")).all(axis=None)


def test_one_topic_has_all_the_share(corpus):
    np.testing.assert_allclose(p.fit(p.LDA(1), corpus).prevalence("label")[["estimate", "low", "high"]], 1)


def test_topics_that_are_alike_are_reported(result, corpus):
    twins = p.import_topics(result.topic_word[[0, 0, 1, 2]], result.vocabulary, alpha=0.1, documents=corpus)
    with pytest.warns(UserWarning, match=r"topics \[0, 1\]"):
        assert twins.share_effects("label")["estimate"].abs().max() < 1.1


def test_a_saved_model_needs_its_own_documents(result, corpus, tmp_path):
    result.save(tmp_path / "m.lda")
    with pytest.raises(ValueError, match="corpus="):
        p.load(tmp_path / "m.lda").prevalence("label")
    with pytest.raises(ValueError, match="fitted to"):
        result.share_effects("label", corpus=corpus[::-1])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.share_effects("party"), "no column 'party'"),
        (lambda r: r.prevalence("x", metadata={"x": [None, *range(29)]}), "'x' is missing for document 0"),
        (lambda r: r.share_effects("x", metadata={"x": ["a"] * 30}), "'x' is constant"),
        (lambda r: r.prevalence("x", metadata={"x": [3] * 30}), "'x' is constant"),
        (lambda r: r.share_effects("label + author"), r"collinear: 'author\[T.bo\]' follows from 'label"),
        (lambda r: r.prevalence("year", "year + `sent on`"), "collinear: 'sent on' follows from 'year'"),
        (lambda r: r.prevalence("year", "label"), "must use the column 'year'"),
        (lambda r: r.prevalence("wave", "C(wave)", by="Wave"), "another column"),
        (lambda r: r.share_effects("C(year)"), "more documents than terms"),
        (lambda r: r.share_effects("label", 95), "level"),
        (lambda r: r.share_effects("label", 1), "level"),
    ],
)
def test_a_mistake_is_named(result, ask, message):
    with pytest.raises(ValueError, match=message):
        ask(result)


@pytest.mark.long
@pytest.mark.parametrize(
    "model", [p.Polylingual(3, 0.5, 0.05), p.SentenceLDA(3, 0.5, 0.05)], ids=lambda m: type(m).__name__
)
def test_models_with_fields_or_segments_get_their_planted_change(model):
    corpus, truth = model.simulate(100, 60, 60)
    is_high = truth["theta"][:, 0] > 1 / 3
    change = truth["theta"][is_high, 0].mean() - truth["theta"][~is_high, 0].mean()
    effects = p.fit(model, corpus).share_effects("is_high", metadata={"is_high": is_high})
    largest = effects.loc[effects["estimate"].idxmax()]
    assert largest["low"] < change < largest["high"]


def test_groups_that_cover_parts_of_the_column_are_fitted_apart():
    year = np.r_[np.arange(60), 10, 11, 12, 13, 40]
    metadata = pd.DataFrame({"year": year, "party": ["long"] * 60 + ["short"] * 4 + ["once"]})
    first = np.random.default_rng(0).uniform(0.3, 0.7, len(year))
    shares = np.c_[first, 1 - first]
    with pytest.warns(UserWarning, match=r"The groups \['once'\] of 'party' .* left out"):
        table = prevalence(lambda: shares, metadata, "year", None, 0.95, "party")
    assert table.index.names == ["party", "year", "topic"]
    alone = prevalence(lambda: shares[:60], metadata[:60], "year", None, 0.95, None)
    pd.testing.assert_frame_equal(table.loc["long"], alone)
    short = table.loc["short"].xs(0, level="topic")["estimate"]
    np.testing.assert_allclose(short, np.polyval(np.polyfit(year[60:64], first[60:64], 1), short.index))
    assert short.index.tolist() == [10, 11, 12, 13]


def test_documents_that_lack_a_covariate_are_left_out_on_request(corpus):
    result = p.fit(p.LDA(3), corpus)
    is_known = np.arange(30) % 7 > 0
    gaps = {"age": corpus.metadata["rating"].where(is_known), "side": corpus.metadata["half"].where(is_known, " ")}
    shares = result._regressands(None, None, None, False, None)[0]()[is_known]
    slopes = np.polyfit(gaps["age"][is_known], shares, 1)[0]
    with pytest.raises(ValueError, match="'age' is missing for document 0.*drop_missing=True"):
        result.share_effects("age", metadata=gaps)
    with pytest.warns(UserWarning, match="Left out 5 of 30 documents"):
        effects = result.share_effects("age", metadata=gaps, drop_missing=True)
    np.testing.assert_allclose(effects["estimate"], slopes, atol=1e-9)
    with pytest.warns(UserWarning, match="Left out 5 of 30 documents"):
        means = result.prevalence("side", metadata=gaps, drop_missing=True)
    assert means.index.unique("side").tolist() == ["even", "odd"]
    with pytest.raises(ValueError, match="No document is left.*'age'"):
        result.share_effects("age", metadata={"age": [None] * 30}, drop_missing=True)
