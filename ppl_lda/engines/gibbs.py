"""Collapsed Gibbs sampling (Griffiths and Steyvers, 2004)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ppl_lda.checks import one_of, whole_number
from ppl_lda.engines.averages import Average
from ppl_lda.engines.engine import Engine, Estimate, State
from ppl_lda.engines.fixed_point import fixed_point, is_due
from ppl_lda.engines.fold_in import fold_in
from ppl_lda.engines.problem import Params, Problem
from ppl_lda.kernels.hard_counts import HardCounts
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.tokens import Tokens
from ppl_lda.ppl import Batch

# Up to this many tokens, a backend's exact scan is quick enough to be the default.
_SEQUENTIAL_TOKENS = {"numba": 50_000, "torch": 500}


@dataclass(kw_only=True)
class GibbsState(State):
    """`learned` has each chain's own priors, since a learned alpha follows that chain's topic numbers."""

    batch: Batch
    counts: HardCounts
    learned: list[Params]
    parallel_sweep: Callable[[np.random.Generator], None] | None
    averages: list[Average] = field(default_factory=list)
    draws: list[dict[str, np.ndarray]] = field(default_factory=list)
    log_joints: list[np.ndarray] = field(default_factory=list)


class Gibbs(Engine):
    """Topics and mixes are averages over the draws of one chain: the one with the highest mean log joint.

    Args:
        sweeps: passes over the tokens, the burn-in included.
        burn_in: sweeps before the first draw; by default, half of them.
        thin: keep every so many sweeps after that; by default, every tenth.
        scan: "sequential" is exact, "parallel" reads some stale counts, and "auto" is exact on small corpora.
        keep_assignments: keep every token's topic at each draw.
    """

    objective = "log_joint"

    def __init__(
        self,
        sweeps: int = 1000,
        burn_in: int | None = None,
        thin: int | None = None,
        chains: int = 1,
        scan: str = "auto",
        keep_assignments: bool = False,
    ) -> None:
        self.passes = self.sweeps = whole_number("sweeps", sweeps)
        self.burn_in = self.sweeps // 2 if burn_in is None else whole_number("burn_in", burn_in, 0)
        if (left := self.sweeps - self.burn_in) < 1:
            raise ValueError(f"burn_in must be less than sweeps, which includes it, but {burn_in} >= {sweeps}.")
        self.thin = min(left, 10) if thin is None else whole_number("thin", thin)
        if self.thin > left:
            raise ValueError(f"thin={thin} leaves no draw in the {left} sweeps after the burn-in.")
        self.chains, self.scan = (
            whole_number("chains", chains),
            one_of("scan", scan, ("auto", "sequential", "parallel")),
        )
        self.keep_assignments = bool(one_of("keep_assignments", keep_assignments, (True, False)))

    def init(self, problem: Problem) -> GibbsState:
        params, batch, random = problem.start(), problem.batch(), problem.random("start")
        problem.outline.require_no_free_params("Gibbs")
        tokens, (alpha, eta) = Tokens.of(batch.pairs), _priors(problem, params, batch)
        z = random.integers(alpha.shape[1], size=(self.chains, len(tokens)), dtype=np.int32)
        counts = HardCounts(tokens, torch.as_tensor(z, device=problem.device), alpha, eta)
        learned = [{name: params[name] for name in problem.outline.learned_priors} for _ in range(self.chains)]
        is_large = len(tokens) > _SEQUENTIAL_TOKENS[problem.backend]
        is_parallel = self.scan == "parallel" or (self.scan == "auto" and is_large)
        sweep = problem.kernels.parallel_scan(counts, random) if is_parallel else None
        return GibbsState(params, batch=batch, counts=counts, learned=learned, parallel_sweep=sweep)

    def step(self, problem: Problem, state: Any) -> GibbsState:
        counts, sweeps, random = state.counts, state.passes + 1, problem.random("sweep", state.passes)
        if state.parallel_sweep:
            state.parallel_sweep(random)
        else:
            problem.kernels.sequential_scan(counts, torch.as_tensor(random.random(counts.z.shape)))
        if problem.outline.learned_priors and is_due(sweeps, self.sweeps):
            _learn_priors(problem, state)
        state.log_joints.append(counts.log_joint.cpu().numpy().copy())
        state.objective = float(state.log_joints[-1].mean())
        if self._keeps(sweeps):
            state.draws.append(self._draw(counts))
            for average, table in zip(state.averages, _tables(counts), strict=False):
                average.add(*table)
            state.averages = state.averages or [Average.of(*table, problem.dtype) for table in _tables(counts)]
        return state

    def finish(self, problem: Problem, state: Any) -> Estimate:
        # During the burn-in, the current state stands in for the draws.
        averages = state.averages or [Average.of(*table, problem.dtype) for table in _tables(state.counts)]
        kept = state.draws or [self._draw(state.counts)]
        draws = {name: np.stack([draw[name] for draw in kept], 1) for name in kept[0]}
        draws["log_joint_by_sweep"] = np.stack(state.log_joints, 1)
        chain = int(draws["log_joint"].mean(1).argmax())
        params = state.params | state.learned[chain]
        for table, average in zip(problem.outline.require_lda("Gibbs"), averages, strict=True):
            params[str(table.param)] = average.concentration(chain)
            draws[f"variance/{table.name}"] = average.variance(chain).cpu().numpy()
        if self.chains > 1:
            draws["topic_word"] = averages[1].mean.cpu().numpy().copy()
        return Estimate(
            params, None, {"scan": "parallel" if state.parallel_sweep else "sequential", "chain": chain}, draws
        )

    def current_draw(self, problem: Problem, state: Any) -> Params | None:
        if not self._keeps(state.passes):
            return None
        tables = zip(problem.outline.require_lda("Gibbs"), _tables(state.counts), strict=True)
        return state.params | state.learned[0] | {str(table.param): prior[0] + n[0] for table, (prior, n) in tables}

    def infer(self, problem: Problem, params: Params) -> None:
        problem.map(params, lambda structure: fold_in(problem, structure))

    def settings(self) -> dict[str, Any]:
        names = ("sweeps", "burn_in", "thin", "chains", "scan", "keep_assignments")
        return {name: getattr(self, name) for name in names}

    def _keeps(self, sweeps: int) -> bool:
        return sweeps > self.burn_in and (sweeps - self.burn_in) % self.thin == 0

    def _draw(self, counts: HardCounts) -> dict[str, np.ndarray]:
        kept = {"log_joint": counts.log_joint, "topic_tokens": counts.n_k}
        return {
            name: value.cpu().numpy().copy()
            for name, value in (kept | {"assignments": counts.z} if self.keep_assignments else kept).items()
        }


def _priors(problem: Problem, params: Params, batch: Batch) -> tuple[Tensor, Tensor]:
    """alpha and eta from the model's trace, as documents x topics and words x topics."""
    with problem.reading(params, batch) as structure:
        mixes, topics = structure.require_lda("Gibbs")
    return mixes.prior.detach(), topics.prior.detach().T


def _tables(counts: HardCounts) -> list[tuple[Tensor, Tensor]]:
    """The prior and the counts of the mixes, and of the topics."""
    return [(counts.alpha, counts.n_dk), (counts.eta.mT, counts.n_wk.mT)]


def _learn_priors(problem: Problem, state: GibbsState) -> None:
    for learned, n_dk, n_wk in zip(state.learned, state.counts.n_dk, state.counts.n_wk, strict=True):
        for name, table in problem.outline.learned_priors.items():
            learned[name] = fixed_point(learned[name], n_dk if table.local else n_wk.T)
    priors = [_priors(problem, state.params | learned, state.batch) for learned in state.learned]
    stacked = (torch.stack([unbroadcast(prior) for prior in of_chains]) for of_chains in zip(*priors, strict=True))
    state.counts.set_priors(*stacked)
