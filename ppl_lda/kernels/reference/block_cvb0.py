"""CVB0 for an outer discrete site, whose value moves a whole document's or segment's reads.

A unit's expected counts come out whole. Its phi is then the collapsed conditional of its block of reads: the product,
over the rows that it touches, of B(prior + rest + block) / B(prior + rest).
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..reads import Expectations

_GROUPS = 64
_ENTRIES_AT_ONCE = 2**22


class _Block(NamedTuple):
    """At its value `value`, the unit `unit` reads `place` so many `times`. No two entries have the same three."""

    unit: Tensor
    value: Tensor
    place: Tensor
    times: Tensor
    # The same number for the entries of one unit at one place.
    shared: Tensor


def block_cvb0_sweep(state: Expectations) -> float:
    """Update every phi, in interleaved groups of units that do not see each other. Returns the tokens that moved."""
    indexed = state.indexed
    n_groups = max(_GROUPS, len(indexed.pairs.word) * indexed.n_c // _ENTRIES_AT_ONCE)
    units = torch.arange(len(state.phi), device=state.phi.device)
    return sum(_update(state, units[start::n_groups]) for start in range(min(n_groups, len(units))))


def _update(state: Expectations, units: Tensor) -> float:
    indexed = state.indexed
    starts = indexed.blocks.starts
    sizes = starts[units + 1] - starts[units]
    own = torch.arange(len(units), device=units.device)
    owner = own.repeat_interleave(sizes)
    pairs = torch.arange(len(owner), device=units.device) + (starts[units] - (sizes.cumsum(0) - sizes))[owner]
    count = indexed.pairs.count[pairs].double()

    values = torch.arange(indexed.n_c, device=units.device)
    *outer_places, logits = indexed.outer.at(units[:, None], values)
    *token_places, token_logits = indexed.tokens.at(pairs[:, None], values)
    logits = logits.index_add(0, owner, count[:, None] * token_logits)
    once = count.new_ones(len(units))
    cells, rows = (
        _block([(own, outer, once), (owner, tokens, count)], len(state.n_cell))
        for outer, tokens in zip(outer_places, token_places, strict=True)
    )

    old = state.phi[units].double()
    logits += _log_rising(cells, state.n_cell, state.prior_cell, old)
    logits -= _log_rising(rows, state.n_row, state.prior_row, old)
    is_possible = logits.isfinite().any(1, keepdim=True)
    state.phi[units] = new = torch.where(is_possible, logits.softmax(1), old).to(state.phi.dtype)
    change = new - old
    for block, counts in ((cells, state.n_cell), (rows, state.n_row)):
        counts.index_add_(0, block.place, block.times * change[block.unit, block.value])
    return float(count @ change.abs().sum(1)[owner]) / 2


def _block(parts: list[tuple[Tensor, Tensor, Tensor]], n_places: int) -> _Block:
    """Each part has its readers' units, their places as readers x values x reads, and how often each reader occurs."""
    n_values = parts[0][1].shape[1]
    values = torch.arange(n_values, device=parts[0][1].device)[:, None]
    keys = [((unit[:, None, None] * n_places + places) * n_values + values).flatten() for unit, places, _ in parts]
    amounts = torch.cat([count[:, None, None].expand_as(places).flatten() for _, places, count in parts])
    distinct, entry = torch.cat(keys).unique(return_inverse=True)
    times = amounts.new_zeros(len(distinct)).index_add_(0, entry, amounts)
    unit_and_place = distinct // n_values
    _, shared = unit_and_place.unique_consecutive(return_inverse=True)
    return _Block(unit_and_place // n_places, distinct % n_values, unit_and_place % n_places, times, shared)


def _log_rising(block: _Block, counts: Tensor, prior: Tensor, phi: Tensor) -> Tensor:
    """Units x values: the sum over places of log Gamma(prior + rest + times) / Gamma(prior + rest)."""
    expected = block.times * phi[block.unit, block.value]
    own = torch.zeros_like(expected).index_add_(0, block.shared, expected)[block.shared]
    mass = (counts[block.place] - own).relu() + prior[block.place]
    logs = ((mass + block.times).lgamma() - mass.lgamma()).masked_fill(prior[block.place] == 0, -torch.inf)
    return phi.new_zeros(phi.numel()).index_add_(0, block.unit * phi.shape[1] + block.value, logs).view_as(phi)
