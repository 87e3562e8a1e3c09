"""However a model is spelled, it has one graph, and the fit that enumeration says it should."""

from functools import cache
from itertools import product

import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Categorical, Dirichlet
from scipy.special import gammaln, logsumexp, softmax

import ppl_lda as p
from tests import oracles
from tests.spellings import CORPUS, READS, TABLES, Spelled

LARGER = p.LDA(2).simulate(12, 3, 6, metadata={"group": [0, 1, 1] * 4}).corpus


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.quick_cases(4)
def test_every_spelling_gives_the_same_graph(seed):
    graphs = [p.explain(Spelled(seed, *spelling), LARGER).graph for spelling in product(READS, TABLES)]
    assert len({repr(graph) for graph in graphs}) == len(set(graphs)) == 1
    assert not any(graph.branch for graph in graphs)
    assert graphs[0] != p.explain(Spelled(seed + 100), LARGER).graph


@cache
def log_joints(seed):
    """Of every assignment, from the Dirichlet-multinomial formula."""
    sites, (document, word) = Spelled(seed).sites, oracles.tokens_of(CORPUS.counts.toarray())
    latents, found = list(sites)[:-1], []
    for digits in product(range(2), repeat=3 * len(latents)):
        values = dict(zip(latents, np.reshape(digits, (-1, 3)), strict=True))
        values |= {"word": word, "group": CORPUS.metadata["group"].to_numpy()[document]}
        total = 0
        for name, (kind, parents, prior) in sites.items():
            prior, cells = prior.numpy(), tuple(values[key] for key in (*parents, name))
            if kind == "constant":
                total += np.log(prior / prior.sum(-1, keepdims=True))[cells].sum()
                continue
            counts = np.zeros((2, *prior.shape))
            np.add.at(counts, (document * (kind == "own"), *cells), 1)
            total += (gammaln(prior + counts) - gammaln(prior)).sum()
            total -= (gammaln((prior + counts).sum(-1)) - gammaln(prior.sum(-1))).sum()
        found.append(total)
    return np.array(found)


@pytest.mark.parametrize("tables", TABLES)
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.quick_cases(6)
def test_tables_with_several_axes_are_fitted_by_every_engine(seed, tables, tmp_path):
    model, exact = Spelled(seed, list(READS)[seed % len(READS)], tables), log_joints(seed)
    sampled = p.fit(model, CORPUS, p.Gibbs(30, burn_in=29, chains=1000, keep_assignments=True))
    digits = [sampled.draws.get(f"assignments/{name}", sampled.assignments)[:, 0] for name in list(model.sites)[:-1]]
    drawn = np.ravel_multi_index(np.hstack(digits).T, [2] * 3 * len(digits))
    assert oracles.frequency_p_value(drawn, softmax(exact)) > oracles.FALSE_ALARM
    np.testing.assert_allclose(sampled.draws["log_joint"][:, 0], exact[drawn], rtol=1e-9)
    for engine in (p.SVI(2), p.VariationalEM(2), p.CVB0(5)):
        result = p.fit(model, CORPUS, engine)
        assert exact.max() - 2 < result.elbo <= logsumexp(exact) + 1e-5
    result.save(tmp_path / "m.lda")
    mixes = p.load(tmp_path / "m.lda", model).transform(LARGER)
    np.testing.assert_allclose(mixes[::-1], result.transform(LARGER[::-1]), atol=1e-5)
    assert mixes.shape == (12, 2) and np.isfinite(result.perplexity(LARGER))
    assert model.simulate(12, 3, 6, metadata=LARGER.metadata).corpus.n_tokens == 72


class Textbook(p.TopicModel):
    """Other texts call the topics phi, and swapping LDA's two names must do no harm either."""

    def __init__(self, topics="phi", mixes="pi", own_plates=False):
        self.names, self.own_plates = (topics, mixes), own_plates

    def model(self, batch):
        with pyro.plate("k", 3):
            phi = pyro.sample(self.names[0], Dirichlet(torch.full([batch.n_words], 0.25)))
        with pyro.plate("d", batch.corpus_size, subsample=batch.ids):
            pi = pyro.sample(self.names[1], Dirichlet(torch.full([3], 0.5)))
        with pyro.plate("n", len(batch.word)) if self.own_plates else batch.tokens():
            topic = pyro.sample("topic", Categorical(probs=pi[batch.document]))
            pyro.sample("word", Categorical(phi[topic]), obs=batch.word)


@pytest.mark.parametrize("engine", [p.SVI(3, 4, tol=0), p.VariationalEM(3), p.Gibbs(20), p.CVB0(5)], ids=repr)
@pytest.mark.parametrize("model", [Textbook(), Textbook("theta", "beta"), Textbook(own_plates=True)])
def test_a_textbook_lda_gets_lda_s_fit_to_the_last_digit(model, engine):
    found, expected = (p.fit(own, LARGER, engine) for own in (model, p.LDA(3, 0.5, 0.25)))
    assert found.route == "fused"
    for name in ("topic_word", "doc_topic", "lambda_", "gamma", "alpha", "eta", "elbo"):
        np.testing.assert_equal(getattr(found, name), getattr(expected, name))
    np.testing.assert_equal(found.transform(LARGER[3:7]), expected.transform(LARGER[3:7]))
    assert found.perplexity(LARGER) == expected.perplexity(LARGER)


def test_the_rows_of_a_table_are_never_gathered():
    corpus = p.Corpus.from_counts(np.ones((2, 200_000)), metadata={"group": [0, 1]})

    class Wide(p.TopicModel):
        def model(self, batch):
            beta = pyro.sample("beta", Dirichlet(torch.ones(2, 3, batch.n_words)).to_event(2))
            with batch.tokens():
                z = pyro.sample("z", Categorical(torch.ones(3)))
                pyro.sample("w", Categorical(beta[batch.document, z]), obs=batch.word)  # 960 GB, if carried out

    assert p.explain(Wide(), corpus).engines == ["SVI", "VariationalEM", "Gibbs", "CVB0"]


def test_a_graph_prints_as_its_story():
    assert repr(p.explain(p.LDA(3, 0.5, 0.25), LARGER).graph).splitlines() == [
        "table beta[3, 3] ~ Dirichlet(0.25)",
        "table theta[documents, 3] ~ Dirichlet(0.5)",
        "token z in 3 ~ theta[document]",
        "token w = word ~ beta[z]",
    ]
