"""keyATM, and the keywords and wildcards that it shares with seeded LDA."""

import numpy as np
import pytest

import ppl_lda as p
from tests import oracles

ENGINES = [p.SVI(3), p.VariationalEM(3), p.Gibbs(100), p.CVB0(40)]
WORDS = ["economy", "economic", "uneconomic", "bank", "a*", "ab", "c[1]?x", "c1yx"]
CORPUS = p.Corpus.from_counts(np.ones((2, len(WORDS)), int), WORDS)


def keywords_found(words):
    [columns] = p.KeyATM(2, [words]).prepared(CORPUS).facts["keywords"]
    return [WORDS[at] for at in columns]


def seeds_found(words):
    return [WORDS[at] for _, at, _ in p.SeededLDA(2, [words]).prepared(CORPUS).facts["seeds"]]


@pytest.mark.parametrize("found", [keywords_found, seeds_found])
def test_a_star_stands_for_any_characters_unless_the_word_has_it(found):
    assert found(["Econom*", "economy"]) == ["economy", "economic"]
    assert found(["*nom*c"]) == ["economic", "uneconomic"]
    assert found(["bank*"]) == ["bank"]
    assert found(["a*"]) == ["a*"]
    assert found(["c[1]?*"]) == ["c[1]?x"]


@pytest.mark.parametrize("found", [keywords_found, seeds_found])
@pytest.mark.parametrize("pattern", ["sport*", "*"])
def test_a_pattern_that_finds_nothing_is_an_unknown_word(found, pattern):
    with pytest.warns(UserWarning, match=r"\*'\] of topic 0 are not in the vocabulary"):
        assert found([pattern, "bank"]) == ["bank"]
    with pytest.raises(ValueError, match="no others"):
        found([pattern])


@pytest.mark.parametrize("keywords", ["cat", ["cat"], {}, {"pets": []}, [["a"], ["b"], ["c"]]])
def test_keywords_of_the_wrong_shape_are_refused(keywords):
    with pytest.raises(ValueError, match="keywords"):
        p.KeyATM(2, keywords)


@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: type(engine).__name__)
def test_planted_topics_are_recovered_under_their_names_with_their_keyword_shares(engine):
    vocabulary = [f"{theme}{at}" for theme in ("a", "b", "c", "ka", "kb") for at in range(3)]
    vocabulary += [f"unused{at}" for at in range(285)]  # a keyword stands out by being one of few among many
    switch = np.array([0.3, 0.15, 0])
    planted = {
        "beta": np.kron(np.eye(3, 100), np.ones(3)) / 3,
        "keyword_beta": np.kron(np.eye(2, 100, 3), [0.2, 0.3, 0.5]),
        "pi": np.c_[1 - switch, switch],
    }
    model = p.KeyATM(3, {"first": ["ka*"], "second": ["kb*"]}, alpha=0.3, eta=0.01)
    corpus, _ = model.simulate(100, length=40, given=planted, vocabulary=vocabulary)
    result = p.fit(model, corpus, engine)
    topics = (1 - switch[:, None]) * planted["beta"]
    topics[:2] += switch[:2, None] * planted["keyword_beta"]
    order, distances = oracles.match(topics, result.topic_word)
    assert order.tolist() == [0, 1, 2] and distances.max() < 0.08
    assert result.topic_names == ["first", "second", ""]
    # A share of about 1,300 tokens has a standard error of at most 0.013.
    np.testing.assert_allclose(result.keyword_shares()["keywords"], switch[:2], atol=0.04)
    assert (result.keyword_shares()["switch"] <= result.keyword_shares()["keywords"]).all()
    table = result.keywords_table().query("topic == 'first'")
    assert table[["word", "rank"]].to_numpy().tolist() == [["ka2", 4], ["ka1", 5], ["ka0", 6]]


def test_a_word_that_an_update_adds_is_no_keyword(tmp_path):
    corpus = p.Corpus.from_tokens([["cats", "dogs"] * 5, ["banks", "loans"] * 5] * 3)
    first = p.fit(p.KeyATM(2, {"pets": ["cat*"]}), corpus, p.Gibbs(20))
    p.update(first, [["cats", "ferrets"] * 5], new_words="add").save(tmp_path / "m.lda")
    later = p.load(tmp_path / "m.lda")
    is_keyword = [word == "cats" for word in later.vocabulary]
    assert (later.params["keyword_beta_concentration"][0] > 0).tolist() == is_keyword
    assert later.topic_word[:, -1].argmax() == 0
