"""How a document's mean z, or its mix, gets into a density: in the graph, in the simulator and under stock Pyro."""

from itertools import product

import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Bernoulli, Dirichlet, Normal, StudentT
from pyro.infer import Trace_ELBO, TraceEnum_ELBO
from scipy.special import softmax

import ppl_lda as p
from ppl_lda.engines import Problem
from ppl_lda.kernels import reference
from ppl_lda.ppl import NotConjugate, isolated
from ppl_lda.updates.responses.moments import ShareMoments, expand, with_expected
from tests import oracles
from tests.responses import Responds, column, log_density, regression, simulate

CORPUS = p.Corpus.from_counts(oracles.TINY, metadata={"y": [1.0, 0.0, 0.0, 1.0]})
WEIGHTS = [2.0, -1.0, 0.5]
SHARES = torch.tensor(np.random.default_rng(0).dirichlet([1] * 3, 4))


def read(model, corpus=CORPUS, reads=1):
    problem = Problem(model, corpus)
    with problem.isolated():
        problem.hold_points()
        params = problem.start()
        for _ in range(reads):  # after a few, the model is no longer run
            with problem.reading(params, problem.batch()) as structure:
                pass
    return structure


@pytest.mark.parametrize("on", ["z", "theta"])
@pytest.mark.parametrize("reads", [1, 5])
def test_a_response_is_a_function_of_the_shares(on, reads):
    structure = read(regression("bernoulli", WEIGHTS, on), reads=reads)
    assert structure.lda and not structure.sampled and structure.shares.site == on
    expected = log_density("bernoulli", SHARES.numpy() @ WEIGHTS, CORPUS.metadata["y"])
    np.testing.assert_allclose(structure.log_response(SHARES), expected, rtol=1e-6)


def test_the_graph_prints_the_mean():
    assert "mean(z)" in repr(read(regression("normal", WEIGHTS)).graph)


def test_a_mask_and_a_scale_weigh_a_response():
    def respond(shares, y):
        with pyro.poutine.mask(mask=y > 0), pyro.poutine.scale(scale=3.0):
            pyro.sample("y", Normal(shares[:, 0], 0.5), obs=y)

    y = column(CORPUS.metadata)
    expected = 3 * (y > 0) * log_density("normal", SHARES[:, 0], y)
    np.testing.assert_allclose(read(Responds(3, respond)).log_response(SHARES), expected, rtol=1e-6)


def two_responses(shares, y, weights):
    pyro.sample("y", Bernoulli(logits=shares @ weights), obs=y)
    pyro.sample("u", StudentT(3.0, shares[:, 0], 0.2 + shares[:, 1] * weights[0]), obs=y)


def with_two_responses(n_topics):
    start = torch.linspace(2, -1, n_topics).double()
    return Responds(n_topics, two_responses, "theta", shared=lambda: [pyro.param("weights", start)])


@pytest.mark.parametrize(("model", "rank"), [(regression("poisson", [*WEIGHTS, 0, 1]), 1), (with_two_responses(5), 3)])
def test_the_expansion_has_the_hessian_s_rank_and_its_values_on_the_simplex(model, rank):
    structure = read(model)
    centre = torch.tensor(np.random.default_rng(0).dirichlet([1] * 5, 4))
    step = torch.tensor(np.random.default_rng(1).dirichlet([1] * 5, 4)) - centre
    quadratic = expand(structure, centre)
    assert quadratic.curvature.shape == (4, rank)

    along = torch.zeros(4, dtype=torch.float64, requires_grad=True)
    density = structure.log_response(centre + along[:, None] * step)
    [slope] = torch.autograd.grad(density.sum(), along, create_graph=True)
    [curvature] = torch.autograd.grad(slope.sum(), along)
    moved = centre + step
    np.testing.assert_allclose((quadratic.slope * moved).sum(1), slope.detach(), 1e-4)
    np.testing.assert_allclose((quadratic.curvature * quadratic.project(moved).square()).sum(1), curvature, 1e-3)


def test_a_normal_response_s_expectation_and_its_gradient_are_exact():
    start = torch.tensor(WEIGHTS).double()
    model = regression("normal", WEIGHTS)
    model.shared = lambda: [pyro.param("weights", start)]
    structure = read(model, p.Corpus.from_counts([[2, 1, 1]], metadata={"y": [0.7]}))
    batch = structure.batch
    weights = structure.params["weights"]
    phi = torch.tensor(np.random.default_rng(0).dirichlet([1] * 3, 3))
    by_token = phi.repeat_interleave(batch.count, 0)
    mean = by_token.mean(0, keepdim=True)
    moments = ShareMoments.of_tokens(
        reference, phi, batch.document, batch.count, mean, expand(structure, mean).direction
    )
    [ours] = with_expected(structure, moments).factors[-1].score({})

    z = torch.tensor(list(product(range(3), repeat=4)))
    exact = by_token[range(4), z].prod(1) @ Normal(weights[z].mean(1), 0.5).log_prob(torch.tensor(0.7))
    assert ours.item() == pytest.approx(exact.item(), rel=1e-6)
    np.testing.assert_allclose(*(torch.autograd.grad(own, weights)[0] for own in (ours, exact)), rtol=1e-5)


def observe(loc, y):
    pyro.sample("y", Normal(loc, 1.0), obs=y)


def written_into_another(shares, y):
    loc = torch.zeros_like(y)
    loc += shares[:, 0]
    observe(loc, y)


