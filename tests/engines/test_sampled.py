"""The sampled route: its bound and gradients against plain Torch and Pyro, and guides that are Torch modules."""

import copy

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from scipy.special import logsumexp

from ppl_lda import (
    CTM,
    CVB0,
    LDA,
    SVI,
    Corpus,
    ExactELBO,
    Gibbs,
    MixtureOfUnigrams,
    NotConjugate,
    Optimal,
    VariationalEM,
    explain,
    fit,
    free_dirichlet,
    load,
)
from ppl_lda.graph import exact
from ppl_lda.kernels import load_backend
from ppl_lda.ppl import MeanField, Parameters, isolated, read_structure
from tests import oracles
from tests.edits import Edited, story
from tests.oracles import ALPHA, ETA, TINY

TOPICS = np.kron(np.eye(3), np.ones(4)) / 4
MASK = torch.tensor([1.0, 1.0, 0.0])


def normalised(table):
    return table / table.sum(-1, keepdim=True)


# Each edit, its site, and its log likelihood of the counts in NumPy.
EDITS = {
    "tempered topics": (
        {"tokens": lambda theta, beta, batch: story(theta, normalised(beta**2), batch)},
        "beta",
        lambda theta, beta: (theta, beta**2 / (beta**2).sum(-1, keepdims=True), 0),
    ),
    "masked theta": (
        {"tokens": lambda theta, beta, batch: story(normalised(theta * MASK), beta, batch)},
        "theta",
        lambda theta, beta: (theta * [1, 1, 0] / theta[..., :2].sum(-1, keepdims=True), beta, 0),
    ),
    "extra factor": (
        {"after": lambda theta, beta, batch: pyro.factor("sparse", 3 * beta.square().sum())},
        "beta",
        lambda theta, beta: (theta, beta, 3 * (beta**2).sum((-2, -1))),
    ),
}


def elbo_draws(model, corpus, params, n):
    with isolated(0), Parameters(dict(params), batch := corpus.batch()):
        return np.array([-ExactELBO().loss(model.model, model.guide, batch) for _ in range(n)])


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.quick_cases(1)
def test_an_edit_out_of_conjugacy_has_the_right_bound(tiny, name):
    edit, site, in_numpy = EDITS[name]
    random, n = np.random.default_rng(0), 100_000
    guide = {"theta": random.uniform(0.5, 4, (4, 3)), "beta": random.uniform(0.5, 4, (3, 5))}
    ours = elbo_draws(
        Edited(3, ALPHA, ETA, **edit),
        tiny,
        {"gamma": torch.tensor(guide["theta"]), "lambda": torch.tensor(guide["beta"])},
        600,
    )

    # The edited site is drawn, the other is read as E[log x], and phi is at its optimum for each draw.
    gammas = {key: random.gamma(a, size=(n, *a.shape)) for key, a in guide.items()}
    *tables, extra = in_numpy(*(g / g.sum(-1, keepdims=True) for g in gammas.values()))
    with np.errstate(divide="ignore"):
        log_theta, log_beta = (
            np.log(x) if key == site else oracles.expected_log(guide[key]) for key, x in zip(guide, tables, strict=True)
        )
    terms = oracles.seven_terms(TINY, ALPHA, ETA, guide["theta"], guide["beta"])
    priors = sum(term for key, term in terms.items() if "theta" in key or "beta" in key)
    theirs = priors + extra + (TINY * logsumexp(log_theta[..., None] + log_beta[..., None, :, :], -2)).sum((-2, -1))
    assert abs(ours.mean() - theirs.mean()) < oracles.z_limit() * np.sqrt(ours.var() / len(ours) + theirs.var() / n)


@pytest.mark.parametrize("name", EDITS)
def test_every_engine_but_cvb0_takes_such_an_edit(tiny, name):
    model, site = Edited(3, **EDITS[name][0]), EDITS[name][1]
    assert fit(model, tiny, SVI(1)).route == "sampled" and not explain(model, tiny).sites["conjugate"][site]
    assert np.isfinite(fit(model, tiny, Gibbs(4)).history["log_joint"]).all()
    assert np.isfinite(fit(model, tiny, VariationalEM(2)).elbo)
    with pytest.raises(NotConjugate, match=f"site '{site}'.*Use SVI"):
        fit(model, tiny, CVB0())


def test_tempered_topics_are_fitted_as_the_model_says():
    model = Edited(3, 0.3, 1.0, **EDITS["tempered topics"][0])
    topics = np.kron(np.eye(3), [4, 2, 1, 1]) + 0.1
    corpus, truth = model.simulate(200, 12, 60, given={"beta": topics / topics.sum(1, keepdims=True)})
    result = fit(model, corpus, SVI(30))
    assert oracles.match(truth["beta"], result.topic_word)[1].max() < 0.15
    assert result.perplexity(corpus) == pytest.approx(fit(LDA(3, 0.3, 1.0), corpus).perplexity(corpus), rel=0.03)


