"""What every engine promises, on every backend. An engine joins by being listed."""

import random
import threading
import warnings

import numpy as np
import pyro
import pytest
import torch
from scipy.sparse import lil_matrix

from ppl_lda import CVB0, LDA, SVI, Corpus, Gibbs, NotConjugate, VariationalEM, fit, load
from tests import oracles
from tests.conftest import THEMES
from tests.edits import Edited, story

ENGINES = {
    "svi": SVI(5, batch_size=16),
    "em": VariationalEM(4),
    "point-em": VariationalEM(4, smoothed=False),
    "gibbs": Gibbs(30, thin=3),
    "parallel-gibbs": Gibbs(30, thin=3, chains=2, scan="parallel"),
    "partial-gibbs": Gibbs(30, thin=3, chains=2, scan="partial"),
    "cvb0": CVB0(40),
}


@pytest.fixture(params=ENGINES, scope="module")
def engine(request):
    return ENGINES[request.param]


@pytest.fixture(params=["numba", "torch"], scope="module")
def run(request, engine):
    return lambda model, corpus, **options: fit(model, corpus, engine, backend=request.param, **options)


@pytest.fixture(scope="module")
def themed(run, texts):
    return run(LDA(3, [0.1, 0.2, 0.3], 0.05), Corpus.from_texts([*texts, ""]))


def assert_sound(result, corpus, n_topics):
    assert result.topic_word.shape == (n_topics, len(corpus.vocabulary))
    assert result.doc_topic.shape == (len(corpus), n_topics)
    for table in (result.topic_word, result.doc_topic):
        assert (table >= 0).all()
        np.testing.assert_allclose(table.sum(1), 1, rtol=1e-12)
    assert np.isfinite(result.history).all(axis=None)


def assert_same(first, second):
    np.testing.assert_array_equal(first.topic_word, second.topic_word)
    np.testing.assert_array_equal(first.doc_topic, second.doc_topic)


def test_the_themes_are_found_and_documents_keep_their_order(themed):
    assert_sound(themed, themed.corpus, 3)
    topics = themed.doc_topic[:3].argmax(1)
    assert (themed.doc_topic[:30].argmax(1) == np.tile(topics, 10)).all()
    assert [set(themed.top_words(8)[k]) for k in topics] == [set(words.split()) for words in THEMES.values()]
    np.testing.assert_allclose(themed.doc_topic[30], [1 / 6, 2 / 6, 3 / 6], rtol=1e-5)


def test_fixed_priors_read_back_unchanged(themed):
    assert themed.alpha.tolist() == [0.1, 0.2, 0.3] and (themed.eta == 0.05).all()


def test_the_history_has_a_row_per_pass(themed, engine):
    assert themed.history.columns.tolist() == ["pass", "seconds", engine.objective]
    assert themed.history["pass"].tolist() == list(range(1, len(themed.history) + 1))
    assert themed.history["seconds"].is_monotonic_increasing and themed.route == "fused"
    assert (themed.elbo is None) == (engine.objective != "elbo")


def test_empty_and_unknown_documents_get_the_prior_mean_with_one_warning(themed):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mixes = themed.transform(["cat dog vet", "", "zebra quagga", "教练和球员"])
    assert len(caught) == 1 and "2 of 4" in str(caught[0].message)
    np.testing.assert_allclose(mixes[1:3], [[1 / 6, 2 / 6, 3 / 6]] * 2, rtol=1e-5)
    assert mixes[[0, 3]].argmax(1).tolist() == themed.doc_topic[[0, 2]].argmax(1).tolist()


def test_a_document_gets_the_same_mix_alone_and_in_a_batch(themed, texts):
    before = {name: value.copy() for name, value in themed.params.items()}
    text = "cat bank loan dog 足球"
    together = themed.transform([*texts, text, text])
    np.testing.assert_array_equal(together[-2:], [themed.transform([text])[0]] * 2)
    np.testing.assert_equal(themed.params, before)


