"""Inference derived from the trace, against enumeration: for the built-in variants and for random structures."""

from functools import cache

import numpy as np
import pyro
import pytest
import torch
from scipy.special import gammaln

from ppl_lda import (
    CVB0,
    DMR,
    LDA,
    SVI,
    AuthorTopic,
    Corpus,
    Gibbs,
    KeyATM,
    LabeledLDA,
    MixtureOfUnigrams,
    Pachinko,
    SeededLDA,
    VariationalEM,
    fit,
)
from ppl_lda.compiler.indexing import Layout, index
from ppl_lda.engines import Problem
from ppl_lda.graph import exact
from ppl_lda.kernels import load_backend
from ppl_lda.kernels.reads import Assignments, Expectations
from ppl_lda.kernels.reference import derived
from ppl_lda.ppl import MeanField
from tests import oracles
from tests.brute_force import enumerate_model
from tests.edits import Edited, roundabout
from tests.structures import CORPUS, THREE_TOKENS, RandomStructure

PRIORS = {"alpha": [0.4, 1.5], "eta": [0.3, 0.6, 1.0]}


class FixedDMR(DMR):
    def model(self, batch):
        with (
            pyro.poutine.block(hide=["coefficients"]),
            pyro.poutine.substitute(data={"coefficients": torch.eye(1, 2).double()}),
        ):
            super().model(batch)


CASES = {
    "roundabout": (Edited(2, **PRIORS, tokens=roundabout), CORPUS),
    "seeded": (SeededLDA(2, [["red"]], 2.0, **PRIORS), CORPUS),
    "labeled": (LabeledLDA(n_shared=1, alpha=[0.4, 1.5, 0.8], eta=0.5), CORPUS),
    "author-topic": (AuthorTopic(2, **PRIORS), CORPUS),
    "unigrams": (MixtureOfUnigrams(3, [0.4, 1.5, 0.8], PRIORS["eta"]), Corpus.from_counts([[3, 1, 0], [1, 0, 3]])),
    "keyatm": (KeyATM(2, [["red", "blue"]], 0.7, **PRIORS), THREE_TOKENS),
    "pachinko": (Pachinko(2, 2, [[0.4, 1.5], [0.9, 0.3]], PRIORS["eta"], group_alpha=0.6), THREE_TOKENS),
    "dmr": (FixedDMR(2, "age", **PRIORS), CORPUS),
    **{f"random-{seed}": (RandomStructure(seed), THREE_TOKENS) for seed in range(30)},
}
EVERY_CASE = pytest.mark.parametrize("case", CASES)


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


def indexed(structure):
    layout = Layout(structure)
    return layout, index(structure, layout), layout.join({name: t.prior for name, t in structure.tables.items()})


def guide_probabilities(structure, found):
    """q of each assignment."""
    guide, pairs = exact.beliefs(structure, MeanField().logs(structure)), structure.batch.pairs
    pair = np.repeat(np.arange(len(pairs.word)), pairs.count)
    c, z = (
        np.ravel_multi_index([found.values[name] for name in sizes], list(sizes.values())) if sizes else 0
        for sizes in map(structure.sizes, ("document", "token"))
    )
    c = c + np.zeros((len(found.constants), 2), int)
    log_q = guide.log_c[c, 0, np.arange(2)].sum(1) + guide.log_z[c[:, pairs.document[pair]], z, pair].sum(1)
    return log_q.detach().exp().numpy()


@EVERY_CASE
@pytest.mark.parametrize("backend", ["torch", "numba"])
@pytest.mark.quick_cases(16)
def test_the_sampler_matches_the_exact_posterior(case, backend):
    engine, found = Gibbs(40, burn_in=39, chains=2000, keep_assignments=True), truth(case)
    result = fit(*CASES[case], engine, backend=backend)
    drawn = found.numbers(
        {name: result.draws.get(f"assignments/{name}", result.assignments)[:, 0] for name in found.sizes}
    )
    assert (found.posterior[drawn] > 0).all()
    if (found.posterior > 0).sum() > 1:
        assert oracles.frequency_p_value(drawn, found.posterior) > oracles.FALSE_ALARM
    if case != "dmr":  # whose log joint leaves out the coefficients' own prior
        np.testing.assert_allclose(result.draws["log_joint"][:, 0], found.log_joint[drawn], rtol=1e-9)


def test_a_conditional_that_ignores_a_block_s_own_counts_fails_the_same_test(monkeypatch):
    def one_count_at_a_time(counts, prior, places):
        return (counts + prior).gather(1, places.flatten(1)).view_as(places).log().sum(-1)

    monkeypatch.setattr(derived, "log_ratios", one_count_at_a_time)
    with pytest.raises(AssertionError, match="frequency_p_value"):
        test_the_sampler_matches_the_exact_posterior("unigrams", "torch")


@EVERY_CASE
def test_both_backends_make_the_same_draws_and_keep_true_counts(case):
    (_, model, prior), random = indexed(read(case)), np.random.default_rng(1)
    states = {backend: Assignments(model, prior, 20, np.random.default_rng(0)) for backend in ("torch", "numba")}
    for _ in range(5):
        uniforms = torch.tensor(random.random((20, 10)))
        for backend, state in states.items():
            load_backend(backend).derived_scan(state, uniforms)
            assert state.n_cell.equal(state.recount()) and state.n_row.equal(model.by_row(state.n_cell))
        assert states["torch"].c.equal(states["numba"].c) and states["torch"].z.equal(states["numba"].z)


