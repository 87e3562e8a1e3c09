"""Each variant recovers what was planted in its own simulated data, and is LDA where the mathematics says so."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax

import ppl_lda as p
from ppl_lda.ppl import Parameters
from tests import oracles
from tests.brute_force import enumerate_model
from tests.oracles import ALPHA, ETA, TINY

TOPICS = 0.97 * np.kron(np.eye(4), np.ones(5)) / 5 + 0.03 / 20
ENGINES = [p.SVI(), p.VariationalEM(), p.Gibbs(200), p.CVB0(100)]
EVERY_ENGINE = pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: type(engine).__name__)
RANDOM = np.random.default_rng


def planted(model, n_documents, length, metadata=None, seed=0, **given):
    return model.simulate(n_documents, 20, length, seed=seed, given={"beta": TOPICS, **given}, metadata=metadata)


def matched(result, within=0.08):
    order, distances = oracles.match(TOPICS, result.topic_word)
    assert distances.max() < within
    return order


def assert_same_fit(model, corpus, engine, lda=None):
    ours, plain = (p.fit(each, corpus, engine, dtype=torch.float64) for each in (model, lda or p.LDA(3, ALPHA, ETA)))
    np.testing.assert_allclose(ours.topic_word, plain.topic_word, rtol=1e-6)
    np.testing.assert_allclose(ours.doc_topic, plain.doc_topic, rtol=1e-6)


@pytest.mark.parametrize("engine", [*ENGINES[:2], p.Gibbs(1000), ENGINES[3]], ids=lambda engine: type(engine).__name__)
def test_seed_words_hold_their_topics(engine):
    model = p.SeededLDA(4, [["0"], ["5"], ["10", "11"]], 100, alpha=0.3)
    assert matched(p.fit(model, planted(model, 200, 50).corpus, engine)).tolist() == [0, 1, 2, 3]


def test_a_misspelt_seed_word_is_reported(tiny):
    with pytest.warns(UserWarning, match="'bb'.*topic second"):
        p.fit(p.SeededLDA(2, {"first": ["A"], "second": ["bb", "c"]}), tiny, p.SVI(1))
    with pytest.raises(ValueError, match="'bb'.*no others"):
        p.fit(p.SeededLDA(2, [["bb"]]), tiny)


@pytest.mark.parametrize("seeds", ["cat", ["cat", "dog"], [], [[]], [["a"], ["b"], ["c"]], None])
def test_seeds_of_the_wrong_shape_are_refused(seeds):
    with pytest.raises(ValueError, match="seeds"):
        p.SeededLDA(2, seeds)


@EVERY_ENGINE
def test_seeds_of_no_strength_and_labels_that_allow_all_give_lda(tiny, engine):
    assert_same_fit(p.SeededLDA(3, [["a"]], 0, alpha=ALPHA, eta=ETA), tiny, engine)
    assert_same_fit(
        p.LabeledLDA(alpha=ALPHA, eta=ETA), tiny.with_metadata({"label": ["a;b;c", "", None, "c;a;b"]}), engine
    )


@EVERY_ENGINE
@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_labels_name_their_topics_and_forbid_the_others(engine, backend):
    labels = [sorted(RANDOM(d).choice(list("abcd"), 2, replace=False)) for d in range(100)]
    model = p.LabeledLDA(alpha=1.0)
    corpus, truth = planted(model, 100, 40, {"label": labels})
    result, is_allowed = p.fit(model, corpus, engine, backend=backend), truth["theta"] > 0
    assert matched(result).tolist() == [0, 1, 2, 3] and is_allowed.sum() == 200
    assert ((result.doc_topic > 0) == is_allowed).all() and (result.intervals()[1][~is_allowed] == 0).all()
    assert (result.transform(corpus) > 0).all()


@pytest.mark.parametrize("n_labels", [20, 240])
def test_the_parallel_scans_keep_to_the_labels(n_labels):
    metadata = {"label": [f"{d % n_labels:03};{(d + 7) % n_labels:03}" for d in range(240)]}
    corpus, truth = p.LabeledLDA().simulate(240, 50, 30, metadata=metadata)
    result = p.fit(p.LabeledLDA(), corpus, p.Gibbs(20, thin=1, scan="parallel"))
    assert ((result.doc_topic > 0) == result.model.allowed(corpus.metadata)).all()


@EVERY_ENGINE
def test_authors_mixes_are_recovered_from_shared_documents(engine):
    authors = [list(RANDOM(d).choice(list("abcdefgh"), 1 + d % 3, replace=False)) for d in range(300)]
    mixes = np.vstack([np.eye(4), (np.eye(4) + np.roll(np.eye(4), 1, 1)) / 2, np.ones(4) / 4])
    model = p.AuthorTopic(4, alpha=0.3, eta=0.1)
    result = p.fit(model, planted(model, 300, 50, {"author": authors}, theta=mixes).corpus, engine)
    np.testing.assert_allclose(result.author_topic().iloc[:, matched(result)], mixes[:8], atol=0.08)


def test_an_author_for_each_document_gives_lda():
    counts, priors = np.array([[2, 1, 0], [0, 1, 1]]), (np.array([0.4, 1.5]), np.array([0.3, 0.6, 1.0]))
    corpus = p.Corpus.from_counts(counts, metadata={"author": ["a", "b"]})
    found = enumerate_model(p.AuthorTopic(2, alpha=priors[0], eta=priors[1]), corpus)
    np.testing.assert_allclose(found.log_joint, oracles.enumerate_joint(counts, *priors))


@pytest.mark.parametrize("engine", ENGINES[:3], ids=lambda engine: type(engine).__name__)
def test_the_clusters_of_short_texts_are_recovered(engine):
    model, shares = p.MixtureOfUnigrams(4), np.array([0.1, 0.2, 0.3, 0.4])
    corpus, truth = planted(model, 600, 5, theta=shares)
    result = p.fit(model, corpus, engine)
    assert (result.doc_topic.argmax(1) == matched(result, 0.12)[truth["z"]]).mean() > 0.99


def test_a_mixture_of_one_topic_is_lda_and_its_score_is_the_mixture_s_own(tiny):
    mixture, plain = (p.fit(kind(1, 1.0, ETA), tiny, p.VariationalEM(2)) for kind in (p.MixtureOfUnigrams, p.LDA))
    assert mixture.elbo == pytest.approx(plain.elbo, rel=1e-5)

    from ppl_lda.corpus.halves import halve

    result = p.fit(p.MixtureOfUnigrams(3, ALPHA, ETA), tiny, p.VariationalEM(2))
    seen = halve(tiny.counts)[0].toarray()
    weights = result.gamma / result.gamma.sum()
    whole, half = (np.log((result.topic_word ** n[:, None]).prod(2) @ weights) for n in (TINY, seen))
    np.testing.assert_allclose(result.score(tiny).log_likelihoods, whole - half, atol=1e-5)


COVARIATES = pd.DataFrame({"party": RANDOM(0).choice(["left", "right"], 600), "year": RANDOM(1).normal(2000, 10, 600)})
COEFFICIENTS = np.array([[0.5, -0.5, 0, 0], [0, 0, 0.4, 0]])


@EVERY_ENGINE
def test_covariate_effects_are_recovered_within_their_errors(engine):
    model = p.DMR(4, "party + year", alpha=0.5, learn_alpha="vector")
    result = p.fit(model, planted(model, 600, 100, COVARIATES, coefficients=COEFFICIENTS).corpus, engine)
    effects = result.effects().unstack().loc[["party[T.right]", "year"]]
    estimate, error = (effects[name].to_numpy()[:, matched(result)] for name in ("estimate", "standard_error"))
    truth = COEFFICIENTS / result.model.design.scale[:, None]
    assert (
        np.abs((estimate - truth) / error).max() < oracles.z_limit(8) and (abs(estimate) > 4 * error)[truth != 0].all()
    )


def test_the_intervals_of_effects_cover_as_often_as_they_claim():
    model, covered = p.DMR(4, "party + year", alpha=0.5, learn_alpha="vector"), []
    for seed in range(12):
        corpus = planted(model, 600, 40, COVARIATES, seed, coefficients=COEFFICIENTS).corpus
        result = p.fit(model, corpus, p.Gibbs(150))
        low, high = (result.effects(0.8)[end].to_numpy().reshape(2, 4)[:, matched(result)] for end in ("low", "high"))
        truth = COEFFICIENTS / result.model.design.scale[:, None]
        covered.append(((low < truth) & (truth < high)).mean())
    assert abs(oracles.mean_z_scores(np.subtract(covered, 0.8))) < oracles.z_limit()


def test_coefficients_of_zero_give_lda_s_bound(tiny):
    corpus, values, loss = tiny.with_metadata({"x": [1.0, 2, 4, 3]}), {}, p.ExactELBO()
    terms = []
    for model in (p.DMR(3, "x", alpha=ALPHA, eta=ETA).prepared(corpus), p.LDA(3, ALPHA, ETA)):
        with Parameters(values, batch := corpus.batch()):
            terms.append({name: term.item() for name, term in loss.terms(model.model, model.guide, batch).items()})
    assert terms[0].pop("log p(shrinkage)") < 0 and terms[0] == pytest.approx(terms[1])


def test_correlations_between_topics_are_recovered():
    root = 2.5 * np.linalg.cholesky([[1, 0.6, 0, 0], [0.6, 1, 0, 0], [0, 0, 1, -0.5], [0, 0, -0.5, 1]]).astype("f4")
    corpus, truth = planted(p.CTM(4), 500, 200, root=root)
    result = p.fit(p.CTM(4), corpus, p.SVI(20))
    order, centred = matched(result), truth["x"] - truth["x"].mean(1, keepdims=True)
    np.testing.assert_allclose(result.correlations()[np.ix_(order, order)], np.corrcoef(centred.T), atol=0.2)
    assert np.abs(result.doc_topic[:, order] - softmax(truth["x"], 1)).mean() < 0.04


def test_a_response_is_predicted_from_the_words_alone():
    model, weights = p.SupervisedLDA(4, alpha=0.3), np.array([3.0, 1, -1, -2])
    corpus, truth = planted(model, 500, 100, weights=weights, noise=np.array(0.3))
    corpus.metadata.loc[:50, "rating"] = np.nan
    result = p.fit(model, corpus[:400], p.SVI(25))
    np.testing.assert_allclose(result.coefficients()[matched(result)], weights, atol=0.3)
    predicted = result.predict(corpus[400:])
    assert np.std(predicted - truth["theta"][400:] @ weights) < 0.25
    np.testing.assert_array_equal(predicted, result.predict(corpus.counts[400:]))


def test_with_no_response_supervised_lda_is_lda(tiny):
    result = p.fit(p.SupervisedLDA(3, alpha=ALPHA, eta=ETA), tiny.with_metadata({"rating": [1, 2, 3, 4]}), p.SVI(1))
    gamma, _ = oracles.coordinate_ascent(TINY[[0, 2]], ALPHA, ETA, result.lambda_.astype(float))
    np.testing.assert_allclose(result.transform(TINY[[0, 2]]), gamma / gamma.sum(1, keepdims=True), rtol=1e-3)


def test_prodlda_recovers_its_logits():
    logits = (8 * np.kron(np.eye(4), np.ones(5))).astype("f4")
    corpus, truth = p.ProdLDA(4).simulate(500, 20, 100, given={"logits": logits})
    result = p.fit(p.ProdLDA(4, hidden=32), corpus)
    order, distances = oracles.match(softmax(logits, 1), result.topic_word)
    assert distances.max() < 0.15
    assert np.corrcoef(result.doc_topic[:, order].ravel(), softmax(truth["x"], 1).ravel())[0, 1] > 0.9
