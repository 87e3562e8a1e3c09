"""Averaging a sampler's estimates over its draws, within each chain."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ppl_lda.kernels.layout import unbroadcast


@dataclass
class Average:
    """Running means for a Dirichlet table, as chains x rows x values. In a draw, a row is Dirichlet(prior + counts)."""

    draws: int
    mean: Tensor
    square: Tensor
    total: Tensor

    @classmethod
    def of(cls, prior: Tensor, counts: Tensor, dtype: torch.dtype) -> "Average":
        mean, total = _mean_and_total(prior, counts, dtype)
        return cls(1, mean, mean.square(), total)

    def add(self, prior: Tensor, counts: Tensor) -> None:
        mean, total = _mean_and_total(prior, counts, self.mean.dtype)
        self.draws += 1
        self.total.lerp_(total, 1 / self.draws)
        self.mean.lerp_(mean, 1 / self.draws)
        self.square.lerp_(mean.square_(), 1 / self.draws)

    def concentration(self, chain: int) -> Tensor:
        """The Dirichlet whose mean is the average of the draws' means."""
        return self.mean[chain] * self.total[chain]

    def variance(self, chain: int, is_drawn: bool = False) -> Tensor:
        """Each entry's posterior variance: that of the draws' means, plus the mean of each draw's own.

        If the table itself `is_drawn`, a draw has none of its own.
        """
        mean = self.mean[chain]
        square = self.square[chain]
        between_draws = square.addcmul(mean, mean, value=-1).relu_()
        return between_draws if is_drawn else between_draws.addcdiv_(mean - square, self.total[chain] + 1)


def _mean_and_total(prior: Tensor, counts: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    concentration = counts.to(dtype).add_(unbroadcast(prior).to(dtype))
    total = concentration.sum(-1, keepdim=True)
    return concentration.div_(total), total