@EVERY_CASE
@pytest.mark.quick_cases(16)
def test_the_exact_elbo_matches_a_monte_carlo_estimate(case):
    structure, found, random, n = read(case), truth(case), np.random.default_rng(0), 50_000
    q = guide_probabilities(structure, found)
    drawn = random.choice(len(q), n, p=q)
    estimates = found.constants[drawn] - np.log(q[drawn])
    for name, prior in found.priors.items():
        posterior = structure.tables[name].posterior.detach().numpy()
        gammas = random.gamma(posterior, size=(n, *prior.shape))
        log_x = np.log(np.where(prior > 0, gammas / gammas.sum(-1, keepdims=True), 1))
        normalisers = [gammaln(a[a > 0]).sum() - gammaln(a.sum(1)).sum() for a in (posterior, prior)]
        estimates += ((found.counts[name][drawn] + prior - posterior) * log_x).sum((1, 2)) + np.subtract(*normalisers)

    by_term = float(sum(term for terms in exact.bound_terms(structure) for term in terms.values()).detach())
    assert abs(oracles.mean_z_scores(estimates - by_term)) < oracles.z_limit()
    assert MeanField().local_bound(structure) + MeanField().global_bound(structure) == pytest.approx(by_term)


@EVERY_CASE
def test_expected_counts_are_the_guide_s_mean_of_the_true_counts(case):
    structure, found = read(case), truth(case)
    counts = exact.expected_counts(structure, MeanField().logs(structure), list(structure.tables))
    for name, own in found.counts.items():
        np.testing.assert_allclose(counts[name], np.tensordot(guide_probabilities(structure, found), own, 1), atol=1e-9)


@EVERY_CASE
@pytest.mark.quick_cases(8)
def test_svi_and_em_climb_to_the_same_bound_below_the_evidence(case):
    engines = SVI(2), VariationalEM(2), VariationalEM(10, tol=0, init="random")
    svi, em, unstarted = (fit(*CASES[case], engine, dtype=torch.float64) for engine in engines)
    assert unstarted.history["elbo"].is_monotonic_increasing
    assert svi.history["elbo"][0] == pytest.approx(em.history["elbo"][0])
    assert max(svi.elbo, em.elbo, unstarted.elbo) <= truth(case).evidence + 1e-9


@pytest.mark.parametrize(
    "case", [case for case in CASES if case != "unigrams" and "c" not in getattr(CASES[case][0], "latents", "")]
)
@pytest.mark.parametrize("backend", ["torch", "numba"])
@pytest.mark.quick_cases(16)
def test_cvb0_settles_where_each_phi_is_the_conditional_at_the_other_tokens_mean_counts(case, backend):
    structure, found = read(case), truth(case)
    layout, model, prior = indexed(structure)
    state = Expectations(model, prior, torch.float32, np.random.default_rng(0))
    for _ in range(300):
        load_backend(backend).derived_cvb0_sweep(state)

    sizes, pair = structure.sizes("token"), np.repeat(np.arange(len(state.phi)), structure.batch.count)
    z = np.ravel_multi_index([found.values[name] for name in sizes], list(sizes.values()))
    q = state.phi.numpy()[pair, z].prod(1)
    for name, counts in found.counts.items():
        np.testing.assert_allclose(layout.view(state.n_cell, name), np.tensordot(q, counts, 1), atol=1e-5)
    for unit, phi in enumerate(state.phi.double()):
        cells, rows, constants = model.tokens.at(torch.tensor(unit), torch.arange(model.n_z))
        rest = state.n_cell.index_add(0, cells.flatten(), -phi.repeat_interleave(cells.shape[1])).relu() + prior
        weights = constants.exp() * (rest[cells] / model.by_row(rest)[rows]).prod(1)
        np.testing.assert_allclose(phi, weights / weights.sum(), atol=1e-4)


@pytest.mark.parametrize("engine", [Gibbs(200), CVB0(60), VariationalEM(5), SVI(5)], ids=repr)
def test_the_derived_engines_find_what_the_tuned_ones_find(engine):
    topics = np.kron(np.eye(3), np.ones(4)) / 4
    corpus = LDA(3, 0.3).simulate(340, 12, 60, given={"beta": topics}).corpus
    tuned, found = (fit(model, corpus, engine) for model in (LDA(3), Edited(3, tokens=roundabout)))
    order, distances = oracles.match(tuned.topic_word, found.topic_word)
    assert (tuned.route, found.route) == ("fused", "exact") and distances.max() < 0.02
    np.testing.assert_allclose(found.alpha[order], tuned.alpha, rtol=0.1)


def test_a_parallel_scan_is_refused_where_there_is_none():
    with pytest.raises(ValueError, match="scan='parallel'.*'w'"):
        fit(*CASES["unigrams"], Gibbs(scan="parallel"), backend="torch")
