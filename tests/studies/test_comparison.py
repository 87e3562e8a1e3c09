import time

import numpy as np
import pytest
import torch

from ppl_lda import LDA, SVI, Corpus, Engine, Gibbs, Result, State, compare, fit, plots


class Unigram(Engine):
    passes = 2

    def init(self, problem):
        return State(problem.start())

    def step(self, problem, state):
        state.params["lambda"][:] = torch.as_tensor(problem.corpus.counts.sum(0)) + 1
        return state


def test_engines_by_seeds_are_scored_on_one_split(bars, tmp_path):
    model, engines = LDA(10, 1.0, 1.0), [SVI(), Gibbs(60), Unigram()]
    table = compare(model, bars, engines, seeds=[3, 5], plot=tmp_path / "plot.svg")
    final = table[table["final"]].set_index(["engine", "seed"])
    assert final["start"].tolist() == ["collapsed", "random", "random"] * 2
    assert final.loc["Gibbs", "perplexity"].max() < final.loc["Unigram", "perplexity"].min()
    train, test = bars.split()
    assert final.loc[("SVI", 5), "perplexity"] == fit(model, train, seed=5).perplexity(test)
    assert (table.groupby(["engine", "seed"])["seconds"].diff().dropna() > 0).all()
    assert len(plots.comparison(table).axes[0].collections) == 3 and "<svg" in (tmp_path / "plot.svg").read_text()


def test_time_spent_scoring_is_left_out(bars, monkeypatch):
    clock, score = [0.0], Result.score

    def slow_score(*arguments, **options):
        clock[0] += 1000
        return score(*arguments, **options)

    monkeypatch.setattr(Result, "score", slow_score)
    monkeypatch.setattr("ppl_lda.fitting.loop.perf_counter", lambda: time.perf_counter() + clock[0])
    assert compare(LDA(2), bars, [Unigram()], seeds=1)["seconds"].max() < 1000 < clock[0]


def test_a_time_limit_ends_each_fit(bars):
    table = compare(LDA(2), bars, {"long": Gibbs(10**6)}, seeds=1, seconds=1e-9)
    assert table[["engine", "pass", "final"]].to_numpy().tolist() == [["long", 1, True]]


def test_words_unseen_in_training_are_not_scored():
    train, tests = Corpus.from_counts([[9, 9, 0]] * 4), ([[9, 9, n]] * 2 for n in (0, 50))
    np.testing.assert_array_equal(*(compare(LDA(2), train, [Unigram()], seeds=1, test=t)["perplexity"] for t in tests))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"engines": ["svi"]}, "engines"),
        ({"engines": [SVI(), SVI()]}, "same name"),
        ({"seeds": 0}, "seeds"),
        ({"test": 2}, "test_fraction"),
        ({"plot": "plot.docx"}, "extension"),
    ],
)
def test_bad_input_is_named(bars, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        compare(LDA(2), bars, **options)
