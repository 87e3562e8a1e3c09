"""A fit between two passes."""

import math
import warnings
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Self

import pandas as pd

from ppl_lda.engines import Engine, Estimate, Problem, State
from ppl_lda.fitting.readout import check_finite, read_out
from ppl_lda.fitting.result import Result
from ppl_lda.graph.structure import ROUTES


@dataclass
class Progress:
    """A fit in progress, as a `callback` sees it. `seconds` counts the engine's time alone.

    The model is traced anew after each call, in case the callback has changed it, unless it sets `is_only_watched`.
    """

    problem: Problem
    engine: Engine
    state: State
    seconds: float
    rows: list[dict[str, float]] = field(default_factory=list)
    changes: list[float] = field(default_factory=list)
    stopped: bool = False
    is_only_watched: bool = False

    @classmethod
    def begin(cls, problem: Problem, engine: Engine) -> Self:
        with problem.isolated("init"):
            began = perf_counter()
            return cls(problem, engine, _checked(engine.init(problem)), perf_counter() - began)

    @classmethod
    def resume(cls, problem: Problem, engine: Engine, saved: dict[str, Any]) -> Self:
        with problem.isolated("init"):
            state = engine.restore(problem, saved["state"])
            problem.route = saved["route"]
            problem.short_runs = problem.short_runs or saved.get("short_runs", [])
        kept = min(state.passes, len(saved["rows"])) if "passes" in saved["state"] else len(saved["rows"])
        if kept > engine.passes:
            message = f"The checkpoint has run {kept} passes, more than the {engine.passes} asked for. All are kept."
            warnings.warn(message, stacklevel=3)
        return cls(problem, engine, state, saved["seconds"], saved["rows"][:kept], saved["changes"][:kept])

    def snapshot(self) -> dict[str, Any]:
        own = {"seconds": self.seconds, "rows": self.rows, "changes": self.changes, "route": self.problem.route}
        return {"state": self.engine.gather(self.problem, self.state), "short_runs": self.problem.short_runs, **own}

    @property
    def passes(self) -> int:
        return len(self.rows)

    @property
    def converged(self) -> bool:
        """Two small changes running. A random start also begins slowly, but there the changes grow."""
        return len(self.changes) > 1 and bool(self.changes[-1] <= self.changes[-2] < self.engine.tol)

    @property
    def done(self) -> bool:
        return self.stopped or self.converged or self.passes >= self.engine.passes

    def stop(self) -> None:
        """End the fit after this pass."""
        self.stopped = True

    def result(self, at_once: bool = False) -> Result:
        """What `fit` would return if it stopped now; `at_once`, without any last pass over the corpus.

        On several ranks, all must call it.
        """
        with self.problem.isolated("finish"):
            if not self.rows:
                estimate = Estimate(self.state.params)
            else:
                finish = self.engine.salvage if at_once else self.engine.finish
                estimate = finish(self.problem, self.state)
            estimate.notes["converged"] = self.converged
            columns = ["pass", "seconds", self.engine.objective]
            history = pd.DataFrame(self.rows or dict.fromkeys(columns, []))
            posterior = read_out(self.problem, self.engine, estimate, history)
        return Result(**vars(posterior), model=self.problem.model, engine=self.engine, corpus=self.problem.corpus)

    def advance(self) -> None:
        before = self.rows[-1][self.engine.objective] if self.rows else math.nan
        with self.problem.isolated(self.passes):
            began = perf_counter()
            self.state = state = _checked(self.engine.step(self.problem, self.state))
            self.seconds += perf_counter() - began
            # An engine need not report an objective, so NaN alone is no fault.
            if not math.isfinite(state.objective) and (math.isfinite(before) or not self.rows):
                check_finite(self.problem, state.params, f"in pass {self.passes + 1}")
        self.problem.route = ROUTES[max(self.problem.ranks.each(ROUTES.index(self.problem.route)))]
        self.rows.append({"pass": self.passes + 1, "seconds": self.seconds, self.engine.objective: state.objective})
        state.passes = self.passes
        relative = abs(state.objective - before) / (abs(before) or 1)
        self.changes.append(relative if state.change is None else state.change)


def _checked(state: State) -> State:
    if not isinstance(state, State):
        raise TypeError(f"An engine's init and step must return a State, not {state!r:.60}.")
    return state
