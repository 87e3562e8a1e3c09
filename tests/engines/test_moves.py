"""Gibbs beyond conjugacy: its draws against quadrature and the simulator, and what a fit makes of them."""

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from scipy import stats

import ppl_lda as p
from ppl_lda.engines import Problem
from ppl_lda.graph import reading
from ppl_lda.updates import rest
from ppl_lda.updates.chains import make_sampler
from ppl_lda.updates.mcmc.tallies import Tallies, Visits
from tests import oracles
from tests.engines.test_derived import CASES
from tests.small_stories import COUNTS, STORIES, ZERO, LogisticNormal, Story, exact_means, pair

TINY = p.Corpus.from_counts(COUNTS)
BATCHES = 40


def p_value(story, sweeps):
    """Of the largest error in a posterior mean. Its standard error comes from the means of batches of draws."""
    found = {"topic_word": [], "doc_topic": []}

    def note(run):
        """The readouts are running means, so each batch's follows from two of them."""
        run.is_only_watched = True
        batches, left = divmod(run.passes - 50, sweeps // BATCHES)
        if batches > 0 and not left:
            result = run.result()
            for name, sums in found.items():
                sums.append(batches * getattr(result, name))

    result = p.fit(story, TINY, p.Gibbs(50 + sweeps, 50, 2, keep_assignments=True), callback=note)
    means = {name: np.diff(sums, axis=0, prepend=0) for name, sums in found.items()}
    errors = []
    for name, exact in exact_means(story).items():
        if name not in means:
            draws = result.assignments if name == "z" else result.draws[name]
            means[name] = draws.reshape(BATCHES, -1, *exact.shape).mean(1)
        errors.append((means[name] - exact).reshape(BATCHES, -1))
    scores = np.abs(oracles.mean_z_scores(np.hstack(errors)))
    return 2 * len(scores) * stats.t.sf(scores.max(), BATCHES - 1)


def test_a_hyperprior_with_no_guide_gets_its_posterior():
    assert p_value(STORIES["hyperprior"], 640) > oracles.FALSE_ALARM


@pytest.mark.long
@pytest.mark.parametrize("story", STORIES)
def test_each_sampler_matches_enumeration_with_quadrature(story):
    assert p.explain(STORIES[story], TINY).is_exact
    assert p_value(STORIES[story], 1600) > oracles.FALSE_ALARM


def test_a_dropped_jacobian_fails_the_same_test(monkeypatch):
    monkeypatch.setattr(reading, "log_jacobian", lambda guide, point: None)
    assert p_value(STORIES["hyperprior"], 640) < oracles.FALSE_ALARM


def joint_p_value(story, site, replicates):
    """Geweke's test: the model draws the sites and the words, and the sampler redraws the sites given the words."""

    def statistics(value, z, counts):
        size = np.log(np.abs(value.flat[0]))
        overlap = counts[0] @ counts[1]
        return [size, np.tanh(value.flat[0]), size * overlap, z[:3].std(), z.mean()]

    changes = []
    for seed in range(replicates):
        corpus, truth = story.simulate(2, 3, 3, seed=seed)
        result = p.fit(story, corpus, p.Gibbs(30, 15, 15, keep_assignments=True), seed=seed)
        counts = corpus.counts.toarray()
        drawn = statistics(np.asarray(result.draws[site][0, 0]), result.assignments[0, 0], counts)
        changes.append(np.subtract(drawn, statistics(truth[site], truth["z"], counts)))
    scores = np.abs(oracles.mean_z_scores(changes))
    return 2 * len(scores) * stats.t.sf(scores.max(), replicates - 1)


@pytest.mark.long
def test_a_hyperprior_s_sampler_and_the_simulator_share_a_joint_distribution():
    assert joint_p_value(STORIES["hyperprior"], "alpha", 80) > oracles.FALSE_ALARM


@pytest.mark.long
def test_a_dropped_jacobian_fails_the_joint_distribution_test(monkeypatch):
    monkeypatch.setattr(reading, "log_jacobian", lambda guide, point: None)
    assert joint_p_value(STORIES["hyperprior"], "alpha", 80) < oracles.FALSE_ALARM


@pytest.mark.long
@pytest.mark.parametrize(("story", "site"), [("base-measure", "base"), ("logistic-normal", "mean"), ("steps", "steps")])
def test_each_other_sampler_shares_one_too(story, site):
    assert joint_p_value(STORIES[story], site, 30) > oracles.FALSE_ALARM


@pytest.mark.long
def test_calibrate_ranks_the_shared_sites_too():
    shape = {"n_documents": 2, "n_words": 3, "length": 3, "replicates": 25, "rounds": 1}
    found = p.calibrate(STORIES["deviations"], p.Gibbs(72, 15, 3), false_alarm=oracles.FALSE_ALARM, **shape)
    assert found.passed and "norm of deviations" in found.table.index


@pytest.mark.quick_cases(8)
@pytest.mark.parametrize("case", CASES)
def test_the_tallies_give_the_sampler_s_own_log_joint(case):
    problem = Problem(*CASES[case])
    with problem.isolated(), problem.reading(problem.start(), problem.batch()) as structure:
        sampler = make_sampler(problem, structure, 1, "sequential")
        for sweep in range(3):
            sampler.sweep(problem.random(sweep))
        factors = [own for own in structure.factors if not own.table and structure.is_enumerated(own)]
        counts = Tallies(sampler, 0, Visits(structure))
        found = rest.log_density(structure, [*structure.tables.values(), *factors], counts)
    assert float(found.detach()) == pytest.approx(float(sampler.log_joint), rel=1e-5)


@pytest.mark.parametrize("scan", ["sequential", "parallel"])
def test_the_log_joint_follows_the_moves_of_each_chain(scan):
    result = p.fit(STORIES["steps"], TINY, p.Gibbs(24, 12, 3, chains=2, scan=scan, keep_assignments=True))
    document, _ = oracles.tokens_of(COUNTS)
    for chain, draw in np.ndindex(2, 4):
        steps = result.draws["steps"][chain, draw]
        z = result.assignments[chain, draw]
        n_kw = oracles.tally(COUNTS, z, 2)[1]
        words = stats.dirichlet_multinomial.logpmf(n_kw, [0.3, 0.6, 1.0], n_kw.sum(1))
        orders = stats.multinomial.logpmf(n_kw, n_kw.sum(1), np.ones(3) / 3) + n_kw.sum(1) * np.log(3)
        topics = np.log(pair(torch.tensor(steps.cumsum())).numpy()[document, z])
        expected = (words - orders).sum() + topics.sum() + stats.norm(0, 1.5).logpdf(steps).sum()
        assert result.draws["log_joint"][chain, draw] == pytest.approx(expected, rel=1e-5)


def test_the_guide_gets_the_moments_of_the_best_chain_s_draws():
    result = p.fit(STORIES["base-measure"], TINY, p.Gibbs(40, 10, 2, chains=2))
    logs = np.log(result.draws["total"][result.run["chain"]])
    np.testing.assert_allclose([result.params["total_loc"], result.params["total_scale"]], [logs.mean(), logs.std()])
    base = result.draws["base"][result.run["chain"]]
    matched = stats.dirichlet(result.params["base_concentration"])
    np.testing.assert_allclose([matched.mean(), matched.var()], [base.mean(0), base.var(0)])


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("scan", ["sequential", "parallel"])
@pytest.mark.parametrize("model", [STORIES["base-measure"], STORIES["no-tables"], STORIES["drawn-mix"], p.CTM(2)])
def test_a_fit_resumes_exactly(model, scan, tmp_path):
    def run(sweeps, burn_in, **how):
        return p.fit(model, TINY, p.Gibbs(sweeps, burn_in, 2, chains=2, scan=scan), **how)

    whole = run(24, 15)
    run(13, 11, checkpoint=tmp_path / "fit")  # its shorter burn-in cannot be taken up again
    run(19, 15, checkpoint=tmp_path / "fit")
    resumed = run(24, 15, checkpoint=tmp_path / "fit")
    for name in ("params", "draws", "topic_word", "doc_topic"):
        np.testing.assert_equal(getattr(resumed, name), getattr(whole, name))


@pytest.mark.long
def test_a_planted_correlation_is_found():
    covariance = 4 * np.array([[1, 0.9, 0, 0], [0.9, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    topics = np.kron(np.eye(4), np.ones(5)) / 5
    given = {"beta": topics, "root": torch.tensor(np.linalg.cholesky(covariance)).float()}
    result = p.fit(p.CTM(4, 0.1), p.CTM(4, 0.1).simulate(1000, 20, 100, given=given).corpus, p.Gibbs(400))
    order = oracles.match(topics, result.topic_word)[0]
    centred = (np.eye(4) - 0.25) @ covariance @ (np.eye(4) - 0.25)
    spread = np.sqrt(centred.diagonal())
    # A correlation from 1,000 documents has a standard error of at most 0.03, were their mixes seen.
    expected = centred / np.outer(spread, spread)
    np.testing.assert_allclose(result.correlations()[np.ix_(order, order)], expected, atol=0.12)


class Tied(LogisticNormal):
    def mixes(self, batch):
        with batch.documents():
            x = pyro.sample("x", dist.Normal(ZERO, 1.0))
        return pair(x.cumsum(0))


@pytest.mark.parametrize(("model", "is_apart"), [(LogisticNormal(), True), (Tied(), False)])
def test_documents_accept_on_their_own_only_if_the_model_keeps_them_apart(model, is_apart):
    runs = []
    p.fit(model, TINY, p.Gibbs(1), callback=runs.append)
    assert any(rule.by_document for rule in runs[0].state.moves.rules) == is_apart


def test_explain_names_each_rule_and_what_is_not_sampled():
    exact = p.explain(STORIES["base-measure"], TINY)
    rules = ["summed out", "Dirichlet proposal from the counts", "HMC"]
    assert exact.sites.loc[["theta", "base", "total"], "Gibbs"].tolist() == rules
    assert exact.is_exact and "The sampler is exact" in repr(exact)
    drawn = p.explain(STORIES["drawn-mix"], TINY).sites.loc["theta", "Gibbs"]
    assert drawn == "Dirichlet proposal from the counts, by document; then HMC, by document"
    inexact = p.explain(p.CTM(2), TINY)
    assert inexact.sites.loc[["x", "root"], "Gibbs"].tolist() == ["HMC, by document", "maximised, by L-BFGS"]
    assert not inexact.is_exact and "does not sample 'mean', 'root'" in repr(inexact)
    assert not p.explain(p.ProdLDA(2), TINY).is_exact


class GammaGuide(Story):
    def eta(self):
        return pyro.sample("scale", dist.Gamma(ZERO + 2, 1.0)).expand(3)

    def guide(self, batch):
        pyro.sample("scale", dist.Gamma(pyro.param("shape", ZERO + 2, dist.constraints.positive), 1.0))
        with pyro.poutine.block(hide=["scale", "middle", "spread"]):
            STORIES["own-guide"].guide(batch)


def test_a_guide_that_gives_no_coordinates_is_refused_by_name():
    with pytest.raises(p.NotConjugate, match="'scale'.*Normal or a Dirichlet"):
        p.fit(GammaGuide(), TINY, p.Gibbs(2))
