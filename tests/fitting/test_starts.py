"""The pooled start: the same topics on every seed, for every engine and variant, and how often each recurred."""

from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import ppl_lda as p
from ppl_lda import CVB0, LDA, SVI, Corpus, Gibbs, VariationalEM, fit, load
from ppl_lda.kernels import compiled
from ppl_lda.updates import chains
from ppl_lda.updates.pooling.consensus import consensus, recurrence
from ppl_lda.updates.pooling.runs import default_starts
from tests import oracles

ENGINES = {"svi": SVI(3), "em": VariationalEM(3), "gibbs": Gibbs(20), "cvb0": CVB0(20)}
THEMES = np.kron(np.eye(6), np.ones(8)) / 8


@pytest.fixture(scope="module")
def themes():
    """Six topics with no word in common."""
    return Corpus.from_counts(oracles.planted_corpus(THEMES, [40] * 120, 0.1), [f"w{n}" for n in range(48)])


def shuffled(corpus, seed):
    return Corpus.from_counts(corpus.counts[np.random.default_rng(seed).permutation(len(corpus))])


def test_a_topic_recurs_if_its_own_partner_is_alike():
    topics = np.array([[1.0, 0, 0], [1, 0.1, 0], [0, 0, 1]])
    runs = [np.array([[0, 0, 5.0], [7, 0, 0], [0, 1, 0]]), np.array([[1.0, 0, 1], [1, 0, 0], [0, 0, 0]])]
    np.testing.assert_array_equal(recurrence(topics[[0, 2]], runs), [1, 0.5])
    assert recurrence(topics, runs)[:2].sum() == 1


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(2, 6))
def test_runs_that_differ_in_their_numbers_alone_pool_to_their_topics(seed, n_runs):
    random = np.random.default_rng(seed)
    topics = 100 * random.dirichlet(np.full(30, 0.1), 5)
    runs = [topics[random.permutation(5)] for _ in range(n_runs)]
    np.testing.assert_allclose(consensus(runs, topics), topics)
    np.testing.assert_allclose(np.sort(consensus(runs, None), 0), np.sort(topics, 0))
    np.testing.assert_allclose(consensus([topics] * n_runs + runs[:1], None), topics)


def test_a_topic_of_the_anchor_words_gives_way_only_to_many_runs():
    mistaken = THEMES.copy()
    mistaken[0] = THEMES[1]
    mistaken[2] = (THEMES[0] + THEMES[2]) / 2
    assert recurrence(THEMES, [consensus([THEMES] * 4, mistaken)]).all()
    assert not recurrence(THEMES, [consensus([THEMES] * 2, mistaken)]).all()


@pytest.mark.parametrize("engine", [SVI(), CVB0(), VariationalEM(), Gibbs(500)], ids=lambda own: type(own).__name__)
@pytest.mark.quick_cases(1)
def test_the_default_finds_all_ten_bars_in_every_corpus(engine):
    """No word belongs to one bar alone, so anchor words fail here, and the runs must overrule them."""
    model = LDA(10, 1.0, 1.0)
    bars = {frozenset(np.flatnonzero(bar)) for bar in oracles.bars()}
    for seed in (1, 7, 9):
        corpus = model.simulate(500, 25, 100, seed=seed, given={"beta": oracles.bars()}).corpus
        result = fit(model, corpus, engine, seed=seed)
        assert result.run["starts"] == 16
        assert {frozenset(top) for top in np.argsort(-result.topic_word)[:, :5]} == bars


