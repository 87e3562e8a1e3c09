"""Binding a graph to a batch: its terms become tensors, and are checked."""

from collections.abc import Callable
from dataclasses import replace

import pyro
import torch
from torch import Tensor

from ppl_lda.graph.errors import NotConjugate
from ppl_lda.graph.graph import FactorNode, Graph, ParamNode, TableNode
from ppl_lda.graph.hoisting import ByDocument, by_pair, compact
from ppl_lda.graph.program import Sizes, Values
from ppl_lda.graph.reading import are_identical
from ppl_lda.graph.responses import MEAN, MIX, Response, even_shares
from ppl_lda.graph.sites import Factor, Sampled, Table
from ppl_lda.graph.structure import Structure
from ppl_lda.graph.tracing import batch_input, enumerated
from ppl_lda.kernels.entrywise import restricted
from ppl_lda.kernels.layout import stored_like, unbroadcast
from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.parameters import Parameters


def sizes_of(batch: Batch) -> Sizes:
    sizes = {"documents": len(batch.ids), "pairs": len(batch.word)}
    return sizes | {"segments": len(batch.segment_document)} if batch.pairs.segments else sizes


def evaluate(graph: Graph, batch: Batch, kept: Values) -> tuple[Values, dict[str, Tensor]]:
    """The results of the graph's steps on this batch, and its parameters, without running the model."""
    served = Parameters.serving(batch)
    params = {param.name: _served(param, batch, served) for param in graph.nodes.params}
    latents = {
        latent.name: enumerated(latent.support.value, axis, latent.level, batch)
        for axis, latent in enumerate(graph.nodes.latents)
    }

    def given(kind: str, name: str) -> Tensor:
        if kind in (MEAN, MIX):
            return even_shares(batch.ids, len(latents[str(graph.roles.topic)]))
        return batch_input(batch, name) if kind == "batch" else (params if kind == "param" else latents)[name]

    sizes = sizes_of(batch)
    values = graph.replay.outer(given, sizes, kept)
    return values | graph.replay.by_document(values, batch.document, batch.pairs.starts, sizes), params


def bind(graph: Graph, batch: Batch, values: Values, params: dict[str, Tensor], again: Callable) -> Structure:
    nodes = graph.nodes
    tensors = graph.fill(values, sizes_of(batch))
    tables = {node.name: _table(node) for node in tensors[0]}
    sampled = {
        node.name: Sampled(node.name, node.reason, node.local, node.prior, node.guide, node.value, node.params)
        for node in tensors[1]
    }
    factors = [_factor(node, tables, batch) for node in tensors[2]]
    for at, factor in enumerate(factors):
        if steps := graph.responses.get(factor.name):
            factors[at] = replace(factor, response=Response(steps, values, sizes_of(batch)))
    latents = {latent.name: latent.size for latent in nodes.latents}
    per_document = [latent.name for latent in nodes.latents if latent.level == "document"]
    log_guide = {latent.name: values[latent.log_guide] for latent in nodes.latents if latent.log_guide is not None}
    local_params = {param.name for param in nodes.params if param.local}
    is_plain = [latent.level for latent in nodes.latents] == ["token"] and not log_guide
    fused = _lda_shape(factors, latents, len(tables), batch) if is_plain else None
    return Structure(
        batch, tables, sampled, factors, latents, per_document, log_guide, params, local_params, fused, again, graph
    )


def _served(param: ParamNode, batch: Batch, served: Parameters | None) -> Tensor:
    initial = param.module_weight and param.module_weight.value
    if served:
        return served.leaf(param.name, initial, param.local)
    if not param.local:
        return pyro.param(param.name, initial, param.constraint)
    with batch.documents():
        return pyro.param(param.name, initial, param.constraint, param.event_dim)


