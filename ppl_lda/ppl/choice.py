"""Choice: a categorical that shows an engine which table it reads."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import torch
from pyro.distributions import TorchDistribution, constraints
from torch import Tensor


class Discrete(TorchDistribution):
    """A distribution over `range(n_values)` that expands without touching its arguments."""

    arg_constraints: dict = {}
    has_enumerate_support = True

    def __init__(self, n_values: int, batch_shape: torch.Size, device: torch.device) -> None:
        self.n_values, self.device = n_values, device
        super().__init__(batch_shape, validate_args=False)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.n_values - 1)

    def expand(self, batch_shape: Sequence[int], _instance: object = None) -> Self:
        expanded = copy(self)
        expanded._batch_shape = torch.Size(batch_shape)
        return expanded

    def enumerate_support(self, expand: bool = True) -> Tensor:
        values = torch.arange(self.n_values, device=self.device).view(-1, *[1] * len(self.batch_shape))
        return values.expand(-1, *self.batch_shape) if expand else values


def flat_row(index: Sequence[Tensor], leading: Sequence[int]) -> Tensor:
    """The number of the row that has this index on each of a table's leading axes."""
    row = index[0]
    for part, size in zip(index[1:], leading[1:], strict=True):
        row = row * size + part
    return row


class Choice(Discrete):
    """A categorical whose probabilities are `table[row]`. The rows are never copied out.

    Args:
        table: its last axis runs over the values, and sums to one.
        row: the row that each draw reads. For a table with several leading axes, a tuple with an index for each.
    """

    def __init__(self, table: Tensor, row: Tensor | int | tuple[Tensor | int, ...] = 0) -> None:
        index = row if isinstance(row, tuple) else (row,)
        if not table.dim() or len(index) != max(table.dim() - 1, 1):
            raise ValueError(
                f"A Choice table is rows x values, with an index for each leading axis, but it has {len(index)} for "
                f"the shape {tuple(table.shape)}. Pass a tuple of them; for particles, set vectorize_particles=False."
            )
        self.table = table
        self.index = tuple(x if isinstance(x, Tensor) else torch.tensor(x, device=table.device) for x in index)
        shape = self.index[0].shape if len(index) == 1 else torch.broadcast_shapes(*(part.shape for part in self.index))
        super().__init__(table.shape[-1], shape, table.device)

    @property
    def row(self) -> Tensor:
        return flat_row(self.index, self.table.shape[:-1])

    def log_prob(self, value: Tensor) -> Tensor:
        probs = torch.atleast_2d(self.table)[*self.index, value]
        # The log of a forbidden value is taken apart, or its gradient would be NaN.
        log_prob = probs.masked_fill(probs == 0, 1).log().masked_fill(probs == 0, -torch.inf)
        return log_prob.expand(torch.broadcast_shapes(log_prob.shape, self.batch_shape))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        # With row i's cumulative sums shifted to (i, i + 1], one search serves every row.
        sums = self.table.detach().reshape(-1, self.n_values).double().cumsum(1)
        steps = sums / sums[:, -1:] + torch.arange(len(sums), device=self.device)[:, None]
        uniform = torch.rand((*sample_shape, *self.batch_shape), dtype=sums.dtype, device=self.device)
        found = torch.searchsorted(steps.flatten(), self.row + uniform, right=True)
        return (found - self.row * self.n_values).clamp(max=self.n_values - 1)
