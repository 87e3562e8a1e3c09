"""What a model's author imports: distributions, the batch, and the pieces of guides and of Pyro training loops."""

from importlib import import_module
from typing import Any

from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.choice import Choice
from ppl_lda.ppl.guides import free_dirichlet, network
from ppl_lda.ppl.isolation import isolated
from ppl_lda.ppl.masked import MaskedDirichlet
from ppl_lda.ppl.parameters import Parameters
from ppl_lda.ppl.responsibilities import Optimal, Responsibilities

# These are built on this package, so they load on first use.
_HIGHER = {
    "NotConjugate": "graph",
    "Structure": "graph",
    "Table": "graph",
    "read_structure": "graph",
    "ExactELBO": "updates.elbo",
    "MeanField": "updates.mean_field",
    "NaturalELBO": "updates.natural",
    "NaturalGradient": "updates.natural",
}

__all__ = [
    "Batch",
    "Choice",
    "MaskedDirichlet",
    "Optimal",
    "Parameters",
    "Responsibilities",
    "free_dirichlet",
    "isolated",
    "network",
]
__all__ += _HIGHER


def __getattr__(name: str) -> Any:
    if name not in _HIGHER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"ppl_lda.{_HIGHER[name]}"), name)
