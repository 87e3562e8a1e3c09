"""One chain of the generated Gibbs sampler."""

import math

import numpy as np
import torch
from scipy.special import gammaln
from torch import Tensor

from ppl_lda.compiler.addresses import places
from ppl_lda.compiler.plan import Read, Store
from ppl_lda.compiler.running.collapsed import Sweeps
from ppl_lda.compiler.writing.gibbs import gibbs_source
from ppl_lda.graph import Structure
from ppl_lda.kernels.entrywise import in_pieces
from ppl_lda.kernels.hard_counts import log_rising
from ppl_lda.kernels.threads import parallel, pieces


class Chain(Sweeps):
    """It starts from a draw of each value under the priors alone.

    Attributes:
        values: each discrete site's, by its name in the source.
        log_joint: one number, which every sweep keeps up to date.
    """

    count_type = np.int32
    write = staticmethod(gibbs_source)

    def __init__(self, structure: Structure, is_parallel: bool, random: np.random.Generator) -> None:
        super().__init__(structure, is_parallel)
        plan = self.plan
        self.values = {site: np.zeros(len(self.blocks.document), np.int32) for site in plan.outer}
        self.values |= {site: np.zeros(len(self.pair), np.int32) for site in plan.inner}
        self.arguments |= {f"{site}_values": values for site, values in self.values.items()}
        self.arguments |= {"pair": self.pair, "are_words_copied": self.size > 1}
        self.copies = {store: self.lowered.packings[store].full(0, np.int32, self.size) for store in self.shared}
        self.log_joint = torch.zeros(1, dtype=torch.float64)
        self._sweep(random, is_first=True, has_tokens=not plan.inner)
        self.count(list(plan.reads), self._at)
        self.recompute_log_joint()

    def bounds(self, pairs: np.ndarray) -> np.ndarray:
        return self.first_tokens[pairs]

    def sweep(self, random: np.random.Generator) -> None:
        before = {store: self.counts[store].copy() for store in self.shared}
        gain = self._sweep(random)
        gain += sum(self._gain(store, earlier) for store, earlier in before.items())
        self.log_joint += gain
        if not math.isfinite(self.log_joint):  # an outer unit's first value may be one that its words rule out
            self.recompute_log_joint()

    def read(self, structure: Structure) -> None:
        super().read(structure)
        self.recompute_log_joint()

    def follow(self, structure: Structure) -> None:
        """`read` that leaves the log joint behind, for a caller that knows how far it has moved."""
        super().read(structure)

    def recompute_log_joint(self) -> None:
        total = 0.0
        for site, prior in self.priors.items():
            counts = self.table(site)[None]
            prior = prior[None].double()
            total += float(log_rising(prior, counts) - log_rising(prior.sum(-1), counts.sum(-1)))
        for read in self.plan.reads:
            if constant := self.lowered.constants.get(read.store):
                at = self._at(read)
                logs = self.lowered.packings[read.store].pack(constant.logs, np.float64)
                total += logs[places(read, self.arguments, at, self.plan.vector)].sum()
                total += constant.shift.double().numpy()[at[constant.unit]].sum()
        self.log_joint.fill_(total)

    def assignments(self) -> dict[str, Tensor]:
        """By the model's names."""
        names = self.lowered.axes.names
        return {site: torch.from_numpy(self.values[names[site]]) for site in self.lowered.structure.latents}

    def memory(self) -> list[Tensor]:
        return [*map(torch.from_numpy, (*self.values.values(), *self.counts.values())), self.log_joint]

    def _sweep(self, random: np.random.Generator, **settings: bool) -> float:
        gain = 0.0
        for tasks in self.rounds:
            own = [{"key": key, **settings} for key in random.integers(2**63, size=len(tasks)).tolist()]
            copied = self.copies if len(tasks) > 1 else {}
            for store, copies in copied.items():
                in_pieces(_hand_out, *map(torch.from_numpy, (self.counts[store], *copies)))
                for arguments, copy in zip(own, copies, strict=True):
                    arguments[f"{store.name}_counts"] = copy
            gain += self.run(tasks, own)
            for store, copies in copied.items():
                in_pieces(_merge, *map(torch.from_numpy, (self.counts[store], *copies)))
        return gain

    def _gain(self, store: Store, before: np.ndarray) -> float:
        """In the log joint, since a store had these counts."""
        counts = self.counts[store]
        prior = self.arguments[f"{store.name}_prior"]
        rises = []

        def add_up(first: int, last: int) -> None:
            changed = first + np.flatnonzero(counts[first:last] != before[first:last])
            own = (prior if store.is_uniform else prior[changed]).astype(float)
            with np.errstate(invalid="ignore"):
                rises.append((_log_gamma(own, counts[changed]) - _log_gamma(own, before[changed])).sum())

        parallel(add_up, pieces(len(counts), 1))
        rise = sum(sorted(rises))  # they come in any order
        return rise if store.kind == "cells" else -rise

    def _at(self, read: Read) -> dict[str, np.ndarray]:
        at = self.units(read.per_token)
        at |= {site: self.values[site][at["b"]] for site in self.plan.outer}
        return at | {site: self.values[site] for site in self.plan.inner if read.per_token}


def _log_gamma(prior: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of their sum. With one prior for many small counts, each count's is worked out once."""
    most = counts.max(initial=0)
    return gammaln(prior + counts) if prior.ndim or most > len(counts) else gammaln(prior + np.arange(most + 1))[counts]


def _hand_out(counts: Tensor, *copies: Tensor) -> None:
    for copy in copies:
        copy.copy_(counts)


def _merge(counts: Tensor, *copies: Tensor) -> None:
    """Add every copy's changes."""
    counts *= 1 - len(copies)
    for copy in copies:
        counts += copy
