"""Named and merged topics, in everything that a result does."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_lda as p
from ppl_lda.effects.regression import regress
from ppl_lda.posterior.merging import partition
from tests.released import cases

SAVED = sorted(path.name for path in cases.FOLDER.glob("*.lda"))
WORDS = [f"w{at}" for at in range(40)]


@pytest.fixture(scope="module")
def corpus():
    columns = {"party": ["left", "right"] * 30, "year": np.repeat(np.arange(2000, 2010), 6)}
    return p.LDA(5, 0.3, 0.1).simulate(60, length=np.arange(20, 80), metadata=columns, vocabulary=WORDS).corpus


@pytest.fixture(scope="module")
def result(corpus):
    return p.fit(p.LDA(5, 0.3, 0.1), corpus, p.SVI(10), starts=2)


@pytest.fixture(scope="module")
def merged(result):
    return result.merged([[1, 4]])


def by_hand(table):
    """The last axis, with topics 1 and 4 as one."""
    return np.stack([table[..., 0], table[..., 1] + table[..., 4], table[..., 2], table[..., 3]], -1)


def reloaded(result, folder):
    result.save(folder / "model.lda")
    return p.load(folder / "model.lda")


def test_names_are_saved_and_leave_the_first_result_alone(result, tmp_path):
    named = reloaded(result.named({0: "Fires", 2: " a\nb "}).named({"a b": "Floods"}), tmp_path)
    assert named.topic_names == ["Fires", "", "Floods", "", ""] and not any(result.topic_names)
    assert named.named({0: ""}).topic_labels == ["0", "1", "2 Floods", "3", "4"]
    assert named.named({"Fires": "Floods", "Floods": "Fires"}).topic_names[::2] == ["Floods", "Fires", ""]
    assert result.named(list("abcde")).topic_names == list("abcde")


def test_names_are_shown_in_every_table(result, corpus):
    named = result.named({2: "<b>Floods"})
    assert set(named.topics_table().query("topic == 2")["name"]) == {"<b>Floods"}
    assert named.mixes_table().columns[1:3].tolist() == ["topic_1", "topic_2 <b>Floods"]
    assert named.mixes_table(corpus[:2]).columns[2] == "topic_2 <b>Floods"
    assert named.correlations().index[2] == named.phi(0).columns[2] == "2 <b>Floods"
    assert "<th>2 &lt;b&gt;Floods</th>" in named._repr_html_()
    for ask in (lambda own: own.share_effects("party"), lambda own: own.prevalence("party")):
        table = ask(named)
        assert set(table.xs(2, level="topic")["topic_name"]) == {"<b>Floods"}
        pd.testing.assert_frame_equal(table.drop(columns="topic_name"), ask(result))


def test_names_are_shown_in_readouts():
    authors = p.load(cases.FOLDER / "author-topic.lda").named({1: "Money"})
    assert authors.author_topic().columns.tolist() == ["0", "1 Money"]
    effects = p.load(cases.FOLDER / "dmr.lda").named({1: "Money"}).effects()
    assert set(effects.xs(1, level="topic")["topic_name"]) == {"Money"}


def test_a_model_s_own_names_add_no_columns():
    labeled = p.load(cases.FOLDER / "labeled.lda")
    assert any(labeled.topic_names) and labeled.mixes_table().columns[0] == "topic_0"


def test_a_name_serves_as_a_number(result):
    named = result.named({3: "Fires"})
    pd.testing.assert_series_equal(named.top_documents("Fires"), result.top_documents(3))
    pd.testing.assert_frame_equal(named.quotes("3 Fires"), result.quotes(3))
    np.testing.assert_array_equal(named.intervals("beta", rows=["Fires"]), result.intervals("beta", rows=[3]))
    assert named.merged([[0, "Fires"]]).groups[0] == [0, 3]


@pytest.mark.parametrize(
    ("method", "argument", "cause"),
    [
        ("named", {5: "a"}, "no topic 5"),
        ("named", {"Fires": "a"}, "no topic named 'Fires'"),
        ("named", {0: "a", 1: "a"}, r"\[0, 1\] would share the name 'a'"),
        ("named", {0: "a", "0": "b"}, "0 is given two names"),
        ("named", {0: 1}, "must be a string"),
        ("named", ["a"], "1 names for 5 topics"),
        ("named", "a", "must be a dict"),
        ("merged", [[1, 7]], "no topic 7"),
        ("merged", [[1, 1]], "topic 1 twice"),
        ("merged", [[1, 2], [3, 2]], "topic 2 twice"),
        ("merged", [1, 2], r"such as \[\[1, 4\]\]"),
        ("merged", [[]], "is empty"),
    ],
)
def test_a_mistake_is_named(result, method, argument, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        getattr(result, method)(argument)


@given(st.permutations(range(8)), st.integers(1, 4), st.integers(1, 4))
def test_each_group_takes_its_first_member_s_place(order, n_first, n_second):
    groups = [order[:n_first], order[4 : 4 + n_second]]
    parts = partition(groups, [""] * 8)
    assert sorted(sum(parts, [])) == list(range(8)) and all(group in parts for group in groups)
    assert [part[0] for part in parts] == sorted(part[0] for part in parts)


def test_shares_add_up_and_words_are_weighted_by_tokens(result, merged, corpus):
    for name in ("doc_topic", "topic_sizes", "gamma", "alpha"):
        np.testing.assert_allclose(getattr(merged, name), by_hand(getattr(result, name)), rtol=1e-5)
    tokens = result.topic_sizes * result.topic_word.T
    np.testing.assert_allclose(merged.topic_sizes * merged.topic_word.T, by_hand(tokens), rtol=1e-5)
    np.testing.assert_allclose(merged.transform(corpus[:5]), by_hand(result.transform(corpus[:5])), rtol=1e-6)
    np.testing.assert_allclose(merged.phi(3), by_hand(result.phi(3).to_numpy()))
    assert merged.reliability[1] == result.reliability[[1, 4]].min()
    assert merged.perplexity(corpus) == result.perplexity(corpus)
    assert merged.to_pyldavis()["doc_topic_dists"].shape == (60, 4) and len(merged.coherence()) == 4
    assert merged.quotes(1, 1)["share"].item() == by_hand(result.doc_topic)[:, 1].max()


def test_merges_and_names_are_saved_and_can_be_repeated(result, corpus, tmp_path):
    first = reloaded(result.named({4: "a", 2: "b"}).merged([[4, 1]]), tmp_path)
    assert first.topic_names == ["", "b", "", "a"]
    second = reloaded(first.named({0: "c"}).merged([["b", "a"]]), tmp_path)
    at_once = result.merged([[2, 4, 1]])
    assert second.groups == at_once.groups == [[0], [2, 4, 1], [3]] and second.topic_names == ["c", "b + a", ""]
    np.testing.assert_array_equal(second.topic_word, at_once.topic_word)
    np.testing.assert_allclose(second.transform(corpus[:3]), at_once.transform(corpus[:3]))
    np.testing.assert_array_equal(second.unmerged.topic_word, result.topic_word)


def test_the_effect_on_a_merged_topic_has_the_error_of_the_sum(result, corpus):
    apart = result.share_effects("party")
    together = result.merged([[1, 4]]).share_effects("party")
    x = np.c_[np.ones(60), corpus.metadata["party"] == "right"]
    expected = regress(x, by_hand(result._shares), np.array([[0.0, 1.0]]), 0.95)
    np.testing.assert_allclose(together["estimate"], by_hand(apart["estimate"].to_numpy()), atol=1e-12)
    np.testing.assert_allclose(together["standard_error"], expected.standard_error[0])
    assert result.merged([range(5)]).prevalence("party")["standard_error"].max() < 1e-6


def test_merging_twins_ends_the_warning_that_they_cannot_be_told_apart(corpus, recwarn):
    topics = p.fit(p.LDA(2, 0.3, 0.1), corpus, p.SVI(10), starts=1).topic_word[[0, 0, 1]]
    twins = p.import_topics(topics, WORDS, alpha=0.3, documents=corpus)
    twins.merged([[0, 1]]).share_effects("party")
    assert not [own for own in recwarn if "words alone" in str(own.message)]
    with pytest.warns(UserWarning, match=r"topics \[0, 1\]"):
        twins.share_effects("party")


def test_intervals_are_those_of_the_merged_draws(result, merged):
    random = np.random.default_rng(0)
    mixes = by_hand(random.dirichlet(result.gamma[7], 100_000))
    np.testing.assert_allclose(merged.intervals(rows=7), np.quantile(mixes, [0.05, 0.95], axis=0), atol=0.003)
    weights = result.topic_sizes[[1, 4]] / merged.topic_sizes[1]
    words = np.tensordot(weights, [random.dirichlet(result.lambda_[k], 100_000) for k in (1, 4)], 1)
    np.testing.assert_allclose(merged.intervals("beta", rows=1), np.quantile(words, [0.05, 0.95], axis=0), atol=3e-4)
    np.testing.assert_allclose(merged.intervals("beta", rows=2), result.intervals("beta", rows=2), rtol=1e-6)


def test_a_sampler_s_draws_are_merged_and_its_intervals_refused(corpus):
    sampled = p.fit(p.LDA(5, 0.3, 0.1), corpus, p.Gibbs(12, thin=1, chains=2, keep_assignments=True))
    merged = sampled.merged([[1, 4]])
    np.testing.assert_array_equal(merged.assignments, np.where(sampled.assignments == 4, 1, sampled.assignments))
    shares = [p.to_arviz(own)["posterior"]["topic_share"].values for own in (sampled, merged)]
    np.testing.assert_allclose(shares[1], by_hand(shares[0]))
    with pytest.raises(ValueError, match="sampler's intervals.*merged.*unmerged"):
        merged.intervals()


def test_an_update_keeps_names_and_merges(result, merged, corpus):
    later = p.update(merged.named({1: "Both"}), corpus[:20])
    assert later.topic_names == ["", "Both", "", ""]
    named = p.update(result.named({0: "a"}), corpus[:20])
    np.testing.assert_array_equal(later.topic_word, named.merged([[1, 4]]).topic_word)
    assert named.topic_names[0] == "a"


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize("name", SAVED)
@pytest.mark.filterwarnings("ignore:.*no word that the model knows")
def test_every_saved_model_can_be_merged(name, tmp_path):
    own_model = cases.Background(2) if name == "own.lda" else None
    result = p.load(cases.FOLDER / name, own_model)
    result.merged([[1, 0]]).save(tmp_path / name)
    merged = p.load(tmp_path / name, own_model)
    before, after = (own.transform(cases.counts()) for own in (result, merged))
    np.testing.assert_allclose(after, np.c_[before[:, :2].sum(1), before[:, 2:]], rtol=1e-6)
    assert merged.correlations().shape == (result.n_topics - 1,) * 2
    merged.report(tmp_path / "page.html")


def test_a_readout_is_right_after_a_merge_or_refused():
    def load(name):
        result = p.load(cases.FOLDER / f"{name}.lda")
        return result, result.merged([[0, 1]])

    result, merged = load("supervised")
    np.testing.assert_array_equal(merged.predict(["cats dogs"]), result.predict(["cats dogs"]))
    assert merged.coefficients() @ merged.topic_sizes == pytest.approx(result.coefficients() @ result.topic_sizes)
    np.testing.assert_allclose(load("author-topic")[1].author_topic(), 1)
    with pytest.raises(ValueError, match=r"effects cannot be given for merged topics.*unmerged.effects\(\)"):
        load("dmr")[1].effects()
    with pytest.raises(ValueError, match="lambda_ cannot be given"):
        _ = merged.lambda_


def test_a_user_s_readouts_get_names_and_may_take_merges(corpus):
    class Mine(p.LDA):
        @p.merged_readout
        def tokens(self, result):
            return pd.Series(result.sum_by_group(result.params["lambda"].sum(1))).rename_axis("topic")

        @p.readout
        def words(self, result):
            return pd.DataFrame(result.lambda_, columns=result.vocabulary).rename_axis("topic")

    result = p.fit(Mine(5), corpus, p.SVI(1), starts=1).named({4: "Fires"})
    np.testing.assert_array_equal(result.words().xs("Fires", level="topic_name"), result.lambda_[[4]])
    merged = result.merged([[1, 4]])
    assert merged.tokens()[1, "Fires"] == pytest.approx(result.lambda_[[1, 4]].sum())
    with pytest.raises(ValueError, match="model's words cannot be given"):
        merged.words()


def test_correlations_are_pearson_s_over_the_documents_with_words(result, merged):
    np.testing.assert_allclose(merged.correlations(), np.corrcoef(by_hand(result.doc_topic).T), atol=1e-6)
    gappy = result.named({})
    gappy.doc_lengths = result.doc_lengths * (np.arange(60) >= 10)
    np.testing.assert_allclose(gappy.correlations(), np.corrcoef(result.doc_topic[10:].T), atol=1e-6)
    assert result.merged([range(5)]).correlations().to_numpy().tolist() == [[1]]
    assert p.load(cases.FOLDER / "ctm.lda").share_correlations().shape == (2, 2)


def test_a_user_s_readouts_keep_the_names_that_a_result_has_since_gained(corpus, tmp_path):
    names = "quotes", "named", "merged", "methods", "groups", "grouped", "topic_labels", "share_correlations"
    readouts = {name: p.readout(lambda self, result, name=name: f"my {name}") for name in names}
    model = type("Mine", (p.LDA,), readouts)(5, 0.3, 0.1)
    fitted = p.fit(model, corpus, p.SVI(2), starts=1)
    fitted.save(tmp_path / "mine.lda")
    for own in fitted, p.load(tmp_path / "mine.lda", model), p.update(fitted, corpus[:5]):
        assert [getattr(own, name)() for name in names] == [f"my {name}" for name in names]

    changed = p.Result.named(p.Result.merged(fitted, [[1, 4]]), {0: "Fires"})
    assert reloaded(changed, tmp_path).groups == [[0], [1, 4], [2], [3]]
    assert changed.correlations().index[0] == "0 Fires" and "0 Fires" in changed._repr_html_()
    assert changed.intervals("beta")[0].shape == (4, 40)
    fitted.report(tmp_path / "mine.html")
    page = (tmp_path / "mine.html").read_text()
    assert "my methods" in page and "called Mine" in page
