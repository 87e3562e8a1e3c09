from itertools import combinations

import numpy as np
import pyro
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pyro.infer import TraceEnum_ELBO

from ppl_lda import LDA, Choice, Corpus, ExactELBO
from ppl_lda.kernels import load_backend
from ppl_lda.ppl import MeanField, Parameters, isolated, read_structure
from tests.edits import Edited, OwnPhi, roundabout
from tests.oracles import ALPHA, ETA, TINY, seven_terms, z_limit

RANDOM = np.random.default_rng(0)
GAMMA, LAMBDA = RANDOM.uniform(0.5, 4, (4, 3)), RANDOM.uniform(0.5, 4, (3, 5))
PHI = RANDOM.dirichlet(np.ones(3), (4, 5))


def at(batch, gamma=GAMMA, lambda_=LAMBDA):
    return Parameters({"gamma": torch.tensor(gamma), "lambda": torch.tensor(lambda_)}, batch)


def terms(model, batch, *params):
    with at(batch, *params), torch.no_grad():
        return {name: float(term) for name, term in ExactELBO().terms(model.model, model.guide, batch).items()}


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([0.001, 0.1, 10.0]), st.booleans())
def test_the_bound_equals_the_seven_term_formula(seed, k, size, arbitrary_phi):
    random = np.random.default_rng(seed)
    counts = random.poisson(1.0, random.integers(1, 7, 2)) + np.eye(1, dtype=int)
    (d, v), corpus = counts.shape, Corpus.from_counts(counts)
    alpha, eta, gamma, lambda_ = (size * random.uniform(0.5, 3, shape) for shape in (k, v, (d, k), (k, v)))
    phi = random.dirichlet(np.ones(k), (d, v)) if arbitrary_phi and k > 1 else None
    model = LDA(k, alpha, eta) if phi is None else OwnPhi(k, alpha, eta, phi=phi)
    expected = seven_terms(counts, alpha, eta, gamma, lambda_, phi)
    assert terms(model, corpus.batch(), gamma, lambda_) == pytest.approx(expected, rel=1e-10, abs=1e-9)


@pytest.mark.parametrize(("backend", "rel"), [("torch", 1e-12), ("numba", 1e-6)])
@pytest.mark.parametrize("model", [LDA(3, ALPHA, ETA), Edited(3, ALPHA, ETA, tokens=roundabout)])
def test_the_bound_that_engines_report_is_the_same(tiny, model, backend, rel):
    mean_field = MeanField(load_backend(backend))
    with at(batch := tiny.batch()):
        structure = read_structure(model.model, model.guide, batch)
    expected = sum(seven_terms(TINY, ALPHA, ETA, GAMMA, LAMBDA).values())
    assert mean_field.local_bound(structure) + mean_field.global_bound(structure) == pytest.approx(expected, rel=rel)


def tempered_words(theta, beta, batch):
    z = pyro.sample("z", Choice(theta, batch.document))
    with pyro.poutine.scale(scale=0.5), pyro.poutine.mask(mask=batch.word > 0):
        pyro.sample("w", Choice(beta, (z + 1) % 3), obs=batch.word)
    pyro.factor("bonus", 0.7 * (z == batch.word))


def labelled(theta, beta, batch):
    with pyro.plate("labels", batch.corpus_size, subsample=batch.ids):
        pyro.sample("label", Choice(theta, torch.arange(len(batch.ids))), obs=batch.ids % 3)
    pyro.sample("anchor", Choice(beta, 1), obs=torch.tensor(2))


@pytest.mark.parametrize(
    "model",
    [
        LDA(3, ALPHA, ETA),
        OwnPhi(3, ALPHA, ETA, phi=PHI),
        type("Both", (OwnPhi,), {"model": Edited(3, ALPHA, ETA, tokens=tempered_words, after=labelled).model})(
            3, phi=PHI
        ),
    ],
)
def test_the_bound_agrees_with_stock_pyros_monte_carlo_estimate(tiny, model):
    batch, stock = tiny.batch([0, 2, 3]), TraceEnum_ELBO(max_plate_nesting=1)
    with isolated(0), at(batch):
        draws = np.array([-stock.loss(model.model, model.guide, batch) for _ in range(500)])
    assert abs(draws.mean() - sum(terms(model, batch).values())) < z_limit() * draws.std() / np.sqrt(len(draws))


def test_minibatch_losses_and_gradients_average_to_the_whole_corpus_s(tiny):
    model = LDA(3, ALPHA, ETA)

    def loss_and_gradients(rows):
        with at(batch := tiny.batch(rows)) as served:
            loss = ExactELBO().loss_and_grads(model.model, model.guide, batch)
        gamma = torch.zeros(GAMMA.shape, dtype=torch.float64).index_add(0, batch.ids, served.leaves["gamma"].grad)
        return np.r_[loss, served.leaves["lambda"].grad.ravel(), gamma.ravel()]

    for size in (1, 2):
        mean = np.mean([loss_and_gradients(rows) for rows in combinations(range(4), size)], 0)
        np.testing.assert_allclose(mean, loss_and_gradients(None), rtol=1e-10)


def test_an_ordinary_pyro_optimiser_reaches_a_fixed_point_of_coordinate_ascent(tiny):
    model, batch = LDA(3, ALPHA, ETA), tiny.batch()
    svi = pyro.infer.SVI(model.model, model.guide, pyro.optim.ClippedAdam({"lr": 0.1, "lrd": 0.995}), ExactELBO())
    with isolated(0), pyro.get_param_store().scope():
        losses = [svi.step(batch) for _ in range(400)]
        params = {name: pyro.param(name).detach().clone() for name in ("gamma", "lambda")}
    with Parameters({name: value.clone() for name, value in params.items()}, batch):
        counts = MeanField().converge(read_structure(model.model, model.guide, batch), afresh=False)
    assert losses[-1] < losses[0]
    np.testing.assert_allclose(params["lambda"], ETA + counts["beta"].numpy(), rtol=0.01)
