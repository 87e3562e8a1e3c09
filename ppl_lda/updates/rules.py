"""Which update serves a model's sites under SVI and EM, as its graph decides."""

from typing import Any

from ppl_lda.graph import Structure
from ppl_lda.runtime.problem import Problem
from ppl_lda.updates.laplace import Laplace, logistic_normal
from ppl_lda.updates.mean_field import MeanField
from ppl_lda.updates.responding import Responding


def svi_holds_points(structure: Structure) -> bool:
    """A guide that the user wrote is honoured: SVI draws from it, and climbs its own ELBO."""
    is_derived = all(draw.is_derived for draw in structure.graph.nodes.draws)
    return bool(structure.sampled or structure.responses) and is_derived and structure.why_no_points() is None


def mean_field_for(problem: Problem, **settings: Any) -> MeanField:
    if hasattr(problem, "outline") and problem.outline.responses:
        return Responding(problem.kernels, **settings)
    return (Laplace if problem.at_points else MeanField)(problem.kernels, **settings)


def variational_rule(structure: Structure, site: str) -> str:
    """In words, for a site that is not conjugate."""
    if not structure.at_points:
        return "draws and Adam"
    if not structure.sampled[site].local:
        return "L-BFGS given the counts"
    return "Newton and Laplace, by the logistic-normal kernel" if logistic_normal(structure) else "Newton and Laplace"
