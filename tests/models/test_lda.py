import numpy as np
import pyro
import pytest
import torch
from pyro.infer import TraceEnum_ELBO
from scipy.stats import dirichlet

from ppl_lda import CVB0, LDA, SVI, Corpus, ExactELBO, Gibbs, VariationalEM, fit
from ppl_lda.ppl import isolated
from tests.oracles import ALPHA, ETA, TINY, bars, z_limit


def test_stock_pyro_trains_the_model_and_guide_on_minibatches(tiny):
    model = LDA(3, ALPHA, ETA)
    svi = pyro.infer.SVI(model.model, model.guide, pyro.optim.Adam({"lr": 0.02}), TraceEnum_ELBO(max_plate_nesting=1))
    with isolated(0):
        before = ExactELBO().loss(model.model, model.guide, tiny.batch())
        for step in range(300):
            svi.step(tiny.batch([step % 2, 2 + step % 2]))
        assert ExactELBO().loss(model.model, model.guide, tiny.batch()) < before - 1


def test_the_conditioned_model_gives_the_joint_density(tiny):
    random, batch = np.random.default_rng(0), tiny.batch(distinct=True)
    beta, theta, z = random.dirichlet(ETA, 3), random.dirichlet(ALPHA, 4), random.integers(3, size=len(batch.word))
    values = {"beta": torch.tensor(beta), "theta": torch.tensor(theta), "z": torch.tensor(z)}
    trace = pyro.poutine.trace(pyro.poutine.condition(LDA(3, ALPHA, ETA).model, values)).get_trace(batch)
    d, w = np.nonzero(TINY)
    priors = dirichlet.logpdf(beta.T, ETA).sum() + dirichlet.logpdf(theta.T, ALPHA).sum()
    assert float(trace.log_prob_sum()) == pytest.approx(priors + TINY[d, w] @ np.log(theta[d, z] * beta[z, w]))


def test_render_model_draws_the_graph_of_lda(tiny):
    with isolated(0):
        source = pyro.render_model(LDA(3).model, model_args=(tiny.batch(),)).source
        assert "beta" in pyro.render_model(LDA(3).guide, model_args=(tiny.batch(),)).source
    assert all(edge in source for edge in ("theta -> z", "beta -> w"))


@pytest.mark.parametrize("n_topics", [0, -1, 2.5, "3", True, None])
def test_a_bad_number_of_topics_is_named(n_topics):
    with pytest.raises(ValueError, match="n_topics"):
        LDA(n_topics)


@pytest.mark.parametrize("name", ["alpha", "eta"])
@pytest.mark.parametrize("value", [0, -1.0, np.nan, np.inf, [1.0, 0.0, 1.0], [1.0, 1.0], np.ones((3, 3)), "auto"])
def test_a_bad_prior_is_named(tiny, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        fit(LDA(3, **{name: value}), tiny)


def test_a_bad_learning_flag_is_named():
    with pytest.raises(ValueError, match="learn_alpha"):
        LDA(2, learn_alpha="yes")
    with pytest.raises(ValueError, match="learn_alpha='symmetric'"):
        LDA(2, alpha=[1, 2], learn_alpha="symmetric")


def test_simulated_words_follow_the_drawn_mixes_and_topics():
    corpus, values = LDA(10, 1.0).simulate(3, 25, [0, 7, 50_000], given={"beta": bars()})
    assert corpus.counts.sum(1).ravel().tolist() == [[0, 7, 50_000]]
    chances = values["theta"][2] @ bars()
    errors = (corpus.counts[2].toarray()[0] / 50_000 - chances) / np.sqrt(chances * (1 - chances) / 50_000)
    assert np.abs(errors).max() < z_limit(25)


def test_simulated_mixes_follow_an_asymmetric_prior():
    theta = LDA(3, ALPHA).simulate(4000, 5, 1).values["theta"]
    assert (np.abs(theta.mean(0) - ALPHA / ALPHA.sum()) < z_limit(3) * theta.std(0) / np.sqrt(4000)).all()


def test_a_tiny_alpha_gives_nearly_one_hot_mixes():
    largest = LDA(5, 0.001).simulate(5000, 5, 1).values["theta"].max(1)
    assert largest.min() > 1 / 3 and np.median(largest) > 0.999


def test_simulation_repeats_and_leaves_nothing_behind():
    model, state = LDA(3, learn_alpha=True), torch.get_rng_state()
    first, again, other = (model.simulate(seed=seed).corpus.counts for seed in (1, 1, 2))
    assert (first != again).nnz == 0 and (first != other).nnz > 0
    assert torch.equal(state, torch.get_rng_state()) and not list(pyro.get_param_store())


@pytest.mark.parametrize("given", [{"topics_": bars()}, {"beta": bars()[:3]}, {"beta": 2 * bars()}])
def test_a_bad_given_value_is_named(given):
    with pytest.raises(ValueError, match="given"):
        LDA(10).simulate(3, 25, given=given)


@pytest.mark.parametrize("engine", [SVI(), VariationalEM(), Gibbs(200), CVB0()], ids=repr)
def test_default_priors_separate_a_handful_of_sentences(engine):
    corpus = Corpus.from_texts(["Cats chase mice.", "Dogs chase cats.", "Banks lend money.", "Money buys shares."])
    result = fit(LDA(2), corpus, engine)
    assert result.doc_topic.argmax(1).tolist() in ([0, 0, 1, 1], [1, 1, 0, 0]) and result.alpha.tolist() == [0.1, 0.1]


def test_default_priors_are_learned_on_a_large_corpus_and_serve_a_single_new_document(bars):
    result = fit(LDA(10), bars)
    assert result.alpha.min() > 0.2
    with pytest.warns(UserWarning, match="prior mean"):
        np.testing.assert_allclose(result.transform(np.zeros((1, 25)))[0], result.alpha / result.alpha.sum(), rtol=1e-5)
