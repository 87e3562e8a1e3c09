"""What a model expects of each document's mix before it has seen a word, where the mix is no Dirichlet table."""

from torch import Tensor

from ppl_lda.graph.reader import read_structure
from ppl_lda.graph.structure import Structure
from ppl_lda.graph.tracing import PyroProgram


def prior_mixes(model: PyroProgram, structure: Structure) -> Tensor:
    """Documents x topics: the table that z reads, with each drawn site at its prior's mean."""
    assert structure.fused
    z = structure.fused[0]
    prior = read_structure(model, None, structure.batch)
    [read] = (factor for factor in prior.factors if factor.name == z.name)
    weights = read.table.prior if read.table else read.probs
    assert weights is not None
    return (weights / weights.sum(1, keepdim=True)).detach().double()
