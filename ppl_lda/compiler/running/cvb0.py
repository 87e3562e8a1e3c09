"""The state of the generated CVB0."""

import numpy as np
import torch
from torch import Tensor

from ppl_lda.compiler.plan import Store
from ppl_lda.compiler.running.collapsed import Sweeps, least
from ppl_lda.compiler.writing.cvb0 import cvb0_source
from ppl_lda.graph import Structure
from ppl_lda.kernels.compiled.jit import aligned
from ppl_lda.kernels.entrywise import in_pieces

# The first sweep draws each phi under the priors alone, by making them so large that no count matters.
_OVERWHELMING = 1e5


class Expected(Sweeps):
    """`phi` has a row for each pair, or for each outer unit if the discrete sites are theirs."""

    count_type = np.float32
    write = staticmethod(cvb0_source)

    def __init__(self, structure: Structure, random: np.random.Generator) -> None:
        super().__init__(structure, is_parallel=True)
        plan = self.plan
        n_units = len(self.blocks.document if plan.outer else self.pairs.word)
        self.phi = aligned(n_units, self.lowered.room(plan.outer or plan.inner))
        self.phi.fill(0)
        self.arguments |= {"phi": self.phi, "count": self.pairs.count.float().numpy(), "key": 0}
        if plan.outer:
            self.arguments["pair"] = self.pair
        packings = self.lowered.packings
        self.changes = {
            own: packings[own].full(0, np.float32, self.size if own in self.shared else 1) for own in self.stores
        }
        moving = {read.store for read in plan.reads if read.scope}
        self.count([read for read in plan.reads if read.store not in moving], lambda read: self.units(read.per_token))
        priors = self.priors
        self.take_priors({site: prior * (_OVERWHELMING / least(prior)) for site, prior in priors.items()})
        self.sweep(is_first=True, key=int(random.integers(2**62)))
        self.take_priors(priors)

    def bounds(self, pairs: np.ndarray) -> np.ndarray:
        return pairs

    def sweep(self, **settings: int) -> float:
        """Returns the number of tokens that moved."""
        moved = 0.0
        for tasks in self.rounds:
            own = [
                {f"{store.name}_changes": changes[at % len(changes)] for store, changes in self.changes.items()}
                | settings
                for at in range(len(tasks))
            ]
            moved += self.run(tasks, own)
            self._apply(self.shared)
        self._apply([store for store in self.stores if store not in self.shared])
        self.add_up_rows()
        return moved

    def expected(self) -> dict[str, Tensor]:
        return {site: self.table(site).relu() for site in self.priors}

    def joint(self) -> Tensor:
        """phi, with an axis for each discrete site as a factor has, and the last for the units."""
        axes = self.lowered.axes
        sizes = [*axes.sizes.values()][:-1] + [len(self.arguments["lanes"])]
        phi = torch.from_numpy(self.phi).unflatten(1, sizes)[..., : axes.n_lanes]
        return phi.permute(*(1 + axes.sites.index(site) for site in reversed(self.lowered.structure.latents)), 0)

    def memory(self) -> list[Tensor]:
        return list(map(torch.from_numpy, (self.phi, *self.counts.values())))

    def _apply(self, stores: list[Store]) -> None:
        for store in stores:
            in_pieces(_add_changes, *map(torch.from_numpy, (self.counts[store], *self.changes[store])))


def _add_changes(counts: Tensor, first: Tensor, *others: Tensor) -> None:
    """And clear them. They are added to each other first, since they are small."""
    for other in others:
        first += other
        other.zero_()
    counts += first
    first.zero_()
