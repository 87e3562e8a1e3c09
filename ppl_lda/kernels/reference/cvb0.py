"""CVB0: the collapsed conditional, kept as a distribution instead of drawn from."""

from ..soft_counts import SoftCounts


def cvb0_sweep(state: SoftCounts) -> float:
    """Update every phi, a diagonal of blocks at a time. Returns the number of tokens that changed topic."""
    alpha_floor, eta_floor = state.floors
    moved = 0.0
    for diagonal in range(state.blocks.size):
        pairs = state.blocks.diagonal(diagonal)
        document, word, old = state.document[pairs], state.word[pairs], state.phi[pairs]

        # One token's phi comes out of the counts, however often its word occurs in the document.
        in_document = (state.doc_table[document] - old).clamp(min=alpha_floor)
        in_topic = (state.word_table[word] - old).clamp(min=eta_floor)
        weights = in_document * in_topic / (state.totals.to(old.dtype) - old).clamp(min=eta_floor)
        new = weights / weights.sum(1, keepdim=True)

        change = state.count[pairs, None] * (new - old)
        state.phi[pairs] = new
        state.doc_table += change.new_zeros(state.doc_table.shape).index_add_(0, document, change)
        state.word_table += change.new_zeros(state.word_table.shape).index_add_(0, word, change)
        state.totals += change.sum(0)
        moved += float(change.abs().sum(0).sum()) / 2
    return moved