def test_a_saved_result_does_what_the_original_does(themed, texts, tmp_path):
    themed.save(tmp_path / "model.lda")
    loaded = load(tmp_path / "model.lda")
    assert_same(loaded, themed)
    np.testing.assert_array_equal(loaded.transform(texts), themed.transform(texts))
    assert loaded.perplexity(texts) == themed.perplexity(texts) < 12
    assert loaded.history.equals(themed.history) and loaded.elbo == themed.elbo


def test_the_seed_alone_decides_the_result(run, monkeypatch):
    monkeypatch.setattr("ppl_lda.updates.pooling.runs._MOST_RUNS", 4)  # the fewest, since Torch's are slow
    monkeypatch.setattr("ppl_lda.updates.pooling.runs._MOST_LAST_SWEEPS", 3)
    corpus, model = LDA(8, 0.3, 0.05).simulate(64, 3000, 600).corpus, LDA(20, learn_alpha=True, learn_eta=True)
    one, two, other = (run(model, corpus, seed=seed, threads=n) for seed, n in ((1, 1), (1, 2), (2, 2)))
    assert_same(one, two)
    assert not np.allclose(one.topic_word, other.topic_word)


def test_nothing_global_changes(run, tiny):
    def snapshot():
        states = torch.get_rng_state().numpy(), np.random.get_state(), random.getstate()
        store = {name: value.tolist() for name, value in pyro.get_param_store().items()}
        return states, store, torch.get_num_threads(), torch.get_default_dtype()

    pyro.param("lambda", torch.tensor([7.0]))
    before = snapshot()
    result = run(LDA(2, learn_alpha=True), tiny, threads=1)
    result.transform(oracles.TINY[[0]])
    result.perplexity(tiny)
    np.testing.assert_equal(snapshot(), before)


@pytest.mark.quick_cases(6)
def test_fits_in_two_threads_equal_their_solo_fits(run, bars):
    together = {}
    threads = [threading.Thread(target=lambda k=k: together.update({k: run(LDA(k), bars[:40])})) for k in (3, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for k in (3, 5):
        assert_same(together[k], run(LDA(k), bars[:40]))


@pytest.mark.quick_cases(6)
def test_looking_at_a_fit_in_progress_does_not_change_it(run, bars):
    model = LDA(3, learn_alpha=True)
    assert_same(run(model, bars[:40], callback=lambda progress: progress.result()), run(model, bars[:40]))


@pytest.mark.parametrize("n_topics", [1, 7, 40])
def test_any_number_of_topics_fits(run, tiny, n_topics):
    assert_sound(run(LDA(n_topics, learn_alpha=True, learn_eta=True), tiny), tiny, n_topics)


def test_tiny_priors_and_a_large_vocabulary_stay_finite(run):
    counts = lil_matrix((6, 50_000), dtype=int)
    counts[:, :40] = np.random.default_rng(0).poisson(0.7, (6, 40))
    corpus = Corpus.from_counts(counts)
    assert_sound(run(LDA(4, 0.001, 1 / 50_000), corpus), corpus, 4)


def test_priors_come_from_the_model_s_trace(run, texts):
    def priors(alpha, eta, batch):
        return alpha + 1000 * torch.nn.functional.one_hot(batch.ids % 3, 3), eta

    result = run(Edited(3, 0.1, 0.05, priors=priors), Corpus.from_texts(texts))
    assert result.route == "fused" and result.alpha.shape == (30, 3)
    assert [set(words) for words in result.top_words(8)] == [set(words.split()) for words in THEMES.values()]


def test_a_draw_that_is_edited_in_place_is_refused(run, tiny):
    with pytest.raises(NotConjugate, match="'beta'.*in place"):
        run(Edited(3, tokens=lambda theta, beta, batch: story(theta, beta.mul_(1), batch)), tiny)
