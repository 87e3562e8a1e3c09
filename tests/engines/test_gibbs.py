import numpy as np
import pyro
import pytest
import torch
from scipy.sparse import csr_matrix
from scipy.special import softmax

from ppl_lda import CVB0, LDA, Choice, Corpus, Gibbs, VariationalEM, fit, load
from ppl_lda.kernels import Pairs, load_backend
from ppl_lda.kernels.hard_counts import HardCounts
from ppl_lda.kernels.reference import gibbs
from ppl_lda.kernels.tokens import Tokens
from tests import oracles
from tests.edits import Edited, story
from tests.oracles import ALPHA, ETA, TINY

COUNTS = np.array([[2, 1, 0], [0, 1, 1]])
PRIORS = np.array([0.4, 1.5]), np.array([0.3, 0.6, 1.0])
POSTERIOR = softmax(oracles.enumerate_joint(COUNTS, *PRIORS))
BACKENDS = pytest.mark.parametrize("backend", ["torch", "numba"])


def posterior_p_value(backend):
    engine = Gibbs(30, burn_in=29, chains=10_000, keep_assignments=True)
    result = fit(LDA(2, *PRIORS), Corpus.from_counts(COUNTS), engine, backend=backend)
    assert result.run["scan"] == "sequential"
    return oracles.frequency_p_value(oracles.state_numbers(result.assignments[:, 0], 2), POSTERIOR)


@BACKENDS
def test_the_sampler_matches_the_exact_posterior(backend):
    assert posterior_p_value(backend) > oracles.FALSE_ALARM


def without_the_totals(state, priors, document, word, right=gibbs.conditional):
    return right(state, priors, document, word) * (state.n_k + priors[2])[:, None]


def with_one_eta_for_the_sum(state, priors, document, word, right=gibbs.conditional):
    return right(state, (*priors[:2], priors[2] / 3), document, word)


@pytest.mark.parametrize("wrong", [without_the_totals, with_one_eta_for_the_sum])
def test_a_wrong_conditional_fails_the_same_test(monkeypatch, wrong):
    monkeypatch.setattr(gibbs, "conditional", wrong)
    assert posterior_p_value("torch") < oracles.FALSE_ALARM**2


def joint_distribution_z_scores(backend, replicates, sampler_alpha=ALPHA):
    """Geweke's test: the model redraws the words given z, and the sampler redraws z given the words."""
    model, random, document = LDA(3, ALPHA, ETA / 4), np.random.default_rng(0), np.repeat([0, 1], 5)

    def statistics(z, words):
        alike = z == z[:, None]
        return [z.mean(), alike[:5, :5].mean(), alike[:5, 5:].mean(), (alike & (words == words[:, None])).mean()]

    changes = []
    for seed in range(0, 2 * replicates, 2):
        values = model.simulate(2, 5, 5, seed=seed).values
        start, z, words = statistics(values["z"], values["w"]), values["z"], values["w"]
        for redraw in (False, True):
            words = model.simulate(2, 5, 5, seed=seed + 1, given={"z": z}).values["w"] if redraw else words
            order, counts = np.lexsort((words, document)), csr_matrix((np.ones(10), (document, words)), (2, 5))
            priors = torch.tensor(sampler_alpha).expand(2, 3), torch.tensor(ETA / 4).expand(3, 5).T
            state = HardCounts(Tokens.of(Pairs.from_counts(counts)), torch.tensor(z[None, order]), *priors)
            load_backend(backend).sequential_scan(state, torch.tensor(random.random((1, 10))))
            z, words = state.z[0].long().numpy(), words[order]
        changes.append(np.subtract(statistics(z, words), start))
    return np.abs(oracles.mean_z_scores(changes))


@BACKENDS
@pytest.mark.quick_cases(1)
def test_the_model_s_simulator_and_the_sampler_share_a_joint_distribution(backend):
    assert joint_distribution_z_scores(backend, 500).max() < oracles.z_limit(4)


def test_the_joint_distribution_test_catches_a_wrong_prior():
    assert joint_distribution_z_scores("numba", 500, 2 * ALPHA[::-1]).max() > oracles.z_limit(4)


@BACKENDS
@pytest.mark.parametrize("scan", ["sequential", "parallel"])
def test_estimates_average_the_kept_draws_of_the_best_chain(tiny, backend, scan):
    engine = Gibbs(20, burn_in=4, thin=3, chains=3, scan=scan, keep_assignments=True)
    result = fit(LDA(3, ALPHA, ETA), tiny, engine, backend=backend)
    assert result.assignments.shape == (3, 5, 16) and result.run["scan"] == scan
    log_joints = np.array([[oracles.log_joint(TINY, z, ALPHA, ETA) for z in chain] for chain in result.assignments])
    np.testing.assert_allclose(result.draws["log_joint"], log_joints, rtol=1e-6)
    np.testing.assert_allclose(result.history["log_joint"][6::3], log_joints.mean(0), rtol=1e-6)

    n_dk, n_kw = zip(*(oracles.tally(TINY, z, 3) for z in result.assignments[log_joints.mean(1).argmax()]), strict=True)
    for found, concentrations in ((result.doc_topic, np.add(n_dk, ALPHA)), (result.topic_word, np.add(n_kw, ETA))):
        np.testing.assert_allclose(found, (concentrations / concentrations.sum(2, keepdims=True)).mean(0), rtol=1e-5)


