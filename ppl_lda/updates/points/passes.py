"""A pass of EM over a model at points, and the last E-step of its fit."""

import warnings

from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.mean_field import MeanField
from ppl_lda.updates.points.evidence import gather_evidence, shared_params
from ppl_lda.updates.points.laplace import Laplace
from ppl_lda.updates.points.m_step import maximise_rest
from ppl_lda.updates.priors import maximise_priors
from ppl_lda.updates.tables import set_tables

# An M-step is reported if at the end of a fit it still promises this many nats for each token.
_UNSETTLED = 1e-2


def em_pass(problem: Problem, params: Params, laplace: MeanField, with_tables: bool = True) -> float:
    """In place. Returns the bound at its E-step. SVI has its own steps for the shared tables."""
    assert isinstance(laplace, Laplace)
    evidence = gather_evidence(problem, params, laplace)
    if with_tables:
        set_tables(problem, params, evidence.shared.counts, smoothed=not laplace.point_topics)
    maximise_priors(problem, params, laplace)
    maximise_rest(problem, params, evidence, shared_params(problem.outline))
    return evidence.bound


def settle(problem: Problem, params: Params, laplace: MeanField) -> float:
    """Bring the documents up to date with the shared parameters, and report what has not converged."""
    assert isinstance(laplace, Laplace)
    evidence = gather_evidence(problem, params, laplace)
    outline = problem.outline
    if evidence.n_unsettled:
        sites = " and ".join(repr(site.name) for site in outline.points.values() if site.local)
        warnings.warn(
            f"Newton's method found no mode of {sites} for {evidence.n_unsettled:,} of {len(problem.corpus):,} "
            "documents. Check that the density is smooth and has a maximum, or use Gibbs.",
            stacklevel=2,
        )
    promises = maximise_rest(problem, dict(params), evidence, shared_params(outline), iterations=0)
    unsettled = [name for name, nats in promises.items() if not nats < _UNSETTLED * problem.n_tokens]
    if unsettled:
        names = " and ".join(repr(outline.points[name].name if name in outline.points else name) for name in unsettled)
        warnings.warn(f"The update of {names} has not converged. Allow more passes, or lower tol.", stacklevel=2)
    return evidence.bound
