import numpy as np
import pytest
import torch
from numba import njit
from scipy import special as exact

from ppl_lda.kernels.compiled import special
from ppl_lda.kernels.compiled.simd import load, store
from ppl_lda.kernels.layout import LANES
from ppl_lda.kernels.reference.e_step import log_floor
from tests.kernels.problems import assert_close

EPSILON = np.finfo(np.float32).eps
FLOOR = log_floor(torch.float32)
# The whole range, and more densely where the series are weakest and the functions cross zero.
POSITIVE = np.r_[np.geomspace(1e-37, 1e37, 1000 * LANES), np.linspace(0.01, 10, 1000 * LANES)]


def evaluate(function, x):
    @njit
    def apply(x, result):
        for at in range(0, len(x), LANES):
            store(result, at, function(load(x, at)))

    result = np.empty_like(x)
    apply(x, result)
    return result


@pytest.mark.parametrize(
    ("function", "oracle", "dtype", "tolerance"),
    [
        (special.log, np.log, np.float32, 2 * EPSILON),
        (special.log, np.log, np.float64, 1e-12),
        (special.digamma, exact.digamma, np.float32, 4 * EPSILON),
        (special.digamma, exact.digamma, np.float64, 1e-9),
        (special.log_gamma, exact.gammaln, np.float64, 1e-10),
    ],
)
def test_functions_match_scipy(function, oracle, dtype, tolerance):
    x = POSITIVE.astype(dtype)
    assert_close(evaluate(function, x), oracle(x.astype(float)), tolerance, tolerance)


def test_exp_is_as_accurate_as_its_argument():
    x = np.linspace(FLOOR, 0, 1000 * LANES, dtype=np.float32)
    error = evaluate(special.floored_exp, x) / np.exp(x.astype(float)) - 1
    assert (abs(error) <= EPSILON * (2 + abs(x) / 2)).all()


def test_the_product_of_two_smallest_weights_is_a_normal_number():
    weights = evaluate(special.floored_exp, np.resize(np.float32([-np.inf, -1e30, -50_000, FLOOR]), LANES))
    assert_close(weights, np.exp(FLOOR), 1e-5)
    assert (weights * weights >= np.finfo(np.float32).tiny).all()
