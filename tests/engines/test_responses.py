"""The engines on models whose documents have responses, of their mean z or of their mix."""

from itertools import product

import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Bernoulli, Normal
from scipy.special import logsumexp, roots_hermitenorm, roots_jacobi, softmax
from scipy.stats import t as student

import ppl_lda as p
from ppl_lda.engines import Problem
from ppl_lda.kernels.hard_counts import HardCounts
from ppl_lda.updates.responses import sampler as response_sampler
from ppl_lda.updates.responses.sampler import ResponseSampler
from tests import oracles
from tests.responses import Responds, log_density, regression, simulate

COUNTS = np.array([[2, 1, 0], [0, 1, 1]])
PRIORS = {"alpha": np.array([0.4, 1.5]), "eta": np.array([0.3, 0.6, 1.0])}
WEIGHTS = np.array([2.0, -1.0])
Y = {"normal": [1.4, 0.2], "bernoulli": [1.0, 0.0], "poisson": [5.0, 0.0]}
EVERY_Z = np.array(list(product(range(2), repeat=5)))
TOPICS = 0.97 * np.kron(np.eye(3), np.ones(5)) / 5 + 0.03 / 15
ENGINES = {"svi": p.SVI(), "em": p.VariationalEM(), "gibbs": p.Gibbs(200), "cvb0": p.CVB0(100)}
SHORT = {
    "svi": p.SVI(4, batch_size=8, tol=0),
    "em": p.VariationalEM(4, tol=0),
    "gibbs": p.Gibbs(44, burn_in=20, thin=2, chains=2),
    "cvb0": p.CVB0(44, tol=0),
}
SERVED = [(on, name) for name in ENGINES for on in ("z", "theta") if (on, name) != ("theta", "cvb0")]


def tiny(family):
    return p.Corpus.from_counts(COUNTS, metadata={"y": Y[family]})


def given_counts(family, on, n_dk, weights):
    """For each document, p(y | its counts) and the mean of its first topic's share given y too."""
    for counts, y in zip(n_dk, Y[family], strict=True):
        share, mass = np.array([counts[0] / counts.sum()]), np.ones(1)
        if on == "theta":
            nodes, mass = roots_jacobi(40, *(PRIORS["alpha"] + counts - 1)[::-1])
            share = (nodes + 1) / 2
        joint = mass / mass.sum() * np.exp(log_density(family, np.c_[share, 1 - share] @ weights, y))
        yield joint.sum(), share @ joint / joint.sum()


def enumerated(family, on, weights=WEIGHTS):
    """log p(w, y, z) of each z, and the documents' first shares given it."""
    found = np.array([list(given_counts(family, on, oracles.tally(COUNTS, z, 2)[0], weights)) for z in EVERY_Z])
    return oracles.enumerate_joint(COUNTS, *PRIORS.values()) + np.log(found[..., 0]).sum(1), found[..., 1]


@pytest.mark.parametrize(("family", "on"), list(product(Y, ["z", "theta"])))
@pytest.mark.parametrize(("backend", "proposals"), [("numba", 1), ("torch", 2), ("numba", 4)])
@pytest.mark.quick_cases(2)
def test_the_sampler_matches_enumeration_with_quadrature(family, on, backend, proposals, monkeypatch):
    """The chains share their weights, so one call gives all their responses. The slowest case needs 80 sweeps."""

    def of_all_chains(self, shares):
        return torch.tensor(log_density(family, shares.numpy() @ WEIGHTS, Y[family]))

    monkeypatch.setattr(ResponseSampler, "_log_responses", of_all_chains)
    monkeypatch.setattr(response_sampler, "_PROPOSALS", proposals)
    problem = Problem(regression(family, WEIGHTS, on, **PRIORS), tiny(family), backend=backend)
    with problem.isolated():
        sampler = p.Gibbs(chains=4000).init(problem).sampler
        for sweep in range(120):
            sampler.sweep(problem.random("sweep", sweep))

    log_joint, shares = enumerated(family, on)
    numbers = oracles.state_numbers(sampler.state.z.numpy(), 2)
    assert oracles.frequency_p_value(numbers, softmax(log_joint)) > oracles.FALSE_ALARM
    without_responses = softmax(oracles.enumerate_joint(COUNTS, *PRIORS.values()))
    assert oracles.frequency_p_value(numbers, without_responses) < oracles.FALSE_ALARM
    errors = sampler.shares[..., 0].numpy() - softmax(log_joint) @ shares
    assert np.abs(oracles.mean_z_scores(errors)).max() < oracles.z_limit(2)


