"""One graph for every batch, from traces of two made-up batches that differ in their sizes and their words."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from ppl_lda.graph.binding import sizes_of
from ppl_lda.graph.errors import Varies
from ppl_lda.graph.graph import Graph
from ppl_lda.graph.hoisting import agrees, hoistable
from ppl_lda.graph.program import Replay, Size, Unifier, leaves, refs_in
from ppl_lda.graph.tracing import Trace
from ppl_lda.kernels.pairs import Pairs, Units
from ppl_lda.ppl.batch import Batch

# The probes' numbers of documents, pairs and segments. No multiple of one pair of numbers is a multiple of another.
_DOCUMENTS = (2, 3)
_PAIRS = (19, 23)
_SEGMENTS = (7, 11)


class Traced(NamedTuple):
    graph: Graph
    trace: Trace


class _Probe(Batch):
    """It notes what a model takes from it that is no tensor."""

    @property
    def metadata(self) -> pd.DataFrame:  # type: ignore[override]
        vars(self)["has_shown_metadata"] = True
        return super().metadata

    @property
    def scale(self) -> float:
        vars(self)["has_shown_scale"] = True
        return super().scale


def general_graph(trace: Callable[[Batch], Traced], batch: Batch, n_documents: int | None) -> Graph | None:
    """The graph for batches of `n_documents`, or of any number. None if the model needs another number, or fails.

    If the model branches on its data, the graph is that of a probe, and its `branch` says how.
    """
    if n_documents is None and batch.corpus_size <= max(_DOCUMENTS):
        return None
    counts = _DOCUMENTS if n_documents is None else (n_documents, n_documents)
    devices = [batch.ids.device] if batch.ids.is_cuda else []
    with torch.random.fork_rng(devices), torch.enable_grad():
        try:
            first = trace(_probe(batch, 0, counts[0], _PAIRS[0], _SEGMENTS[0]))
            second = trace(_probe(batch, min(batch.corpus_size - counts[1], 1), counts[1], _PAIRS[1], _SEGMENTS[1]))
        except (ValueError, RuntimeError, LookupError, AssertionError):  # a real batch will show it, if it is a fault
            return None
        try:
            return _merged(first, second, n_documents)
        except Varies as why:
            return None if n_documents is None and not first.graph.branch else replace(first.graph, branch=str(why))


def _probe(batch: Batch, first_row: int, n_documents: int, n_pairs: int, n_segments: int) -> Batch:
    device = batch.ids.device
    ids = first_row + torch.arange(n_documents, device=device)
    places = torch.arange(n_pairs, device=device)
    document = places * n_documents // n_pairs
    segments = None
    if batch.pairs.segments:
        every = torch.arange(n_segments + 1, device=device)
        segment = places * n_segments // n_pairs
        segments = Units(torch.searchsorted(segment, every), segment, every[:-1] * n_documents // n_segments)
        document = segments.document[segment]
    word = (places * n_pairs) % batch.n_words
    starts = torch.searchsorted(document, torch.arange(n_documents + 1, device=device))
    field = None if batch.field_mask is None else batch.field_mask.byte().argmax(0)[word]
    pairs = Pairs(starts, document, word, (1 + places % 3).to(batch.count.dtype), batch.n_words, field, segments)
    return _Probe(ids, pairs, batch.corpus_metadata, batch.vocabulary, batch.memo, batch.field_mask)


def _merged(first: Traced, second: Traced, n_documents: int | None) -> Graph:
    for graph, trace in (first, second):
        if graph.branch:
            raise Varies(graph.branch)
        if "has_shown_metadata" in vars(trace.batch):
            raise Varies("it reads batch.metadata, where batch.per_document would give a tensor")
        if "has_shown_scale" in vars(trace.batch) and n_documents is None:
            raise Varies("it reads the batch's scale")
    programs = first.graph.program, second.graph.program
    unifier = Unifier(programs, (sizes_of(first.trace.batch), sizes_of(second.trace.batch)))
    steps = unifier.merge(*(list(program.values()) for program in programs))
    program = dict(zip(programs[0], steps, strict=True))
    if any(isinstance(leaf, Size) for ref in first.trace.recorder.sizes_read for leaf in leaves(program[ref].args)):
        raise Varies("it reads the batch's size")
    graph = replace(first.graph, nodes=unifier.merge(first.graph.nodes, second.graph.nodes), program=program)
    _check_replay(graph, second)
    return _hoisted(graph, first.trace)


def _hoisted(graph: Graph, trace: Trace) -> Graph:
    values = trace.recorder.values
    batch = trace.batch
    bare = [
        factor._replace(indices=None, weight=None, log_prob=None) if factor.level == "token" else factor
        for factor in graph.nodes.factors
    ]
    terms = set(refs_in(graph.nodes)) - set(refs_in(graph.nodes._replace(factors=tuple(bare))))
    found = hoistable(graph.program, sorted(terms), values, len(batch.word))
    hoisted = replace(graph, by_document=tuple(found))
    compute = partial(hoisted.replay.by_document, values, batch.document, batch.pairs.starts, sizes_of(batch))
    return hoisted if agrees(compute, values) else graph


def _check_replay(graph: Graph, traced: Traced) -> None:
    """On the second probe, the merged steps must give tensors of the kinds that the model gave."""
    recorded = traced.trace.recorder.values
    inputs = {step.args: recorded[ref] for ref, step in traced.graph.program.items() if step.function is None}
    sizes = sizes_of(traced.trace.batch)
    try:
        values = Replay(graph.program)(lambda *key: inputs[key], sizes, {})
    except (RuntimeError, IndexError, TypeError) as error:
        raise Varies(f"its operations cannot be repeated: {error}") from None
    found = leaves(graph.fill(values, sizes)[::2])
    expected = leaves(traced.graph.fill(recorded, sizes)[::2])
    if not all(_is_like(*pair) for pair in zip(found, expected, strict=True)):
        raise Varies("its operations give other results when they are repeated")


def _is_like(found: Any, expected: Any) -> bool:
    if not isinstance(expected, Tensor):
        return True
    facts = ("shape", "dtype", "device", "requires_grad")
    return all(getattr(found, fact) == getattr(expected, fact) for fact in facts)
