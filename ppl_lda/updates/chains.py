"""Choosing a collapsed sampler, and running several chains of one that holds a single chain."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ppl_lda.compiler.choosing import compiled
from ppl_lda.graph import Structure
from ppl_lda.kernels import parallel
from ppl_lda.runtime.problem import Problem
from ppl_lda.updates.responses.moments import ShareMoments
from ppl_lda.updates.responses.sampler import ResponseSampler
from ppl_lda.updates.samplers import (
    POOLED_SWEEPS,
    DerivedSampler,
    Sampler,
    Tables,
    TopicSampler,
    automatic_scan,
    topics_table,
)


def make_sampler(problem: Problem, structure: Structure, chains: int, scan: str, may_compile: bool = True) -> Sampler:
    if structure.responses:
        return ResponseSampler(problem, structure, chains, scan)
    if structure.lda:
        return TopicSampler(problem, structure, chains, scan)
    has_grid = problem.backend == "numba"
    if scan == "auto" and structure.outer_latents and chains > 1:  # exact chains side by side use as many threads
        scan = "sequential"
    if scan == "partial" or (scan == "parallel" and not has_grid):
        structure.require_lda(f"scan={scan!r}")
    is_parallel = (automatic_scan(problem) if scan == "auto" else scan) == "parallel"

    def generated() -> Sampler:
        return abreast([GeneratedSampler(structure, is_parallel, problem.random("start", n)) for n in range(chains)])

    if may_compile and (sampler := compiled(problem.kernels, structure, generated, insist=scan == "parallel")):
        return sampler
    if structure.assignment_params:  # each chain learns its own densities
        return abreast([DerivedSampler(problem, structure, 1, scan, problem.random("start", n)) for n in range(chains)])
    return DerivedSampler(problem, structure, chains, scan, problem.random("start"))


class GeneratedSampler(Sampler):
    is_generated = True

    def __init__(self, structure: Structure, is_parallel: bool, random: np.random.Generator) -> None:
        from ppl_lda.compiler.running.gibbs import Chain  # it imports numba, which the other backends do without

        self.chain = Chain(structure, is_parallel, random)
        self.scan = "parallel" if self.chain.size > 1 else "sequential"
        self.topics = topics_table(structure)

    @property
    def log_joint(self) -> Tensor:
        return self.chain.log_joint

    def sweep(self, random: np.random.Generator) -> None:
        self.chain.sweep(random)

    def tables(self) -> dict[str, tuple[Tensor, Tensor]]:
        return {site: (prior[None], self.chain.table(site)[None]) for site, prior in self.chain.priors.items()}

    def read(self, structures: Sequence[Structure]) -> None:
        self.chain.read(structures[0])

    def follow(self, structures: Sequence[Structure]) -> None:
        self.chain.follow(structures[0])

    def take_up(self, structure: Structure, pooled: Tables, random: np.random.Generator) -> None:
        with self.chain.borrowing(pooled):
            for _ in range(POOLED_SWEEPS):
                self.sweep(random)
        self.chain.recompute_log_joint()

    def assignments(self) -> Tables:
        return {site: values[None] for site, values in self.chain.assignments().items()}

    def memory(self) -> list[Tensor]:
        return self.chain.memory()


class Chains(Sampler):
    """Samplers of one chain each, side by side."""

    def __init__(self, chains: list[Sampler]) -> None:
        self.chains = chains
        self.scan = chains[0].scan
        self.topics = chains[0].topics
        self.is_generated = chains[0].is_generated
        self.drawn = chains[0].drawn

    @property
    def log_joint(self) -> Tensor:
        return torch.cat([chain.log_joint for chain in self.chains])

    def sweep(self, random: np.random.Generator) -> None:
        tasks = list(zip(self.chains, random.spawn(len(self.chains)), strict=True))
        if self.scan == "sequential" and self.is_generated:
            parallel(lambda chain, own: chain.sweep(own), tasks)
            return
        for chain, own in tasks:
            chain.sweep(own)

    def tables(self) -> dict[str, tuple[Tensor, Tensor]]:
        tables = [chain.tables() for chain in self.chains]
        return {
            site: (torch.cat([own[site][0] for own in tables]), torch.cat([own[site][1] for own in tables]))
            for site in tables[0]
        }

    def counts(self, chain: int) -> Tables:
        return self.chains[chain].counts(0)

    def share_moments(self, chain: int) -> ShareMoments | None:
        return self.chains[chain].share_moments(0)

    def read(self, structures: Sequence[Structure]) -> None:
        for chain, structure in zip(self.chains, structures, strict=True):
            chain.read([structure])

    def follow(self, structures: Sequence[Structure]) -> None:
        for chain, structure in zip(self.chains, structures, strict=True):
            chain.follow([structure])

    def take_up(self, structure: Structure, pooled: Tables, random: np.random.Generator) -> None:
        self.chains[0].take_up(structure, pooled, random)

    def assignments(self) -> Tables:
        values = [chain.assignments() for chain in self.chains]
        return {site: torch.cat([own[site] for own in values]) for site in values[0]}

    def memory(self) -> list[Tensor]:
        return [tensor for chain in self.chains for tensor in chain.memory()]


def abreast(chains: list[Sampler]) -> Sampler:
    return chains[0] if len(chains) == 1 else Chains(chains)
