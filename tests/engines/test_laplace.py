"""SVI and EM at points: modes and curvature against plain autograd, and what was planted in users' own models."""

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import ppl_lda as p
from ppl_lda.engines import Problem
from ppl_lda.updates.points import lbfgs
from ppl_lda.updates.points.anchors import word_topics
from ppl_lda.updates.points.laplace import logistic_normal
from ppl_lda.updates.rules import mean_field_for
from tests import free_stories as stories
from tests import oracles

TOPICS = 0.97 * np.kron(np.eye(4), np.ones(5)) / 5 + 0.03 / 20
BOTH_ENGINES = pytest.mark.parametrize("engine", [p.SVI(), p.VariationalEM()], ids=["SVI", "EM"])


def single(values):
    return np.array(values, np.float32)


def matched(result, topics=TOPICS, within=0.06):
    order, distances = oracles.match(topics, result.topic_word)
    assert distances.max() < within
    return order


class Known(p.TopicModel):
    """A logistic-normal mix over fixed topics. With one entry fewer than topics, the last logit is zero."""

    has_kernel = True

    def __init__(self, topics, mean, covariance):
        self.topics, self.mean, self.covariance = map(torch.tensor, (topics, mean, covariance))

    def model(self, batch):
        with batch.documents():
            x = pyro.sample("x", dist.MultivariateNormal(self.mean, self.covariance))
        logits = x if len(self.mean) == len(self.topics) else torch.nn.functional.pad(x, (0, 1))
        logits = logits if self.has_kernel else 1 * logits
        with batch.tokens():
            z = pyro.sample("z", p.Choice(logits.softmax(-1), batch.document))
            pyro.sample("w", p.Choice(self.topics, z), obs=batch.word)

    def log_joint(self, x, counts):
        logits = torch.nn.functional.pad(x, (0, len(self.topics) - len(self.mean)))
        words = (logits.softmax(-1) @ self.topics).log()
        return words @ torch.tensor(counts).double() + dist.MultivariateNormal(self.mean, self.covariance).log_prob(x)


def e_step(model, counts, backend):
    model.has_kernel = backend != "no kernel"
    problem = Problem(model, p.Corpus.from_counts(counts), backend=backend if model.has_kernel else "auto")
    with problem.isolated():
        problem.hold_points()
        with problem.reading(problem.start(), problem.batch()) as structure:
            assert bool(logistic_normal(structure)) == model.has_kernel
            laplace = mean_field_for(problem)
            modes = laplace.modes(structure)
            return modes, laplace.local_bound(modes.structure) + modes.log_volume


@pytest.mark.parametrize("backend", ["numba", "torch", "no kernel"])
@pytest.mark.parametrize(("n_topics", "size", "seed"), [(2, 1, 0), (3, 3, 1), (5, 4, 2), (18, 18, 3)])
def test_the_mode_and_covariance_are_those_of_the_likelihood_with_z_summed_out(n_topics, size, seed, backend):
    random = np.random.default_rng(seed)
    root = np.eye(size) + 0.3 * random.normal(size=(size, size)) / size**0.5
    model = Known(random.dirichlet(np.full(40, 0.3), n_topics), random.normal(size=size), root @ root.T)
    counts = random.poisson(np.array([[0], [0.05], [1], [30]]), (4, 40))
    modes, evidence = e_step(model, counts, backend)

    covariances = []
    expected_evidence = 0
    for document, found in zip(counts, modes.structure.params["x_loc"].detach().numpy(), strict=True):

        def loss(x, document=document):
            return -model.log_joint(x, document)

        def with_gradient(x, loss=loss):
            gradient, value = torch.func.grad_and_value(loss)(torch.tensor(x))
            return float(value), gradient.numpy()

        best = minimize(with_gradient, found, jac=True, tol=1e-10)
        hessian = torch.autograd.functional.hessian(loss, torch.tensor(best.x)).numpy()
        assert (found - best.x) @ hessian @ (found - best.x) < 1e-3
        covariances.append(np.linalg.inv(hessian))
        expected_evidence += -best.fun + np.linalg.slogdet(2 * np.pi * covariances[-1])[1] / 2
    variances = np.diagonal(covariances, 0, 1, 2)
    np.testing.assert_allclose(modes.structure.params["x_scale"].detach() ** 2, variances, rtol=0.03)
    np.testing.assert_allclose(modes.covariance, sum(covariances), atol=0.03)
    assert evidence == pytest.approx(expected_evidence, abs=0.1) and not modes.n_unsettled


