"""A model as one trace found it: an immutable value that holds no batch, and can be printed, compared and hashed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from ppl_lda.graph.hoisting import Hoisted
from ppl_lda.graph.printing import Printer
from ppl_lda.graph.program import Program, Ref, Sizes, Values, filler, needed_for, refs_in, writes_in
from ppl_lda.graph.responses import Shares, Steps

# A step's result, a constant, a size, or a tree of them. `filler` turns it into tensors.
Term = Any


class Plate(NamedTuple):
    name: str
    level: str
    size: Term
    dim: int


class ParamNode(NamedTuple):
    """A `pyro.param`. `module_weight` is its tensor if it belongs to a Torch module."""

    name: str
    local: bool
    constraint: Any
    event_dim: int | None
    module_weight: Term


class TableNode(NamedTuple):
    """A conjugate Dirichlet site.

    Attributes:
        shape: of its value. The last axis runs over the values, and `event_dim` of them are the distribution's own.
        document_axis: the axis with an entry for each document of the batch; None for a table that all share.
        prior, concentration, support: in that shape.
        param, prior_param: the `pyro.param` that the concentration, or the prior, is; None if it is not one.
    """

    name: str
    shape: tuple[Term, ...]
    event_dim: int
    plates: tuple[Plate, ...]
    document_axis: int | None
    prior: Term
    concentration: Term
    support: Term
    param: str | None
    prior_param: str | None


class LatentNode(NamedTuple):
    """A discrete site, with a value for each "token", "segment" or "document". `log_guide` is None if it is optimal."""

    name: str
    size: int
    level: str
    plates: tuple[Plate, ...]
    support: Term
    log_guide: Term


class DrawNode(NamedTuple):
    """A site that is not conjugate, for the `reason` given. `prior` and `guide` are distributions.

    Attributes:
        params: those that the guide is made of: a concentration, or a loc and a scale. There are none if the guide is
            constant, and it is None if the guide is of another kind, or is computed.
        is_derived: whether the guide is the derived one.
        is_point: whether the value is the guide's centre, and not a draw.
    """

    name: str
    reason: str
    local: bool
    plates: tuple[Plate, ...]
    prior: Term
    guide: Term
    value: Term
    log_value: Term
    params: tuple[str, ...] | None = None
    is_derived: bool = False
    is_point: bool = False


class FactorNode(NamedTuple):
    """A term of the ELBO: a read of `table[indices][value]` or of `probs[indices][value]`, or else a `log_prob`.

    `shares` is what the `log_prob` of a response reads.
    """

    name: str
    level: str
    value: Term
    weight: Term
    indices: tuple[Term, ...] | None = None
    table: str | None = None
    probs: Term = None
    log_prob: Term = None
    in_guide: bool = False
    shares: Shares | None = None


class Nodes(NamedTuple):
    params: tuple[ParamNode, ...]
    tables: tuple[TableNode, ...]
    latents: tuple[LatentNode, ...]
    draws: tuple[DrawNode, ...]
    factors: tuple[FactorNode, ...]


class Roles(NamedTuple):
    """Which sites play the parts of LDA's, where any does.

    Attributes:
        topics: the table that emits the words.
        topic: the discrete site that chooses its row, along `topic_axis` if it indexes one directly.
        mixes: the site that `topic` is drawn from.
        word: the site that reads the topics, be they a site, constant or computed.
    """

    topics: str | None = None
    topic: str | None = None
    topic_axis: int | None = None
    mixes: str | None = None
    word: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Two graphs are equal if they print the same, and a constant prints as a digest of its values.

    Attributes:
        program: the Torch operations that compute the nodes' terms from a batch and the parameters.
        branch: why the model must be traced on each batch; None if this graph serves them all.
        by_document: the tokens' terms that depend on a pair through its document alone, and are computed once for it.
    """

    nodes: Nodes
    roles: Roles
    program: Program
    branch: str | None
    by_document: tuple[Ref, ...] = ()

    @cached_property
    def replay(self) -> Hoisted:
        others = [ref for ref in refs_in(self.nodes) if ref not in self.by_document]
        return Hoisted(self.program, list(self.by_document), others)

    @cached_property
    def fill(self) -> Callable[[Values, Sizes], Any]:
        """Gives the tables, the draws and the factors with tensors for their terms."""
        return filler((self.nodes.tables, self.nodes.draws, self.nodes.factors))

    @cached_property
    def tables(self) -> Mapping[str, TableNode]:
        return {table.name: table for table in self.nodes.tables}

    def part(self, names: frozenset[str]) -> "Graph":
        """With these tables and factors alone, and no step that they do not need. The checks go too."""
        if names not in self._parts:
            self._parts[names] = self._pruned(names)
        return self._parts[names]

    @cached_property
    def _parts(self) -> dict[frozenset[str], "Graph"]:
        return {}

    def _pruned(self, names: frozenset[str]) -> "Graph":
        nodes = self.nodes
        nodes = nodes._replace(
            tables=tuple(table for table in nodes.tables if table.name in names),
            draws=tuple(
                draw._replace(guide=None, prior=draw.prior if draw.name in names else None) for draw in nodes.draws
            ),
            factors=tuple(factor for factor in nodes.factors if factor.name in names),
        )
        program = needed_for(self.program, refs_in(nodes) + writes_in(self.program))
        by_document = tuple(ref for ref in self.by_document if ref in refs_in(nodes))
        return replace(self, nodes=nodes, program=program, by_document=by_document)

    @cached_property
    def responses(self) -> Mapping[str, Steps]:
        factors = self.nodes.factors
        return {own.name: Steps(self.program, own.name, own.shares, own.log_prob) for own in factors if own.shares}

    @cached_property
    def _text(self) -> str:
        return Printer(self.program, self.nodes).text()

    def __repr__(self) -> str:
        return self._text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)


# For a structure that was put together by hand.
EMPTY = Graph(Nodes((), (), (), (), ()), Roles(), {}, "it was not traced")
