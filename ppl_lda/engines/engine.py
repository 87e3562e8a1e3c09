"""What an engine is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from ppl_lda.arguments import KeepsArguments
from ppl_lda.graph import Structure
from ppl_lda.papers import Reference
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.mean_field import MeanField
from ppl_lda.updates.rules import mean_field_for


@dataclass
class State:
    """Where a fit stands after some passes. An engine may subclass it to carry more.

    Attributes:
        params: the guide's parameters by name, such as "lambda" and "gamma", and any learned priors.
        objective: what `Engine.objective` names, for the whole corpus, in nats.
        change: what `tol` is compared with; by default, the objective's relative change.
        passes: how many steps have been taken. The training loop keeps it.
    """

    params: Params
    objective: float = math.nan
    change: float | None = None
    passes: int = 0


@dataclass
class Estimate:
    """An engine's answer: the guide's parameters, plain facts about the run, and any arrays of draws.

    A sampler may give both `readouts`, "topic_word" and "doc_topic". Otherwise they follow from the parameters.
    """

    params: Params
    elbo: float | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    draws: dict[str, np.ndarray] = field(default_factory=dict)
    readouts: Params = field(default_factory=dict)


StateT = TypeVar("StateT", bound=State)


class Engine(KeepsArguments, ABC, Generic[StateT]):
    """Subclass this and write `init` and `step`. The engine holds settings alone, so it can be used again.

    An engine with a state of its own may subclass `Engine[ItsState]`, for a type checker.

    Attributes:
        distributes: whether it works on `problem.shard` alone, and adds up its counts over `problem.ranks`.
        full_name, references: what a methods summary calls the engine, and the papers that it cites.
    """

    full_name: str | None = None
    references: Sequence[Reference | str] = ()
    passes: int = 100
    tol: float = 0.0
    objective: str = "elbo"
    distributes: bool = False

    @abstractmethod
    def init(self, problem: Problem) -> StateT:
        """The state before the first pass."""

    @abstractmethod
    def step(self, problem: Problem, state: StateT) -> StateT:
        """One pass over the corpus. It may change `state` in place."""

    def check(self, structure: Structure) -> None:  # noqa: B027
        """Raise a ValueError that names the site, if this engine cannot serve the model."""

    def finish(self, problem: Problem, state: StateT) -> Estimate:
        """The answer if the fit stopped here. It must leave `state` as it was."""
        has_elbo = self.objective == "elbo" and not math.isnan(state.objective)
        return Estimate(state.params, state.objective if has_elbo else None)

    def salvage(self, problem: Problem, state: StateT) -> Estimate:
        """The answer after Ctrl-C, which may have come in the middle of a pass. It must be quick."""
        return self.finish(problem, state)

    def snapshot(self, state: StateT) -> dict[str, Any]:
        """The state for a checkpoint, as nested dicts and lists of arrays, tensors and plain values."""
        return vars(state)

    def gather(self, problem: Problem, state: StateT) -> dict[str, Any]:
        """The snapshot with every rank's documents in it, so that any number of ranks can resume from it."""
        problem.gather(state.params)
        return self.snapshot(state)

    def restore(self, problem: Problem, saved: dict[str, Any]) -> StateT:
        """The inverse of `snapshot`. It may go back to an earlier pass, if it cannot go on from this one."""
        return replace(self.init(problem), **saved)

    def free_settings(self, passes: int) -> set[str]:
        """The settings that have had no bearing on the first `passes`, and so may change when a fit resumes."""
        return {"passes"}

    def memory(self, problem: Problem) -> float:
        """The fewest bytes that it needs beside the tables, once `problem.outline` is known."""
        return 0

    def current_draw(self, problem: Problem, state: StateT) -> Params | None:
        """For a sampler that has just kept a draw: the guide's parameters given that draw alone."""
        return None

    def mean_field(self, problem: Problem) -> MeanField:
        """How this engine reads its parameters."""
        return mean_field_for(problem)

    def infer(self, problem: Problem, params: Params) -> None:
        """Fit the documents' own parameters in place, with the shared ones held fixed."""
        problem.visit(params, self.mean_field(problem).converge)

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, as plain data for a model file."""
        return {}

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings().items())
        return f"{type(self).__name__}({settings})"