def test_the_bound_of_long_documents_is_their_evidence_by_quadrature():
    model = Known(np.array([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]]), np.array([0.3]), np.array([[2.0]]))
    counts = np.array([[200, 150, 140], [90, 130, 200]])
    grid = torch.linspace(-8, 8, 4001, dtype=torch.float64)
    exact = sum(logsumexp(model.log_joint(grid[:, None], own)) + np.log(16 / 4000) for own in counts)
    assert e_step(model, counts, "numba")[1] == pytest.approx(exact, abs=0.03)


@BOTH_ENGINES
def test_hyperpriors_with_no_guide_find_the_planted_alpha(engine):
    alpha = single([0.1, 0.2, 0.4, 0.8])
    corpus = stories.Hyperpriors().simulate(400, 20, 100, given={"beta": TOPICS, "alpha": alpha}).corpus
    result = p.fit(stories.Hyperpriors(), corpus, engine)
    order = matched(result)
    errors = (result.params["alpha_loc"][order] - np.log(alpha)) / result.params["alpha_scale"][order]
    assert np.abs(errors).max() < 5 and result.params["alpha_scale"].max() < 0.1


@BOTH_ENGINES
@pytest.mark.quick_cases(1)
def test_a_dirichlet_that_is_another_s_prior_is_found(engine):
    base = single([0.1, 0.2, 0.3, 0.4])
    corpus = stories.BaseMeasure().simulate(400, 20, 100, given={"beta": TOPICS, "base": base}).corpus
    result = p.fit(stories.BaseMeasure(), corpus, engine)
    found = result.params["base_concentration"][matched(result)]
    np.testing.assert_allclose(found / found.sum(), base, atol=0.03)


@pytest.mark.parametrize("spelling", ["plain", "pad", "cat", "standardised"])
def test_the_spread_of_logistic_normal_mixes_is_found_in_any_spelling(spelling):
    model = stories.LogisticNormal(spelling)
    given = {"beta": TOPICS, "spread": single(1.5)}
    corpus = model.simulate(300, 20, 100, given=given).corpus
    result = p.fit(model, corpus, p.VariationalEM(15, tol=0))
    matched(result)
    assert np.exp(result.params["spread_loc"]) == pytest.approx(1.5, rel=0.15)
    rule = p.explain(model, corpus).sites.loc["x", "VariationalEM"]
    assert ("kernel" in rule) == (spelling != "standardised")


@pytest.mark.parametrize("engine", [p.SVI(), p.VariationalEM(init="random")], ids=["collapsed", "random"])
@pytest.mark.quick_cases(1)
def test_computed_topics_are_found_and_their_learned_spread_does_not_collapse(engine):
    corpus, truth = stories.Deviations().simulate(400, 40, 100, given={"spread": single(2)})
    result = p.fit(stories.Deviations(), corpus, engine)
    matched(result, softmax(truth["background"] + truth["deviations"], -1))
    assert np.exp(result.params["spread_loc"]) == pytest.approx(2, rel=0.2)
    assert not pyro.get_param_store().keys()


@pytest.mark.parametrize("is_site", [False, True])
def test_topics_that_start_alike_are_parted_and_seeded_ones_keep_their_numbers(is_site):
    corpus = p.LDA(4, 0.3).simulate(300, 20, 60, given={"beta": TOPICS}).corpus
    order = matched(p.fit(stories.Logits(is_site), corpus))
    assert not is_site or order.tolist() == [0, 1, 2, 3]


@BOTH_ENGINES
@pytest.mark.quick_cases(1)
def test_a_user_s_random_walk_of_topics_is_followed(engine):
    corpus, truth = stories.Walk().simulate(400, 40, 100, metadata={"time": np.arange(400) % 4})
    planted = softmax(truth["first"] + truth["steps"].cumsum(0), -1)
    result = p.fit(stories.Walk(), corpus, engine)
    found = softmax(result.params["first_loc"] + result.params["steps_loc"].cumsum(0), -1)
    error = np.abs(found[:, matched(result, planted.mean(0))] - planted).sum()
    assert error < 0.5 * np.abs(planted.mean(0) - planted).sum()


@pytest.mark.parametrize("kind", ["cauchy", "product"])
def test_sites_with_no_mean_or_no_gradient_there_still_start_well(kind):
    corpus = p.LDA(4, 0.3).simulate(300, 20, 60, given={"beta": TOPICS}).corpus
    matched(p.fit(stories.Awkward(kind), corpus))