def test_keeping_every_draw_does_not_change_the_chain(tiny, tmp_path):
    every, thinned = (
        fit(LDA(3, learn_alpha=True), tiny, Gibbs(12, *kept, keep_assignments=True)) for kept in ((0, 1), (2, 5))
    )
    np.testing.assert_array_equal(thinned.assignments, every.assignments[:, [6, 11]])
    thinned.save(tmp_path / "model.lda")
    np.testing.assert_array_equal(load(tmp_path / "model.lda").assignments, thinned.assignments)
    assert fit(LDA(3), tiny, Gibbs(2)).assignments is None


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_new_document_gets_its_exact_posterior_mean(tiny, dtype):
    result, document = fit(LDA(3, ALPHA, ETA), tiny, Gibbs(10), dtype=dtype), np.array([[2, 0, 1, 1, 0]])
    # A huge prior fixes the topics.
    posterior = softmax(oracles.enumerate_joint(document, ALPHA, 1e7 * result.topic_word))
    n_dk = [oracles.tally(document, np.array(z), 3)[0][0] for z in np.ndindex(3, 3, 3, 3)]
    errors = []
    for result.run["seed"] in range(30):
        errors.append(result.transform(document)[0] - (posterior @ n_dk + ALPHA) / (4 + ALPHA.sum()))
    assert np.abs(oracles.mean_z_scores(errors)).max() < oracles.z_limit(3) and np.std(errors) < 0.03


def test_a_large_corpus_gets_the_parallel_scan(bars):
    assert fit(LDA(3), bars, Gibbs(1)).run["scan"] == "sequential"
    assert fit(LDA(3), bars[[*range(500), 0]], Gibbs(1)).run["scan"] == "parallel"


def test_each_chain_learns_the_alpha_of_its_own_topics():
    alpha, topics = np.array([0.1, 0.4, 1.6]), np.kron(np.eye(3), np.ones(4)) / 4
    corpus, seen = Corpus.from_counts(oracles.planted_corpus(topics, [50] * 300, alpha)), []
    result = fit(LDA(3, eta=0.1, learn_alpha=True), corpus, Gibbs(500, chains=4), callback=seen.append)
    orders = [oracles.match(topics, found)[0] for found in result.draws["topic_word"]]
    assert len({tuple(order) for order in orders}) > 1
    for order, learned in zip(orders, seen[-1].state.learned, strict=True):
        np.testing.assert_allclose(learned["alpha"][order], alpha, rtol=0.3)


@pytest.mark.parametrize("engine", [Gibbs(200), CVB0(100), VariationalEM(30, tol=0)], ids=repr)
def test_a_prior_computed_from_a_parameter_is_learned_as_a_plain_one_is(engine):
    corpus = Corpus.from_counts(oracles.planted_corpus(np.kron(np.eye(3), np.ones(4)) / 4, [100] * 300, 0.4))
    doubled = Edited(3, eta=0.1, learn_alpha="symmetric", priors=lambda alpha, eta, batch: (2 * alpha, eta))
    by_search, plain = (fit(model, corpus, engine) for model in (doubled, LDA(3, 0.2, 0.1, "symmetric")))
    np.testing.assert_allclose(by_search.alpha, plain.alpha, rtol=0.05)


@pytest.mark.parametrize("engine", [Gibbs(100), VariationalEM()], ids=repr)
def test_a_parameter_in_a_table_that_tokens_read_is_learned_by_all_but_cvb0(tiny, engine):
    def coin(distribution):
        def tokens(theta, beta, batch):
            story(theta, beta, batch)
            heads = pyro.param("heads", torch.tensor(0.5), pyro.distributions.constraints.unit_interval)
            source, seen = distribution(heads, batch.word == 0)
            pyro.sample("is_first", source, obs=seen)

        return Edited(3, tokens=tokens)

    by_table = coin(lambda heads, seen: (Choice(torch.stack([1 - heads, heads])), seen.long()))
    by_density = coin(lambda heads, seen: (pyro.distributions.Bernoulli(heads), seen.float()))
    with pytest.raises(ValueError, match="'heads'"):
        fit(by_table, tiny, CVB0())
    for model, own in ((by_table, engine), (by_density, engine), (by_density, CVB0())):
        assert fit(model, tiny, own).params["heads"] == pytest.approx(3 / 16, abs=1e-3)


@pytest.mark.parametrize(
    "setting",
    [{"sweeps": 0}, {"burn_in": 1000}, {"thin": 501}, {"chains": 0}, {"scan": "fast"}, {"keep_assignments": "no"}],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Gibbs(**setting)
