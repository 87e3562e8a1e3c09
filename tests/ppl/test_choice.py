import numpy as np
import pytest
import torch

from ppl_lda import Choice
from ppl_lda.ppl import isolated
from tests.oracles import z_limit

TABLE = torch.tensor([[0.0, 0.25, 0.75], [1e-12, 1 - 1e-12, 0.0]], dtype=torch.float64)


def test_log_prob_reads_the_row_without_clamping():
    log_prob = Choice(TABLE.float(), torch.tensor([0, 1, 1])).log_prob(torch.tensor([2, 0, 2]))
    np.testing.assert_allclose(log_prob.exp(), [0.75, 1e-12, 0], rtol=1e-5)


def test_expand_keeps_the_table_and_the_row():
    row = torch.tensor([[0], [1]])
    expanded = Choice(TABLE, row).expand((2, 7))
    assert expanded.table is TABLE and expanded.row is row
    assert expanded.sample().shape == expanded.log_prob(torch.tensor(1)).shape == (2, 7)
    assert expanded.enumerate_support(expand=False).shape == (3, 1, 1)


def test_draws_follow_the_rows_and_never_take_an_impossible_value():
    with isolated(0):
        draws = Choice(TABLE, torch.tensor([0, 1])).sample((20_000,))
    assert (draws[:, 0] > 0).all() and (draws[:, 1] == 1).all()
    assert abs((draws[:, 0] == 1).double().mean() - 0.25) < z_limit() * np.sqrt(0.25 * 0.75 / 20_000)


def test_a_vector_is_a_table_of_one_row():
    assert Choice(TABLE[0]).log_prob(torch.tensor(1)).exp() == 0.25


def test_more_axes_are_refused():
    with pytest.raises(ValueError, match="rows x values"):
        Choice(torch.ones(2, 2, 2) / 2)
