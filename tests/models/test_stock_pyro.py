"""Pyro's own tools on every shipped model, against exact answers."""

import numpy as np
import pyro
import pytest
import torch
from pyro.infer import Predictive, TraceEnum_ELBO, config_enumerate
from pyro.infer.autoguide import AutoNormal
from pyro.infer.mcmc.util import initialize_model
from scipy.special import logsumexp

import ppl_lda as p
from ppl_lda.ppl import isolated
from tests import oracles
from tests.brute_force import enumerate_model
from tests.structures import METADATA

CORPUS = p.Corpus.from_counts([[2, 0, 0], [0, 1, 1]], ["red", "green", "blue"], METADATA | {"rating": [1.0, 3.0]})
PRIORS = {"alpha": 1.5, "eta": 1.2}
CONJUGATE = {
    "lda": p.LDA(2, **PRIORS),
    "seeded": p.SeededLDA(2, [["red"]], **PRIORS),
    "labeled": p.LabeledLDA(**PRIORS),
    "author-topic": p.AuthorTopic(2, **PRIORS),
    "unigrams": p.MixtureOfUnigrams(2, **PRIORS),
    "keyatm": p.KeyATM(2, [["red", "gr*"]], 1.3, **PRIORS),
    "pachinko": p.Pachinko(2, 2, [[1.5, 2.5], [2.0, 1.2]], 1.2, group_alpha=1.4),
}
MODELS = CONJUGATE | {
    "dmr": p.DMR(2, "age", **PRIORS),
    "ctm": p.CTM(2, 1.2),
    "supervised": p.SupervisedLDA(2, **PRIORS),
    "prodlda": p.ProdLDA(2, hidden=3),
    "topics-over-time": p.TopicsOverTime(2, "age", **PRIORS),
}
DISCRETE = ["z", "x", "s", "g"]


def summed_over_assignments(model, batch, values):
    """log p(words, values), by running the model on every assignment of its discrete sites."""
    given = pyro.poutine.condition(model.model, values)
    nodes = pyro.poutine.trace(given).get_trace(batch).nodes
    sites = [site for site in nodes.values() if site["type"] == "sample" and not site["is_observed"]]
    sites = [site for site in sites if getattr(site["fn"], "has_enumerate_support", False)]
    sizes = [site["fn"].n_values for site in sites for _ in site["value"]]
    logs = []
    for digits in np.ndindex(*sizes):
        parts = torch.tensor(digits).split([len(site["value"]) for site in sites]) if sites else ()
        assigned = pyro.poutine.condition(given, {site["name"]: x for site, x in zip(sites, parts, strict=True)})
        logs.append(pyro.poutine.trace(assigned).get_trace(batch).log_prob_sum().item())
    return logsumexp(logs)


@pytest.mark.parametrize("name", MODELS)
def test_nuts_climbs_the_true_density(name):
    model, batch = MODELS[name].prepared(CORPUS), CORPUS.batch()
    with isolated(0):
        point, potential, transforms, _ = initialize_model(model.model, (batch,))
        point = {site: x.detach().requires_grad_() for site, x in point.items()}
        values = {site: transforms[site].inv(x) for site, x in point.items()}
        jacobian = sum(transforms[site].inv.log_abs_det_jacobian(point[site], values[site]).sum() for site in point)
        energy = potential(point)
        assert -energy.item() == pytest.approx(
            summed_over_assignments(model, batch, values) + jacobian.item(), rel=1e-5
        )
        assert all(slope.isfinite().all() for slope in torch.autograd.grad(energy, list(point.values())))


def test_a_masked_dirichlet_s_density_integrates_to_one_in_nuts_s_coordinates():
    dirichlet = p.MaskedDirichlet(torch.tensor([2.0, 1.5, 3.0]).double(), torch.tensor([False, True, True]))
    transform, axis = torch.distributions.biject_to(dirichlet.support), torch.linspace(-12, 12, 241).double()
    grid = torch.cartesian_prod(axis, axis)
    density = (dirichlet.log_prob(transform(grid)) + transform.log_abs_det_jacobian(grid, transform(grid))).exp()
    assert density.sum() * 0.01 == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.quick_cases(3)
def test_trace_enum_elbo_with_the_model_s_guide_estimates_the_exact_bound(name):
    model, batch, n = MODELS[name].prepared(CORPUS), CORPUS.batch(), 100
    with isolated(0):
        losses = p.ExactELBO(), TraceEnum_ELBO(max_plate_nesting=1, strict_enumeration_warning=False)
        exact, stock = (np.array([own.loss(model.model, model.guide, batch) for _ in range(n)]) for own in losses)
    assert abs(stock.mean() - exact.mean()) < oracles.z_limit(len(MODELS)) * np.sqrt((stock.var() + exact.var()) / n)


@pytest.mark.parametrize("name", CONJUGATE)
@pytest.mark.quick_cases(2)
def test_an_autoguide_climbs_to_just_below_the_evidence(name):
    model, batch = config_enumerate(CONJUGATE[name].prepared(CORPUS).model), CORPUS.batch()
    guide, elbo = (
        AutoNormal(pyro.poutine.block(model, hide=DISCRETE), init_scale=0.8),
        TraceEnum_ELBO(max_plate_nesting=1),
    )
    with isolated(0):
        svi = pyro.infer.SVI(model, guide, pyro.optim.Adam({"lr": 0.03}), elbo)
        bounds = -np.array([svi.step(batch) for _ in range(250)][100:])
    gap = enumerate_model(CONJUGATE[name], CORPUS).evidence - bounds.mean()
    assert -oracles.z_limit(len(CONJUGATE)) * bounds.std() / np.sqrt(len(bounds)) < gap < 1


@pytest.mark.parametrize("name", CONJUGATE)
def test_predictive_gives_the_words_as_often_as_their_evidence(name):
    model, batch, n = pyro.poutine.uncondition(CONJUGATE[name].prepared(CORPUS).model), CORPUS.batch(), 600
    with isolated(0):
        drawn = Predictive(model, num_samples=n, return_sites=["w", "s", "keyword"])(batch)
    words = (drawn["w"].where(drawn["s"] == 0, drawn["keyword"]) if "keyword" in drawn else drawn["w"]).view(n, -1)
    chance = np.exp(enumerate_model(CONJUGATE[name], CORPUS).evidence)
    assert oracles.binomial_p_value((words == batch.word).all(1).sum(), n, chance) > oracles.FALSE_ALARM


@pytest.mark.parametrize("name", sorted(MODELS.keys() - CONJUGATE.keys()))
def test_predictive_draws_a_word_for_each_token(name):
    with isolated(0):
        model = pyro.poutine.uncondition(MODELS[name].prepared(CORPUS).model)
        words = Predictive(model, num_samples=20, return_sites=["w"])(CORPUS.batch())["w"].view(20, 4)
    assert (words[:, 0] != words[:, 1]).any()
