"""Memory follows the nonzeros, and what cannot fit is refused with the figure."""

import numpy as np
import pytest
import torch

import ppl_lda as p
from tests.edits import Edited, roundabout

HUGE = p.Corpus.from_counts([[10**12, 1, 0], [0, 5, 3]], metadata={"author": ["a", "b"], "x": [0, 1]})
SMALL = p.LDA(2).simulate(10, 3, 10).corpus


@pytest.mark.parametrize("engine", [p.SVI(3), p.VariationalEM(3), p.CVB0(30)], ids=repr)
@pytest.mark.parametrize(
    "model", [p.LDA(2), p.AuthorTopic(2), p.DMR(2, "x"), p.MixtureOfUnigrams(2)], ids=lambda model: type(model).__name__
)
def test_a_count_of_a_million_million_is_fitted(model, engine):
    result = p.fit(model, HUGE, engine)
    assert (result.doc_topic @ result.topic_word)[0, 0] > 0.99


def test_so_it_is_by_the_mixture_of_unigrams_from_a_random_start():
    result = p.fit(p.MixtureOfUnigrams(2), HUGE, p.SVI(3, init="random"))
    assert (result.doc_topic @ result.topic_word)[0, 0] > 0.99


@pytest.mark.parametrize("count", [50, 10**4, 10**8, 10**12])
@pytest.mark.parametrize(
    "model", [p.LDA(2, 0.1, 0.1), Edited(2, 0.1, 0.1, tokens=roundabout)], ids=["tuned", "derived"]
)
def test_two_heavy_words_get_a_topic_each_on_every_seed(model, count):
    corpus = p.Corpus.from_counts([[count, 1, 0], [0, 5, count], [1, 1, 1]])
    for seed in range(8):
        result = p.fit(model, corpus, p.CVB0(10), seed=seed)
        assert result.doc_topic[0].argmax() != result.doc_topic[1].argmax()
    settled = p.fit(model, corpus, p.CVB0(40, tol=0))
    np.testing.assert_allclose(np.sort(settled.lambda_[:, 0])[1], count, rtol=0.05)
    assert np.sort(settled.lambda_[:, 0])[0] < 2


@pytest.mark.parametrize("model", [p.LDA, p.CTM, p.ProdLDA])
def test_a_model_too_large_is_refused_before_it_is_allocated(model):
    with pytest.raises(ValueError, match="needs at least .* GB.*fewer topics"):
        p.fit(model(100_000), p.Corpus.from_counts(np.ones((2, 200_000))))


def test_a_covariance_too_large_is_refused_on_a_small_corpus_too():
    for call in (lambda: p.fit(p.CTM(100_000), SMALL), lambda: p.CTM(100_000).simulate(2, 3)):
        with pytest.raises(ValueError, match="root, 100,000 x 100,000, needs at least 240.0 GB"):
            call()


def test_an_allocation_that_nothing_foresaw_gives_its_figure():
    with pytest.raises(ValueError, match="needs at least 4,000,000.0 GB"):
        p.fit(Edited(2, after=lambda *_: torch.empty(10**15)), SMALL)


def test_work_that_holds_every_token_refuses_too_many_and_the_remedy_works():
    many = np.array([[2**32 + 1, 1, 0]])
    with pytest.raises(ValueError, match="4,294,967,298 tokens for Gibbs.*SVI"):
        p.fit(p.LDA(2), SMALL, p.Gibbs(4)).transform(many)
    result = p.fit(p.LDA(2), SMALL, p.SVI(2))
    for method in ("left-to-right", "ais"):
        with pytest.raises(ValueError, match=f"4,294,967,298 tokens for {method}.*completion"):
            result.score(many, method)
    with pytest.raises(ValueError, match="tokens for simulate"):
        p.LDA(2).simulate(2, 3, 2**32)
    assert result.transform(many).sum() == pytest.approx(1) and result.score(many, "completion").perplexity > 1
