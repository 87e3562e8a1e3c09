"""The generated E-step and bound, on one batch."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ppl_lda.compiler.loading import Kernel, scratch
from ppl_lda.compiler.lowering import Lowered, fixed_counts
from ppl_lda.compiler.plan import Store, Underflow
from ppl_lda.compiler.running.units import outer_units
from ppl_lda.compiler.writing.e_step import e_step_source, sides
from ppl_lda.graph import Structure
from ppl_lda.graph.sites import LogTables
from ppl_lda.kernels.blocks import even_cuts, power_of_two_below
from ppl_lda.kernels.compiled.parts.arrays import choose_pairs, to_roots
from ppl_lda.kernels.compiled.parts.documents import Kept
from ppl_lda.kernels.entrywise import in_pieces
from ppl_lda.kernels.threads import parallel, ranges

# Below this, the terms that float64 rounds to zero may matter.
_LEAST_EVIDENCE = 1e-280
# Counting is shared out among at most this many tasks, whatever the threads, so that sums always round alike.
_COUNTING_TASKS = 4
_PAIRS_IN_A_RANGE = 2000
# About this many pairs are enough to cut the words into ranges of equal work.
_PAIRS_IN_A_SAMPLE = 4000

# A task gives its own arguments, which it works out on its own thread.
Task = Callable[[], dict[str, Any]]


class EStep:
    """Its methods raise `Underflow`, and change nothing, where the evidence is too small for them."""

    def __init__(self, structure: Structure, log_tables: LogTables) -> None:
        """`log_tables` must have the shared tables, and for `evidence` the documents' own too."""
        self.structure = structure
        self.lowered = lowered = Lowered(structure, with_totals=False)
        self.source = e_step_source(lowered.plan)
        batch = structure.batch
        self.pair_starts = batch.pairs.starts.numpy()
        self.cost = 4 * lowered.room((lowered.plan.vector,))
        n_units = len(structure.blocks.document if lowered.plan.outer else batch.word)
        self.arguments: dict[str, Any] = lowered.arguments(np.float64) | {
            "starts": structure.blocks.starts.numpy() if lowered.plan.outer else self.pair_starts,
            "count": batch.count.numpy(),
            "evidences": np.empty(n_units),
            "shifts": np.empty(n_units if lowered.plan.outer else 0),
        }
        self.arguments |= {f"{store.name}_counts": np.empty(0, _count_type(store)) for store in lowered.plan.stores}
        if lowered.plan.outer:
            self.arguments |= outer_units(lowered)
        logs = {store: constant.logs for store, constant in lowered.constants.items()}
        logs |= {store: log_tables[site] for site, store in lowered.cells.items() if site in log_tables}
        for store, table in logs.items():
            self._take(store, table)

    def converge(self, iterations: int, tolerance: float, plug_in: bool) -> dict[str, Tensor]:
        """Fit the documents' tables in place. Returns the shared tables' expected counts, scaled to the corpus."""
        structure = self.structure
        scale = structure.batch.scale
        fixed = fixed_counts(structure, {"corpus": 1 / scale})
        priors = {table.name: table.prior + fixed.get(table.name, 0) for table in structure.local_tables}
        self.arguments |= {"iterations": iterations, "tolerance": float(tolerance), "plug_in": plug_in}
        gammas = priors | self._converge_documents(priors)
        shared = [store for store in self.lowered.cells.values() if not store.is_local]
        found = self._count(shared, scale, counts_tables=True)  # even with none, since it finds any underflow
        for table in structure.local_tables:
            table.concentration.copy_(table.restrict(gammas[table.name]))
        counts = {}
        for table in structure.global_tables:
            store = self.lowered.cells.get(table.name)
            own = self.lowered.packings[store].unpack(found[store]) if store else torch.zeros(table.prior.shape)
            own = own + scale * fixed[table.name] if table.name in fixed else own
            counts[table.name] = own.to(table.concentration.dtype)
        return counts

    def evidence(self, log_tables: LogTables) -> Tensor:
        """The ELBO's terms for the batch's documents and tokens. It has the gradients of the constants."""
        structure = self.structure
        lowered = self.lowered
        learned = [store for store in lowered.constants if store.is_learned and torch.is_grad_enabled()]
        if learned:
            found = self._count(learned, 1.0, counts_tables=False)
        else:
            self._score()
        total = torch.tensor(self._log_evidence(), dtype=torch.float64)
        for constant in lowered.constants.values():
            total += (constant.shift.double() * self._times(constant.unit, constant.level)).sum()
        for factor in structure.factors:
            if factor.level != "corpus" and not structure.is_enumerated(factor):
                total = total + factor.score(log_tables).double().sum()
        for store in learned:
            counts = lowered.packings[store].view(found[store])
            total = total + _WithCounts.apply(lowered.constants[store].logs, counts)
        return total

    def _converge_documents(self, priors: dict[str, Tensor]) -> dict[str, Tensor]:
        """The new concentration of each of the documents' tables that the kernel reads."""
        packings = self.lowered.packings
        stores = {site: store for site, store in self.lowered.cells.items() if store.is_local}
        for site, store in stores.items():
            self._lay_out(store, self.structure.tables[site].posterior, priors[site])
        if stores:
            self.arguments["n_cells"] = sum(map(torch.numel, priors.values())) // len(self.structure.batch.ids)
            self._run("converge", [partial(self._kept, *ends) for ends in ranges(self.pair_starts, self.cost)])
        return {site: packings[store].unpack(self.arguments[f"{store.name}_gamma"]) for site, store in stores.items()}

    def _times(self, unit: str, level: str) -> Tensor:
        """How often a factor is met in each of its units."""
        batch = self.structure.batch
        if level != "token":
            return torch.tensor(len(self.structure.blocks.document) if unit == "0" else 1)
        if unit != "d":
            return batch.count if unit == "u" else batch.count.sum()
        has_pairs = np.diff(self.pair_starts) > 0
        lengths = np.zeros(len(has_pairs))
        lengths[has_pairs] = np.add.reduceat(batch.count.numpy(), self.pair_starts[:-1][has_pairs])
        return torch.from_numpy(lengths)

    def _take(self, store: Store, logs: Tensor) -> None:
        """Pack a table in the forms that the kernels read."""
        packing = self.lowered.packings[store]
        if store.is_local:
            self.arguments[f"{store.name}_weights"] = packing.pack(logs.double().exp(), np.float64)
            return
        for name, finish in ((f"{store.name}_weights", to_roots), (f"{store.name}_logs", None)):
            if name in self.source.parameters:
                self.arguments[name] = packing.pack(logs, np.float32, -np.inf, finish)

    def _lay_out(self, store: Store, gamma: Tensor, prior: Tensor) -> None:
        packing = self.lowered.packings[store]
        n_lines = 1 if store.values_last else packing.shape[-1]
        self.arguments |= {
            f"{store.name}_gamma": packing.pack(gamma, np.float32),
            f"{store.name}_prior": packing.pack(prior, np.float32),
            f"{store.name}_weights": packing.full(0, np.float64),
            f"{store.name}_counts": packing.full(0, np.float64),
            f"{store.name}_shape": (packing.strides[0] // (n_lines * packing.line), n_lines, packing.line),
        }

    def _kept(self, first: int, last: int) -> dict[str, Any]:
        plan = self.lowered.plan
        starts = self.arguments["units"] if plan.outer else self.pair_starts
        n_values = self.lowered.room(plan.ordered(sides(plan)[2]))
        kept = Kept.empty(int(np.diff(starts[first : last + 1]).max()), n_values)
        return {"first": first, "last": last, "kept": kept}

    def _score(self) -> None:
        """Work out each unit's evidence."""
        self.arguments |= {"is_counting": False, "counts_tables": False, "scale": 1.0}
        self._run("visit", [partial(self._documents, *ends) for ends in ranges(self.pair_starts, self.cost)])

    def _log_evidence(self) -> float:
        """That of all the units, once they have been scored, less the constants' shifts."""
        logs = torch.from_numpy(self.arguments["evidences"]).log_().numpy()
        if self.lowered.plan.outer:
            return logs.sum() + self.arguments["shifts"].sum()
        return np.einsum("i,i", logs, self.arguments["count"])  # BLAS would start threads of its own

    def _count(self, stores: list[Store], scale: float, counts_tables: bool) -> dict[Store, np.ndarray]:
        """The counts of all the shared tables; or those of all the learned constants, with the work of `_score`."""
        # An outer unit needs all its words at once. Tasks that divide the documents each have their own counts.
        is_by_word = not self.lowered.plan.outer and any(store.owner == "word" for store in stores)
        parts = self._parts_by_word() if is_by_word else self._parts_by_document(stores)
        n_copies = {store: 1 if is_by_word and store.owner == "word" else len(parts) for store in stores}
        copies = {store: self.lowered.packings[store].full(0, _count_type(store), n) for store, n in n_copies.items()}
        self.arguments |= {"is_counting": True, "counts_tables": counts_tables, "scale": float(scale)}

        def task(at: int) -> dict[str, Any]:
            counts = {f"{store.name}_counts": own[at % len(own)] for store, own in copies.items()}
            return parts[at]() | counts

        self._run("visit", [partial(task, at) for at in range(len(parts))])
        for own in copies.values():
            for other in own[1:]:
                in_pieces(Tensor.add_, torch.from_numpy(own[0]), torch.from_numpy(other))
        return {store: own[0] for store, own in copies.items()}

    def _parts_by_document(self, stores: list[Store]) -> list[Task]:
        """As many as the work on the pairs is worth, beside that of clearing and adding up the copies."""
        n_pairs = self.pair_starts[-1]
        n_cells = sum(self.lowered.packings[store].size for store in stores)
        affordable = math.sqrt(n_pairs * self.cost / (2 * n_cells + 1))
        n_parts = power_of_two_below(min(_COUNTING_TASKS, n_pairs / _PAIRS_IN_A_RANGE, affordable))
        cuts = even_cuts(np.diff(self.pair_starts), n_parts).tolist()
        return [partial(self._documents, *ends) for ends in pairwise(cuts)]

    def _parts_by_word(self) -> list[Task]:
        batch = self.structure.batch
        word = batch.word.numpy()
        if len(word) <= _COUNTING_TASKS * _PAIRS_IN_A_RANGE:
            return [partial(self._documents, 0, len(batch.ids))]
        sample = np.sort(word[:: 1 + len(word) // _PAIRS_IN_A_SAMPLE])
        inner_cuts = sample[len(sample) * np.arange(1, _COUNTING_TASKS) // _COUNTING_TASKS]
        return [partial(self._words, *ends) for ends in pairwise([0, *inner_cuts.tolist(), batch.n_words])]

    def _documents(self, first: int, last: int) -> dict[str, Any]:
        """The arguments with which `visit` takes all the pairs of some documents."""
        chosen = np.arange(self.pair_starts[first], self.pair_starts[last], dtype=np.uint32)
        starts = self.pair_starts - self.pair_starts[first]
        return {"first": first, "last": last, "chosen": chosen, "chosen_starts": starts}

    def _words(self, low: int, high: int) -> dict[str, Any]:
        """Those with which it takes the pairs of some words."""
        batch = self.structure.batch
        chosen = np.empty(len(batch.word), np.uint32)
        starts = np.zeros_like(self.pair_starts)
        choose_pairs(batch.word.numpy(), self.pair_starts, low, high, chosen, starts[1:])
        return {"first": 0, "last": len(batch.ids), "chosen": chosen[: starts[-1]], "chosen_starts": starts}

    def _run(self, name: str, tasks: list[Task]) -> None:
        kernel = Kernel(self.source, name)
        least = [math.inf]

        def work(task: Task) -> None:
            least.append(kernel(self.arguments | scratch(self.source, self.lowered) | task()))

        parallel(work, [(task,) for task in tasks])
        if not all(evidence > _LEAST_EVIDENCE for evidence in least):
            raise Underflow


class _WithCounts(torch.autograd.Function):
    """Zero. The kernels have no gradients, but those with respect to a log table are its expected counts."""

    @staticmethod
    def forward(context: Any, logs: Tensor, counts: Tensor) -> Tensor:
        context.counts = torch.empty_like(logs)
        in_pieces(Tensor.copy_, context.counts.view(counts.shape), counts)
        return counts.new_zeros(())

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return slope * context.counts, None


def _count_type(store: Store) -> type:
    """A table with a row for each word is large, and each of its cells adds up few terms."""
    return np.float32 if store.owner == "word" and store.kind == "cells" else np.float64