def _table(node: TableNode) -> Table:
    least, most = unbroadcast(node.prior.detach()).aminmax()
    if not 0 < float(least) <= float(most) < torch.inf:
        raise ValueError(
            f"The prior of the site {node.name!r} must be positive and finite. To forbid a value, use MaskedDirichlet."
        )

    def as_rows(cells: Tensor) -> Tensor:
        """Each document's rows lie together."""
        return (
            cells if cells.dim() == 2 and not node.document_axis else _rows(cells.movedim(node.document_axis or 0, 0))
        )

    support = None if node.support is None else as_rows(stored_like(node.support, node.concentration))
    prior = as_rows(node.prior) if support is None else restricted(as_rows(node.prior), support)
    is_local = node.document_axis is not None
    shape = torch.Size(node.shape)
    concentration = as_rows(node.concentration)
    return Table(
        node.name, prior, concentration, is_local, node.param, node.prior_param, support, shape, node.document_axis
    )


def _rows(cells: Tensor) -> Tensor:
    return cells if cells.dim() == 2 else cells.reshape(-1, cells.shape[-1])


def _factor(node: FactorNode, tables: dict[str, Table], batch: Batch) -> Factor:
    common = (node.name, node.level, node.value, node.weight)
    if node.indices is None:
        return Factor(*common, density=node.log_prob, in_guide=node.in_guide)
    table = None if node.table is None else tables[node.table]
    leading = list(node.probs.shape[:-1] if table is None else table.site_shape[:-1])
    device = batch.ids.device
    index = [x if isinstance(x, ByDocument) else torch.as_tensor(x, device=device) for x in node.indices or (0,)]
    for part, size in zip(map(compact, index), leading, strict=False):
        if part is batch.document or (node.level == "segment" and are_identical(part, batch.segment_document)):
            _check_rows(node.name, size, batch)
        elif len(index) > 1 and ((part < 0) | (part >= size)).any():
            raise ValueError(f"The site {node.name!r} reads a row that its table lacks: an axis has {size} entries.")
    if table is None:
        probs = _rows(node.probs)
        if not (probs.detach().sum(-1) - 1).abs().max() < 1e-3 or probs.detach().min() < 0:
            raise ValueError(f"The site {node.name!r} reads a table whose rows are not probabilities that sum to one.")
        return Factor(*common, tuple(index), tuple(leading or [1]), probs=probs)
    if table.document_axis is not None:
        if node.level == "corpus":
            raise NotConjugate(node.name, f"it reads {table.name!r}, so it belongs in the documents' plate.")
        index.insert(0, index.pop(table.document_axis))
        leading.insert(0, leading.pop(table.document_axis))
        own = batch.document if node.level == "token" else torch.arange(len(batch.ids), device=device)
        own = batch.segment_document if node.level == "segment" else own
        if index[0] is not own and (by_pair(index[0]) != own).any():
            raise NotConjugate(node.name, f"it reads another document's row of {table.name!r}.")
    return Factor(*common, tuple(index), tuple(leading or [1]), table)


def _check_rows(name: str, n_rows: int, batch: Batch) -> None:
    """A position in the batch is a row of the corpus only while the batch is the corpus's beginning."""
    if n_rows == batch.corpus_size and batch.ids[-1] >= len(batch.ids):
        raise NotConjugate(
            name,
            "its table has a row for each document of the corpus, but batch.document is a position in the batch. "
            "Write Choice(table[batch.ids], batch.document), or draw the table in batch.documents().",
        )


def _lda_shape(
    factors: list[Factor], latents: dict[str, int], n_tables: int, batch: Batch
) -> tuple[Factor, Factor] | None:
    [(latent, n_topics)] = latents.items()
    match [factor for factor in factors if factor.level == "token" or factor.table]:
        case [z, w] if (
            (z.name, w.level, z.scale, w.scale) == (latent, "token", None, None)
            and (z.shape, w.shape) == ((len(batch.ids), n_topics), (n_topics, batch.n_words))
            and are_identical(z.row, batch.document)
            and w.row is z.value
            and are_identical(w.value, batch.word)
            and n_tables == bool(z.table) + bool(w.table)
            and (z.table is None or z.table.local)
            and (w.table is None or not (w.table.local or w.table.support is not None))
        ):
            return z, w
    return None
