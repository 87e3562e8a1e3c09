"""Collapsed Gibbs and CVB0 for any indexed model.

Each row that a block of reads touches contributes B(prior + rest + block) / B(prior + rest). That is the product of
the familiar count ratios, if each read counts those before it.
"""

import torch
from torch import Tensor

from ..reads import Assignments, Expectations
from .block_cvb0 import block_cvb0_sweep
from .gibbs import draw

# The cells and the rows, as chains x values x reads, and the log constants, as chains x values.
Block = tuple[Tensor, Tensor, Tensor]

_CVB0_GROUPS = 64
_ENTRIES_AT_ONCE = 2**22


def derived_scan(state: Assignments, uniforms: Tensor) -> None:
    """An exact sweep: each outer unit's joint value, then its tokens'. `uniforms` is chains x (units + tokens)."""
    indexed, n_units, device = state.indexed, state.c.shape[1], state.c.device
    every_c, every_z = (torch.arange(n, device=device).expand(len(state.c), n) for n in (indexed.n_c, indexed.n_z))
    for d in range(n_units):
        tokens = torch.arange(*state.starts[d : d + 2].tolist(), device=device)
        if indexed.n_c > 1:
            values = every_c[..., None] * indexed.n_z + state.z[:, None, tokens]
            cells, rows, constants = indexed.tokens.at(state.pair[tokens], values)
            own = indexed.outer.at(tokens.new_tensor(d), every_c)
            block = torch.cat([own[0], cells.flatten(2)], 2), torch.cat([own[1], rows.flatten(2)], 2)
            state.c[:, d] = _resample(state, (*block, own[2] + constants.sum(2)), state.c[:, d], uniforms[:, d])
        for i in tokens.tolist() if indexed.n_z > 1 else []:
            reads = indexed.tokens.at(state.pair[i], state.c[:, d, None] * indexed.n_z + every_z)
            state.z[:, i] = _resample(state, reads, state.z[:, i], uniforms[:, n_units + i])
    state.recompute_log_joint()


def log_ratios(counts: Tensor, prior: Tensor, places: Tensor) -> Tensor:
    """The sum over a block of log(prior + rest + the block's earlier reads of the same place)."""
    earlier = (places[..., None] == places[..., None, :]).tril(-1).sum(-1)
    rest, base = (table.gather(1, places.flatten(1)).view_as(places) for table in (counts, prior))
    return (base + (rest + earlier)).log().sum(-1)


def _resample(state: Assignments, block: Block, old: Tensor, uniforms: Tensor) -> Tensor:
    cells, rows, constants = block

    def count(value: Tensor, change: int) -> None:
        for counts, places in ((state.n_cell, cells), (state.n_row, rows)):
            chosen = places[torch.arange(len(value)), value]
            counts.scatter_add_(1, chosen, torch.full_like(chosen, change))

    count(old, -1)
    logits = log_ratios(state.n_cell, state.prior_cell, cells) - log_ratios(state.n_row, state.prior_row, rows)
    new = draw((logits + constants).softmax(1), uniforms.to(old.device))
    count(new, 1)
    return new


def derived_cvb0_sweep(state: Expectations) -> float:
    """Update every phi, in interleaved groups of pairs that do not see each other. Returns the tokens that moved."""
    if state.indexed.n_c > 1:
        return block_cvb0_sweep(state)
    indexed, moved = state.indexed, 0.0
    units, values = (torch.arange(n, device=state.phi.device) for n in state.phi.shape)
    groups = max(_CVB0_GROUPS, state.phi.numel() // _ENTRIES_AT_ONCE)
    for own in (units[start::groups] for start in range(min(groups, len(units)))):
        cells, rows, logits = indexed.tokens.at(own[:, None], values)
        old = state.phi[own].double()
        logits += _log_rest(state.n_cell, state.prior_cell, cells, old)
        new = (logits - _log_rest(state.n_row, state.prior_row, rows, old)).softmax(1).to(state.phi.dtype)
        state.phi[own], change = new, indexed.pairs.count[own, None] * (new - old)
        for counts, places in ((state.n_cell, cells), (state.n_row, rows)):
            counts.index_add_(0, places.flatten(), change[..., None].expand_as(places).flatten())
        moved += float(change.abs().sum()) / 2
    return moved


def _log_rest(counts: Tensor, prior: Tensor, places: Tensor, phi: Tensor) -> Tensor:
    """One token comes out of the counts: at each place, its phi for every value that reads there."""
    pair = torch.arange(len(places), device=places.device)[:, None, None]
    _, same = (pair * len(counts) + places).unique(return_inverse=True)
    own = phi.new_zeros(places.numel()).index_add_(0, same.flatten(), phi[..., None].expand_as(places).flatten())
    return ((counts[places] - own[same]).relu() + prior[places]).log().sum(-1)
