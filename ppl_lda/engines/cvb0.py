"""CVB0 (Asuncion, Welling, Smyth and Teh, 2009): the collapsed conditional, with expected counts."""

import math
from dataclasses import dataclass, field
from typing import Any

from ppl_lda import papers
from ppl_lda.checks import number, whole_number
from ppl_lda.engines.engine import Engine, State
from ppl_lda.graph import NotConjugate, Structure
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.collapsed import Collapsed
from ppl_lda.updates.fixed_point import has_left_schedule, is_due
from ppl_lda.updates.pooling.handover import pooled_counts
from ppl_lda.updates.rules import mean_field_for

# A pooled start would take longer than a run with fewer sweeps, so that has one only on request.
_LONG_RUN = 200


@dataclass
class CVB0State(State):
    collapsed: Collapsed = field(kw_only=True)


class CVB0(Engine[CVB0State]):
    """It has no bound of its own, so it reports the mean-field ELBO at its counts, which may fall between passes.

    Args:
        passes: the most sweeps.
        tol: stop once a sweep moves less than this fraction of the tokens; 0 never stops early.
    """

    full_name = "zero-order collapsed variational Bayes"
    references = (papers.CVB0,)

    def __init__(self, passes: int = 300, tol: float = 1e-3) -> None:
        self.passes = whole_number("passes", passes)
        self.tol = number("tol", tol)

    def check(self, structure: Structure) -> None:
        structure.require_closed_form("CVB0")
        for name in structure.table_params:
            raise ValueError(f"CVB0 cannot train the parameter {name!r}, which is no prior. Use VariationalEM.")
        structure.require_collapsible("CVB0")
        if structure.outer_latents and structure.sizes("token"):
            inner = next(iter(structure.sizes("token")))
            reason = f"it is per {structure.outer} and {inner!r} is per token, and CVB0 weighs one kind. Use Gibbs."
            raise NotConjugate(structure.outer_latents[0], reason)

    def init(self, problem: Problem) -> CVB0State:
        return self._begin(problem, may_compile=True, is_fresh=True)

    def _begin(self, problem: Problem, may_compile: bool, is_fresh: bool) -> CVB0State:
        """One that a checkpoint will overwrite is not fresh."""
        params = problem.start()
        batch = problem.batch()
        with problem.reading(params, batch) as structure:
            self.check(structure)
        pooled = is_fresh and pooled_counts(problem, params, by_default=self.passes >= _LONG_RUN)
        collapsed = Collapsed(problem, params, batch, may_compile)
        if pooled:
            collapsed.take_up(pooled)
        return CVB0State(params, collapsed=collapsed)

    def step(self, problem: Problem, state: CVB0State) -> CVB0State:
        moved = state.collapsed.sweep(self.passes) / problem.n_tokens
        # The counts may settle between two updates of the priors, so the fit can stop only on the sweep after one.
        is_current = not problem.outline.learns_params or is_due(problem.outline, state.passes, self.passes)
        state.change = moved if is_current else state.change or 1.0
        state.collapsed.write()
        state.objective = problem.elbo(state.params, self.mean_field(problem))
        return state

    def snapshot(self, state: CVB0State) -> dict[str, Any]:
        collapsed = state.collapsed
        own = {"collapsed": collapsed.counts.memory(), "is_interpreted": collapsed.is_interpreted}
        return vars(state) | own | {"limit": self.passes}

    def restore(self, problem: Problem, saved: dict[str, Any]) -> CVB0State:
        problem.start()
        limit = saved.pop("limit", 0)
        starts_over = saved["passes"] < self.passes and has_left_schedule(problem.outline, saved["passes"], limit)
        fresh = self._begin(problem, may_compile=not saved.pop("is_interpreted", True), is_fresh=starts_over)
        if starts_over:
            return fresh
        collapsed = fresh.collapsed
        collapsed.params = saved["params"]
        collapsed.sweeps = saved["passes"]
        collapsed.read_priors()
        for live, value in zip(collapsed.counts.memory(), saved["collapsed"], strict=True):
            live.copy_(value)
        saved["collapsed"] = collapsed
        return CVB0State(**saved)

    def memory(self, problem: Problem) -> float:
        outline = problem.outline
        corpus = problem.corpus
        n_joint_values = math.prod(outline.latents.values())
        n_units = corpus.counts.nnz
        if outline.outer_latents:
            n_units = len(corpus.segments or corpus) if outline.outer == "segment" else len(corpus)
        return n_units * n_joint_values * problem.dtype.itemsize

    def infer(self, problem: Problem, params: Params) -> None:
        points = mean_field_for(problem, point_topics=True, point_mixes=True)
        problem.visit(params, points.converge)

    def settings(self) -> dict[str, Any]:
        return {"passes": self.passes, "tol": self.tol}
