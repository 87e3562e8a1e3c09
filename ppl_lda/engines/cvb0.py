"""CVB0 (Asuncion, Welling, Smyth and Teh, 2009): the collapsed conditional, with expected counts."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from ppl_lda.checks import number, whole_number
from ppl_lda.engines.engine import Engine, State
from ppl_lda.engines.fixed_point import fixed_point, is_due
from ppl_lda.engines.problem import Params, Problem
from ppl_lda.kernels.soft_counts import SoftCounts
from ppl_lda.ppl import Batch, MeanField


class Collapsed:
    """CVB0 on some documents. It serves both the engine and the collapsed start."""

    def __init__(self, problem: Problem, params: Params, batch: Batch) -> None:
        self.problem, self.params, self.batch, self.sweeps = problem, params, batch, 0
        self.counts = SoftCounts.random(batch.pairs, *self._priors(), problem.dtype, problem.random("start"))

    def sweep(self, most: int) -> float:
        """One of `most` sweeps. Returns the number of tokens that changed topic."""
        counts, self.sweeps = self.counts, self.sweeps + 1
        moved = self.problem.kernels.cvb0_sweep(counts)
        if (learned := self.problem.outline.learned_priors) and is_due(self.sweeps, most):
            for name, table in learned.items():
                expected = counts.gamma - counts.alpha if table.local else counts.lambda_ - counts.eta
                self.params[name] = fixed_point(self.params[name], expected.relu())
            counts.set_priors(*self._priors())
        return moved

    def write(self) -> None:
        """Set gamma and lambda to the priors plus the expected counts, scaled up to the corpus."""
        with self.problem.reading(self.params, self.batch) as structure:
            (mixes, topics), lambda_ = structure.require_lda("CVB0"), self.counts.lambda_
            if self.batch.scale > 1:
                lambda_ += (self.batch.scale - 1) * (lambda_ - self.counts.eta).relu()
            mixes.concentration.detach().copy_(self.counts.gamma)
            topics.concentration.detach().copy_(lambda_)

    def _priors(self) -> tuple[Tensor, Tensor]:
        with self.problem.reading(self.params, self.batch) as structure:
            mixes, topics = structure.require_lda("CVB0")
        return mixes.prior.detach(), topics.prior.detach()


@dataclass
class CVB0State(State):
    collapsed: Collapsed = field(kw_only=True)


class CVB0(Engine):
    """It has no bound of its own, so it reports the mean-field ELBO at its counts, which may fall between passes.

    Args:
        passes: the most sweeps.
        tol: stop once a sweep moves less than this fraction of the tokens; 0 never stops early.
    """

    def __init__(self, passes: int = 300, tol: float = 1e-3) -> None:
        self.passes, self.tol = whole_number("passes", passes), number("tol", tol)

    def init(self, problem: Problem) -> CVB0State:
        params = problem.start()
        problem.outline.require_no_free_params("CVB0")
        return CVB0State(params, collapsed=Collapsed(problem, params, problem.batch()))

    def step(self, problem: Problem, state: Any) -> CVB0State:
        moved = state.collapsed.sweep(self.passes) / problem.n_tokens
        # The counts may settle between two updates of the priors, so the fit can stop only on the sweep after one.
        is_current = not problem.outline.learned_priors or is_due(state.passes, self.passes)
        state.change = moved if is_current else state.change or 1.0
        state.collapsed.write()
        state.objective = problem.elbo(state.params, self.mean_field(problem))
        return state

    def infer(self, problem: Problem, params: Params) -> None:
        problem.map(params, MeanField(problem.kernels, point_topics=True, point_mixes=True).converge)

    def settings(self) -> dict[str, Any]:
        return {"passes": self.passes, "tol": self.tol}