def test_topics_that_the_corpus_does_not_settle_come_back_too_and_are_marked():
    """Four planted topics are large, and the other tokens come from more small ones than the model has room for."""
    alpha = np.r_[[0.2] * 4, [0.02] * 24]
    truth = LDA(28, alpha, 0.03).simulate(500, 400, 60, seed=1)
    first, second = (fit(LDA(10, 0.1, 0.05), shuffled(truth.corpus, seed), seed=seed) for seed in (0, 1))
    singles = [fit(LDA(10, 0.1, 0.05), truth.corpus, seed=seed, starts=1).topic_word for seed in range(2, 6)]
    by_luck = recurrence(first.topic_word, singles)
    assert recurrence(first.topic_word, [second.topic_word]).mean() >= 0.9 > 0.7 > by_luck.mean()
    is_large = recurrence(first.topic_word, [truth.values["beta"][:4]]) == 1
    assert is_large.sum() == 4
    assert first.reliability[is_large].min() > first.reliability[~is_large].max()
    assert np.corrcoef(first.reliability, by_luck)[0, 1] > 0.8


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("name", ENGINES)
def test_every_engine_starts_from_the_pool_on_any_number_of_threads(themes, name, backend):
    one, two = (fit(LDA(6, 0.1, 0.1), themes, ENGINES[name], starts=4, backend=backend, threads=n) for n in (1, 2))
    assert recurrence(THEMES, [one.topic_word]).all()
    assert one.reliability.mean() > 0.5
    assert one.alpha.tolist() == [0.1] * 6 and (one.eta == 0.1).all()
    np.testing.assert_array_equal(one.topic_word, two.topic_word)
    np.testing.assert_array_equal(one.reliability, two.reliability)


VARIANTS = {
    "pachinko": p.Pachinko(6, n_groups=4),
    "keyatm": p.KeyATM(6, {"last": ["w47", "w46"], "first": ["w0", "w1"]}),
    "seeded": p.SeededLDA(6, {"last": ["w47", "w46"], "first": ["w0", "w1"]}),
    "correlated": p.CTM(6),
}


@pytest.mark.parametrize(("engine", "backend"), [("svi", "numba"), ("svi", "torch"), ("gibbs", "numba")])
@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.quick_cases(5)
def test_variants_start_from_the_pool_and_named_topics_keep_their_numbers(themes, name, engine, backend):
    result = fit(VARIANTS[name], themes, ENGINES[engine], starts=4, backend=backend)
    assert len(result.reliability) == 6
    assert recurrence(THEMES, [result.topic_word]).all()
    if name in ("keyatm", "seeded"):
        assert (result.topic_word[:2] @ THEMES.T).argmax(1).tolist() == [5, 0]


@pytest.mark.parametrize(("engine", "backend"), [*((name, "numba") for name in ENGINES), ("cvb0", "torch")])
@pytest.mark.parametrize("model", [p.MixtureOfUnigrams(6), p.SentenceLDA(6, 0.1), p.Polylingual(6, 0.1, 0.05)])
@pytest.mark.quick_cases(4)
def test_sites_per_document_segments_and_fields_start_from_the_pool(model, engine, backend):
    given = {} if isinstance(model, p.Polylingual) else {"beta": THEMES}
    truth = model.simulate(150, 48, 40, given=given)
    first, second = (fit(model, truth.corpus, ENGINES[engine], seed=n, starts=4, backend=backend) for n in (0, 1))
    assert first.reliability.mean() > 0.5
    assert recurrence(first.topic_word, [second.topic_word]).all()


@pytest.mark.parametrize("model", [LDA(6, 0.1, 0.1), VARIANTS["pachinko"]])
def test_only_the_first_chain_starts_from_the_pool(themes, model):
    """Chains that shared a start would number their topics alike."""
    result = fit(model, themes, Gibbs(1, chains=3), starts=4)
    first, *others = result.draws["topic_word"]
    assert recurrence(THEMES, [first]).all()
    numbers = [(own @ THEMES.T).argmax(0).tolist() for own in (first, *others)]
    assert len(set(map(tuple, numbers))) == 3


def test_the_interpreted_sampler_starts_from_the_pool(themes, monkeypatch):
    monkeypatch.setattr(chains, "compiled", lambda *arguments, **options: None)
    result = fit(VARIANTS["pachinko"], themes, Gibbs(1), starts=4)
    assert recurrence(THEMES, [result.topic_word]).all()


def test_the_log_joint_is_that_of_the_model_alone(themes):
    result = fit(LDA(6, 0.1, 0.1), themes, Gibbs(1, keep_assignments=True), starts=2)
    exact = oracles.log_joint(themes.counts.toarray(), result.assignments[0, 0], np.full(6, 0.1), np.full(48, 0.1))
    assert result.history["log_joint"].item() == pytest.approx(exact, rel=1e-9)