def test_a_parameter_that_can_only_move_with_the_documents_is_not_left_behind():
    slopes = single([1, 0, -1, 0])
    given = {"beta": TOPICS, "slopes": slopes, "root": np.eye(4, dtype="f4")}
    corpus = stories.Shifted().simulate(200, 20, 80, metadata={"x": [-1, 1] * 100}, given=given).corpus
    result = p.fit(stories.Shifted(), corpus)
    found = result.params["slopes_loc"][matched(result)]
    np.testing.assert_allclose(found - found.mean(), slopes, atol=oracles.z_limit() / np.sqrt(200))


def test_a_document_s_own_number_beside_its_table_gets_honest_errors():
    topics = np.pad(TOPICS, ((0, 0), (0, 4)))
    corpus, truth = stories.Verbosity().simulate(200, 24, 100, given={"beta": topics})
    result = p.fit(stories.Verbosity(), corpus)
    matched(result, topics)
    errors = (result.params["logit_loc"] - truth["logit"]) / result.params["logit_scale"]
    assert abs(errors.var() - 1) < oracles.z_limit() * np.sqrt(2 / len(errors))


class Unbounded(stories.Story):
    def __init__(self, is_local):
        self.is_local = is_local

    def mixes(self, batch):
        if not self.is_local:
            pyro.factor("runaway", 1e4 * pyro.sample("free", dist.Cauchy(0.0, 1.0)))
        with batch.documents():
            if self.is_local:
                pyro.factor("runaway", 50 * pyro.sample("free", dist.Cauchy(0.0, 1.0)))
            return pyro.sample("theta", dist.Dirichlet(torch.ones(stories.K)))


@pytest.mark.parametrize(("is_local", "words"), [(True, "no mode of 'free'"), (False, "'free' has not converged")])
def test_an_update_that_does_not_converge_says_so(tiny, is_local, words):
    with pytest.warns(UserWarning, match=words):
        p.fit(Unbounded(is_local), tiny, p.VariationalEM(1))


def test_svi_draws_from_a_guide_of_the_user_s_own_and_em_refuses_one_that_is_computed(tiny):
    class Own(stories.BaseMeasure):
        def guide(self, batch):
            pyro.sample("base", dist.Dirichlet(pyro.param("logs", torch.zeros(4)).exp()))
            with pyro.plate("topics", 4):
                pyro.sample("beta", p.free_dirichlet("lambda", 4, batch.n_words))
            with batch.documents():
                pyro.sample("theta", p.free_dirichlet("gamma", batch.corpus_size, 4))
            with batch.tokens():
                pyro.sample("z", p.Optimal(4))

    assert p.explain(Own(), tiny).sites.loc["base", "SVI"] == "draws and Adam"
    assert p.explain(stories.BaseMeasure(), tiny).sites.loc["base", "SVI"] == "L-BFGS given the counts"
    with pytest.raises(p.NotConjugate, match="'base'.*Use SVI"):
        p.fit(Own(), tiny, p.VariationalEM())
    assert np.isfinite(p.fit(Own(), tiny, p.SVI(1)).elbo)


def test_l_bfgs_takes_few_steps_however_unevenly_the_coordinates_curve():
    curvature = torch.logspace(0, 6, 1000, dtype=torch.float64)
    best = torch.linspace(-1, 1, 1000, dtype=torch.float64)

    def objective(x):
        return float(-(curvature * (x - best) ** 2).sum() / 2), curvature * (best - x)

    top = lbfgs.climb(objective, torch.zeros_like(best), 10, 1e-9, 3)
    np.testing.assert_allclose(top.position, best, atol=0.02)
    np.testing.assert_allclose(top.curvature[100:], curvature[100:], rtol=1e-6)


def test_anchor_words_give_each_word_its_topics_or_decline():
    corpus = p.LDA(4, 0.5).simulate(500, 20, 100, given={"beta": TOPICS}).corpus
    random = np.random.default_rng(0)
    shares = word_topics(corpus.counts, 4, random)
    topics = (shares * corpus.counts.sum(0).T.A).T
    assert oracles.match(TOPICS, topics / topics.sum(1, keepdims=True))[1].max() < 0.06
    assert word_topics(corpus.counts, 15, random) is None
    assert word_topics(corpus.counts[:5], 4, random) is None
