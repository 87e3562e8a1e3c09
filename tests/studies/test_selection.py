import warnings

import numpy as np
import pandas as pd
import pytest

from ppl_lda import LDA, select_k
from ppl_lda.studies.selection import suggest


@pytest.fixture(scope="module")
def six_topics():
    return LDA(6, 0.2, 0.1).simulate(400, 150, 80).corpus


def test_a_planted_k_is_found(six_topics):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        table = select_k(six_topics, [3, 5, 6, 8, 12], seeds=2).set_index("k")
    assert table.index[table["best"]].tolist() == [6]
    assert table["stability"][6] > max(0.95, table["stability"][12]) and table["npmi"][6] > table["npmi"][3]
    assert table.index[table["suggested"]].tolist() == [6]
    assert table["reliability"].idxmax() == 6


@pytest.mark.parametrize(
    ("reliability", "best", "suggested"),
    [
        ([1, 0.8, 0.5, 0.3, 0.1], 40, [5, 10]),
        ([1, 0.8, 0.75, 0.7, 0.1], 20, [10, 20]),
        ([1, 0.3, 0.9, 0.9, 0.9], 10, [10]),
        ([1, 0.0, 0.0, 0.0, 0.0], 20, [20]),
        ([1, 0.5, 0.5, 0.5, 0.5], 1, [1]),
        ([np.nan] * 5, 10, [10]),
    ],
)
def test_the_range_ends_where_topics_stop_recurring_or_predicting_better(reliability, best, suggested):
    advice = suggest(pd.Series(reliability, [1, 5, 10, 20, 40]), best)
    assert advice.index[advice["suggested"]].tolist() == suggested
    assert advice["reason"].str.len().all()


def test_with_single_starts_the_seeds_are_the_independent_runs(six_topics):
    table = select_k(six_topics, [3, 6, 12], seeds=2, starts=1).set_index("k")
    assert table["reliability"][6] > table["reliability"][12]


@pytest.mark.parametrize(("grid", "side"), [([2, 3], "larger"), ([6, 12], "smaller")])
def test_a_best_k_at_the_edge_gets_a_warning(six_topics, grid, side):
    with pytest.warns(UserWarning, match=f"edge of the grid, so a {side}"):
        select_k(six_topics, grid, seeds=1)


@pytest.mark.parametrize("options", [{"grid": [5]}, {"grid": [0, 5]}, {"model": LDA(5)}])
def test_bad_input_is_named(six_topics, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        select_k(six_topics, **options)
