"""Variational EM, with a Dirichlet over each topic or with point topics (Blei, Ng and Jordan, 2003)."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ppl_lda.checks import number, one_of, whole_number
from ppl_lda.engines.engine import Engine, Estimate, State
from ppl_lda.graph import Structure
from ppl_lda.kernels.layout import unbroadcast, word_major
from ppl_lda.runtime.on_disk import copy_of
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.mean_field import MeanField
from ppl_lda.updates.priors import maximise_priors
from ppl_lda.updates.start import STARTS, begin

_SMALLEST_PROBABILITY = math.exp(-100)


@dataclass
class EMState(State):
    start: str = "random"


class VariationalEM(Engine):
    """Each pass converges every document, updates the topics, and then maximises the bound over any learned prior.

    Args:
        passes: the most passes over the corpus.
        tol, init: as for `SVI`.
        smoothed: if False the topics are parameters with no prior, `lambda_` holds them, and eta plays no part.
    """

    distributes = True

    def __init__(
        self, passes: int = 100, tol: float | None = None, init: str = "collapsed", smoothed: bool = True
    ) -> None:
        self.passes, self.start = whole_number("passes", passes), one_of("init", init, STARTS)
        self.tol = STARTS[init] if tol is None else number("tol", tol)
        self.smoothed = bool(one_of("smoothed", smoothed, (True, False)))

    def check(self, structure: Structure) -> None:
        structure.require_closed_form("VariationalEM")

    def init(self, problem: Problem) -> EMState:
        unfitted = problem.start()
        self.check(problem.outline)
        params, start = begin(problem, self.start)
        for table in [] if self.smoothed else problem.outline.global_tables:
            topics = params[name := str(table.param)]
            if start == "random":
                topics = 1 / topics.shape[-1] + torch.rand_like(topics)
            params[name] = _probabilities(topics)
            if table.prior_param:
                params[table.prior_param] = unfitted[table.prior_param]
        return EMState(params, start=start)

    def step(self, problem: Problem, state: Any) -> EMState:
        # A fresh gamma escapes poor optima but may lower the bound. The last gamma cannot, except by rounding.
        for afresh in (True, False):
            params = {name: copy_of(value) for name, value in state.params.items()}
            self._update(problem, params, afresh)
            bound = problem.elbo(params, self.mean_field(problem))
            if not bound < state.objective:
                return replace(state, params=params, objective=bound)
        return state

    def finish(self, problem: Problem, state: Any) -> Estimate:
        return Estimate(state.params, state.objective, {"start": state.start})

    def restore(self, problem: Problem, saved: dict[str, Any]) -> EMState:
        return EMState(**saved)

    def mean_field(self, problem: Problem) -> MeanField:
        return MeanField(problem.kernels, point_topics=not self.smoothed)

    def settings(self) -> dict[str, Any]:
        return {"passes": self.passes, "tol": self.tol, "init": self.start, "smoothed": self.smoothed}

    def _update(self, problem: Problem, params: Params, afresh: bool) -> None:
        totals: Params = {}

        def e_step(structure: Structure) -> None:
            self.check(structure)
            for name, counts in self.mean_field(problem).converge(structure, afresh).items():
                table = structure.tables[name]
                if (param := str(table.param)) not in totals:
                    totals[param] = torch.zeros_like(table.concentration)
                    if self.smoothed and problem.ranks.is_first:
                        totals[param] += unbroadcast(table.prior.detach()).to(counts.dtype)
                totals[param].add_(counts, alpha=1 / structure.batch.scale)

        problem.visit(params, e_step)
        for name, total in totals.items():
            problem.ranks.add_up(total)
            params[name] = (total if self.smoothed else _probabilities(total)).reshape(params[name].shape)
        maximise_priors(problem, params, self.mean_field(problem))


def _probabilities(counts: Tensor) -> Tensor:
    """In float64, which can hold the floor. A topic with no tokens is uniform."""
    counts = counts.double().clamp(min=torch.finfo(torch.float64).tiny)
    probabilities = (counts / counts.sum(-1, keepdim=True)).clamp(min=_SMALLEST_PROBABILITY)
    return word_major(probabilities) if counts.dim() == 2 else probabilities
