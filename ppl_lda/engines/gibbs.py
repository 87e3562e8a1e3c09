"""Collapsed Gibbs sampling (Griffiths and Steyvers, 2004), in turn with moves of any sites that are not conjugate."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ppl_lda import papers
from ppl_lda.checks import one_of, whole_number
from ppl_lda.engines.engine import Engine, Estimate, State
from ppl_lda.graph import Structure
from ppl_lda.limits import MAX_SAMPLED_TOKENS, check_count
from ppl_lda.ppl import Batch
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.averages import Average
from ppl_lda.updates.chains import abreast, make_sampler
from ppl_lda.updates.fixed_point import has_left_schedule, is_due, learn_from_counts, learn_plain_priors
from ppl_lda.updates.fold_in import fold_in
from ppl_lda.updates.mcmc.moves import Moves, has_moves
from ppl_lda.updates.mcmc.start import Start, start_chain
from ppl_lda.updates.mcmc.summary import Summary, narrow_guide
from ppl_lda.updates.occupancy import Occupancy
from ppl_lda.updates.pooling.handover import pooled_counts
from ppl_lda.updates.rules import mean_field_for
from ppl_lda.updates.samplers import Sampler, TopicSampler, topic_site

# A pooled start would be much of the time of a run with fewer sweeps, so that has one only on request.
_LONG_RUN = 500


@dataclass(kw_only=True)
class GibbsState(State):
    """Attributes:
    learned: each chain's own priors, parameters and points, since all of them follow that chain's topic numbers.
    moves, summaries: for a model that has sites that are not conjugate, or tables computed from parameters.
    """

    batch: Batch
    sampler: Sampler
    learned: list[Params]
    moves: Moves | None = None
    summaries: list[Summary] = field(default_factory=list)
    averages: dict[str, Average] = field(default_factory=dict)
    draws: list[dict[str, np.ndarray]] = field(default_factory=list)
    log_joints: list[np.ndarray] = field(default_factory=list)

    @property
    def log_joint(self) -> Tensor:
        return self.sampler.log_joint + self.moves.offsets if self.moves else self.sampler.log_joint


class Gibbs(Engine[GibbsState]):
    """Topics and mixes are averages over the draws of one chain: the one with the highest mean log joint.

    Args:
        sweeps: passes over the tokens, the burn-in included.
        burn_in: sweeps before the first draw; by default, half of them.
        thin: keep every so many sweeps after that; by default, every tenth.
        scan: "sequential" is exact, "parallel" reads some stale counts, and "partial" draws the topics first, which
            makes it exact and parallel. "auto" is exact on small corpora, on Triton and on several ranks.
        keep_assignments: keep every token's topic at each draw.
    """

    full_name = "collapsed Gibbs sampling"
    references = (papers.GIBBS,)
    objective = "log_joint"
    distributes = True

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
        self.chains = whole_number("chains", chains)
        self.scan = one_of("scan", scan, ("auto", "sequential", "parallel", "partial"))
        self.keep_assignments = bool(one_of("keep_assignments", keep_assignments, (True, False)))

    def check(self, structure: Structure) -> None:
        structure.require_collapsible("Gibbs")

    def init(self, problem: Problem) -> GibbsState:
        problem.hold_points()
        return self._begin(problem, self.scan)

    def _begin(self, problem: Problem, scan: str, may_compile: bool = True, is_fresh: bool = True) -> GibbsState:
        params = problem.start()
        batch = problem.batch(problem.shard.rows)
        self.check(problem.outline)
        may_pool = is_fresh and not has_moves(problem.outline)
        pooled = may_pool and pooled_counts(problem, params, by_default=self.sweeps >= _LONG_RUN)
        with problem.reading(params, batch) as structure:
            self.check(structure)
            if problem.ranks.size > 1:
                structure.require_lda("Gibbs on several ranks")
                if scan not in ("auto", "partial"):
                    raise ValueError(f"Gibbs on several ranks needs scan='partial', and this fit's is {scan!r}.")
            if not has_moves(problem.outline):
                sampler = make_sampler(problem, structure, self.chains, scan, may_compile)
                if pooled:
                    sampler.take_up(structure, pooled, problem.random("take up"))
                learned = [_own_params(problem, params) for _ in range(self.chains)]
                return GibbsState(params, batch=batch, sampler=sampler, learned=learned)
        starts = [start_chain(problem, batch, chain, scan, may_compile, is_fresh) for chain in range(self.chains)]
        return self._with_moves(problem, structure, starts)

    def _with_moves(self, problem: Problem, structure: Structure, starts: list[Start]) -> GibbsState:
        sampler = abreast([start.sampler for start in starts])
        learned = [_own_params(problem, start.params) for start in starts]
        state = GibbsState(starts[0].params, batch=structure.batch, sampler=sampler, learned=learned)
        state.moves = Moves(problem, structure, sampler, state.params | learned[0], self.burn_in)
        state.summaries = [Summary() for _ in starts]
        _read_priors(problem, state)
        return state

    def step(self, problem: Problem, state: GibbsState) -> GibbsState:
        sampler = state.sampler
        sweeps = state.passes + 1
        sampler.sweep(problem.random("sweep", state.passes))
        if not sampler.log_joint.isfinite().all() and not problem.outline.lda:
            raise ValueError("Gibbs found no assignment that the model's masks and constant tables allow.")
        if state.moves:
            state.moves.advance(state.params, state.learned, sweeps)
        if _has_priors_to_learn(problem.outline) and is_due(problem.outline, sweeps, self.sweeps):
            _learn_priors(problem, state)
        state.log_joints.append(state.log_joint.cpu().numpy().copy())
        state.objective = float(state.log_joints[-1].mean())
        if self._keeps(sweeps):
            state.draws.append(self._draw(problem, state))
            for average, table in zip(state.averages.values(), sampler.tables().values(), strict=False):
                average.add(*table)
            state.averages = _averages(problem, state)
        return state

    def finish(self, problem: Problem, state: GibbsState) -> Estimate:
        # During the burn-in, the current state stands in for the draws.
        if not state.draws:
            state = replace(state, summaries=[Summary() for _ in state.summaries])
        averages = _averages(problem, state)
        kept = state.draws or [self._draw(problem, state)]
        draws = {name: np.stack([draw[name] for draw in kept], 1) for name in kept[0]}
        draws["log_joint_by_sweep"] = np.stack(state.log_joints, 1)
        chain = int(draws["log_joint"].mean(1).argmax())
        params = state.params | state.learned[chain]
        for name, average in averages.items():
            table = problem.outline.tables[name]
            mean = average.concentration(chain)
            variance = average.variance(chain, is_drawn=name in state.sampler.drawn)
            if table.local:
                mean = _joined(problem, mean, 0)
                variance = _joined(problem, variance, 0)
            param = str(table.param)
            params[param] = mean.reshape(params[param].shape)
            draws[f"variance/{name}"] = variance.reshape(params[param].shape).cpu().numpy()
        readouts = {}
        if state.moves:
            params |= state.summaries[chain].guide(problem.outline)
            readouts = {name: own.mean for name, own in state.summaries[chain].readouts.items()}
        if self.chains > 1 and readouts:
            draws["topic_word"] = np.stack([own.readouts["topic_word"].mean.cpu().numpy() for own in state.summaries])
        elif self.chains > 1:
            draws["topic_word"] = averages[state.sampler.topics].mean.cpu().numpy().copy()
        return Estimate(params, None, {"scan": state.sampler.scan, "chain": chain}, draws, readouts)

    def current_draw(self, problem: Problem, state: GibbsState) -> Params | None:
        return _guide_of_draw(problem, state, 0) if self._keeps(state.passes) else None

    def snapshot(self, state: GibbsState) -> dict[str, Any]:
        def stacked(rows: list) -> np.ndarray:
            return np.stack(rows) if rows else np.empty(0)

        names = list(state.draws[0]) if state.draws else []
        return {
            **{name: getattr(state, name) for name in ("objective", "passes", "learned")},
            "limit": self.sweeps,
            "scan": state.sampler.scan,
            "is_generated": state.sampler.is_generated,
            "sampler": state.sampler.memory(),
            "averages": {name: vars(average) for name, average in state.averages.items()},
            "draws": {name: stacked([draw[name] for draw in state.draws]) for name in names},
            "log_joints": stacked(state.log_joints),
            "moves": state.moves and state.moves.snapshot(),
            "summaries": [summary.snapshot() for summary in state.summaries],
        }

    def gather(self, problem: Problem, state: GibbsState) -> dict[str, Any]:
        saved = self.snapshot(state)
        if problem.ranks.size > 1:
            _for_own_parts(saved, state, lambda own, _: _joined(problem, own, 1))
        return saved

    def restore(self, problem: Problem, saved: dict[str, Any]) -> GibbsState:
        problem.hold_points()
        outline = problem.outline
        scan = saved.get("scan", self.scan) if self.scan == "auto" else self.scan
        passes = saved["passes"]
        has_ended = has_left_schedule(outline, passes, saved.get("limit", 0)) and _has_priors_to_learn(outline)
        # The moves are tuned for as long as the burn-in lasts.
        is_mistuned = has_moves(outline) and min(passes, saved["moves"]["burn_in"]) != min(passes, self.burn_in)
        starts_over = (has_ended and passes < self.sweeps) or is_mistuned
        state = self._begin(problem, scan, saved.get("is_generated", False), is_fresh=starts_over)
        if starts_over:
            return state
        state = replace(state, **{name: saved[name] for name in ("objective", "passes", "learned")})
        if state.sampler.scan == "partial" and not state.moves:
            ranks = problem.ranks
            device = problem.device
            _for_own_parts(saved, state, lambda whole, size: ranks.own_part(whole, size, 1).to(device, copy=True))
        _read_priors(problem, state)
        state.sampler.load(saved["sampler"])
        if state.moves:
            state.moves.load(saved["moves"])
        state.log_joints = list(saved["log_joints"])
        if state.passes > self.burn_in:  # a longer burn-in discards the draws
            state.averages = {name: Average(**parts) for name, parts in saved["averages"].items()}
            state.summaries = [Summary.restored(own) for own in saved.get("summaries", [])]
            draws = _with_current_keys(problem.outline, saved["draws"])
            by_draw = zip(*draws.values(), strict=True)
            state.draws = [dict(zip(draws, own, strict=True)) for own in by_draw]
        return state

    def free_settings(self, passes: int) -> set[str]:
        return {"sweeps"} if passes > self.burn_in else {"sweeps", "burn_in", "thin"}

    def memory(self, problem: Problem) -> float:
        check_count("tokens for Gibbs", problem.n_tokens, MAX_SAMPLED_TOKENS, "Use SVI.")
        n_draws = (self.sweeps - self.burn_in) // self.thin
        own_tokens = problem.n_tokens / problem.ranks.size
        sampler = own_tokens * (24 + 8 * self.chains)
        assignments = 8 * self.chains * n_draws * problem.n_tokens if self.keep_assignments else 0
        further_tables = 12 * (self.chains - 1) * problem.n_cells
        return sampler + assignments + further_tables

    def infer(self, problem: Problem, params: Params) -> None:
        points = mean_field_for(problem, point_topics=True, point_mixes=True)
        is_lda = problem.outline.lda and not any(site.local for site in problem.outline.sampled.values())
        is_lda = is_lda and not problem.outline.responses
        problem.visit(params, lambda own: fold_in(problem, own) if is_lda and own.lda else points.converge(own))

    def settings(self) -> dict[str, Any]:
        names = ("sweeps", "burn_in", "thin", "chains", "scan", "keep_assignments")
        return {name: getattr(self, name) for name in names}

    def _keeps(self, sweeps: int) -> bool:
        return sweeps > self.burn_in and (sweeps - self.burn_in) % self.thin == 0

    def _draw(self, problem: Problem, state: GibbsState) -> dict[str, np.ndarray]:
        """What is kept of this sweep. The summaries take it in too."""
        sampler = state.sampler
        small = []
        for chain, summary in enumerate(state.summaries):
            small.append(summary.add(problem, _guide_of_draw(problem, state, chain), state.batch))
        kept = {site: torch.stack([own[site] for own in small]) for site in small[0]} if small else {}
        kept |= {"log_joint": state.log_joint, "topic_tokens": _topic_tokens(problem.outline, state)}
        if self.keep_assignments:
            for site, values in sampler.assignments().items():
                kept[_key(problem.outline, site)] = _joined(problem, values, 1)
        return {name: value.cpu().numpy().copy() for name, value in kept.items()}


def _own_params(problem: Problem, params: Params) -> Params:
    outline = problem.outline
    return {name: params[name].to(problem.device) for name in [*outline.learned_priors, *outline.moving_params]}


def _guide_of_draw(problem: Problem, state: GibbsState, chain: int) -> Params:
    params = state.params | state.learned[chain]
    for name, (prior, counts) in state.sampler.tables().items():
        param = str(problem.outline.tables[name].param)
        params[param] = (prior[chain] + counts[chain]).reshape(params[param].shape)
    return params | narrow_guide(state.moves.structure, params) if state.moves else params


def _topic_tokens(outline: Structure, state: GibbsState) -> Tensor:
    """Computed topics have no table of counts, so the values of the topic's site are counted."""
    site = topic_site(outline)
    if state.moves and site and outline.graph.roles.topics not in outline.tables:
        return torch.stack([own.bincount(minlength=outline.latents[site]) for own in state.sampler.assignments()[site]])
    return state.sampler.topic_tokens()


