"""Which update serves a model's sites under SVI and EM, as its graph decides."""

from typing import Any

from ppl_lda.graph import Structure
from ppl_lda.runtime.problem import Problem
from ppl_lda.updates.mean_field import MeanField
from ppl_lda.updates.points.laplace import Laplace, logistic_normal
from ppl_lda.updates.responses.mean_field import Responding


def svi_holds_points(structure: Structure) -> bool:
    """A guide that the user wrote is honoured: SVI draws from it, and climbs its own ELBO."""
    is_derived = all(draw.is_derived for draw in structure.graph.nodes.draws)
    return bool(structure.sampled or structure.responses) and is_derived and structure.why_no_points() is None


def mean_field_for(problem: Problem, **settings: Any) -> MeanField:
    if hasattr(problem, "outline") and problem.outline.responses:
        return Responding(problem.kernels, **settings)
    return (Laplace if problem.at_points else MeanField)(problem.kernels, **settings)


def in_words(structure: Structure) -> dict[str, str]:
    """The rule for each site and parameter, in a structure that is held at points if the engine would hold it."""
    words = dict.fromkeys(structure.tables, "prior plus expected counts")
    words |= dict.fromkeys(structure.latents, "optimal, given the rest")
    words |= dict.fromkeys(structure.learned_priors, "Newton")
    words |= dict.fromkeys(structure.free_params, "Adam" if structure.needs_gradient_steps else "L-BFGS")
    for name, site in structure.sampled.items():
        if not structure.at_points:
            words[name] = "draws and Adam"
        elif not site.local:
            words[name] = "L-BFGS given the counts"
        else:
            words[name] = "Newton and Laplace" + (
                ", by the logistic-normal kernel" if logistic_normal(structure) else ""
            )
    return words
