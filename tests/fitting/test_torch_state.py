"""A fit does not depend on the modes and defaults that its caller has set, and leaves them as they were."""

from contextlib import contextmanager
from functools import cache

import numpy as np
import pyro
import pytest
import torch

import ppl_lda as p
from ppl_lda.sklearn import LatentDirichletAllocation

METADATA = {"x": np.linspace(0, 1, 12), "author": ["a", "b; c"] * 6}
CASES = {
    "svi": lambda: (p.LDA(2, learn_alpha=True), p.SVI(2)),
    "gibbs": lambda: (p.LDA(2, learn_alpha=True), p.Gibbs(22)),
    "dmr": lambda: (p.DMR(2, "x", alpha=0.5), p.VariationalEM(2)),
    "derived": lambda: (p.AuthorTopic(2), p.CVB0(3)),
    "amortised": lambda: (p.ProdLDA(2, hidden=4), p.SVI(1)),
}


@contextmanager
def float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


STATES = {
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "float64": float64,
    "device": lambda: torch.device("meta"),
    "autocast": lambda: torch.autocast("cpu"),
}


def state():
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")
    return *modes, torch.get_default_dtype(), torch.get_default_device()


def study(case):
    model, engine = CASES[case]()
    corpus = model.simulate(12, 8, 10, metadata=METADATA).corpus
    result = p.fit(model, corpus, engine)
    found = [corpus.counts.toarray(), result.topic_word, result.transform(corpus[3:6]), result.perplexity(corpus)]
    if case == "svi":
        found += [result.phi(0).to_numpy(), result.elbo_terms().to_numpy(), p.update(result, corpus[3:6]).topic_word]
        found += [p.held_out(result.topic_word, corpus, 0.1, "left-to-right").nats_per_token]
        found += [p.import_topics(result.topic_word, corpus.vocabulary, alpha=0.1).transform(corpus.counts)]
        adapter = LatentDirichletAllocation(2, max_iter=2, random_state=0).fit(corpus.counts)
        found += [adapter.exp_dirichlet_component_, adapter.score(corpus.counts), p.explain(model, corpus).engines]
    return found


plain_study = cache(study)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", STATES)
@pytest.mark.quick_cases(10)
def test_results_are_those_of_plain_torch(name, case):
    expected = plain_study(case)
    with STATES[name]():
        before = state()
        found = study(case)
        assert state() == before
    np.testing.assert_equal(found, expected)


class WrittenForDoubles(p.LDA):
    def priors(self, batch):
        alpha, eta = super().priors(batch)
        weights = pyro.param("weights", lambda: torch.zeros(1, 2))
        return alpha * (batch.per_document(lambda metadata: metadata[["x"]]) @ weights).exp(), eta


def test_a_model_that_needs_a_default_of_float64_gets_it():
    model = WrittenForDoubles(2)
    corpus = model.simulate(12, 8, 10, metadata=METADATA).corpus
    outside = p.fit(model, corpus, p.SVI(2))
    with float64():
        inside = p.fit(model, corpus, p.SVI(2))
    assert outside.params["weights"].any() and torch.get_default_dtype() == torch.float32
    np.testing.assert_equal(inside.transform(corpus[2:5]), outside.transform(corpus[2:5]))
