"""The tokens' expected counts under a mean-field guide, which are all that the rest of a model needs of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.hoisting import ByDocument
from ppl_lda.graph.sites import Factor, Table
from ppl_lda.updates.responses.moments import ShareMoments


@dataclass
class Expected:
    """Counts by the name of a conjugate table, or of an enumerated factor; and the moments of what responses read."""

    counts: dict[str, Tensor] = field(default_factory=dict)
    shares: ShareMoments | None = None

    def of_table(self, table: Table) -> Tensor:
        return self.counts[table.name]

    def of_factor(self, factor: Factor, structure: Structure) -> Tensor:
        counts = self.counts[factor.name]
        density = factor.density
        if isinstance(density, ByDocument) and counts.shape != density.values.shape:  # they were counted by pair
            by_document = counts.new_zeros(*counts.shape[:-1], density.values.shape[-1])
            return by_document.index_add_(-1, density.document, counts)
        return counts


def by_gradients(structure: Structure, factors: list[Factor], evidence: Callable[[Structure], Tensor]) -> Expected:
    """The gradient of the log evidence with respect to a factor's logs is their expected counts."""
    leaves = {factor.name: factor.inputs[-1].detach().requires_grad_() for factor in factors}

    def with_leaf(factor: Factor) -> Factor:
        """Other sites may read the same tensor."""
        if factor not in factors:
            return factor
        leaf = leaves[factor.name]
        if factor.probs is not None:
            return replace(factor, probs=leaf)
        is_compact = isinstance(factor.density, ByDocument)
        return replace(factor, density=ByDocument(leaf, structure.batch.document) if is_compact else leaf)

    with torch.enable_grad():
        total = evidence(replace(structure, factors=[with_leaf(factor) for factor in structure.factors]))
        slopes = torch.autograd.grad(total, list(leaves.values()), materialize_grads=True)
    counts = {}
    for factor, slope in zip(factors, slopes, strict=True):
        counts[factor.name] = slope if factor.probs is None else slope * factor.probs.detach()
    return Expected(counts)
