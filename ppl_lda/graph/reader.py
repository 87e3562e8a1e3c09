"""From a model and a batch to a structure: by tracing, or by binding a graph that was traced once."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from pyro import poutine
from pyro.distributions import Dirichlet
from torch import Tensor

from ppl_lda.graph.binding import bind, evaluate
from ppl_lda.graph.draws import Draw
from ppl_lda.graph.errors import NeedsDraws, NotConjugate, Varies
from ppl_lda.graph.graph import Graph
from ppl_lda.graph.probes import Traced, general_graph
from ppl_lda.graph.program import Values, refs_in
from ppl_lda.graph.reading import read_graph
from ppl_lda.graph.responses import even_shares
from ppl_lda.graph.spot_check import agrees_on_single_assignments
from ppl_lda.graph.structure import Structure
from ppl_lda.graph.tracing import Plan, PyroProgram, Trace
from ppl_lda.kernels import Pairs
from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.parameters import IN_MODULE, Parameters

_NOT_TOKENWISE = (
    "the model mixes its values across tokens or documents. "
    "A site may use only the value of its own token, or of its own document, as z[batch.document], "
    "or of its own segment, as z[batch.segment]. For a document's mean, use batch.mean_of."
)
# A few batches are traced more quickly than a graph for all of them is made.
_TRACES_BEFORE_A_GRAPH = 3
# A trace may hold every joint value of every pair, so a large batch counts as several.
_PAIRS_IN_A_TRACE = 2000


def read_structure(
    model: PyroProgram, guide: PyroProgram | None, batch: Batch, shared_noise: bool = False
) -> Structure:
    """Trace the guide and the model on this batch. With no guide, each table stands at its prior."""
    return _trace(model, guide, batch, Plan(shared_noise=shared_noise))[0]


class Reader:
    """Serves the batches of one corpus from one graph, unless the model branches on its data.

    Attributes:
        owner: the object whose `model` and `guide` are read. If one of its attributes is replaced, they are read anew.
    """

    def __init__(self, owner: Any, shared_noise: bool = False, at_points: bool = False) -> None:
        self.owner = owner
        self.shared_noise = shared_noise
        self.at_points = at_points
        self._graphs: dict[tuple[bool, int | None], Graph | None] = {}
        self._attributes: list[Any] = []
        self._traces = 0
        self._plan = Plan(shared_noise=shared_noise, at_points=at_points)

    def forget(self) -> None:
        """After code that may have changed anything that the model looks at."""
        self._graphs.clear()
        self._plan = Plan(shared_noise=self.shared_noise, at_points=self.at_points)

    def read(self, served: Parameters, only: frozenset[str] | None = None) -> Structure:
        """The structure on the batch that `served` has the parameters for. Call it inside that handler.

        It may lack any table or factor that is not in `only`.
        """
        batch = served.batch
        if not _are_same(self._attributes, _attributes(self.owner)):
            self.forget()
        self._traces += 1 + len(batch.word) // _PAIRS_IN_A_TRACE
        # Until a fit has its parameters, a graph would keep the dtypes of their initial values.
        graph = self.graph(served) if self._traces > _TRACES_BEFORE_A_GRAPH and served.values else None
        try:
            if graph and not graph.branch and all(param.name in served.values for param in graph.nodes.params):
                return self._bind(graph if only is None else graph.part(only), batch, {})
            return self._traced(batch)[0]
        finally:
            self._attributes = _attributes(self.owner)

    def graph(self, served: Parameters) -> Graph | None:
        """The graph for batches of any size, or else of this one's number of documents; None if there is neither."""

        def trace(probe: Batch) -> Traced:
            # A module's buffers would learn from the probe.
            values = {name: value.clone() if IN_MODULE in name else value for name, value in served.values.items()}
            with poutine.block(), Parameters(values, probe, self.owner, served.training):
                structure, trace = self._traced(probe)
                return Traced(structure.graph, trace)

        for n_documents in (None, len(served.batch.ids)):
            key = served.training, n_documents
            if key not in self._graphs:
                self._graphs[key] = general_graph(trace, served.batch, n_documents)
            if self._graphs[key]:
                break
        return self._graphs[key]

    def _traced(self, batch: Batch) -> tuple[Structure, Trace]:
        return _trace(self.owner.model, self.owner.guide, batch, self._plan)

    def _bind(self, graph: Graph, batch: Batch, kept: Values) -> Structure:
        def again(pairs: Pairs | None = None, draws: dict[str, Draw] | None = None) -> Structure:
            terms = {draw.name: Draw(draw.value, draw.log_value) for draw in graph.nodes.draws}
            drawn = {} if pairs is None else {ref: values[ref] for ref in refs_in(terms)}
            for name, draw in (draws or {}).items():
                drawn |= dict(zip(refs_in(terms[name]), draw, strict=False))
            with torch.enable_grad():
                return self._bind(graph, batch if pairs is None else replace(batch, pairs=pairs), drawn)

        try:
            values, params = evaluate(graph, batch, kept)
        except (Varies, IndexError, RuntimeError):  # the model itself will say what is wrong with this batch
            if kept:
                raise
            return self._traced(batch)[0]
        return bind(graph, batch, values, params, again)