def _key(outline: Structure, site: str) -> str:
    """Of a discrete site's values among the draws."""
    return "assignments" if site == topic_site(outline) else f"assignments/{site}"


def _with_current_keys(outline: Structure, saved: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """In an older checkpoint, the plain key may belong to another site than the topic's, or to none."""
    draws = {key: values for key, values in saved.items() if not key.startswith("assignments")}
    if len(draws) < len(saved):
        for site in outline.latents:
            own = f"assignments/{site}"
            draws[_key(outline, site)] = saved[own if own in saved else "assignments"]
    return draws


def _joined(problem: Problem, own: Tensor, axis: int) -> Tensor:
    return problem.ranks.joined(own, axis, problem.shard.zeros)


def _for_own_parts(saved: dict[str, Any], state: GibbsState, change: Callable[[Tensor, int], Tensor]) -> None:
    """Replace the tensors of a snapshot whose second axis is a rank's tokens or documents. It is given that size."""
    sampler = state.sampler
    assert isinstance(sampler, TopicSampler)
    n_tokens = sampler.state.z.shape[1]
    n_documents = len(state.batch.ids)
    saved["sampler"][:2] = map(change, saved["sampler"], (n_tokens, n_documents))
    if average := saved["averages"].get(sampler.mixes):
        parts = {name: change(part, n_documents) for name, part in average.items() if name != "draws"}
        saved["averages"][sampler.mixes] = average | parts


def _averages(problem: Problem, state: GibbsState) -> dict[str, Average]:
    tables = state.sampler.tables()
    return state.averages or {name: Average.of(*table, problem.dtype) for name, table in tables.items()}


def _has_priors_to_learn(outline: Structure) -> bool:
    """Beside what the moves learn."""
    return bool(outline.learned_priors) or not has_moves(outline)


def _learn_priors(problem: Problem, state: GibbsState) -> None:
    for chain, learned in enumerate(state.learned):
        params = state.params | learned
        counts = state.sampler.counts(chain)
        occupancy = Occupancy(partial(_values_in, state.sampler, chain), state.sampler.share_moments(chain))
        if state.moves:  # which search for the other parameters
            learn_plain_priors(problem.outline, params, counts)
        else:
            learn_from_counts(problem, params, state.batch, counts, occupancy, problem.ranks)
        learned.update({name: params[name] for name in learned})
    _read_priors(problem, state)


def _values_in(sampler: Sampler, chain: int) -> dict[str, Tensor]:
    return {site: values[chain] for site, values in sampler.assignments().items()}


def _read_priors(problem: Problem, state: GibbsState) -> None:
    structures = []
    for learned in state.learned:
        with problem.reading(state.params | learned, state.batch) as structure:
            structures.append(structure)
    state.sampler.read(structures)
    if state.moves:
        state.moves.recount(structures)
