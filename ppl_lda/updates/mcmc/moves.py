"""The second half of a Gibbs sweep: given the tokens' counts, sample the other sites and maximise the parameters."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.runtime.ranks import ALONE
from ppl_lda.updates import rest
from ppl_lda.updates.mcmc import dirichlet_move, hamiltonian
from ppl_lda.updates.mcmc.conditional import Block, Conditional
from ppl_lda.updates.mcmc.hamiltonian import Tuning
from ppl_lda.updates.mcmc.rules import Rule, choose_rules
from ppl_lda.updates.mcmc.tallies import Tallies, Visits
from ppl_lda.updates.samplers import Sampler
from ppl_lda.updates.search import search

# The first counts are nearly random, and would undo the start. So the moves wait for this many sweeps of burn-in.
_WAIT = 10
# On a corpus of more tokens than this, a table's prior hardly changes in one sweep, and moves only in every few.
_MANY_TOKENS = 50_000
_PRIORS_EVERY = 5
_SEARCH_EVERY = 10
# A parameter of a computed table bears on every draw, and the tokens cannot move far until it has followed them.
_SEARCH_TABLES_EVERY = 2


def has_moves(outline: Structure) -> bool:
    return bool(outline.sampled or outline.table_params)


class Moves:
    """Attributes:
    tunings: for each chain, that of each Hamiltonian rule, by its first name.
    offsets: what each chain's log joint has beyond its sampler's.
    """

    def __init__(self, problem: Problem, structure: Structure, sampler: Sampler, params: Params, burn_in: int) -> None:
        self.problem = problem
        self.structure = structure
        self.batch = structure.batch
        self.sampler = sampler
        self.burn_in = burn_in
        self.visits = Visits(structure)
        self.rules = [self._checked(rule, self._given(params, 0)) for rule in choose_rules(problem.outline)]
        self.tunings: list[dict[str, Tuning]] = [{} for _ in sampler.log_joint]
        self.offsets = torch.zeros_like(sampler.log_joint)

    def advance(self, params: Params, learned: list[Params], sweeps: int) -> None:
        """After this many sweeps. `learned` has each chain's own parameters, which are replaced."""
        rules = [rule for rule in self.rules if self._is_due(rule, sweeps)]
        searches = self._searches(sweeps)
        if sweeps <= min(_WAIT, self.burn_in) or not (rules or searches):
            return
        structures = []
        for chain, own in enumerate(learned):
            given = self._given(params | own, chain)
            for rule in rules:
                self.offsets[chain] += self._move(rule, given, self.tunings[chain], sweeps <= self.burn_in)
            if searches:
                self.offsets[chain] += self._search(given)
            own.update({name: given.params[name] for name in own})
            structures.append(given.read())
        before = self.sampler.log_joint.clone()
        self.sampler.follow(structures)
        self.offsets -= self.sampler.log_joint - before

    def recount(self, structures: list[Structure]) -> None:
        """Once the sampler has read these, and has all the terms with a table or a discrete site in its log joint."""
        for chain, structure in enumerate(structures):
            factors = structure.without_responses().factors
            others = [own for own in factors if not (own.table or structure.is_enumerated(own))]
            counts = Tallies(self.sampler, chain, self.visits)
            self.offsets[chain] = rest.log_density(structure, list(others), counts).detach()

    def snapshot(self) -> dict[str, Any]:
        tunings = [{name: vars(tuning) for name, tuning in own.items()} for own in self.tunings]
        return {"tunings": tunings, "offsets": self.offsets, "burn_in": self.burn_in}

    def load(self, saved: dict[str, Any]) -> None:
        self.tunings = [{name: Tuning(**parts) for name, parts in own.items()} for own in saved["tunings"]]
        self.offsets.copy_(saved["offsets"])

    def _given(self, params: Params, chain: int) -> Conditional:
        return Conditional(self.problem, self.batch, dict(params), Tallies(self.sampler, chain, self.visits))

    def _checked(self, rule: Rule, given: Conditional) -> Rule:
        """A model may tie its documents together, as a random walk along them does. They then move as one."""
        is_apart = rule.by_document and Block(given, rule.names, rule.reached, by_document=True).keeps_documents_apart()
        return replace(rule, by_document=is_apart)

    def _is_due(self, rule: Rule, sweeps: int) -> bool:
        return not rule.sets_priors or self.problem.n_tokens <= _MANY_TOKENS or sweeps % _PRIORS_EVERY == 0

    def _searches(self, sweeps: int) -> bool:
        structure = self.structure
        is_read = not set(structure.free_params).isdisjoint(structure.table_params)
        every = _SEARCH_TABLES_EVERY if is_read else _SEARCH_EVERY
        return bool(structure.free_params) and sweeps % every == 0

    def _move(self, rule: Rule, given: Conditional, tunings: dict[str, Tuning], adapts: bool) -> float:
        """Returns the rise in the log joint."""
        name = rule.names[0]
        if rule.counted:
            return dirichlet_move.move(given, name, rule.counted, rule.by_document)
        block = Block(given, rule.names, rule.reached, rule.by_document)
        if name not in tunings:
            tunings[name] = Tuning.probed(block, block.position)
        position, rise = hamiltonian.move(block, block.position, tunings[name], rule.most_steps, adapts)
        given.params |= block.params_at(position)
        return rise

    def _search(self, given: Conditional) -> float:
        """The M-step of stochastic EM. Returns the rise in the log joint."""
        names = self.structure.free_params

        def density(structure: Structure) -> Tensor:
            return rest.log_density(structure, rest.terms_of(structure, names), given.counts)

        before = density(given.read()).detach()
        search(self.problem, given.params, density, lambda: [self.batch], ALONE)
        return float(density(given.read()).detach() - before)