@pytest.mark.parametrize("backend", ["torch", "numba"])
@pytest.mark.parametrize("model", [CTM(3, 0.5), *(Edited(3, ALPHA, ETA, **edit[0]) for edit in EDITS.values())])
def test_the_fused_token_work_has_the_gradients_of_plain_autograd(tiny, model, backend):
    with isolated(0), Parameters({}, batch := tiny.batch()):
        structure, mean_field = read_structure(model.model, model.guide, batch), MeanField(load_backend(backend))
        names = structure.free_params
        ours = mean_field.local_objective(structure, {}, names) + mean_field.global_objective(structure, names)
        plain = sum(term for terms in exact.bound_terms(structure) for term in terms.values())
    leaves = [structure.params[name] for name in names]
    assert structure.fused and structure.route == "sampled"
    for found, expected in zip(
        *(torch.autograd.grad(x, leaves, retain_graph=True) for x in (ours, plain)), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


class Hierarchical(LDA):
    """alpha is drawn, and theta and beta stay conjugate given it."""

    def priors(self, batch):
        return pyro.sample("scale", dist.LogNormal(0.0, 2.0)).expand(3), super().priors(batch)[1]

    def guide(self, batch):
        spread = pyro.param("spread", torch.tensor(0.1), dist.constraints.positive)
        pyro.sample("scale", dist.LogNormal(pyro.param("centre", torch.tensor(0.0)), spread))
        super().guide(batch)


def test_a_drawn_hyperparameter_is_learned_beside_natural_gradients():
    corpus = Corpus.from_counts(oracles.planted_corpus(TOPICS, [100] * 400, 0.3))
    result = fit(Hierarchical(3, 1.0, 0.1), corpus, SVI(20))
    assert result.route == "sampled" and oracles.match(TOPICS, result.topic_word)[1].max() < 0.03
    assert np.exp(result.params["centre"]) == pytest.approx(
        fit(LDA(3, 1.0, 0.1, "symmetric"), corpus).alpha[0], rel=0.15
    )


class Amortised(LDA):
    def __init__(self):
        super().__init__(3, 0.3, 0.1)
        with isolated(0):
            layers = torch.nn.Linear(12, 20), torch.nn.BatchNorm1d(20), torch.nn.Dropout(0.1), torch.nn.Linear(20, 3)
        self.encoder = torch.nn.Sequential(*layers)

    def guide(self, batch):
        gamma = pyro.module("encoder", self.encoder)(batch.dense_counts().log1p()).exp().double()
        with pyro.plate("topics", 3):
            pyro.sample("beta", free_dirichlet("lambda", 3, 12))
        with batch.documents():
            pyro.sample("theta", dist.Dirichlet(gamma))
        with batch.tokens():
            pyro.sample("z", Optimal(3))


def test_a_torch_module_trains_saves_and_loads_and_is_itself_left_alone(tmp_path):
    corpus, truth = LDA(3, 0.3).simulate(300, 12, 50, given={"beta": TOPICS})
    model = Amortised()
    before = copy.deepcopy(model.encoder.state_dict())
    result = fit(model, corpus, SVI(30))
    order, distances = oracles.match(TOPICS, result.topic_word)
    assert result.route == "sampled" and distances.max() < 0.05
    assert np.abs(result.doc_topic[:, order] - truth["theta"]).mean() < 0.08
    torch.testing.assert_close(model.encoder.state_dict(), before)
    assert model.encoder.training and all(w.grad is None and not vars(w) for w in model.encoder.parameters())

    result.save(tmp_path / "model.lda")
    loaded = load(tmp_path / "model.lda", model=Amortised())
    np.testing.assert_allclose(loaded.transform(corpus[:1]), result.doc_topic[:1], rtol=1e-5)
    assert not pyro.get_param_store().keys()


class OwnCategorical(MixtureOfUnigrams):
    """A guide that has a parameter for each document's z."""

    def guide(self, batch):
        with pyro.plate("topics", 3):
            pyro.sample("beta", free_dirichlet("lambda", 3, 12))
        pyro.sample("theta", free_dirichlet("gamma", 3))
        with batch.documents():
            logits = pyro.param("logits", lambda: torch.zeros(batch.corpus_size, 3), event_dim=1)
            pyro.sample("z", dist.Categorical(logits=logits))


def test_a_guide_s_own_categorical_climbs_to_the_optimal_one():
    corpus = MixtureOfUnigrams(3).simulate(60, 12, 4, given={"beta": TOPICS, "theta": np.ones(3) / 3}).corpus
    own, optimal = (fit(kind(3), corpus, SVI(5)) for kind in (OwnCategorical, MixtureOfUnigrams))
    assert own.elbo == pytest.approx(optimal.elbo, rel=0.01)
    assert own.perplexity(corpus) == pytest.approx(optimal.perplexity(corpus), rel=0.02)
