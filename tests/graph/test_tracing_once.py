"""A bound graph gives what running the model gives, and a model that branches on its batch is run on each."""

import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Bernoulli, Normal, Poisson

import ppl_lda as p
from ppl_lda.graph import reader
from tests.edits import Edited, story
from tests.spellings import Spelled

METADATA = {
    "group": [0, 1, 1] * 7,
    "author": ["a", "b; c", "c"] * 7,
    "label": ["u", "v", "u; v"] * 7,
    "rating": np.arange(21) % 5,
}
LENGTHS = [0, 1, *range(4, 23)]
CORPUS = p.LDA(3, 0.3).simulate(21, 3, LENGTHS, metadata=METADATA).corpus
ENGINE = p.SVI(2, batch_size=6, tol=0, init="random")
SHIPPED = [
    p.LDA(2, learn_alpha=True),
    p.SeededLDA(2, [["1"]]),
    p.LabeledLDA(),
    p.AuthorTopic(2),
    p.MixtureOfUnigrams(2),
    p.DMR(2, "rating"),
    p.CTM(2),
    p.SupervisedLDA(2),
    p.ProdLDA(2, hidden=3),
    p.KeyATM(2, [["1"]]),
    p.Pachinko(2, 2, learn_alpha=True),
]


def assert_same_as_tracing_every_batch(model, monkeypatch, engine=ENGINE):
    bound = p.fit(model, CORPUS, engine)
    monkeypatch.setattr(reader, "_TRACES_BEFORE_A_GRAPH", np.inf)
    traced = p.fit(model, CORPUS, engine)
    np.testing.assert_equal(bound.params, traced.params)
    assert bound.elbo == traced.elbo


@pytest.mark.parametrize("model", SHIPPED, ids=lambda model: type(model).__name__)
def test_a_shipped_model_has_one_graph_which_gives_the_same_fit(model, monkeypatch):
    monkeypatch.setattr("ppl_lda.engines.svi._LOCAL_STEPS", 3)
    assert p.explain(model, CORPUS).graph.branch is None
    assert_same_as_tracing_every_batch(model, monkeypatch, p.SVI(1, batch_size=6, init="random"))


@pytest.mark.parametrize("seed", range(4))
def test_so_has_a_random_structure(seed, monkeypatch):
    assert_same_as_tracing_every_batch(Spelled(seed, "vindex"), monkeypatch)


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize(
    "engine", [lambda n: p.SVI(n, 6, tol=0), lambda n: p.VariationalEM(n, tol=0), p.Gibbs, lambda n: p.CVB0(n, 0)]
)
def test_the_model_runs_no_more_often_in_a_longer_fit(engine, backend):
    short, long = Spelled(1, "brackets"), Spelled(1, "brackets")
    p.fit(short, CORPUS[:8], engine(3), backend=backend)
    p.fit(long, CORPUS[:8], engine(9), backend=backend)
    assert short.runs == long.runs


def scaled_by(function):
    return Edited(2, priors=lambda alpha, eta, batch: (alpha * function(batch), eta))


def written_in_place(batch):
    totals = torch.ones(len(batch.ids), 1, dtype=torch.int64)
    totals[:, 0].index_add_(0, batch.document, batch.count)
    return totals


def with_coin(theta, beta, batch):
    s = pyro.sample("s", Bernoulli(0.3))
    z = pyro.sample("z", p.Choice(theta, batch.document))
    pyro.sample("w", p.Choice(beta, torch.where(s == 1, 0, z)), obs=batch.word)
    pyro.sample("repeats", Poisson(1.0 + z), obs=batch.word.float())


@pytest.mark.parametrize(
    ("model", "branch"),
    [
        (scaled_by(lambda batch: 2 if batch.count.max() > 12 else 1), "Python value"),
        (scaled_by(lambda batch: 2 if 20 in batch.ids else 1), "Python value"),
        (scaled_by(lambda batch: 1 + batch.pairs.lengths.sum().item()), "Python value"),
        (scaled_by(lambda batch: torch.tensor(batch.ids.numpy() + 1)[:, None]), "Python value"),
        (scaled_by(lambda batch: torch.tensor(1 + batch.metadata[["rating"]].to_numpy())), "batch.metadata"),
        (scaled_by(lambda batch: 2 if len(batch.word) > 14 else 1), "size"),
        (scaled_by(lambda batch: 1 + len(batch.ids[batch.ids > 15])), "follows the data"),
        (scaled_by(lambda batch: 2 if len(batch.ids) > 5 else 1), None),
        (scaled_by(lambda batch: 2 if batch.scale > 4 else 1), None),
        (scaled_by(lambda batch: 1 + batch.pairs.lengths[:, None]), None),
        (scaled_by(written_in_place), None),
        (Edited(2, tokens=with_coin), None),
    ],
)
def test_a_model_that_looks_at_its_batch_is_fitted_as_it_says(model, branch, monkeypatch):
    found = p.explain(model, CORPUS)
    assert found.graph.branch is None if branch is None else branch in repr(found)
    assert_same_as_tracing_every_batch(model, monkeypatch)


def test_a_value_that_a_distribution_rejects_is_reported_from_any_batch():
    def tokens(theta, beta, batch):
        story(theta, beta, batch)
        pyro.sample("flag", Bernoulli(0.5), obs=2.0 * (batch.ids[batch.document] == 20))

    with pytest.raises(ValueError, match="within the support"):
        p.fit(Edited(2, tokens=tokens), CORPUS, ENGINE)


def test_an_attribute_that_a_callback_replaces_takes_effect():
    model = Edited(2, 0.5, 0.5, priors=lambda alpha, eta, batch: (alpha, eta * model.warmth))
    model.warmth = 1

    def warm(run):
        model.warmth += 1

    assert p.fit(model, CORPUS, ENGINE, callback=warm).eta.tolist() == [1.5] * 3


def test_so_does_anything_else_that_a_callback_changes():
    state = {"warmth": 1}
    model = Edited(2, 0.5, 0.5, priors=lambda alpha, eta, batch: (alpha, eta * state["warmth"]))
    result = p.fit(model, CORPUS, ENGINE, callback=lambda run: state.update(warmth=state["warmth"] + 1))
    assert result.eta.tolist() == [1.5] * 3


def stamped(stamp):
    def tokens(theta, beta, batch):
        z = pyro.sample("z", p.Choice(theta, batch.document))
        pyro.sample("w", p.Choice(beta, z), obs=batch.word)
        time = batch.per_document(lambda table: table["rating"].to_numpy() // 3 + 1.0)[batch.document]
        pyro.sample("time", Normal(pyro.param("when", torch.tensor([0.0, 2.0]))[z], 1), obs=stamp(time, batch))

    return Edited(2, tokens=tokens)


@pytest.mark.parametrize(
    ("stamp", "is_hoisted"),
    [
        (lambda time, batch: time, True),
        (lambda time, batch: time.log(), True),
        (lambda time, batch: time - time.mean(), False),
        (lambda time, batch: time.roll(1), False),
        (lambda time, batch: time + batch.word, False),
    ],
)
def test_a_density_is_computed_once_for_a_document_if_that_changes_nothing(stamp, is_hoisted, monkeypatch):
    model = stamped(stamp)
    assert bool(p.explain(model, CORPUS).graph.by_document) == is_hoisted
    bound = p.fit(model, CORPUS, ENGINE)
    monkeypatch.setattr(reader, "_TRACES_BEFORE_A_GRAPH", np.inf)
    np.testing.assert_allclose(bound.params["when"], p.fit(model, CORPUS, ENGINE).params["when"], atol=1e-3)