def _trace(model: PyroProgram, guide: PyroProgram | None, batch: Batch, plan: Plan) -> tuple[Structure, Trace]:
    while True:
        trace = Trace(model, guide, batch, plan)
        try:
            structure = _structure(trace)
            break
        except NeedsDraws as found:
            plan = replace(plan, demoted=plan.demoted | {found.site: found.args[1]})
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, IndexError) as error:
            if trace.recorder.touched:
                reason = f"the model fails with all its values at once: {error}"
                raise NotConjugate(trace.recorder.touched[0], reason) from error
            if plan.demoted:
                reason = f"it is not conjugate, and the model fails on a draw: {error}"
                raise NotConjugate(next(iter(plan.demoted)), reason) from error
            raise
    if plan.at_points and (mix := _drawn_mix(structure)) in plan.demoted:
        with suppress(NotConjugate):  # more than responses read it, and it stays at a point
            demoted = {name: reason for name, reason in plan.demoted.items() if name != mix}
            as_table = Trace(model, guide, batch, replace(plan, demoted=demoted, mix=mix))
            structure, trace, plan = _structure(as_table), as_table, as_table.plan

    def assigned(assignment: dict[str, Tensor]) -> Structure:
        return _structure(Trace(model, guide, batch, replace(plan, assignment=assignment, draws=trace.draws)))

    doubtful = trace.recorder.touched or structure.outer_latents
    operations = tuple(step.function for step in structure.graph.program.values())
    if guide and doubtful and operations not in plan.checked:
        if not agrees_on_single_assignments(structure, assigned):
            raise NotConjugate(doubtful[0], _NOT_TOKENWISE)
        if len(batch.ids) > 1 and len(batch.word) > 2 * len(batch.ids):  # a smaller batch may hide the mixing
            plan.checked.add(operations)
    return structure, trace


def _structure(trace: Trace) -> Structure:
    graph = read_graph(trace)
    params = {name: site["value"] for name, site in trace.params.items()}
    again = partial(_trace_again, trace.model, trace.guide, trace.batch, trace.plan, trace.draws)
    structure = bind(graph, trace.batch, trace.recorder.values, params, again)
    _check_responses(structure)
    return structure


def _drawn_mix(structure: Structure) -> str | None:
    """The site that z is drawn from, if it has the Dirichlet guide of a table and no other site bears on its prior."""
    site = structure.sampled.get(structure.graph.roles.mixes or "")
    if site is None or not (structure.fused and site.local and type(site.prior) is Dirichlet):
        return None
    return site.name if structure.reaching([site.prior.concentration]).isdisjoint(structure.points) else None


def _check_responses(structure: Structure) -> None:
    """The rules for a response take tokens of LDA's shape, and no other unknown in the document."""
    for factor in structure.responses:
        assert factor.response
        reads = f"it reads {factor.response.shares}"
        own = [site.name for site in structure.sampled.values() if site.local]
        own += [name for name in structure.free_params if name in structure.local_params and not own]
        if own:
            raise NotConjugate(factor.name, f"{reads}, which cannot be fitted beside a document's own {own[0]!r}.")
        if structure.lda is None:
            sites = ", ".join(repr(other.name) for other in structure.at("token"))
            shape = "tokens of LDA's shape, with Dirichlet mixes and topics and the optimal guide"
            raise NotConjugate(factor.name, f"{reads}, which needs {shape}. The sites {sites} do not have it.")
        factor.response.check_own_rows(even_shares(structure.batch.ids, structure.lda[0].prior.shape[1]))


def _trace_again(
    model: PyroProgram,
    guide: PyroProgram | None,
    batch: Batch,
    plan: Plan,
    drawn: dict[str, Draw],
    pairs: Pairs | None = None,
    draws: dict[str, Draw] | None = None,
) -> Structure:
    if pairs is not None:
        batch = replace(batch, pairs=pairs)
        plan = replace(plan, draws=drawn)
    if draws:
        plan = replace(plan, draws=draws)
    with torch.enable_grad():
        return _structure(Trace(model, guide, batch, plan))


def _attributes(owner: object) -> list[Any]:
    """With the entries of its small dicts and lists, such as a callback may change between passes."""
    values = list(vars(owner).values())
    small = [value for value in values if isinstance(value, dict | list) and len(value) <= 16]
    return [*values, *(entry for own in small for entry in (own.values() if isinstance(own, dict) else own))]


def _are_same(first: list, second: list) -> bool:
    return len(first) == len(second) and all(a is b for a, b in zip(first, second, strict=True))
