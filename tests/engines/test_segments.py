"""Inference with a discrete site per segment, or a table per field, against enumeration."""

from functools import cache

import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Dirichlet, Normal
from pyro.infer import TraceEnum_ELBO, config_enumerate
from scipy.special import logsumexp, softmax

import ppl_lda as p
from ppl_lda.compiler.indexing import Layout, index
from ppl_lda.corpus.halves import halve, halve_segments
from ppl_lda.engines import Problem
from ppl_lda.graph import exact
from ppl_lda.kernels import load_backend
from ppl_lda.kernels.reads import Expectations
from ppl_lda.ppl import MeanField, isolated
from tests import oracles
from tests.brute_force import enumerate_model, log_beta

PRIORS = {"alpha": [0.4, 1.5], "eta": [0.3, 0.6, 1.0]}
SENTENCES = p.Corpus.from_tokens([[["a", "a", "b"], ["c"]], [], [["a", "c"], ["b"]]], segments="given")
# Each segment has one pair, so the two plates have one size.
SHORT = p.Corpus.from_tokens([[["a", "a"], ["b"]], [["c"]]], segments="given")
TWO_FIELDS = p.Corpus.from_tokens({"x": [["a", "a"], ["b"]], "y": [["c"], ["d"]]}, fields=["x", "y"])
BOTH = p.Corpus.from_tokens({"x": [[["a", "b"]], [["b"]]], "y": [[["c"]], []]}, fields=["x", "y"], segments="given")


class Segmented(p.SentenceLDA):
    """With a switch per token, a label per document, or a flag per segment, each of which reads a table."""

    def __init__(self, *extras):
        super().__init__(2, **PRIORS)
        self.extras = extras

    def model(self, batch):
        alpha, eta = self.priors(batch)
        with pyro.plate("topics", 2):
            beta = pyro.sample("beta", Dirichlet(eta))
            coin = pyro.sample("coin", Dirichlet(torch.tensor([0.7, 1.2])))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha))
            if "label" in self.extras:
                pyro.sample("label", p.Choice(theta, torch.arange(len(batch.ids))), obs=batch.ids % 2)
            if "document" in self.extras:
                pyro.sample("c", p.Choice(coin))
        with batch.segments():
            z = pyro.sample("z", p.Choice(theta, batch.segment_document))
            if "flag" in self.extras:
                pyro.sample("flag", p.Choice(coin, z), obs=batch.segment_document % 2)
            if "normal" in self.extras:
                pyro.sample("x", Normal(0.0, 1.0))
        row = (z.roll(1, -1) if "neighbour" in self.extras else z)[..., batch.segment]
        with batch.tokens():
            if "switch" in self.extras:
                row = row * pyro.sample("s", p.Choice(coin, row))
            if "field" in self.extras:
                row = (row + batch.field) % 2
            pyro.sample("w", p.Choice(beta, row), obs=batch.word)


CASES = {
    "sentence": (p.SentenceLDA(2, **PRIORS), SENTENCES),
    "observed": (Segmented("label", "flag"), SENTENCES),
    "switch": (Segmented("switch"), SHORT),
    "both": (Segmented("field"), BOTH),
    "polylingual": (p.Polylingual(2, [0.4, 1.5], [0.3, 0.6, 1.0, 0.5]), TWO_FIELDS),
    "unigrams": (p.MixtureOfUnigrams(2, **PRIORS), p.Corpus.from_counts([[3, 1, 0], [1, 0, 3], [0, 0, 0]])),
}
NEW_CASES = pytest.mark.parametrize("case", [case for case in CASES if case != "unigrams"])


@cache
def truth(case):
    return enumerate_model(*CASES[case])


def read(case):
    """The structure, with a guide far from its optimum."""
    problem = Problem(*CASES[case], dtype=torch.float64)
    with problem.isolated():
        params = {name: 3 * torch.rand_like(value) + 0.5 for name, value in problem.start().items()}
        with problem.reading(params, problem.batch()) as structure:
            return structure


@NEW_CASES
@pytest.mark.parametrize("backend", ["torch", "numba"])
def test_the_sampler_matches_the_exact_posterior(case, backend):
    found = truth(case)
    result = p.fit(*CASES[case], p.Gibbs(15, burn_in=14, chains=2000, keep_assignments=True), backend=backend)
    values = {name: result.draws.get(f"assignments/{name}", result.assignments)[:, 0] for name in found.sizes}
    drawn = found.numbers(values)
    assert oracles.frequency_p_value(drawn, found.posterior) > oracles.FALSE_ALARM
    np.testing.assert_allclose(result.draws["log_joint"][:, 0], found.log_joint[drawn], rtol=1e-9)


