"""The generated E-step and bound, on one batch."""

import math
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
from ppl_lda.kernels.blocks import even_cuts
from ppl_lda.kernels.compiled.parts.arrays import to_roots
from ppl_lda.kernels.compiled.parts.documents import Kept
from ppl_lda.kernels.layout import LANES
from ppl_lda.kernels.threads import even_ranges, parallel, ranges

# Below this, the terms that float64 rounds to zero may matter.
_LEAST_EVIDENCE = 1e-280
# Counting is shared out among this many ranges of words, whatever the threads, so that sums always round alike.
_WORD_RANGES = 4
_PAIRS_IN_A_RANGE = 2000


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
        self.arguments: dict[str, Any] = lowered.arguments(np.float64) | {
            "starts": structure.blocks.starts.numpy() if lowered.plan.outer else self.pair_starts,
            "word": batch.word.numpy(),
            "count": batch.count.double().numpy(),
            "log_evidence": np.empty(len(batch.ids)),
            "low": 0,
            "high": batch.n_words,
        }
        if lowered.plan.outer:
            self.arguments |= outer_units(lowered)
        logs = {store: constant.logs for store, constant in lowered.constants.items()}
        logs |= {store: log_tables[site] for site, store in lowered.cells.items() if site in log_tables}
        for store, table in logs.items():
            self.arguments[f"{store.name}_weights"] = self._weights(store, table)

    def converge(self, iterations: int, tolerance: float, plug_in: bool) -> dict[str, Tensor]:
        """Fit the documents' tables in place. Returns the shared tables' expected counts, scaled to the corpus."""
        structure = self.structure
        scale = structure.batch.scale
        fixed = fixed_counts(structure, {"corpus": 1 / scale})
        priors = {table.name: table.prior + fixed.get(table.name, 0) for table in structure.local_tables}
        self.arguments |= {"iterations": iterations, "tolerance": float(tolerance), "plug_in": plug_in}
        gammas = priors | self._converge_documents(priors)
        found = self._counts()
        for table in structure.local_tables:
            table.concentration.copy_(table.restrict(gammas[table.name]))
        counts = {}
        for table in structure.global_tables:
            store = self.lowered.cells.get(table.name)
            own = self.lowered.packings[store].unpack(found[store]) if store else torch.zeros(table.prior.shape)
            own = own + fixed[table.name] if table.name in fixed else own
            counts[table.name] = own.to(table.concentration.dtype).mul_(scale)
        return counts

    def evidence(self, log_tables: LogTables) -> Tensor:
        """The ELBO's terms for the batch's documents and tokens. It has the gradients of the constants."""
        structure = self.structure
        lowered = self.lowered
        self.arguments |= {f"{store.name}_counts": np.empty(0, _count_type(store)) for store in lowered.plan.stores}
        self._by_documents("visit", lambda *_: {"is_counting": False})
        total = torch.tensor(self.arguments["log_evidence"].sum())
        for constant in lowered.constants.values():
            total += (constant.shift.double() * self._times(constant.unit, constant.level)).sum()
        for factor in structure.factors:
            if factor.level != "corpus" and not structure.is_enumerated(factor):
                total = total + factor.score(log_tables).double().sum()
        learned = {store: constant.logs for store, constant in lowered.constants.items() if store.is_learned}
        if learned and torch.is_grad_enabled():
            found = self._counts()
            for store, logs in learned.items():
                # The kernels have no gradients, but those with respect to a log table are its expected counts.
                counts = lowered.packings[store].view(found[store]).reshape(logs.shape)
                linear = (counts * logs.where(counts > 0, 0)).sum()
                total = total + (linear - linear.detach())
        return total

    def _converge_documents(self, priors: dict[str, Tensor]) -> dict[str, Tensor]:
        """The new concentration of each of the documents' tables that the kernel reads."""
        packings = self.lowered.packings
        stores = {site: store for site, store in self.lowered.cells.items() if store.is_local}
        for site, store in stores.items():
            self._lay_out(store, self.structure.tables[site].posterior, priors[site])
        if stores:
            self.arguments["n_cells"] = sum(map(torch.numel, priors.values())) // len(self.structure.batch.ids)
            self._by_documents("converge", self._kept)
        return {site: packings[store].unpack(self.arguments[f"{store.name}_gamma"]) for site, store in stores.items()}

    def _times(self, unit: str, level: str) -> Tensor:
        """How often a factor is met in each of its units."""
        batch = self.structure.batch
        if level == "token":
            return batch.count if unit == "u" else batch.pairs.lengths if unit == "d" else batch.count.sum()
        return torch.tensor(len(self.structure.blocks.document) if unit == "0" else 1)

    def _weights(self, store: Store, logs: Tensor) -> np.ndarray:
        packing = self.lowered.packings[store]
        if store.is_local:
            return packing.pack(logs.double().exp(), np.float64)
        packed = packing.pack(logs, np.float32, -np.inf)
        parallel(to_roots, even_ranges(len(packed) // LANES, LANES), packed)
        return packed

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
        return {"kept": Kept.empty(int(np.diff(starts[first : last + 1]).max()), n_values)}

    def _by_documents(self, name: str, own_arguments: Any) -> None:
        tasks = [{"first": first, "last": last} for first, last in ranges(self.pair_starts, self.cost)]
        self._run(name, [task | own_arguments(*task.values()) for task in tasks])

    def _counts(self) -> dict[Store, np.ndarray]:
        """Of the shared tables and the learned constants, in the batch itself."""
        lowered = self.lowered
        batch = self.structure.batch
        stores = [
            store for store in lowered.plan.stores if store.is_learned or store.kind == "cells" and not store.is_local
        ]
        is_split = not lowered.plan.outer and len(batch.word) > _WORD_RANGES * _PAIRS_IN_A_RANGE
        cuts = even_cuts(np.bincount(batch.word.numpy(), minlength=batch.n_words), _WORD_RANGES if is_split else 1)
        n_tasks = len(cuts) - 1
        copies = {
            own: lowered.packings[own].full(0, _count_type(own), n_tasks if own.owner == "shared" else 1)
            for own in stores
        }
        whole = {"first": 0, "last": len(batch.ids), "is_counting": True}
        tasks = [
            {f"{store.name}_counts": counts[task % len(counts)] for store, counts in copies.items()}
            | {"low": int(cuts[task]), "high": int(cuts[task + 1]), **whole}
            for task in range(n_tasks)
        ]
        self._run("visit", tasks)
        return {store: counts[0] if len(counts) == 1 else counts.sum(0) for store, counts in copies.items()}

    def _run(self, name: str, tasks: list[dict[str, Any]]) -> None:
        kernel = Kernel(self.source, name)
        least = [math.inf]
        ready = [(self.arguments | scratch(self.source, self.lowered) | task,) for task in tasks]
        parallel(lambda arguments: least.append(kernel(arguments)), ready)
        if not all(evidence > _LEAST_EVIDENCE for evidence in least):
            raise Underflow


def _count_type(store: Store) -> type:
    """A table with a row for each word is large, and each of its cells adds up few terms."""
    return np.float32 if store.owner == "word" and store.kind == "cells" else np.float64
