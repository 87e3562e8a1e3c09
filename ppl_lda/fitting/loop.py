"""fit(): the loop around every engine."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import pandas as pd
import torch
from tqdm.auto import tqdm

from ppl_lda.corpus import Corpus
from ppl_lda.engines import SVI, Engine, Problem, State
from ppl_lda.fitting.readout import check_model, read_out
from ppl_lda.fitting.result import Result
from ppl_lda.models import TopicModel


@dataclass
class Progress:
    """A fit in progress, as a `callback` sees it. `seconds` counts the engine's time alone."""

    problem: Problem
    engine: Engine
    state: State
    seconds: float
    rows: list[dict[str, float]] = field(default_factory=list)
    changes: list[float] = field(default_factory=list)
    stopped: bool = False

    @property
    def passes(self) -> int:
        return len(self.rows)

    @property
    def converged(self) -> bool:
        """Two small changes running. A random start also begins slowly, but there the changes grow."""
        return len(self.changes) > 1 and self.changes[-1] <= self.changes[-2] < self.engine.tol

    @property
    def done(self) -> bool:
        return self.stopped or self.converged or self.passes >= self.engine.passes

    def stop(self) -> None:
        """End the fit after this pass."""
        self.stopped = True

    def result(self) -> Result:
        """What `fit` would return if it stopped now."""
        with self.problem.isolated("finish"):
            estimate = self.engine.finish(self.problem, self.state)
            estimate.notes["converged"] = self.converged
            posterior = read_out(self.problem, self.engine, estimate, pd.DataFrame(self.rows))
        return Result(**vars(posterior), model=self.problem.model, engine=self.engine, corpus=self.problem.corpus)

    def advance(self) -> None:
        before = self.rows[-1][self.engine.objective] if self.rows else math.nan
        with self.problem.isolated(self.passes):
            began = perf_counter()
            self.state = state = _checked(self.engine.step(self.problem, self.state))
            self.seconds += perf_counter() - began
        self.rows.append({"pass": self.passes + 1, "seconds": self.seconds, self.engine.objective: state.objective})
        state.passes = self.passes
        relative = abs(state.objective - before) / (abs(before) or 1)
        self.changes.append(relative if state.change is None else state.change)


def fit(
    model: TopicModel,
    corpus: Corpus,
    engine: Engine | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
    backend: str = "auto",
    device: Any = None,
    progress: bool | None = None,
    dtype: torch.dtype = torch.float32,
    callback: Callable[[Progress], object] | None = None,
) -> Result:
    """Fit a model to a corpus.

    Args:
        engine: the inference method; `SVI()` by default.
        seed: the same seed gives the same result, on any number of threads.
        threads: by default, as many as Torch uses.
        backend: "numba", "torch", or "auto", which takes numba for float32 on a CPU.
        progress: show a bar on standard error; by default, only on a terminal.
        callback: called after each pass. Its time is not counted in the history.
    """
    engine = SVI() if engine is None else engine
    if not isinstance(engine, Engine):
        raise TypeError(f"engine must be an Engine, such as SVI(), not {engine!r:.60}.")
    problem = Problem(model, corpus, seed, threads, backend, device, dtype)
    if model.known:  # it comes from another fit, whose corpus may have had other authors or words
        problem.model = model.prepared(corpus)
    if not corpus.counts.nnz:
        raise ValueError("The documents hold no words: every one is empty.")
    with problem.isolated("check"):
        check_model(problem)

    hidden = None if progress is None else not progress
    with tqdm(total=engine.passes, desc=type(engine).__name__, unit="pass", disable=hidden, leave=False) as bar:
        with problem.isolated("init"):
            began = perf_counter()
            run = Progress(problem, engine, _checked(engine.init(problem)), perf_counter() - began)
        while not run.done:
            run.advance()
            bar.set_postfix_str(f"{engine.objective} per token {run.state.objective / problem.n_tokens:.4f}", False)
            bar.update()
            if callback is not None:
                callback(run)
        return run.result()


def _checked(state: State) -> State:
    if not isinstance(state, State):
        raise TypeError(f"An engine's init and step must return a State, not {state!r:.60}.")
    return state