@pytest.mark.long
@pytest.mark.parametrize("on", ["z", "theta"])
def test_sampled_weights_match_enumeration_with_quadrature(on):
    nodes, mass = roots_hermitenorm(16)
    grid = np.array(list(product(nodes, repeat=2)))
    log_joint = np.array([enumerated("bernoulli", on, 2 * own)[0] for own in grid])
    posterior = softmax(log_joint + np.log(np.outer(mass, mass)).reshape(-1, 1))

    model = regression("bernoulli", [2.0, 2.0], on, "sampled", **PRIORS)
    result = p.fit(model, tiny("bernoulli"), p.Gibbs(1300, 100, 4, keep_assignments=True))
    numbers = oracles.state_numbers(result.assignments[0], 2)
    assert oracles.frequency_p_value(numbers, posterior.sum(0)) > oracles.FALSE_ALARM
    # The weights' own means are near zero. Their fit to the first document is not.
    first_shares = (EVERY_Z[:, :3] == 0).mean(1) - 0.5
    fit = (result.draws["weights"][0] @ [1, -1]) * first_shares[numbers]
    expected = (posterior * np.outer(2 * grid @ [1, -1], first_shares)).sum()
    assert abs(oracles.mean_z_scores(fit - expected)) < oracles.z_limit()


def joint_distribution_scores(family, on, how, n_replicates=25):
    """Geweke's test: the values that made the data are a draw from the posterior, and must still be after sweeps."""
    weights = [1.5, -1.0, 0.5] if how == "fixed" else [1.0, 1.0, 1.0]
    model = regression(family, weights, on, how, alpha=0.5, eta=1.0)
    changes = []
    for seed in range(n_replicates):
        corpus, values = simulate(model, 60, 4, 9, seed)
        z = values["z"][np.lexsort((values["w"], np.repeat(range(60), 9)))]
        problem = Problem(model, corpus, seed)
        engine = p.Gibbs(10, burn_in=0, thin=10)
        with problem.isolated():
            state = engine.init(problem)
            sampler = state.sampler
            sampler.state = HardCounts(
                sampler.state.tokens, torch.tensor(z[None]), sampler.state.alpha, sampler.state.eta
            )
            sampler.shares = torch.tensor(values["theta"][None]) if on == "theta" else sampler.state.n_dk.double() / 9
            if how == "sampled":
                state.learned[0]["weights_loc"] = torch.tensor(values["weights"])
            with problem.reading(state.params | state.learned[0], state.batch) as structure:
                sampler.read([structure])
            before = statistics(sampler)
            for state.passes in range(3):
                engine.step(problem, state)
        changes.append(statistics(sampler) - before)
    return np.abs(oracles.mean_z_scores(changes)) / student.isf(oracles.FALSE_ALARM / 2 / 4, n_replicates - 1)


def statistics(sampler):
    counts = sampler.state.n_dk, sampler.state.n_wk
    parts = sampler.log_responses, sampler.shares[..., 0], *(own.double().square() for own in counts)
    return np.array([float(part.mean()) for part in parts])


@pytest.mark.parametrize(("family", "on", "how"), list(product(Y, ["z", "theta"], ["fixed", "sampled"])))
@pytest.mark.quick_cases(1)
def test_the_simulator_and_the_sampler_share_a_joint_distribution(family, on, how):
    assert joint_distribution_scores(family, on, how).max() < 1


