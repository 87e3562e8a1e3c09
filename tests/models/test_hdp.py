import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Dirichlet

import ppl_lda as p
from tests import oracles
from tests.edits import Edited

ENGINES = [p.SVI(), p.VariationalEM(), p.Gibbs(60)]


def name(engine):
    return type(engine).__name__


@pytest.fixture(scope="module")
def planted():
    return p.LDA(5, 0.2, 0.05).simulate(300, 200, 60)


@pytest.mark.parametrize("engine", ENGINES, ids=name)
def test_the_planted_topics_are_found_and_the_others_switched_off(planted, engine):
    result = p.fit(p.HDP(15), planted.corpus, engine)
    used = result.topics_in_use()
    assert len(used) == 5 and (np.diff(result.topic_sizes[used]) <= 0).all()
    assert np.abs(planted.values["beta"][:, None] - result.topic_word[used]).sum(2).min(1).max() < 0.2
    assert result.transform(planted.corpus[:5])[:, used].sum(1).min() > 0.99
    assert len(result.topics_in_use(least_share=0)) == 15


@pytest.mark.long
@pytest.mark.parametrize("engine", [*ENGINES[:2], p.Gibbs(300)], ids=name)
@pytest.mark.parametrize("case", ["bars", "short", "uneven"])
def test_the_number_of_topics_is_found_within_one(bars, case, engine):
    alpha, length = {"short": (0.1, 15), "uneven": (np.geomspace(0.03, 0.5, 10), 80)}.get(case, (None, None))
    corpus = bars if case == "bars" else p.LDA(10, alpha, 0.05).simulate(1000, 500, length).corpus
    assert abs(len(p.fit(p.HDP(30), corpus, engine).topics_in_use()) - 10) <= 1


@pytest.mark.parametrize(("concentration", "n_used"), [(0.1, 5), (5.0, 15)])
def test_pruning_follows_a_sparse_prior_in_any_model(planted, concentration, n_used):
    def priors(alpha, eta, batch):
        return 2 * pyro.sample("base", Dirichlet(torch.full_like(alpha, concentration))), eta

    result = p.fit(Edited(15, 0.1, 0.1, priors=priors), planted.corpus, p.VariationalEM(1))
    assert (result.topic_sizes > 0.002).sum() == n_used


def test_one_topic_is_enough_for_words_with_no_themes():
    corpus = p.Corpus.from_counts(oracles.planted_corpus(np.full((1, 30), 1 / 30), [40] * 100, 1.0))
    assert len(p.fit(p.HDP(6), corpus).topics_in_use()) == 1


@pytest.mark.parametrize("setting", [{"alpha": [0.1, 0.2]}, {"learn_alpha": "vector"}, {"gamma": 0}, {"gamma": 3}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting)).removeprefix("learn_")):
        p.HDP(2, **setting)
