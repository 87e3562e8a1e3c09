"""Any Dirichlet-categorical model as index arrays: which cells each token or outer unit reads, at each joint value.

All tables lie in one vector of cells, and their rows in one vector of totals. Cell 0 is a row of its own, so reading
it has probability one, and a read that is masked off goes there.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .first_phi import first_phi
from .hard_counts import log_rising
from .pairs import Pairs, Units

# A step that takes any index below zero, and so to cell 0.
MASKED = -(2**30)
_ENTRIES_AT_ONCE = 2**22


class Reads(NamedTuple):
    """At joint value j, read f of unit u takes the cell `cell[u, f] + cell_steps[pattern[u, f], j]`; rows likewise.

    A unit is a pair or an outer one. Neighbours share their patterns, so these take far less room than every index.
    The unit's other factors add up to `log_constants[constant[u], j]`.
    """

    cell: Tensor
    row: Tensor
    pattern: Tensor
    cell_steps: Tensor
    row_steps: Tensor
    constant: Tensor
    log_constants: Tensor

    def at(self, units: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The cells and the rows, with a last axis for the reads, and the log constants. The arguments broadcast."""
        place = self.pattern[units], values[..., None]
        cells = self.cell[units] + self.cell_steps[place]
        rows = self.row[units] + self.row_steps[place]
        log_constants = self.log_constants[self.constant[units], values]
        return cells.clamp(min=0).long(), rows.clamp(min=0).long(), log_constants


@dataclass(frozen=True, eq=False)
class Indexed:
    """An outer unit has one of `n_c` joint values c, and a token one of `n_z` values z. A token reads at c * n_z + z.

    Attributes:
        blocks: the outer units, which are the documents or their segments.
        tokens, outer: what each pair reads, and each outer unit.
        row_of: each cell's row.
        fixed: the cells that are read whatever the values, as by the corpus as a whole.
        entangled: whether two of a token's reads can fall in one row.
        prepared: a backend's own form of these arrays.
    """

    pairs: Pairs
    blocks: Units
    tokens: Reads
    outer: Reads
    n_c: int
    n_z: int
    row_of: Tensor
    fixed: Tensor
    entangled: bool
    prepared: dict[str, Any] = field(default_factory=dict)

    def by_row(self, cells: Tensor) -> Tensor:
        n_rows = int(self.row_of.max()) + 1
        return cells.new_zeros(*cells.shape[:-1], n_rows).index_add_(-1, self.row_of, cells)

    def random_values(
        self, reads: Reads, units: Tensor, first: Tensor, n: int, prior: Tensor, random: np.random.Generator
    ) -> Tensor:
        """For each unit, one of the `n` values from `first` on, by its constants and the means of the tables' priors.

        A word that one value makes far more probable thus starts there, before another theme can take that value.
        """
        if n == 1:
            return torch.zeros_like(units)
        size = _ENTRIES_AT_ONCE // (n * max(reads.cell.shape[1], 1)) + 1
        offsets = torch.arange(n, device=units.device)
        log_means = (prior / self.by_row(prior)[self.row_of]).log()
        found = [units[:0]]
        for chunk, start in zip(units.split(size), first.split(size), strict=True):
            cells, _, logits = reads.at(chunk[:, None], start[:, None] + offsets)
            noise = torch.as_tensor(random.gumbel(size=logits.shape), device=units.device)
            found.append((logits + log_means[cells].sum(-1) + noise).argmax(1))
        return torch.cat(found)


