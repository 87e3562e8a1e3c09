import warnings

import pytest

from ppl_lda import LDA, select_k


@pytest.fixture(scope="module")
def six_topics():
    return LDA(6, 0.2, 0.1).simulate(400, 150, 80).corpus


def test_a_planted_k_is_found(six_topics):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        table = select_k(six_topics, [3, 5, 6, 8, 12], seeds=2).set_index("k")
    assert table.index[table["best"]].tolist() == [6]
    assert table["stability"][6] > max(0.95, table["stability"][12]) and table["npmi"][6] > table["npmi"][3]


@pytest.mark.parametrize(("grid", "side"), [([2, 3], "larger"), ([6, 12], "smaller")])
def test_a_best_k_at_the_edge_gets_a_warning(six_topics, grid, side):
    with pytest.warns(UserWarning, match=f"edge of the grid, so a {side}"):
        select_k(six_topics, grid, seeds=1)


@pytest.mark.parametrize("options", [{"grid": [5]}, {"grid": [0, 5]}, {"model": LDA(5)}])
def test_bad_input_is_named(six_topics, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        select_k(six_topics, **options)
