"""Pachinko allocation: planted groups, and the ways to give their priors."""

import numpy as np
import pytest

import ppl_lda as p
from tests import oracles
from tests.brute_force import enumerate_model

ENGINES = [p.SVI(4), p.VariationalEM(4), p.Gibbs(800), p.CVB0(250)]
TOPICS = 0.97 * np.kron(np.eye(4), np.ones(5)) / 5 + 0.03 / 20
GROUPS = np.array([[1, 0.01, 1, 0.01], [0.01, 1, 0.01, 1]])


@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: type(engine).__name__)
def test_planted_groups_are_recovered(engine):
    corpus, truth = p.Pachinko(4, 2, GROUPS).simulate(120, 20, 30, given={"beta": TOPICS})
    result = p.fit(p.Pachinko(4, 2, learn_alpha=True), corpus, engine)
    topics, distances = oracles.match(TOPICS, result.topic_word)
    assert distances.max() < 0.12
    shares = result.group_topics().to_numpy()
    groups, distances = oracles.match(GROUPS / GROUPS.sum(1, keepdims=True), shares[:, topics])
    # Groups that meant nothing would be 0.49 away.
    assert distances.max() < 0.15
    assert np.corrcoef(result.doc_group()[groups[0]], truth["psi"][:, 0])[0, 1] > 0.8
    sizes = np.average(result.doc_group(), 0, result.doc_lengths)
    np.testing.assert_allclose(sizes @ shares, result.topic_sizes, rtol=1e-5)


def test_one_group_gives_lda():
    counts = np.array([[2, 1, 0], [0, 1, 1]])
    priors = np.array([0.4, 1.5]), np.array([0.3, 0.6, 1.0])
    found = enumerate_model(p.Pachinko(2, 1, *priors), p.Corpus.from_counts(counts))
    np.testing.assert_allclose(found.log_joint, oracles.enumerate_joint(counts, *priors))


def test_learned_priors_start_apart_and_given_ones_stay_as_given(tiny, tmp_path):
    start = p.Pachinko(4, 2, 0.3, learn_alpha=True).alpha
    np.testing.assert_allclose(start, [[0.4, 0.4, 0.2, 0.2], [0.2, 0.2, 0.4, 0.4]])
    for alpha in (0.3, GROUPS[0], GROUPS):
        p.fit(p.Pachinko(4, 2, alpha), tiny, p.CVB0(2)).save(tmp_path / "m.lda")
        loaded = p.load(tmp_path / "m.lda")
        assert "alpha" not in loaded.params and loaded.alpha.shape == (np.shape(alpha) or (4,))
        np.testing.assert_array_equal(loaded.model.alpha, np.broadcast_to(alpha, (2, 4)))


def test_the_default_priors_are_learned_unless_the_corpus_is_small(tiny):
    large = p.Corpus.from_counts(2000 * tiny.counts)
    model = p.Pachinko(4, 2)
    assert p.fit(model, large, p.CVB0(2)).params["alpha"].shape == (2, 4)
    assert "alpha" not in p.fit(model, tiny, p.CVB0(2)).params
    assert p.fit(p.Pachinko(4, 2, learn_alpha="symmetric"), tiny, p.CVB0(2)).params["alpha"].shape == (1,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((4, 0), "n_groups"), ((2, 3), "3 groups"), ((4, 2, GROUPS.T), "groups x topics"), ((4, 2, [1, 2]), "4 topics")],
)
def test_sizes_that_do_not_fit_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        p.Pachinko(*arguments)
