"""A pass of EM over a model at points, and the last E-step of its fit."""

import warnings
from typing import NamedTuple

from torch import Tensor
from torch.distributions import transform_to

from ppl_lda.graph import Structure
from ppl_lda.ppl.isolation import reseed
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates import rest
from ppl_lda.updates.mean_field import MeanField
from ppl_lda.updates.points.coordinates import is_simplex
from ppl_lda.updates.points.evidence import Evidence, gather_evidence, shared_params
from ppl_lda.updates.points.laplace import Laplace, local_points
from ppl_lda.updates.points.m_step import maximise_rest
from ppl_lda.updates.priors import maximise_priors
from ppl_lda.updates.tables import set_tables

# An M-step is reported if at the end of a fit it still promises this many nats for each token.
_UNSETTLED = 1e-2
# At the default tolerance, a fit goes on while a pass moves a slow parameter by more than 0.02.
_CHANGE_PER_MOVEMENT = 0.05
_LONGEST_STRETCH = 30
_LONGEST_LEAP = 0.5


class Pass(NamedTuple):
    """`bound` is the one at its E-step. `movement` is the largest of the slow parameters'."""

    bound: float
    movement: float

    def change(self, last_bound: float) -> float:
        """What `tol` is compared with. The bound alone hardly shows a few numbers that still have far to go."""
        return max(abs(self.bound / last_bound - 1), _CHANGE_PER_MOVEMENT * self.movement)


def em_pass(problem: Problem, params: Params, laplace: MeanField, with_tables: bool = True) -> Pass:
    """In place. SVI has its own steps for the shared tables."""
    assert isinstance(laplace, Laplace)
    outline = problem.outline
    names = shared_params(outline)
    before = dict(params)
    evidence = _e_step(problem, params, laplace)
    if with_tables:
        set_tables(problem, params, evidence.shared.counts, smoothed=not laplace.point_topics)
    maximise_priors(problem, params, laplace)
    maximise_rest(problem, params, evidence, names)

    slow = _slow_params(outline)
    if slow:
        middle = dict(params)
        maximise_rest(problem, params, _e_step(problem, params, laplace), slow)
        for name in slow:
            params[name] = _extrapolated(outline, name, before[name], middle[name], params[name])
    movements = [_movement(outline, name, before[name], params[name]) for name in slow]
    return Pass(evidence.bound, max(movements, default=0))


def _e_step(problem: Problem, params: Params, laplace: Laplace) -> Evidence:
    """Always with the same noise, so that the passes have a fixed point."""
    reseed(problem.seed, problem.device)
    return gather_evidence(problem, params, laplace)


def _slow_params(outline: Structure) -> list[str]:
    """Those that meet the documents' own sites in the tokens' terms, and so can move only as far as those follow."""
    own = [term for term in rest.terms_of(outline, local_points(outline)) if term.name not in outline.sampled]
    return [name for name in shared_params(outline) if any(term in own for term in rest.terms_of(outline, [name]))]


def _extrapolated(outline: Structure, name: str, first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    """To where steps that shrink as these two did would end."""
    transform = transform_to(outline.constraint(name))
    start, middle, end = map(transform.inv, (first, second, third))
    step = middle - start
    bend = end - middle - step
    stretch = (step.norm() / bend.norm()).nan_to_num(1).clamp(1, _LONGEST_STRETCH)
    leap = start + 2 * stretch * step + stretch**2 * bend - end
    return transform(end + leap * (_LONGEST_LEAP / leap.abs().max()).clamp(max=1))


def _movement(outline: Structure, name: str, before: Tensor, after: Tensor) -> float:
    """The root mean square in its coordinates. A simplex's is of its values, since an unused one's log never stops."""
    if name in outline.points and is_simplex(outline.points[name]):
        moved = after / after.sum(-1, keepdim=True) - before / before.sum(-1, keepdim=True)
    else:
        transform = transform_to(outline.constraint(name))
        moved = transform.inv(after) - transform.inv(before)
    return float(moved.square().mean().sqrt())


def settle(problem: Problem, params: Params, laplace: MeanField) -> float:
    """Bring the documents up to date with the shared parameters, and report what has not converged."""
    assert isinstance(laplace, Laplace)
    evidence = _e_step(problem, params, laplace)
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
