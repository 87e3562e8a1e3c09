"""What the generated Gibbs and CVB0 sweeps share: packed counts and priors, and a grid of documents by words.

The cells of a diagonal share no document and no word. Each has its own copy of the other counts, and the copies are
merged when the diagonal ends. The grid depends on the data, and not on the threads.

An outer unit needs all its words at once. A cell is then a block of whole documents, and copies the words' counts too.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ppl_lda.compiler.addresses import places
from ppl_lda.compiler.loading import Kernel, scratch
from ppl_lda.compiler.lowering import Lowered, fixed_counts
from ppl_lda.compiler.plan import NotCompiled, Plan, Read, Store
from ppl_lda.compiler.running.units import outer_units
from ppl_lda.compiler.writing.source import Source
from ppl_lda.graph import Structure
from ppl_lda.kernels.blocks import even_cuts, grid_size, power_of_two_below
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.threads import parallel

# Merging a count costs about as much as this share of a token.
_MERGE_COST = 0.05
# In an outer unit, weighing this many values counts as one token. Copying the words' counts also empties the cache.
_VALUES_IN_A_TOKEN = 128
# Python sees Ctrl-C after about this many weights.
_WEIGHTS_AT_ONCE = 100_000_000
# A weight is a product of priors in float32, over totals.
_LEAST_PRODUCT = 1e-24
# A constant that is possible counts as at least this, beside its unit's greatest, or the product could be zero.
_LEAST_LOG = -46.0


class Sweeps(ABC):
    """Attributes:
    counts: by store, packed.
    priors: by site, as rows x values.
    size: of the grid; one for a sequential scan.
    shared: the stores of which each cell has a copy.
    rounds: the tasks that may run at once, in turn.
    """

    count_type: type

    def __init__(self, structure: Structure, is_parallel: bool) -> None:
        self.lowered = lowered = Lowered(structure, with_totals=True)
        self.plan = lowered.plan
        self.source = self.write(self.plan)
        self.pairs = structure.batch.pairs
        self.blocks = structure.blocks
        self.stores = [store for store in self.plan.stores if store.kind != "constant"]
        self.counts = {store: lowered.packings[store].full(0, self.count_type) for store in self.stores}
        self.fixed = fixed_counts(structure, {})
        self.first_tokens = np.r_[0, self.pairs.count.numpy().cumsum()]
        self.arguments: dict[str, Any] = {f"{store.name}_counts": self.counts[store] for store in self.stores}
        self.arguments |= {"is_first": False, "has_tokens": True}
        if self.plan.outer:
            starts = self.blocks.starts.numpy()
            self.arguments |= outer_units(lowered) | {"pair_starts": starts, "starts": self.first_tokens[starts]}
        self.size = self._grid_size() if is_parallel else 1
        self.shared = self._copied(self.size > 1)
        self.rounds = self._pieces() if self.size == 1 else self._blocks() if self.plan.outer else self._diagonals()
        self._take_constants()
        self.take_priors(structure.priors)
        if math.prod(min(least(prior), 1) for prior in self.priors.values()) < _LEAST_PRODUCT:
            raise NotCompiled("its priors are too small for float32")

    @staticmethod
    @abstractmethod
    def write(plan: Plan) -> Source: ...

    @abstractmethod
    def bounds(self, pairs: np.ndarray) -> np.ndarray:
        """Some pairs' numbers, as the kernel's loop counts them."""

    def read(self, structure: Structure) -> None:
        """Take the priors and the constants anew, after their parameters have moved."""
        if any(store.is_learned for store in self.plan.stores):
            self.lowered = Lowered(structure, with_totals=True)
            self.plan = self.lowered.plan
            self.source = self.write(self.plan)
            self._take_constants()
        self.take_priors(structure.priors)

    def take_priors(self, priors: dict[str, Tensor]) -> None:
        self.priors = priors
        packings = self.lowered.packings
        for site, cells in self.lowered.cells.items():
            prior = priors[site]
            totals = self.lowered.totals[site]
            own = np.float32(prior[0, 0]) if cells.is_uniform else packings[cells].pack(prior, np.float32)
            self.arguments[f"{cells.name}_prior"] = own
            self.arguments[f"{totals.name}_prior"] = packings[totals].pack(prior.sum(1), np.float32, padding=1)

    @contextmanager
    def borrowing(self, further: dict[str, Tensor]) -> Iterator[None]:
        """Some tables have further counts for a while. Their priors could not, since the source may take one number."""
        lowered = self.lowered
        stores = {lowered.cells[site]: counts for site, counts in further.items() if site in lowered.cells}
        packed = {store: lowered.packings[store].pack(counts, self.count_type) for store, counts in stores.items()}
        for store, counts in packed.items():
            self.counts[store] += counts
        self.add_up_rows()
        try:
            yield
        finally:
            for store, counts in packed.items():
                self.counts[store] -= counts
            self.add_up_rows()

    def table(self, site: str) -> Tensor:
        """Its counts, as rows x values."""
        if store := self.lowered.cells.get(site):
            return self.lowered.packings[store].unpack(self.counts[store])
        counts = self.fixed.get(site, torch.zeros(self.priors[site].shape))
        return torch.from_numpy(counts.numpy().astype(self.count_type))

    def count(self, reads: list[Read], at: Callable[[Read], dict[str, np.ndarray]]) -> None:
        """Set the counts to those of these reads, made at these units and values, and of the fixed ones."""
        for site, store in self.lowered.cells.items():
            packing = self.lowered.packings[store]
            counts = self.counts[store]
            counts[:] = packing.pack(self.fixed[site], self.count_type) if site in self.fixed else 0
            for read in reads:
                if read.store == store:
                    cells = places(read, self.arguments, at(read), self.plan.vector)
                    counts += np.bincount(cells, minlength=len(counts))
        self.add_up_rows()

    def add_up_rows(self) -> None:
        packings = self.lowered.packings
        for site, cells in self.lowered.cells.items():
            totals = self.lowered.totals[site]
            sums = packings[cells].view(self.counts[cells]).numpy().sum(-1, dtype=float)
            packings[totals].view(self.counts[totals]).numpy()[...] = sums

    def units(self, per_token: bool) -> dict[str, np.ndarray]:
        """The document, the outer unit and the pair of each token, or the first two of each outer unit."""
        if not per_token:
            document = self.blocks.document.numpy()
            return {"0": 0 * document, "d": document, "b": np.arange(len(document))}
        pair = self.pair
        return {
            "0": 0 * pair,
            "d": self.pairs.document.numpy()[pair],
            "b": self.blocks.of_pair.numpy()[pair],
            "u": pair,
        }

    @cached_property
    def pair(self) -> np.ndarray:
        """Each token's."""
        return np.arange(len(self.pairs.word), dtype=np.uint32).repeat(self.pairs.count.numpy())

    def run(self, tasks: list[dict[str, Any]], own: list[dict[str, Any]]) -> float:
        """One round. Each task has its `own` further arguments. Returns the sum of their results."""
        results = [0.0] * len(tasks)

        def work(at: int) -> None:
            results[at] = self.kernel(self.arguments | self.scratch[at] | tasks[at] | own[at])

        parallel(work, [(at,) for at in range(len(tasks))])
        return sum(results)

    def _take_constants(self) -> None:
        lowered = self.lowered
        self.kernel = Kernel(self.source, "sweep")
        self.scratch = [scratch(self.source, lowered) for _ in range(self.size)]
        self.arguments |= lowered.arguments(np.float32)
        for store, constant in lowered.constants.items():
            weights = constant.logs.detach().clamp(min=_LEAST_LOG).exp() * constant.logs.isfinite()
            self.arguments[f"{store.name}_weights"] = lowered.packings[store].pack(weights, np.float32)

    def _copied(self, is_parallel: bool) -> list[Store]:
        owners = ("shared", "word") if is_parallel and self.plan.outer else ("shared",)
        return [store for store in self.stores if store.owner in owners]

    def _grid_size(self) -> int:
        if not self.plan.outer and (np.diff(self._keys) < 0).any():
            return 1
        n_tokens = self.first_tokens[-1]
        work = n_tokens * self.lowered.room(self.plan.outer) / _VALUES_IN_A_TOKEN if self.plan.outer else n_tokens
        n_copied = sum(self.lowered.packings[store].size for store in self._copied(is_parallel=True))
        affordable = math.sqrt(work / (1 + _MERGE_COST * n_copied))
        return min(grid_size(n_tokens, self.pairs.n_documents), power_of_two_below(affordable))

    @property
    def _keys(self) -> np.ndarray:
        return self.pairs.document.numpy() * self.pairs.n_words + self.pairs.word.numpy()

    def _diagonals(self) -> list[list[dict[str, Any]]]:
        pairs = self.pairs
        size = self.size
        costs = np.diff(self.bounds(np.arange(len(pairs.word) + 1)))
        words = even_cuts(np.bincount(pairs.word.numpy(), costs, pairs.n_words), size)
        documents = even_cuts(np.diff(self.bounds(pairs.starts.numpy())), size).tolist()
        cuts = self.bounds(self._keys.searchsorted(words[:, None] + np.arange(pairs.n_documents) * pairs.n_words))

        def cell(row: int, column: int) -> dict[str, Any]:
            return {
                "first": documents[row],
                "last": documents[row + 1],
                "begins": cuts[column],
                "ends": cuts[column + 1],
            }

        return [[cell(row, (row + diagonal) % size) for row in range(size)] for diagonal in range(size)]

    def _blocks(self) -> list[list[dict[str, Any]]]:
        cuts = even_cuts(np.diff(self.first_tokens[self.pairs.starts.numpy()]), self.size**2).tolist()
        blocks = [{"first": first, "last": last} for first, last in pairwise(cuts)]
        return [blocks[at :: self.size] for at in range(self.size)]

    def _pieces(self) -> list[list[dict[str, Any]]]:
        starts = self.bounds(self.pairs.starts.numpy())
        n_weights = int(starts[-1]) * math.prod(self.plan.size_of.values())
        documents = even_cuts(np.diff(starts), 1 + n_weights // _WEIGHTS_AT_ONCE).tolist()
        whole = {"begins": starts[:-1], "ends": starts[1:]}
        return [[{"first": first, "last": last, **whole}] for first, last in pairwise(documents)]


def least(prior: Tensor) -> float:
    distinct = unbroadcast(prior)
    return float(distinct.where(distinct > 0, torch.inf).min())