@pytest.mark.long
def test_the_joint_distribution_test_catches_a_wrong_ratio(monkeypatch):
    right = ResponseSampler._log_responses
    monkeypatch.setattr(ResponseSampler, "_log_responses", lambda self, shares: 2 * right(self, shares))
    assert joint_distribution_scores("normal", "z", "fixed").max() > 1


def test_gibbs_reports_the_log_joint_with_the_responses():
    result = p.fit(regression("poisson", WEIGHTS, **PRIORS), tiny("poisson"), p.Gibbs(6, 0, 1, keep_assignments=True))
    expected = enumerated("poisson", "z")[0][oracles.state_numbers(result.assignments[0], 2)]
    np.testing.assert_allclose(result.draws["log_joint"][0], expected, rtol=1e-5)


@pytest.mark.long
def test_gibbs_gives_a_mix_its_posterior_mean():
    log_joint, shares = enumerated("normal", "theta")
    model = regression("normal", WEIGHTS, "theta", **PRIORS)
    results = [p.fit(model, tiny("normal"), p.Gibbs(220, 20, 2), seed=seed) for seed in range(20)]
    errors = [result.doc_topic[:, 0] - softmax(log_joint) @ shares for result in results]
    assert np.abs(oracles.mean_z_scores(errors)).max() < student.isf(oracles.FALSE_ALARM / 4, 19)


@pytest.mark.parametrize(("on", "backend"), [("z", "numba"), ("theta", "numba"), ("z", "torch"), ("theta", "torch")])
@pytest.mark.quick_cases(2)
def test_a_normal_response_s_bound_adds_up_and_lies_below_the_evidence(on, backend):
    result = p.fit(
        regression("normal", WEIGHTS, on, **PRIORS), tiny("normal"), p.VariationalEM(tol=1e-6), backend=backend
    )
    terms = result.elbo_terms()
    assert terms.sum() == pytest.approx(result.elbo, abs=2e-3)
    assert 0 < logsumexp(enumerated("normal", on)[0]) - result.elbo < 3
    if on == "z":
        by_word = [result.phi(d).to_numpy().repeat(own[own > 0], 0) for d, own in enumerate(COUNTS)]
        chances = np.vstack(by_word)[range(5), EVERY_Z].prod(1)
        predictors = np.c_[WEIGHTS[EVERY_Z[:, :3]].mean(1), WEIGHTS[EVERY_Z[:, 3:]].mean(1)]
        assert terms["log p(y)"] == pytest.approx(
            chances @ log_density("normal", predictors, Y["normal"]).sum(1), abs=2e-3
        )


PLANTED = [("normal", on, engine, "param") for on, engine in SERVED]
PLANTED += [("poisson", on, engine, "sampled") for on, engine in SERVED if engine != "cvb0"]
PLANTED += [(family, on, engine, "param") for family in ("bernoulli", "poisson") for on, engine in SERVED]


@pytest.mark.parametrize(("family", "on", "engine", "how"), PLANTED)
@pytest.mark.quick_cases(4)
def test_planted_weights_are_recovered(family, on, engine, how):
    weights = np.array([1.5, -1.0, 0.3])
    corpus, values = simulate(regression(family, weights, on), 600, 15, 30, beta=TOPICS)
    result = p.fit(regression(family, [3.0] * 3, on, how), corpus, ENGINES[engine])
    order, distances = oracles.match(TOPICS, result.topic_word)
    assert distances.max() < 0.05

    # The standard errors, had the shares been seen.
    shares = values["theta"] if on == "theta" else np.eye(3)[values["z"]].reshape(600, 30, 3).mean(1)
    predictor = shares @ weights
    information = {"normal": 4.0, "bernoulli": 1 / (2 + 2 * np.cosh(predictor)), "poisson": np.exp(predictor)}[family]
    errors = np.sqrt(np.diag(np.linalg.inv(shares.T * information @ shares)))
    found = result.params["weights" if how == "param" else "weights_loc"][order]
    assert (np.abs(found - weights) / errors).max() < oracles.z_limit(3 * len(PLANTED))


