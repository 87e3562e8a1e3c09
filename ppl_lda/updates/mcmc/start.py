"""Where a chain with moves begins. Sites that are not summed out would take long to leave a random start."""

from copy import copy
from typing import NamedTuple

import torch

from ppl_lda.ppl import Batch
from ppl_lda.ppl.isolation import reseed
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.chains import make_sampler
from ppl_lda.updates.points.coordinates import is_simplex
from ppl_lda.updates.points.passes import em_pass
from ppl_lda.updates.points.stand_in import needs_stand_in
from ppl_lda.updates.rules import mean_field_for
from ppl_lda.updates.samplers import Sampler
from ppl_lda.updates.start import begin

# With fewer tokens, a chain forgets any start within a few sweeps.
_FEWEST_TOKENS = 100
_EM_PASSES = 3


class Start(NamedTuple):
    params: Params
    sampler: Sampler


def start_chain(problem: Problem, batch: Batch, chain: int, scan: str, may_compile: bool, is_fresh: bool) -> Start:
    """Each chain has a seed of its own, and so its own topics. One that a checkpoint will overwrite is not fresh."""
    problem = copy(problem)
    problem.seed = int(problem.random("chain", chain).integers(2**63))
    reseed(problem.seed, problem.device)
    outline = problem.outline
    is_slow = (outline.table_params or needs_stand_in(outline)) and problem.n_tokens >= _FEWEST_TOKENS
    params = _variational(problem, chain) if is_fresh and is_slow else problem.start()
    with problem.reading(params, batch) as structure:
        return Start(params, make_sampler(problem, structure, 1, scan, may_compile))


def _variational(problem: Problem, chain: int) -> Params:
    """A draw from a rough variational fit. In many dimensions its centre is no typical point, and HMC would stay."""
    params, _ = begin(problem, "collapsed", is_apart=chain > 0)
    for _ in range(_EM_PASSES if problem.at_points else 0):
        em_pass(problem, params, mean_field_for(problem))
    for name, site in problem.outline.points.items():
        if site.params and not is_simplex(site):
            params[name] = torch.normal(params[name], params[site.params[1]].to(params[name]))
    return params
