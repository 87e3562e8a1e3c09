"""Shapes of a model for which there is a tuned kernel, as the graph shows them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor
from torch.distributions import MultivariateNormal, Normal

from ppl_lda.graph.graph import Graph
from ppl_lda.graph.hoisting import ByDocument, by_pair
from ppl_lda.graph.program import Program, Ref, Size, leaves, needed_for, refs_in, writes_in
from ppl_lda.graph.reading import are_identical
from ppl_lda.graph.sites import Factor, Sampled
from ppl_lda.graph.structure import Structure
from ppl_lda.kernels import Pairs
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.ppl.choice import flat_row
from ppl_lda.ppl.masked import base_of

_CASTS = {"to", "double", "float", "type_as", "contiguous", "clone"}


@dataclass(frozen=True, eq=False)
class GroupedTopics:
    """Tokens of LDA's shape, except that a document may choose among several sets of topics.

    That is LDA on a longer vocabulary, which has each word once for each set.

    Attributes:
        pairs: the batch's, in that vocabulary.
        axis: the leading axis of the topics' table that z indexes.
    """

    z: Factor
    w: Factor
    pairs: Pairs
    axis: int

    @classmethod
    def of(cls, structure: Structure) -> Self | None:
        batch = structure.batch
        if structure.fused:
            return cls(*structure.fused, batch.distinct_pairs, 0) if len(structure.fused[1].axes) == 1 else None
        reads = [factor for factor in structure.factors if factor.level == "token" or factor.table]
        if len(reads) != 2 or list(structure.latents) != [reads[0].name] or structure.log_guide or batch.pairs.segments:
            return None
        z, w = reads
        axes = [axis for axis, part in enumerate(w.index) if part is z.value]
        is_plain = z.scale is None and w.scale is None and w.level == "token" and w.value is batch.word
        is_masked = w.table is not None and (w.table.local or w.table.support is not None)
        if not is_plain or is_masked or len(axes) != 1 or len(w.index) < 2 or not are_identical(z.row, batch.document):
            return None
        [axis] = axes
        others = [part for part in w.index if part is not z.value]
        if w.axes[axis] != structure.latents[z.name] or not all(_is_by_document(part, batch.pairs) for part in others):
            return None
        group = flat_row([by_pair(part) for part in others], w.axes[:axis] + w.axes[axis + 1 :])
        n_words = w.shape.numel() // w.axes[axis]
        return cls(z, w, replace(batch.pairs, word=group * w.shape[1] + batch.word, n_words=n_words), axis)

    def by_topic(self, rows: Tensor) -> Tensor:
        """The topics' table, as topics x the longer vocabulary."""
        return rows.unflatten(0, self.w.axes).movedim(self.axis, 0).flatten(1)

    def as_rows(self, by_topic: Tensor) -> Tensor:
        """The inverse of `by_topic`."""
        others = self.w.axes[: self.axis] + self.w.axes[self.axis + 1 :]
        return by_topic.unflatten(1, (*others, -1)).movedim(0, self.axis).flatten(0, -2)


def shared_precision(site: Sampled) -> Tensor | None:
    """Of a document's vector, if its prior is normal, and every document has the same covariance."""
    prior = base_of(site.prior)
    if site.value.dim() != 2:
        return None
    if type(prior).log_prob is MultivariateNormal.log_prob:
        root = prior._unbroadcasted_scale_tril
        return torch.cholesky_inverse(root.double()) if root.dim() == 2 else None
    if type(prior).log_prob is Normal.log_prob and len(unbroadcast(prior.scale)) == 1:
        return prior.scale[0].double().pow(-2).diag()
    return None


def is_softmax_of(structure: Structure, read: Factor, site: Sampled) -> bool:
    """Whether the table that is read is the softmax of the site's value, or of that with zeros after it."""
    graph = structure.graph
    program = graph.program
    [table] = (node.probs for node in graph.nodes.factors if node.name == read.name)
    [value] = (node.value for node in graph.nodes.draws if node.name == site.name)
    if value in needed_for(program, writes_in(program)):
        return False
    name, arguments = _call(program, table)
    if name != "softmax" or arguments[1:] not in ((-1,), (1,)):
        return False
    logits = _uncast(program, arguments[0])
    name, arguments = _call(program, logits)
    if name == "pad" and arguments[1][0] == 0 and arguments[2:] in ((), ("constant", None), ("constant", 0)):
        logits = arguments[0]
    elif name == "cat" and len(arguments[0]) == 2 and "zeros" in _call(program, arguments[0][1])[0]:
        logits = arguments[0][0]
    return _uncast(program, logits) == _uncast(program, value)


def is_same_for_all_batches(graph: Graph, term: Any) -> bool:
    """Whether a term of a graph for batches of any size depends on shared parameters and constants alone."""
    program = graph.program
    shared = {("param", param.name) for param in graph.nodes.params if not param.local}
    for step in needed_for(program, refs_in(term) + writes_in(program)).values():
        if any(isinstance(leaf, Size) for leaf in leaves(step[1:])):
            return False
        if step.function is None and step.args not in shared:
            return False
    return True


def _is_by_document(part: Any, pairs: Pairs) -> bool:
    if isinstance(part, ByDocument):
        return part.values.dim() == 1
    return part.shape == pairs.word.shape and torch.equal(part, part[pairs.starts[pairs.document]])


def _uncast(program: Program, term: Any) -> Any:
    while type(term) is Ref and getattr(program[term].function, "__name__", "") in _CASTS:
        term = program[term].args[0]
    return term


def _call(program: Program, term: Any) -> tuple[str, tuple]:
    """The name of the function that gave a term, and its arguments but for those that say how to store the result."""
    term = _uncast(program, term)
    if type(term) is not Ref:
        return "", ()
    function, args, kwargs = program[term]
    named = [value for key, value in kwargs.items() if key not in ("dtype", "_stacklevel")]
    return getattr(function, "__name__", ""), (*args, *named)
