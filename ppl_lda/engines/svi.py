"""Stochastic variational inference: natural-gradient steps on minibatches, taken by `pyro.infer.SVI`."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyro

from ppl_lda.checks import number, one_of, whole_number
from ppl_lda.engines.engine import Engine, Estimate, State
from ppl_lda.engines.priors import maximise_priors
from ppl_lda.engines.problem import Problem
from ppl_lda.engines.start import STARTS, begin
from ppl_lda.ppl import NaturalELBO, NaturalGradient, Parameters
from ppl_lda.ppl.natural import Moments


@dataclass
class SVIState(State):
    start: str = "random"
    steps: int = 0
    moments: Moments = field(default_factory=dict)


class SVI(Engine):
    """Step t moves lambda a fraction (tau + t)^-kappa of the way to the batch's estimate of its optimum.

    Args:
        passes: the most passes over the corpus.
        batch_size: the most documents in a step. If the corpus fits in one, each step goes all the way.
        tol: stop once the ELBO changes by less than this fraction in a pass; 0 never stops early.
            By default 1e-3 from the collapsed start, and 1e-5 from a random one.
        init: "collapsed" starts from CVB0; "random" is the textbook start.
        step_size: a constant fraction, in place of the schedule.
    """

    def __init__(
        self,
        passes: int = 100,
        batch_size: int = 256,
        tol: float | None = None,
        init: str = "collapsed",
        *,
        tau: float = 10.0,
        kappa: float = 0.7,
        step_size: float | None = None,
    ) -> None:
        self.passes, self.batch_size = whole_number("passes", passes), whole_number("batch_size", batch_size)
        self.start = one_of("init", init, STARTS)
        self.tol = STARTS[init] if tol is None else number("tol", tol)
        self.tau, self.kappa = number("tau", tau, 1), number("kappa", kappa, 0.5, 1, above=True)
        self.step_size = None if step_size is None else number("step_size", step_size, 0, 1, above=True)

    def init(self, problem: Problem) -> SVIState:
        params, start = begin(problem, self.start)
        return SVIState(params, start=start)

    def step(self, problem: Problem, state: Any) -> SVIState:
        elbo = NaturalELBO(self.mean_field(problem))
        optimiser = NaturalGradient(elbo, 1.0, state.moments)
        svi = pyro.infer.SVI(problem.model.model, problem.model.guide, optimiser, elbo)
        order = problem.random("order", state.passes).permutation(len(problem.corpus))
        batches = np.array_split(order, math.ceil(len(order) / self.batch_size))
        for rows in batches:
            optimiser.rate = self.step_size or (1.0 if len(batches) == 1 else (self.tau + state.steps) ** -self.kappa)
            with Parameters(state.params, batch := problem.batch(rows)):
                svi.step(batch)
            problem.note(elbo.structure)
            state.steps += 1
        maximise_priors(problem, state.params)
        state.objective = problem.elbo(state.params, elbo.mean_field)
        return state

    def finish(self, problem: Problem, state: Any) -> Estimate:
        # Each document last saw the topics at its own minibatch, so all are brought up to date.
        params = {name: value.clone() for name, value in state.params.items()}
        self.infer(problem, params)
        return Estimate(params, problem.elbo(params, self.mean_field(problem)), {"start": state.start})

    def settings(self) -> dict[str, Any]:
        schedule = {"tau": self.tau, "kappa": self.kappa, "step_size": self.step_size}
        return {"passes": self.passes, "batch_size": self.batch_size, "tol": self.tol, "init": self.start, **schedule}
