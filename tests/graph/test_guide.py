"""The derived guide."""

import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Dirichlet, Gamma, LogNormal

import ppl_lda as p
from ppl_lda.ppl import Parameters, isolated
from tests import oracles
from tests.edits import Edited
from tests.oracles import ALPHA, ETA

TOPICS = np.kron(np.eye(3), np.ones(4)) / 4


@pytest.mark.parametrize("rows", [None, [0, 3]])
def test_it_equals_lda_s_hand_written_gamma_phi_and_lambda(tiny, rows):
    model, batch, traces, params = p.LDA(3, ALPHA, ETA), tiny.batch(rows), [], [{}, {}]
    for guide, own in zip((p.LDA.guide, p.TopicModel.guide), params, strict=True):
        with isolated(0), Parameters(own, batch):
            traces.append(pyro.poutine.trace(guide).get_trace(model, batch).nodes)
    written, derived = traces
    torch.testing.assert_close(params[0], params[1], rtol=0, atol=0)
    for site, parameter in (("beta", "concentration"), ("theta", "concentration"), ("z", "probs")):
        torch.testing.assert_close(getattr(derived[site]["fn"], parameter), getattr(written[site]["fn"], parameter))
        assert derived[site]["cond_indep_stack"] == written[site]["cond_indep_stack"]
        torch.testing.assert_close(derived[site]["scale"], written[site]["scale"])
    assert derived["z"]["infer"] == written["z"]["infer"] and not pyro.get_param_store().keys()


class Hyperprior(p.LDA):
    def priors(self, batch):
        return pyro.sample("strength", Gamma(1.0, 1.0)).expand(3), super().priors(batch)[1]


def test_a_subclass_that_adds_a_site_needs_no_guide():
    corpus = p.Corpus.from_counts(oracles.planted_corpus(TOPICS, [100] * 200, 0.3))
    result = p.fit(Hyperprior(3, 1.0, 0.1), corpus, p.SVI(15))
    expected = p.fit(p.LDA(3, 1.0, 0.1, "symmetric"), corpus).alpha[0]
    assert np.exp(result.params["strength_loc"]) == pytest.approx(expected, rel=0.15)


def test_a_document_s_constrained_site_gets_its_exact_posterior():
    def after(theta, beta, batch):
        with pyro.plate("again", batch.corpus_size, subsample=batch.ids):
            x = pyro.sample("x", LogNormal(0.0, 1.0))
            pyro.sample("y", LogNormal(x.log(), 1.0), obs=batch.per_document(lambda metadata: metadata["y"]))

    y = np.exp(np.linspace(-2, 2, 60))
    corpus = p.LDA(2).simulate(60, 5, 3, metadata={"y": y}).corpus
    result = p.fit(Edited(2, after=after), corpus, p.SVI(1))
    for found, expected in (
        (result.params["x_loc"], np.log(y) / 2),
        (np.log(result.params["x_scale"]), -np.log(2) / 2),
    ):
        assert abs(oracles.mean_z_scores(found - expected)) < oracles.z_limit(2) and (found - expected).std() < 0.25


def test_a_masked_site_that_is_drawn_keeps_its_mask(monkeypatch):
    monkeypatch.setattr("ppl_lda.engines.svi._LOCAL_STEPS", 3)

    class Tempered(p.TopicModel):
        def model(self, batch):
            beta = pyro.sample("beta", Dirichlet(torch.ones(3, batch.n_words)).to_event(1))
            with batch.documents():
                theta = pyro.sample(
                    "theta", p.MaskedDirichlet(torch.ones(3), torch.arange(3) != batch.ids[:, None] % 3)
                )
            with batch.tokens():
                z = pyro.sample("z", p.Choice(0.9 * theta + 0.1 / 3, batch.document))
                pyro.sample("w", p.Choice(beta, z), obs=batch.word)

    result = p.fit(Tempered(), p.LDA(3).simulate(6, 5, 8).corpus, p.SVI(1, batch_size=3))
    assert ((result.doc_topic == 0) == np.tile(np.eye(3), (2, 1))).all()
