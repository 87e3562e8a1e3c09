"""The additions to Pyro: distributions, batches, reading a model's structure, and the exact ELBO."""

from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.choice import Choice
from ppl_lda.ppl.elbo import ExactELBO
from ppl_lda.ppl.guides import free_dirichlet, network
from ppl_lda.ppl.isolation import isolated
from ppl_lda.ppl.masked import MaskedDirichlet
from ppl_lda.ppl.mean_field import MeanField
from ppl_lda.ppl.natural import NaturalELBO, NaturalGradient
from ppl_lda.ppl.parameters import Parameters
from ppl_lda.ppl.reading import read_structure
from ppl_lda.ppl.responsibilities import Optimal, Responsibilities
from ppl_lda.ppl.sites import Table
from ppl_lda.ppl.structure import Structure
from ppl_lda.ppl.tracing import NotConjugate

__all__ = [
    "Batch",
    "Choice",
    "ExactELBO",
    "MaskedDirichlet",
    "MeanField",
    "NaturalELBO",
    "NaturalGradient",
    "NotConjugate",
    "Optimal",
    "Parameters",
    "Responsibilities",
    "Structure",
    "Table",
    "free_dirichlet",
    "isolated",
    "network",
    "read_structure",
]