@pytest.mark.parametrize(("on", "engine"), SERVED)
@pytest.mark.quick_cases(2)
def test_a_response_parts_topics_that_the_words_cannot(on, engine):
    """Every token is the same word, so a document's shares are known from its response alone."""
    corpus = p.Corpus.from_counts(np.full((8, 1), 10), metadata={"y": [-3.0, 3.0] * 4})
    result = p.fit(regression("normal", [4.0, -4.0], on, alpha=1.0, targets=()), corpus, ENGINES[engine])
    for shares in (result.doc_topic[:, 0], result.transform(corpus[[2, 1]])[:, 0]):
        np.testing.assert_allclose(shares, np.resize([0.15, 0.85], len(shares)), atol=0.08)


def small(model):
    return simulate(model, 20, 8, [0, *[10] * 19])[0]


RESUMED = [(on, engine, "sampled") for on, engine in SERVED if engine != "cvb0"]
RESUMED += [(on, engine, "param") for on, engine in reversed(SERVED)]


@pytest.mark.parametrize(("on", "engine", "how"), RESUMED)
@pytest.mark.quick_cases(2)
def test_a_fit_resumes_saves_and_scores(on, engine, how, tmp_path):
    model = regression("normal", [1.0, 2.0], on, how)
    corpus = small(model)
    whole = p.fit(model, corpus, SHORT[engine])

    def cut(run):
        if run.passes == SHORT[engine].passes - 1:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        p.fit(model, corpus, SHORT[engine], callback=cut, checkpoint=tmp_path / "fit", checkpoint_seconds=0)
    resumed = p.fit(model, corpus, SHORT[engine], checkpoint=tmp_path / "fit")
    for name, value in whole.params.items():
        np.testing.assert_array_equal(resumed.params[name], value)

    whole.save(tmp_path / "model.lda")
    loaded = p.load(tmp_path / "model.lda", model)
    np.testing.assert_array_equal(loaded.transform(corpus[1:]), whole.transform(corpus.counts[1:]))
    assert 1 < loaded.perplexity(corpus[1:]) < 16


def test_held_out_scores_sum_a_response_out():
    hidden, shown = (regression("normal", WEIGHTS, targets=targets) for targets in (("y",), ()))
    corpus = small(hidden)
    assert p.fit(shown, corpus, p.SVI(1)).perplexity(corpus) == p.fit(hidden, corpus, p.SVI(1)).perplexity(corpus)


class Forbidding(Responds):
    def mix(self, alpha, batch):
        return p.MaskedDirichlet(alpha, torch.arange(3) != batch.ids[:, None] % 3)


@pytest.mark.parametrize("engine", SHORT)
@pytest.mark.quick_cases(1)
def test_two_responses_beside_a_masked_mix(engine):
    def respond(shares, y):
        pyro.sample("y", Normal(shares @ pyro.param("weights", torch.zeros(3).double()), 0.5), obs=y)
        pyro.sample("sign", Bernoulli(logits=5 * shares[:, 0] - 2), obs=(y > 0).double())

    model = Forbidding(3, respond)
    result = p.fit(model, small(model), SHORT[engine])
    assert not result.doc_topic[range(20), np.arange(20) % 3].any() and np.isfinite(result.history.iloc[-1]).all()


def test_explain_names_the_rule_and_says_whether_the_sampler_is_exact():
    exact, fitted = (
        p.explain(regression("normal", [1.0, 1.0], how=how), tiny("normal")) for how in ("sampled", "param")
    )
    assert "the mean of 'z'" in exact.sites.loc["y", "detail"]
    assert exact.is_exact and fitted.not_sampled == ("weights",) and "Metropolis" in exact.sites.loc["z", "Gibbs"]
    assert exact.engines == ["SVI", "VariationalEM", "Gibbs"] and len(fitted.engines) == 4


@pytest.mark.parametrize("scan", ["sequential", "parallel"])
def test_gibbs_refuses_another_scan_by_name(scan):
    with pytest.raises(ValueError, match="'y'.*scan='partial'"):
        p.fit(regression("normal", WEIGHTS), tiny("normal"), p.Gibbs(scan=scan))
