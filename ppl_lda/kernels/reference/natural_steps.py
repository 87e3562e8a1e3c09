"""SVI's steps for LDA: an E-step on a minibatch, and then lambda moves toward the optimum that it estimates."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..pairs import Pairs
from .dirichlet import expected_log
from .e_step import e_step


class Step(NamedTuple):
    """The minibatch's documents, how many of the corpus's each stands for, and the fraction of the way to go."""

    rows: np.ndarray
    scale: float
    rate: float


def natural_steps(
    pairs: Pairs,
    steps: Sequence[Step],
    alpha: Tensor,
    gamma: Tensor,
    eta: Tensor,
    lambda_: Tensor,
    iterations: int,
    tolerance: float,
    add_up: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """Take the steps in turn. `lambda_` changes in place, and the new gamma is returned.

    If other processes hold parts of each minibatch, `add_up` sums a tensor in place over all of them.
    """
    gamma = gamma.clone()
    counts = pairs.as_matrix()
    for rows, scale, rate in steps:
        own = Pairs.of_rows(counts, rows, gamma.device)
        gamma[rows], n_kw = e_step(own, expected_log(lambda_), alpha[rows], gamma[rows], iterations, tolerance, scale)
        if add_up:
            add_up(n_kw)
        lambda_.copy_((1 - rate) * lambda_ + rate * (eta + n_kw))
    return gamma