def test_the_default_falls_with_the_size_of_the_corpus(bars, tiny):
    def starts(counts, n_topics=100):
        return default_starts(p.engines.Problem(LDA(2), Corpus.from_counts(counts)), n_topics)

    assert [starts(sparse.vstack([bars.counts] * copies)) for copies in (1, 3, 20, 100)] == [16, 8, 4, 1]
    assert starts(sparse.hstack([bars.counts, sparse.csr_matrix((500, 200_000), dtype=int)])) == 1
    assert starts(bars.counts, 300) == starts(tiny.counts, 2) == 1
    for engine in (Gibbs(5), CVB0(5), SVI(1, init="random")):
        assert fit(LDA(10), bars, engine).reliability is None


@pytest.mark.parametrize("name", ENGINES)
def test_a_checkpoint_and_a_saved_model_keep_the_reliability(themes, name, tmp_path):
    how = {"starts": 3, "checkpoint": tmp_path / "fit.checkpoint", "checkpoint_seconds": 0}
    whole = fit(LDA(8), themes, ENGINES[name], starts=3)
    fit(LDA(8), themes, ENGINES[name], callback=lambda run: run.stop(), **how)
    fit(LDA(8), themes, ENGINES[name], **how).save(tmp_path / "fit.lda")
    resumed = load(tmp_path / "fit.lda")
    np.testing.assert_array_equal(resumed.topic_word, whole.topic_word)
    np.testing.assert_array_equal(resumed.reliability, whole.reliability)
    with pytest.raises(ValueError, match="another number of starts"):
        fit(LDA(8), themes, ENGINES[name], **how | {"starts": 2})


def test_ctrl_c_during_the_runs_keeps_the_first_so_far(themes, monkeypatch):
    sweep = compiled.cvb0_sweep
    calls = count()

    def interrupted(state):
        if next(calls) == 60:
            raise KeyboardInterrupt
        return sweep(state)

    monkeypatch.setattr(compiled, "cvb0_sweep", interrupted)
    with pytest.raises(p.Interrupted) as caught:
        fit(LDA(6, 0.1, 0.1), themes, starts=8, threads=1)
    kept = caught.value.result
    assert recurrence(THEMES, [kept.topic_word]).mean() > 0.5
    assert kept.reliability is None


def test_a_converted_corpus_gives_the_same_pool(themes, tmp_path):
    themes.write(tmp_path / "themes.ldac")
    corpora = [Corpus.read(tmp_path / "themes.ldac", into=into) for into in (None, tmp_path / "converted")]
    here, there = (fit(LDA(8), own, SVI(2), starts=3) for own in corpora)
    np.testing.assert_allclose(there.topic_word, here.topic_word, rtol=1e-5)
    np.testing.assert_array_equal(there.reliability, here.reliability)


GROUPED_BY_HAND = p.Pachinko(6, 2, alpha=np.kron(np.eye(2), np.ones(3)) + 0.01)


@pytest.mark.parametrize(
    ("model", "engine"), [(LDA(3), SVI(1, init="random")), (p.HDP(6), SVI(1)), (GROUPED_BY_HAND, SVI(1))]
)
def test_starts_that_cannot_be_pooled_get_a_warning(themes, model, engine):
    with pytest.warns(UserWarning, match="starts=4 has no effect"):
        assert fit(model, themes, engine, starts=4).reliability is None


def test_more_starts_than_the_memory_holds_are_refused_at_once(themes):
    with pytest.raises(ValueError, match="Fewer starts"):
        fit(LDA(6), themes, starts=10**7)
    assert fit(LDA(6), themes, starts=2).run["starts"] == 2


@pytest.mark.parametrize("starts", [0, 2.5, "many"])
def test_bad_starts_are_named(tiny, starts):
    with pytest.raises((ValueError, TypeError), match="starts"):
        fit(LDA(2), tiny, starts=starts)


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(2, 9), st.sampled_from([1e-6, 0.1, 100.0]), st.sampled_from(list(ENGINES)))
def test_any_small_corpus_can_be_pooled(seed, n_topics, prior, engine):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 25, 2)
    counts = random.poisson(random.choice([0.2, 3]), shape) * random.integers(2, size=shape[0])[:, None]
    counts[0, 0] += 1
    counts = np.vstack([counts] * random.integers(1, 4))
    result = fit(LDA(n_topics, prior, prior), Corpus.from_counts(counts), ENGINES[engine], starts=2)
    np.testing.assert_allclose(result.topic_word.sum(1), 1)
    assert set(result.reliability) <= {0, 0.5, 1}
