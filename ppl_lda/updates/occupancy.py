"""How many tokens, or outer units, meet each entry of a density. Its parameters are learned from these counts."""

from collections.abc import Callable

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.hoisting import ByDocument, compact
from ppl_lda.graph.sites import Factor
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.updates.responses.moments import ShareMoments


class Occupancy:
    """Counts from a sampler's values, as a tensor for each site, or from CVB0's phi, in the shape of a factor.

    `shares` has the moments of what any responses read.
    """

    def __init__(self, state: Callable[[], dict[str, Tensor] | Tensor], shares: ShareMoments | None = None) -> None:
        self.state = state
        self.shares = shares
        self._known: dict[tuple, Tensor] = {}

    def log_probability(self, factor: Factor, structure: Structure) -> Tensor:
        """The factor's sum over the corpus, which keeps its gradients."""
        score = factor.compact_score()
        logs = unbroadcast(compact(score))
        logs = logs[(None,) * (len(structure.latents) + 1 - logs.dim())]
        key = factor.level, logs.shape, isinstance(score, ByDocument)
        if key not in self._known:
            self._known[key] = self._count(structure, *key)
        counts = self._known[key]
        return (counts * logs.where(counts > 0, 0)).sum()

    def _count(self, structure: Structure, level: str, shape: torch.Size, by_document: bool) -> Tensor:
        batch = structure.batch
        n_units = structure.shape(level)[-1]
        units = torch.arange(n_units, device=batch.ids.device)
        times = batch.count if level == "token" else torch.ones_like(units)
        column = 0 * units if shape[-1] == 1 else batch.document if by_document else units
        outer = structure.blocks.of_pair if level == "token" else units
        counts = torch.zeros(shape, dtype=torch.float64, device=units.device)
        state = self.state()
        if isinstance(state, Tensor):
            phi = state.sum_to_size(*shape[:-1], state.shape[-1])
            phi = phi[..., outer] if structure.outer_latents else phi
            return counts.index_add_(-1, column, phi.double() * times)
        unit = units.repeat_interleave(times)
        index = []
        for site, size in zip(reversed(structure.latents), shape, strict=False):
            values = state[site].long()
            index.append(0 * unit if size == 1 else values[outer[unit]] if site in structure.outer_latents else values)
        return counts.index_put_((*index, column[unit]), counts.new_ones(()), accumulate=True)