@NEW_CASES
def test_the_bound_and_the_expected_counts_are_those_of_the_best_guide_over_all_assignments(case):
    structure = read(case)
    found = truth(case)
    mean_field = MeanField()
    logs = mean_field.logs(structure)
    scores = found.constants.copy()
    divergence = 0.0
    for name, prior in found.priors.items():
        posterior = structure.tables[name].posterior.detach().numpy()
        log_x = np.where(prior > 0, logs[name], 0)
        scores += (found.counts[name] * log_x).sum((1, 2))
        divergence += ((posterior - prior) * log_x).sum() - log_beta(posterior) + log_beta(prior)

    bound = logsumexp(scores) - divergence
    by_term = sum(term.item() for terms in exact.bound_terms(structure) for term in terms.values())
    assert mean_field.local_bound(structure) + mean_field.global_bound(structure) == pytest.approx(bound)
    assert by_term == pytest.approx(bound) and bound < found.evidence
    for name, counts in exact.expected_counts(structure, logs, list(structure.tables)).items():
        np.testing.assert_allclose(counts, np.tensordot(softmax(scores), found.counts[name], 1), atol=1e-9)


@pytest.mark.parametrize("case", ["sentence", "observed", "both", "unigrams"])
def test_cvb0_gives_a_block_its_collapsed_conditional_at_the_other_blocks_mean_counts(case):
    structure = read(case)
    found = truth(case)
    layout = Layout(structure)
    priors = layout.join(structure.priors)
    state = Expectations(index(structure, layout), priors, torch.float64, np.random.default_rng(0))
    for _ in range(200):
        if load_backend("numba").derived_cvb0_sweep(state) < 1e-10:
            break

    z = found.values["z"]
    phi = state.phi.numpy()[np.arange(z.shape[1]), z]
    for name, counts in found.counts.items():
        np.testing.assert_allclose(layout.view(state.n_cell, name), np.tensordot(phi.prod(1), counts, 1), atol=1e-9)
    # With one unit's value fixed, the mean counts are rest + block.
    for unit in range(len(state.phi)):
        others = np.delete(phi, unit, 1).prod(1)
        weights = [others * (z[:, unit] == value) for value in range(2)]
        logits = [
            sum(log_beta(prior + np.tensordot(own, found.counts[name], 1)) for name, prior in found.priors.items())
            for own in weights
        ]
        np.testing.assert_allclose(state.phi[unit], softmax(logits), atol=1e-8)


def test_completion_sums_each_segment_s_topic_out_given_its_observed_words():
    corpus = p.SentenceLDA(2).simulate(6, 4, 9, segment_length=2).corpus
    result = p.fit(p.SentenceLDA(2, 1.0, 0.5), corpus, p.VariationalEM(1, init="random"))
    seen, unseen = halve_segments(corpus.segments, halve(corpus.counts)[0])
    seen_logs, unseen_logs = (half.counts @ np.log(result.topic_word).T for half in (seen, unseen))
    gamma = np.ones((6, 2))
    for _ in range(100):
        phi = softmax(np.log(gamma[seen.document]) + seen_logs, 1)
        gamma = 1 + np.add.reduceat(phi, seen.starts[:-1])
    expected = np.add.reduceat(logsumexp(np.log(phi) + unseen_logs, 1), seen.starts[:-1])
    np.testing.assert_allclose(result.score(corpus).log_likelihoods, expected, rtol=1e-4)


@pytest.mark.parametrize("case", ["sentence", "polylingual"])
def test_stock_pyro_sums_the_discrete_sites_out(case):
    model, corpus = CASES[case]
    batch = corpus.batch()
    found = truth(case)
    with isolated(0):
        nodes = pyro.poutine.trace(model.model).get_trace(batch).nodes
        tables = {name: nodes[name]["value"] for name in found.priors}
        given = config_enumerate(pyro.poutine.condition(model.model, tables))
        loss = TraceEnum_ELBO(max_plate_nesting=2).loss(given, lambda _: None, batch)
    logs = {name: table.flatten(0, -2).log().nan_to_num(neginf=0).numpy() for name, table in tables.items()}
    tokens = logsumexp(sum((found.counts[name] * log).sum((1, 2)) for name, log in logs.items()))
    assert -loss == pytest.approx(tokens + sum(nodes[name]["fn"].log_prob(tables[name]).sum().item() for name in logs))


@pytest.mark.parametrize(
    ("extra", "engine", "message"),
    [
        ("switch", p.CVB0(), "'z': it is per segment and 's' is per token"),
        ("document", p.SVI(), "'c': it is per document, and 'z' is per segment"),
        ("normal", p.SVI(), "'x': it is a Normal, and a site per segment must be discrete"),
        ("neighbour", p.SVI(), "'z': the model mixes its values"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(extra, engine, message):
    with pytest.raises(p.NotConjugate, match=message):
        p.fit(Segmented(extra), SENTENCES, engine)
