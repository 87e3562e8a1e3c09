import numpy as np
import pytest
import torch
from scipy.sparse import vstack

from ppl_lda import LDA, SVI, Corpus, fit, load
from ppl_lda.runtime import chunks
from tests import oracles
from tests.edits import Edited, roundabout
from tests.oracles import ALPHA, ETA, TINY


@pytest.fixture(scope="module")
def fitted(tiny):
    return fit(LDA(3, ALPHA, ETA), tiny, dtype=torch.float64)


def test_the_bound_and_its_terms_follow_from_lambda_and_gamma(fitted):
    expected = oracles.seven_terms(TINY, ALPHA, ETA, fitted.gamma, fitted.lambda_)
    assert fitted.elbo_terms().to_dict() == pytest.approx(expected, rel=1e-12)
    assert fitted.elbo == pytest.approx(sum(expected.values()), rel=1e-12)


def test_phi_is_readable_by_word(fitted):
    phi = fitted.phi(2)
    assert phi.index.tolist() == ["a", "b", "e"] and fitted.phi(1).shape == (0, 3)
    np.testing.assert_allclose(phi, oracles.best_phi(fitted.gamma, fitted.lambda_)[2, [0, 1, 4]], rtol=1e-12)


def test_chunking_the_corpus_changes_nothing(fitted, tiny, monkeypatch):
    terms = fitted.elbo_terms()
    monkeypatch.setattr(chunks, "_FUSED_PAIRS", 2)
    monkeypatch.setattr(chunks, "_ENUMERATED_VALUES", 2)
    chunked = fit(LDA(3, ALPHA, ETA), tiny, dtype=torch.float64)
    assert chunked.elbo == pytest.approx(fitted.elbo, rel=1e-12)
    np.testing.assert_allclose(chunked.doc_topic, fitted.doc_topic, rtol=1e-12)
    np.testing.assert_allclose(chunked.elbo_terms(), terms, rtol=1e-12)


def test_a_loaded_result_needs_the_training_corpus_for_phi(fitted, tiny, tmp_path):
    fitted.save(tmp_path / "m.lda")
    loaded = load(tmp_path / "m.lda")
    with pytest.raises(ValueError, match="corpus="):
        loaded.phi(0)
    with pytest.raises(ValueError, match="documents differ"):
        loaded.elbo_terms(tiny[:2])
    assert loaded.phi(0, tiny).equals(fitted.phi(0))


def test_new_documents_are_matched_by_word(fitted):
    expected = fitted.transform(TINY[[0]])
    other = Corpus.from_counts([[3, 9, 1, 2]], vocabulary=["e", "unknown", "c", "a"])
    np.testing.assert_array_equal(fitted.transform(other), expected)
    assert fitted.score(other).unknown_tokens == 9
    with pytest.raises(ValueError, match="4 columns"):
        fitted.transform(other.counts)


def test_a_user_s_own_model_is_passed_to_load(tiny, tmp_path):
    model = Edited(3, ALPHA, ETA, tokens=roundabout)
    result = fit(model, tiny, SVI(3))
    result.save(tmp_path / "m.lda")
    assert load(tmp_path / "m.lda").top_words(2) == result.top_words(2)
    with pytest.raises(ValueError, match=r"load\(path, model=Edited"):
        load(tmp_path / "m.lda").transform(TINY[[0]])
    np.testing.assert_array_equal(load(tmp_path / "m.lda", model).transform(TINY[[0]]), result.transform(TINY[[0]]))


def test_both_routes_give_the_same_perplexity(fitted, tiny, tmp_path):
    fitted.save(tmp_path / "m.lda")
    exact = load(tmp_path / "m.lda", Edited(3, ALPHA, ETA, tokens=roundabout))
    assert exact.perplexity(tiny) == pytest.approx(fitted.perplexity(tiny), rel=1e-10)


def test_repeating_the_test_set_leaves_the_perplexity(fitted, tiny):
    assert fitted.perplexity(vstack([tiny.counts] * 10)) == pytest.approx(fitted.perplexity(tiny), rel=1e-12)


def test_the_held_out_score_improves_up_to_the_planted_number_of_topics(bars):
    train, test = bars.split(0.3)
    two, five, ten = (fit(LDA(k, 1.0, 1.0), train).perplexity(test) for k in (2, 5, 10))
    assert 25 > two > five > ten
