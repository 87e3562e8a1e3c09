"""The estimates are unbiased, and the intervals as wide as they claim, against planted truths."""

import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Dirichlet

import ppl_lda as p
from ppl_lda.effects import refit
from ppl_lda.effects.regression import regress
from tests import oracles

TREATED = np.arange(300) % 2
MEANS = np.array([[0.5, 0.2, 0.3], [0.2, 0.5, 0.3]])
CHANGE = MEANS[1] - MEANS[0]
TOPICS = np.kron(np.eye(3), np.full(20, 0.045)) + 0.1 / 60


def planted(seed, length=15, topics=(TOPICS, TOPICS), means=MEANS):
    random = np.random.default_rng(seed)
    counts = [random.multinomial(length, random.dirichlet(3 * means[x]) @ topics[x]) for x in TREATED]
    return p.Corpus.from_counts(np.array(counts), metadata={"treated": TREATED})


def effects_in_order(result, truth=TOPICS):
    return result.share_effects("treated").loc["treated"].iloc[p.align_topics(truth, result).second]


@pytest.mark.parametrize("alpha", [1.0, pytest.param(0.1, marks=pytest.mark.long)])
def test_short_documents_give_the_true_change_where_their_mixes_do_not(alpha):
    fits = [p.fit(p.LDA(3, alpha), planted(seed), p.CVB0(60)) for seed in range(16)]
    tables = [effects_in_order(result) for result in fits]
    errors = np.array([table["estimate"] - CHANGE for table in tables])
    assert np.abs(oracles.mean_z_scores(errors)).max() < oracles.z_limit(3)
    assert all(table["high"].iloc[0] < 0 < table["low"].iloc[1] for table in tables)
    covered = [((table["low"] < CHANGE) & (table["high"] > CHANGE)).iloc[0] for table in tables]
    assert oracles.binomial_p_value(sum(covered), len(covered), 0.95) > oracles.FALSE_ALARM
    if alpha == 1:
        mixes = [result.doc_topic[:, p.align_topics(TOPICS, result).second[1]] for result in fits]
        shrunken = [mix[1::2].mean() - mix[::2].mean() - CHANGE[1] for mix in mixes]
        assert oracles.mean_z_scores(shrunken) < -oracles.z_limit()


@pytest.mark.long
def test_a_covariate_in_the_prior_raises_no_false_alarms():
    """Topics that overlap much and a strong prior: the mixes, and the topics too, follow the shuffled covariate."""
    corpus = p.LDA(3, 1.0, 1.0).simulate(300, 300, 15).corpus
    squares = []
    for seed in range(60):
        treated = np.random.default_rng(seed).permutation(TREATED)
        result = p.fit(p.DMR(3, "treated", alpha=1.0), corpus.with_metadata({"treated": treated}), seed=seed)
        table = result.share_effects("treated")
        plain = regress(np.c_[np.ones(300), treated], result.doc_topic, np.array([[0, 1]]), 0.95)
        squares.append([((own.estimate / own.standard_error) ** 2).mean() for own in (table, plain)])
    ours, of_mixes = oracles.mean_z_scores(np.log(squares) - np.log(np.random.default_rng(0).chisquare(2, (60, 1)) / 2))
    assert abs(ours) < oracles.z_limit() < of_mixes


class WordedByGroup(p.TopicModel):
    def model(self, batch):
        group = batch.per_document(lambda metadata: metadata["treated"].to_numpy()).long()
        with pyro.plate("topics", 3), pyro.plate("groups", 2):
            beta = pyro.sample("beta", Dirichlet(torch.tensor(100 * WORDINGS, dtype=torch.float32)))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(torch.ones(3)))
        with batch.tokens():
            z = pyro.sample("z", p.Choice(theta, batch.document))
            pyro.sample("w", p.Choice(beta, (group[batch.document], z)), obs=batch.word)


# Half of topic 1's words go over to topic 0 in the treated group.
WORDINGS = np.array([TOPICS, TOPICS])
WORDINGS[1, :2, 20:30] = WORDINGS[1, 1::-1, 20:30]
WORDINGS /= WORDINGS.sum(-1, keepdims=True)


@pytest.mark.long
def test_a_group_s_own_wording_is_not_taken_for_a_change_in_share():
    corpus = planted(0, 100, WORDINGS, MEANS[[0, 0]])
    aware = p.fit(WordedByGroup(), corpus, p.SVI(10, init="random"), backend="torch")
    tables = [result.share_effects("treated") for result in (aware, p.fit(p.LDA(3), corpus))]
    ours, unaware = ((table["estimate"] / table["standard_error"]).abs().max() for table in tables)
    assert ours < oracles.z_limit(3) < unaware


def test_a_corpus_too_large_to_refit_whole_gives_much_the_same(monkeypatch):
    corpus = planted(0, 60)
    whole = effects_in_order(p.fit(p.LDA(3, 1.0), corpus))
    monkeypatch.setattr(refit, "_MOST_VALUES", 16 * corpus.counts.nnz // 3)
    sampled = effects_in_order(p.fit(p.LDA(3, 1.0), corpus))
    assert 0 < (sampled["estimate"] - whole["estimate"]).abs().max() < whole["standard_error"].min()


def test_two_groups_get_welch_s_error():
    y = np.random.default_rng(0).normal(size=(40, 2)) * np.r_[[5] * 8, [1] * 32][:, None]
    found = regress(np.c_[np.ones(40), np.arange(40) < 8], y, np.array([[0, 1]]), 0.95)
    np.testing.assert_allclose(found.estimate[0], y[:8].mean(0) - y[8:].mean(0))
    np.testing.assert_allclose(found.standard_error[0] ** 2, y[:8].var(0, ddof=1) / 8 + y[8:].var(0, ddof=1) / 32)


def test_a_small_group_s_interval_covers():
    y = np.random.default_rng(0).normal(size=(300, 4000))
    found = regress(np.c_[np.ones(300), np.arange(300) < 5], y, np.array([[0, 1]]), 0.95)
    assert oracles.binomial_p_value(((found.low < 0) & (found.high > 0)).sum(), 4000, 0.95) > oracles.FALSE_ALARM


def test_a_band_follows_a_planted_curve():
    """Each topic has words of its own. Without any, the data would not fix the level of its share."""
    topics = np.c_[np.kron(np.eye(3), np.full(20, 0.04)), np.full((3, 10), 0.02)]
    random = np.random.default_rng(0)
    day = np.linspace(0, 1, 600)

    def share(day):
        return 0.2 + 0.5 * np.sin(np.pi * day)

    means = np.c_[share(day), (1 - share(day)) / 2, (1 - share(day)) / 2]
    counts = np.array([random.multinomial(20, random.dirichlet(3 * mean) @ topics) for mean in means])
    result = p.fit(p.LDA(3, 1.0), p.Corpus.from_counts(counts, metadata={"day": day}))
    curve = result.prevalence("day").xs(p.align_topics(topics, result).second[0], level="topic")
    assert ((curve["estimate"] - share(curve.index)).abs() < oracles.z_limit(5) * curve["standard_error"]).all()
    assert curve["standard_error"].max() < 0.05
