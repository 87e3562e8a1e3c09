"""Averaging a sampler's estimates over its draws, within each chain."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ppl_lda.kernels.entrywise import in_pieces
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
        concentration = _concentration(prior, counts, dtype)
        total = concentration.sum(-1, keepdim=True)
        mean = concentration.div_(total)
        return cls(1, mean, mean.square(), total)

    def add(self, prior: Tensor, counts: Tensor) -> None:
        self.draws += 1
        concentration = _concentration(prior, counts, self.mean.dtype)
        total = concentration.sum(-1, keepdim=True)
        self.total.lerp_(total, 1 / self.draws)
        in_pieces(self._take_in, self.mean, self.square, concentration, total.expand_as(counts))

    def _take_in(self, mean: Tensor, square: Tensor, concentration: Tensor, total: Tensor) -> None:
        drawn = concentration.div_(total)
        mean.lerp_(drawn, 1 / self.draws)
        square.lerp_(drawn.square_(), 1 / self.draws)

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


def _concentration(prior: Tensor, counts: Tensor, dtype: torch.dtype) -> Tensor:
    concentration = torch.empty_like(counts, dtype=dtype)
    distinct = unbroadcast(prior).detach().to(dtype)
    in_pieces(_add, concentration, counts, distinct.expand_as(counts))
    return concentration


def _add(result: Tensor, counts: Tensor, prior: Tensor) -> None:
    result.copy_(counts).add_(prior)
