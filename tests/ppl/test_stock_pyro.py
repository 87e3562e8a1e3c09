"""Pyro's own inference, on a corpus's batch."""

import numpy as np
import pyro
import pytest
import torch
from pyro.infer import MCMC, NUTS, Predictive
from pyro.ops.stats import effective_sample_size
from scipy.integrate import quad

from ppl_lda import LDA, Corpus, ExactELBO
from ppl_lda.ppl import Parameters, isolated
from tests.oracles import ALPHA, ETA, TINY, z_limit

TOPICS = torch.tensor([[0.9, 0.1], [0.1, 0.9]], dtype=torch.float64)


def test_nuts_finds_the_exact_posterior_of_a_mix():
    def moment(power):
        return quad(lambda t: t**power * (0.1 + 0.8 * t) ** 12 * (0.9 - 0.8 * t) ** 8, 0, 1)[0]

    mean, variance = moment(1) / moment(0), moment(2) / moment(0) - (moment(1) / moment(0)) ** 2
    model = pyro.poutine.condition(LDA(2, 1, 1).model, {"beta": TOPICS})
    with isolated(0):
        chain = MCMC(NUTS(model), 600, warmup_steps=100, disable_progbar=True)
        chain.run(Corpus.from_counts([[12, 8]]).batch())
    theta = chain.get_samples()["theta"][:, 0, 0]
    assert (mean, variance**0.5) == pytest.approx((0.614, 0.128), abs=1e-3)
    for draws, expected in ((theta, mean), ((theta - mean) ** 2, variance)):
        assert abs(draws.mean() - expected) < z_limit(2) * draws.std() / effective_sample_size(draws[None]).sqrt()


def test_predictive_draws_a_word_for_each_token():
    given = {"beta": TOPICS, "theta": torch.tensor([[0.5, 0.5]], dtype=torch.float64)}
    model = pyro.poutine.condition(pyro.poutine.uncondition(LDA(2, 1, 1).model), given)
    with isolated(0):
        words = Predictive(model, num_samples=300, return_sites=["w"])(Corpus.from_counts([[12, 8]]).batch())["w"]
    ones = words.reshape(300, 20).sum(1).double()
    assert abs(((ones - 10) ** 2).mean() - 5) < z_limit() * ((ones - 10) ** 2).std() / np.sqrt(300)


def test_tokens_and_distinct_pairs_have_the_same_bound_and_counts(tiny):
    model, params, losses = LDA(3, ALPHA, ETA), {}, []
    for batch in (tiny.batch([0, 3]), tiny.batch([0, 3], distinct=True)):
        with isolated(0), Parameters(params, batch):
            losses.append(ExactELBO().loss(model.model, model.guide, batch))
        np.testing.assert_array_equal(batch.dense_counts(), TINY[[0, 3]])
    assert losses[0] == pytest.approx(losses[1], rel=1e-12)


def test_a_batch_of_too_many_tokens_is_refused_and_the_remedy_works():
    corpus = Corpus.from_counts([[10**12, 1]])
    with pytest.raises(ValueError, match="limit is.*distinct=True"):
        corpus.batch()
    assert corpus.batch(distinct=True).count.tolist() == [10**12, 1]
