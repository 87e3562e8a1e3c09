"""Two engines written as a user would write them, to show what natural gradients and the exact ELBO are worth."""

import weakref
from dataclasses import dataclass
from typing import Any

import pyro
import torch

from ppl_lda import Engine, ExactELBO, State
from ppl_lda.engines import Problem
from ppl_lda.ppl import Batch, Parameters

# Of the rates 0.1, 0.3 and 1, this did best for both on AP.
BATCH_SIZE, RATE = 256, 0.3


@dataclass(kw_only=True)
class AdamState(State):
    logs: dict[str, torch.Tensor]
    optimiser: torch.optim.Optimizer


class Adam(Engine):
    """Adam on log lambda and the exact ELBO, with each batch's gamma converged first. A pass is one minibatch."""

    passes, trained, dtype = 100_000, ["lambda"], torch.float32

    def init(self, problem: Problem) -> AdamState:
        params = problem.start()
        logs = {name: params[name].to(self.dtype).log().requires_grad_() for name in self.trained}
        return AdamState(params, logs=logs, optimiser=torch.optim.Adam(logs.values(), RATE))

    def step(self, problem: Problem, state: Any) -> AdamState:
        size = min(BATCH_SIZE, len(problem.corpus))
        batch = problem.batch(problem.random("rows", state.passes).choice(len(problem.corpus), size, replace=False))
        torch.set_num_threads(problem.threads)
        state.optimiser.zero_grad()
        self.loss(problem, state, batch).backward()
        for log in state.logs.values():  # draws from a sparse Dirichlet underflow, and give NaN gradients
            log.grad.nan_to_num_(0, 0, 0)
        state.optimiser.step()
        state.params |= {name: log.detach().exp() for name, log in state.logs.items()}
        return state

    def loss(self, problem: Problem, state: AdamState, batch: Batch) -> torch.Tensor:
        with problem.reading(state.params, batch) as structure:
            self.mean_field(problem).converge(structure)
        with Parameters(state.params, batch) as served:
            loss = ExactELBO().differentiable_loss(problem.model.model, problem.model.guide, batch)
        return through_logs(loss, served, state)


class StockPyro(Adam):
    """Pyro's `TraceEnum_ELBO`, which draws theta and beta, and Adam on both lambda and gamma."""

    trained, dtype = ["lambda", "gamma"], torch.float64

    def loss(self, problem: Problem, state: AdamState, batch: Batch) -> torch.Tensor:
        values: dict[str, Any] = {name: log.exp() for name, log in state.logs.items()}
        for name, value in values.items():
            value.unconstrained = weakref.ref(state.logs[name])
        with pyro.poutine.substitute(data=values):
            elbo = pyro.infer.TraceEnum_ELBO(max_plate_nesting=1)
            return elbo.differentiable_loss(problem.model.model, problem.model.guide, batch)


def through_logs(loss: torch.Tensor, served: Parameters, state: AdamState) -> torch.Tensor:
    """A loss with the same gradient, as a function of log lambda."""
    [gradient] = torch.autograd.grad(loss, served.leaves["lambda"])
    return (gradient * state.logs["lambda"].exp()).sum()
