"""Variational EM, with a Dirichlet over each topic or with point topics (Blei, Ng and Jordan, 2003)."""

from dataclasses import dataclass, replace
from typing import Any

from ppl_lda import papers
from ppl_lda.checks import number, one_of, whole_number
from ppl_lda.engines.engine import Engine, Estimate, State
from ppl_lda.graph import Structure
from ppl_lda.runtime.on_disk import copy_of
from ppl_lda.runtime.problem import Problem
from ppl_lda.updates.mean_field import MeanField
from ppl_lda.updates.points.passes import em_pass, settle
from ppl_lda.updates.priors import maximise_priors
from ppl_lda.updates.rules import mean_field_for
from ppl_lda.updates.start import STARTS, begin
from ppl_lda.updates.tables import maximise_tables, start_as_points


@dataclass
class EMState(State):
    start: str = "random"


class VariationalEM(Engine[EMState]):
    """Each pass converges every document, updates the topics, and then maximises the bound over any learned prior.

    Args:
        passes: the most passes over the corpus.
        tol, init: as for `SVI`.
        smoothed: if False the topics are parameters with no prior, `lambda_` holds them, and eta plays no part.
    """

    full_name = "variational EM"
    references = (papers.LDA,)
    distributes = True

    def __init__(
        self, passes: int = 100, tol: float | None = None, init: str = "collapsed", smoothed: bool = True
    ) -> None:
        self.passes = whole_number("passes", passes)
        self.start = one_of("init", init, STARTS)
        self.tol = STARTS[init] if tol is None else number("tol", tol)
        self.smoothed = bool(one_of("smoothed", smoothed, (True, False)))

    def check(self, structure: Structure) -> None:
        if not structure.sampled:
            structure.require_closed_form("VariationalEM")
        elif refusal := structure.why_no_points():
            raise refusal

    def init(self, problem: Problem) -> EMState:
        problem.hold_points()
        unfitted = problem.start()
        self.check(problem.outline)
        params, start = begin(problem, self.start)
        if not self.smoothed:
            start_as_points(problem.outline, params, unfitted, at_random=start == "random")
        return EMState(params, start=start)

    def step(self, problem: Problem, state: EMState) -> EMState:
        mean_field = self.mean_field(problem)
        if problem.at_points:
            made = em_pass(problem, state.params, mean_field)
            return replace(state, objective=made.bound, change=made.change(state.objective))
        # A fresh gamma escapes poor optima but may lower the bound. The last gamma cannot, except by rounding.
        for afresh in (True, False):
            params = {name: copy_of(value) for name, value in state.params.items()}
            maximise_tables(problem, params, mean_field, afresh=afresh, smoothed=self.smoothed, check=self.check)
            maximise_priors(problem, params, mean_field)
            bound = problem.elbo(params, mean_field)
            if not bound < state.objective:
                return replace(state, params=params, objective=bound)
        return state

    def finish(self, problem: Problem, state: EMState) -> Estimate:
        if not problem.at_points:
            return self.salvage(problem, state)
        params = {name: copy_of(value) for name, value in state.params.items()}
        return Estimate(params, settle(problem, params, self.mean_field(problem)), {"start": state.start})

    def salvage(self, problem: Problem, state: EMState) -> Estimate:
        return Estimate(state.params, state.objective, {"start": state.start})

    def restore(self, problem: Problem, saved: dict[str, Any]) -> EMState:
        problem.hold_points()
        return EMState(**saved)

    def mean_field(self, problem: Problem) -> MeanField:
        return mean_field_for(problem, point_topics=not self.smoothed)

    def settings(self) -> dict[str, Any]:
        return {"passes": self.passes, "tol": self.tol, "init": self.start, "smoothed": self.smoothed}
