"""Things that a Pyro user writes without thinking twice."""

from contextlib import ExitStack

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro import poutine

import ppl_lda as p

CORPUS = p.LDA(3, 0.3).simulate(12, 5, 8).corpus
ENGINE = p.SVI(2, batch_size=4, tol=0, init="random")
LOGITS = torch.arange(15.0).view(3, 5).sin()


class Story(p.TopicModel):
    """LDA, with its parts open to change."""

    def __init__(self, topics=None, word=None, plate=None, alpha=None, mixes="theta"):
        self.topics = topics or (lambda: pyro.sample("beta", dist.Dirichlet(torch.ones(3, 5)).to_event(1)))
        self.word = word or (lambda beta, z: dist.Categorical(beta[z]))
        self.plate = plate or (lambda batch: [batch.tokens()])
        self.prior = alpha or (lambda: torch.ones(3))
        self.mixes = mixes

    def model(self, batch):
        beta, alpha = self.topics(), self.prior()
        with batch.documents():
            theta = pyro.sample(self.mixes, dist.Dirichlet(alpha))
        with ExitStack() as stack:
            for context in self.plate(batch):
                stack.enter_context(context)
            z = pyro.sample("z", dist.Categorical(theta[batch.document]))
            pyro.sample("w", self.word(beta, z), obs=batch.word)


def elbo(model):
    return p.fit(model, CORPUS, ENGINE).elbo


@pytest.mark.parametrize("through", [lambda rows: rows, lambda rows: rows[..., :]])
def test_rows_that_are_edited_in_place_keep_the_edit(through):
    def edited(beta, z):
        rows = beta[z]
        through(rows).add_(torch.arange(5.0))
        return dist.Categorical(logits=rows)

    class Read(Story):
        def topic_word(self, means):
            return LOGITS.softmax(1)

    expected = elbo(Read(lambda: LOGITS + torch.arange(5.0), lambda beta, z: dist.Categorical(logits=beta[z])))
    assert elbo(Read(lambda: LOGITS, edited)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("scale", [lambda batch: 1.0, lambda batch: batch.scale, lambda batch: batch.weight])
def test_a_plate_of_one_s_own_over_the_tokens_is_scaled_once(scale):
    own = Story(plate=lambda batch: [pyro.plate("n", len(batch.word)), poutine.scale(scale=scale(batch))])
    assert elbo(own) == elbo(Story())


def test_another_scale_there_is_refused_with_a_remedy_that_works():
    with pytest.raises(p.ppl.NotConjugate, match=r"use batch.tokens\(\) as their plate"):
        elbo(Story(plate=lambda batch: [pyro.plate("n", len(batch.word)), poutine.scale(scale=0.7)]))
    assert elbo(Story(plate=lambda batch: [batch.tokens(), poutine.scale(scale=0.7)])) > elbo(Story())


def test_computed_topics_are_read_out_as_probabilities_at_the_posterior_mean():
    def logits():
        return pyro.sample("beta", dist.Normal(LOGITS, 1).to_event(2))

    result = p.fit(Story(logits, lambda beta, z: dist.Categorical(logits=beta[z])), CORPUS, ENGINE)
    np.testing.assert_allclose(result.topic_word, torch.tensor(result.params["beta_loc"]).softmax(1), rtol=1e-5)


def test_a_switch_named_theta_is_not_taken_for_the_mixes():
    def word(beta, z):
        return p.Choice(beta, z * pyro.sample("on", p.Choice(word.switch)))

    def topics():
        word.switch = pyro.sample("theta", dist.Dirichlet(torch.ones(2)))
        return Story().topics()

    result = p.fit(Story(topics, word, mixes="gamma"), CORPUS, ENGINE)
    gamma = result.params["gamma_concentration"]
    np.testing.assert_allclose(result.doc_topic, gamma / gamma.sum(1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize("prior", [dist.Gamma(2.0, 2.0), dist.Beta(2.0, 2.0), dist.Uniform(0.5, 2), dist.HalfCauchy(1)])
def test_a_constrained_site_needs_no_guide(prior):
    result = p.fit(Story(alpha=lambda: pyro.sample("a", prior).expand(3)), CORPUS, p.SVI(1))
    assert prior.support.check(torch.tensor(result.alpha)).all()


def test_a_parameter_may_be_read_again_by_name_or_belong_to_a_module():
    def again():
        pyro.param("a", torch.zeros(3))
        return pyro.param("a").exp()

    layer = torch.nn.Linear(1, 3)
    torch.nn.init.zeros_(layer.bias)
    by_module = Story(alpha=lambda: pyro.module("layer", layer)(torch.zeros(1)).exp())
    expected = p.fit(Story(alpha=again), CORPUS, ENGINE).alpha
    assert (expected != 1).all()
    np.testing.assert_allclose(p.fit(by_module, CORPUS, ENGINE).alpha, expected, rtol=1e-4)


def test_a_plate_is_no_site_to_give():
    with pytest.raises(ValueError, match="given names"):
        Story().simulate(4, 5, given={"documents": [0, 1]})


def test_a_table_with_a_row_for_each_run_of_documents_is_refused_new_ones():
    class ByPlace(p.TopicModel):
        def model(self, batch):
            beta = Story().topics()
            theta = pyro.sample("theta", dist.Dirichlet(torch.ones(3, 3)).to_event(1))
            with batch.tokens():
                z = pyro.sample("z", p.Choice(theta, batch.ids[batch.document] // 4))
                pyro.sample("w", p.Choice(beta, z), obs=batch.word)

    with pytest.raises(p.ppl.NotConjugate, match="new documents would take over"):
        p.fit(ByPlace(), CORPUS, ENGINE).transform(CORPUS[3:])