class Assignments:
    """A sampler's state for an indexed model. The first axis is always the chain.

    Attributes:
        c, z: each outer unit's and each token's joint value.
        pair, starts: each token's pair, and each outer unit's first token.
        n_cell, n_row, prior_cell, prior_row: the counts in integers, and the priors in float64.
        log_joint: of each chain. Every scan keeps it up to date.
    """

    def __init__(self, indexed: Indexed, prior: Tensor, chains: int, random: np.random.Generator) -> None:
        self.indexed = indexed
        pairs = indexed.pairs
        device = prior.device
        self.pair = torch.arange(len(pairs.word), device=device).repeat_interleave(pairs.count)
        self.starts = pairs.tokens_before(indexed.blocks.starts)
        units = torch.arange(len(indexed.blocks.document), device=device).repeat(chains)
        c = indexed.random_values(indexed.outer, units, 0 * units, indexed.n_c, prior, random)
        self.c = c.view(chains, -1)
        first = self.c[:, indexed.blocks.of_pair[self.pair]].flatten() * indexed.n_z
        z = indexed.random_values(indexed.tokens, self.pair.repeat(chains), first, indexed.n_z, prior, random)
        self.z = z.view(chains, -1)
        self.n_cell = self.recount()
        self.n_row = indexed.by_row(self.n_cell)
        self.set_priors(prior)

    def recount(self) -> Tensor:
        chains = len(self.c)
        fixed = self.indexed.fixed.expand(chains, -1)
        read = [cells.flatten(1) for cells, _, _ in self._current()]
        every = torch.cat([fixed, *read], 1)
        counts = self.c.new_zeros(chains, len(self.indexed.row_of))
        return counts.scatter_add_(1, every, torch.ones_like(every))

    def set_priors(self, prior: Tensor) -> None:
        self.prior_cell = prior.double().expand_as(self.n_cell).contiguous()
        self.prior_row = self.indexed.by_row(self.prior_cell)
        self.recompute_log_joint()

    def recompute_log_joint(self) -> None:
        cells = log_rising(self.prior_cell, self.n_cell)
        rows = log_rising(self.prior_row, self.n_row)
        constants = sum(log_constants.sum(1) for _, _, log_constants in self._current())
        self.log_joint = cells - rows + constants

    def _current(self) -> list[tuple[Tensor, Tensor, Tensor]]:
        indexed = self.indexed
        units = torch.arange(self.c.shape[1], device=self.c.device)
        values = self.c[:, indexed.blocks.of_pair[self.pair]] * indexed.n_z + self.z
        return [indexed.outer.at(units, self.c), indexed.tokens.at(self.pair, values)]


class Expectations:
    """CVB0's state for an indexed model: phi, and expected counts.

    phi is pairs x z or, for a model whose discrete sites are all outer ones, units x c. No model may have both kinds.
    """

    def __init__(self, indexed: Indexed, prior: Tensor, dtype: torch.dtype, random: np.random.Generator) -> None:
        self.indexed = indexed
        self.n_cell = indexed.fixed.bincount(minlength=len(prior)).double()
        self.phi = (self._start_units if indexed.n_c > 1 else self._start_pairs)(prior, dtype, random)
        self.n_row = indexed.by_row(self.n_cell)
        self.set_priors(prior)

    def _start_units(self, prior: Tensor, dtype: torch.dtype, random: np.random.Generator) -> Tensor:
        indexed = self.indexed
        units = torch.arange(len(indexed.blocks.document), device=prior.device)
        every_pair = torch.arange(len(indexed.pairs.word), device=prior.device)
        c = indexed.random_values(indexed.outer, units, 0 * units, indexed.n_c, prior, random)
        self._count(indexed.outer, units, c, torch.ones_like(units))
        self._count(indexed.tokens, every_pair, c[indexed.blocks.of_pair], indexed.pairs.count)
        return torch.nn.functional.one_hot(c, indexed.n_c).to(dtype)

    def _start_pairs(self, prior: Tensor, dtype: torch.dtype, random: np.random.Generator) -> Tensor:
        indexed = self.indexed
        pairs = indexed.pairs
        outer = torch.arange(len(indexed.blocks.document), device=prior.device)

        def draw(units: Tensor) -> Tensor:
            return indexed.random_values(indexed.tokens, units, 0 * units, indexed.n_z, prior, random)

        phi = torch.zeros(len(pairs.word), indexed.n_z, dtype=dtype, device=prior.device)
        self._count(indexed.outer, outer, 0 * outer, torch.ones_like(outer))
        for units, z, weight in first_phi(pairs.count, draw, random):
            # Whole multiples of this add up without rounding, so the counts are exactly those of phi.
            weight = (weight * 2**20).round() / 2**20
            phi.index_put_((units, z), weight.to(dtype), accumulate=True)
            self._count(indexed.tokens, units, z, pairs.count[units] * weight)
        return phi

    def _count(self, reads: Reads, units: Tensor, values: Tensor, amounts: Tensor) -> None:
        cells, _, _ = reads.at(units, values)
        self.n_cell.index_add_(0, cells.flatten(), amounts.double().repeat_interleave(cells.shape[1]))

    def set_priors(self, prior: Tensor) -> None:
        self.prior_cell = prior.double()
        self.prior_row = self.indexed.by_row(self.prior_cell)