@pytest.mark.parametrize(
    ("respond", "message"),
    [
        (lambda shares, y: observe((shares - shares.mean(0)) @ torch.zeros(3).double(), y), "'y'.*other documents"),
        (lambda shares, y: observe(shares[:, 0].flip(0), y), "'y'.*other documents"),
        (lambda shares, y: observe(shares[:, 0] if shares.max() > 0.5 else y, y), "'z'.*Python value"),
        (lambda shares, y: observe(pyro.sample("u", Normal(shares[:, 0], 1.0)), y), "'u'.*only an observed density"),
        (lambda shares, y: observe(shares[:, 0] + pyro.sample("u", Normal(y, 1.0)), y), "'y'.*document's own 'u'"),
        (written_into_another, "'y'.*written into"),
    ],
)
def test_a_use_of_the_mean_that_no_rule_serves_is_refused_by_name(respond, message):
    with pytest.raises(NotConjugate, match=message):
        read(Responds(3, respond))


class Story(p.TopicModel):
    def __init__(self, mix=None, mean=lambda batch, z: batch.mean_of(z, 2), has_switch=False):
        self.mix = mix or (lambda: pyro.sample("theta", Dirichlet(torch.ones(2))))
        self.mean = mean
        self.has_switch = has_switch

    def model(self, batch):
        beta = pyro.sample("beta", Dirichlet(torch.ones(2, batch.n_words)).to_event(1))
        with (documents := batch.documents()):
            theta = self.mix()
        with batch.tokens():
            z = pyro.sample("z", p.Choice(theta, batch.document))
            row = z * pyro.sample("s", p.Choice(torch.ones(2) / 2)) if self.has_switch else z
            pyro.sample("w", p.Choice(beta, row), obs=batch.word)
        with documents:
            observe(self.mean(batch, z) @ pyro.param("weights", torch.ones(2)), batch.per_document(column))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Story(lambda: pyro.sample("x", Normal(torch.zeros(2), 1).to_event(1)).softmax(-1)), "'y'.*own 'x'"),
        (Story(has_switch=True), "'y'.*LDA's shape.*'s'"),
        (Story(mean=lambda batch, z: batch.mean_of(1 - z, 2)), "just as pyro.sample gave it"),
        (Story(mean=lambda batch, z: batch.mean_of(z, 3)), "3 values, but 'z' has 2"),
    ],
)
def test_other_tokens_and_other_arguments_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        p.fit(model, CORPUS)


def test_a_mix_that_more_than_responses_read_stays_at_a_point():
    def respond(theta, y):
        observe(pyro.sample("u", Normal(theta[:, 0], 1.0)), y)

    structure = read(Responds(3, respond, "theta"))
    assert "theta" in structure.sampled and not structure.responses


def test_an_argument_out_of_range_names_the_site():
    structure = read(Responds(3, lambda shares, y: pyro.sample("y", Normal(0.0, shares[:, 0]), obs=y)))
    with pytest.raises(ValueError, match="'y' has an argument outside its range"):
        structure.log_response(torch.eye(3).double()[[0, 1, 2, 0]])


def test_the_simulator_draws_a_response_from_its_tokens_topics():
    model = Responds(
        3, lambda shares, y: pyro.sample("y", Normal(shares @ torch.tensor(WEIGHTS).double(), 1e-9), obs=y)
    )
    _, values = simulate(model, 3, 5, [4, 0, 2])
    by_token = np.array(WEIGHTS)[values["z"]]
    np.testing.assert_allclose(values["y"], [by_token[:4].mean(), 0, by_token[4:].mean()], atol=1e-6)


def test_stock_pyro_s_drawn_elbo_has_the_response_s_expectation():
    corpus = p.Corpus.from_counts([[2, 1]], metadata={"y": [0.7]})
    model = regression("normal", [2.0, -1.0], alpha=2.0, eta=2.0)
    batch = corpus.batch()
    with isolated(0):
        bounds = [-Trace_ELBO().loss(model.model, model.guide, batch) for _ in range(150)]
    gamma, lambda_ = (pyro.param(name).detach().double().numpy() for name in ("gamma", "lambda"))
    phi = softmax(oracles.expected_log(gamma) + oracles.expected_log(lambda_).T[[0, 0, 1]], 1)
    z = np.array(list(product(range(2), repeat=3)))
    response = phi[range(3), z].prod(1) @ log_density("normal", np.array([2.0, -1.0])[z].mean(1), 0.7)
    exact = sum(oracles.seven_terms(corpus.counts.toarray(), 2.0, 2.0, gamma, lambda_).values()) + response
    assert abs(oracles.mean_z_scores(np.subtract(bounds, exact))) < oracles.z_limit()


@pytest.mark.parametrize(
    ("elbo", "distinct", "message"),
    [
        (TraceEnum_ELBO(max_plate_nesting=1), False, "cannot enumerate a site whose mean is read"),
        (Trace_ELBO(), True, "a draw for each token"),
        (p.ExactELBO(), True, "'y'.*the mean of 'z'"),
    ],
)
def test_what_would_be_wrong_in_one_s_own_loop_is_refused(elbo, distinct, message):
    model = regression("normal", WEIGHTS)
    with isolated(0), pytest.raises(ValueError, match=message):
        elbo.loss(model.model, model.guide, CORPUS.batch(distinct=distinct))
