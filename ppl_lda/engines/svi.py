"""Stochastic variational inference: natural-gradient steps on minibatches."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pyro
from torch import Tensor

from ppl_lda import papers
from ppl_lda.checks import number, one_of, whole_number
from ppl_lda.engines.engine import Engine, Estimate, State
from ppl_lda.ppl import Parameters
from ppl_lda.ppl.parameters import IN_MODULE
from ppl_lda.runtime.chunks import runs_of
from ppl_lda.runtime.on_disk import copy_of
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.adam import Moments, RowMoments
from ppl_lda.updates.minibatches import moves_tables_alone, step_through
from ppl_lda.updates.natural import NaturalELBO, NaturalGradient
from ppl_lda.updates.points.passes import em_pass, settle
from ppl_lda.updates.priors import maximise_priors
from ppl_lda.updates.rules import svi_holds_points
from ppl_lda.updates.start import STARTS, begin

# With gradient steps, a pass has at least this many global steps.
_FEWEST_STEPS = 8
# Adam's rate has halved after this many steps.
_HALF_RATE_STEPS = 300
# The collapsed start's tables are held for this many steps, or parameters that are still random would blur them.
_CATCH_UP_STEPS = 40
# Steps for a document's own parameters: on its first visit, and at the end.
_LOCAL_STEPS = 60
# A noisy bound is judged by its means over this many passes.
_WINDOW = 4


@dataclass
class SVIState(State):
    start: str = "random"
    steps: int = 0
    moments: Moments = field(default_factory=dict)
    rows: RowMoments = field(default_factory=RowMoments)
    bounds: list[float] = field(default_factory=list)


class SVI(Engine[SVIState]):
    """Step t moves lambda a fraction (tau + t)^-kappa of the way to the batch's estimate of its optimum.

    Args:
        passes: the most passes over the corpus.
        batch_size: the most documents in a step. If the corpus fits in one, each step goes all the way.
        tol: stop once the ELBO changes by less than this fraction in a pass; 0 never stops early.
            By default 1e-3 from the collapsed start, and 1e-5 from a random one.
        init: "collapsed" starts from CVB0; "random" is the textbook start.
        step_size: a constant fraction, in place of the schedule.
        learning_rate: Adam's first rate, on the sampled route. A Torch module's weights get a tenth of it.
    """

    full_name = "stochastic variational inference"
    references = (papers.SVI,)
    distributes = True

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
        learning_rate: float = 0.05,
    ) -> None:
        self.passes = whole_number("passes", passes)
        self.batch_size = whole_number("batch_size", batch_size)
        self.start = one_of("init", init, STARTS)
        self.tol = STARTS[init] if tol is None else number("tol", tol)
        self.tau = number("tau", tau, 1)
        self.kappa = number("kappa", kappa, 0.5, 1, above=True)
        self.step_size = None if step_size is None else number("step_size", step_size, 0, 1, above=True)
        self.learning_rate = number("learning_rate", learning_rate, above=True)

    def init(self, problem: Problem) -> SVIState:
        if not hasattr(problem, "outline"):
            problem.start()
        if svi_holds_points(problem.outline):
            problem.hold_points()
        params, start = begin(problem, self.start)
        problem.started = params  # steps change them in place, so even part of a first pass is kept
        return SVIState(params, start=start)

    def step(self, problem: Problem, state: SVIState) -> SVIState:
        is_noisy = problem.outline.needs_gradient_steps
        mean_field = replace(self.mean_field(problem), steps=_LOCAL_STEPS)
        elbo = NaturalELBO(mean_field, state.rows, problem.shard.zeros, maximises_elsewhere=True)
        optimiser = NaturalGradient(elbo, state.moments)
        order = problem.shard.permutation(problem.random("order", state.passes))
        n_batches = math.ceil(len(order) / self.batch_size)
        batches = np.array_split(order, n_batches)
        repeats = math.ceil(_FEWEST_STEPS / n_batches) if is_noisy else 1
        if problem.at_points and not problem.outline.global_tables:
            repeats = 0  # only the conjugate tables move between minibatches

        def take_steps(batches: list[np.ndarray]) -> None:
            for rows in batches:
                optimiser.rate = self._rate(state, state.steps, n_batches, is_noisy)
                optimiser.learning_rate = self.learning_rate / (1 + state.steps / _HALF_RATE_STEPS)
                rows, optimiser.pool = _own_part(problem, rows)
                batch = problem.batch(rows)
                with Parameters(state.params, batch, problem.model, training=True) as served:
                    _take_step(problem, served, optimiser)
                state.steps += 1

        if moves_tables_alone(problem, mean_field):
            for run in runs_of(batches, problem.corpus, *problem.outline.latents.values()):
                rates = [self._rate(state, state.steps + at, n_batches, is_noisy) for at in range(len(run))]
                if step_through(problem, state.params, mean_field, run, rates):
                    state.steps += len(run)
                else:
                    take_steps(run)
        else:
            take_steps(batches * repeats)
        _share_buffers(problem, state.params)
        if problem.at_points:
            made = em_pass(problem, state.params, mean_field, with_tables=False)
            return replace(state, objective=made.bound, change=made.change(state.objective))
        maximise_priors(problem, state.params, elbo.mean_field)
        state.objective = problem.elbo(state.params, elbo.mean_field)
        if is_noisy:
            state.bounds.append(state.objective)
            state.change = _trend(state.bounds)
        return state

    def finish(self, problem: Problem, state: SVIState) -> Estimate:
        # Each document last saw the topics at its own minibatch, so all are brought up to date.
        params = {name: copy_of(value) for name, value in state.params.items()}
        mean_field = self.mean_field(problem)
        if problem.at_points:
            return Estimate(params, settle(problem, params, mean_field), {"start": state.start})
        problem.visit(params, replace(mean_field, steps=_LOCAL_STEPS).converge, by_kernels=True)
        return Estimate(params, problem.elbo(params, mean_field), {"start": state.start})

    def salvage(self, problem: Problem, state: SVIState) -> Estimate:
        return Estimate(state.params, None, {"start": state.start})

    def snapshot(self, state: SVIState) -> dict[str, Any]:
        return vars(state) | {"rows": vars(state.rows)}

    def gather(self, problem: Problem, state: SVIState) -> dict[str, Any]:
        moments = state.rows
        if moments.tables:
            assert moments.steps is not None
            for table in [moments.steps, *chain(*moments.tables.values())]:
                problem.shard.gather(table)
        return super().gather(problem, state)

    def restore(self, problem: Problem, saved: dict[str, Any]) -> SVIState:
        saved["rows"] = RowMoments(**saved["rows"])
        has_drawn = bool(saved["bounds"])  # such a fit goes on as it began
        if svi_holds_points(problem.outline) and not has_drawn:
            problem.hold_points()
        return SVIState(**saved)

    def settings(self) -> dict[str, Any]:
        schedule = {name: getattr(self, name) for name in ("tau", "kappa", "step_size", "learning_rate")}
        return {"passes": self.passes, "batch_size": self.batch_size, "tol": self.tol, "init": self.start, **schedule}

    def _rate(self, state: SVIState, step: int, n_batches: int, is_noisy: bool) -> float:
        """The fraction of the way that a step goes."""
        if is_noisy and state.start == "collapsed" and step < _CATCH_UP_STEPS:
            return 0
        if self.step_size:
            return self.step_size
        if n_batches == 1 and not is_noisy:
            return 1.0
        return (self.tau + step) ** -self.kappa


def _share_buffers(problem: Problem, params: Params) -> None:
    """A module's running statistics have no gradient to pool, so every rank takes the first one's."""
    for name in sorted(params.keys() - problem.outline.params.keys()):
        if IN_MODULE in name:
            problem.ranks.copy_from(0, params[name])


def _take_step(problem: Problem, served: Parameters, optimiser: NaturalGradient) -> None:
    """Pyro's SVI is the definition. The compiled backends take the same step, and skip its loss."""
    elbo = optimiser.elbo
    if problem.backend == "torch":
        elbo.read = lambda *_: problem.read(served)
        pyro.infer.SVI(problem.model.model, problem.model.guide, optimiser, elbo).step(served.batch)
    else:
        elbo.set_gradients(problem.read(served))
        optimiser()


def _own_part(problem: Problem, rows: np.ndarray) -> tuple[np.ndarray, Callable[[Tensor], Tensor] | None]:
    """This rank's documents of a batch, and how to pool their gradients. If it has none, one stands in, unweighted."""
    if problem.ranks.size == 1:
        return rows, None
    own = problem.shard.own(rows)
    share = len(own) / len(rows)
    if not share:
        own = np.array([problem.shard.rows.start])
    return own, lambda gradient: problem.ranks.add_up(gradient.mul_(share))


def _trend(bounds: list[float]) -> float:
    """The relative change from one window of passes to the next."""
    if len(bounds) < 2 * _WINDOW:
        return math.inf
    before, after = np.reshape(bounds[-2 * _WINDOW :], (2, _WINDOW)).mean(1)
    return abs(after / before - 1)
