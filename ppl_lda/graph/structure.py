"""What an engine knows about a model: its sites, and the route and the updates that they allow."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ppl_lda.graph.draws import Draw
from ppl_lda.graph.errors import NotConjugate
from ppl_lda.graph.graph import EMPTY, Graph
from ppl_lda.graph.responses import Shares
from ppl_lda.graph.sites import Factor, Sampled, Table
from ppl_lda.kernels.pairs import Units
from ppl_lda.ppl.batch import Batch

# From the most special to the most general.
ROUTES = ("fused", "exact", "sampled")


@dataclass(frozen=True, eq=False)
class Structure:
    """A graph, bound to a batch. A factor has an axis per discrete site, then one for its pairs or other units.

    Attributes:
        latents: the number of values of each discrete site. The first has the axis next to the pairs'.
        document_latents: those with one value per document. The others have one per segment, or per token.
        log_guide: each discrete site's log probability under the guide; empty if they are kept at their optimum.
        local_params: the parameters that have a row for each document.
        fused: the sites z and w, if each token draws z from its document's mix, its word from topic z, and no more.
        again: reads the structure anew, with fresh draws. Given other pairs of the same documents, it keeps its draws.
    """

    batch: Batch
    tables: dict[str, Table]
    sampled: dict[str, Sampled]
    factors: list[Factor]
    latents: dict[str, int]
    document_latents: list[str]
    log_guide: dict[str, Tensor]
    params: dict[str, Tensor]
    local_params: set[str]
    fused: tuple[Factor, Factor] | None
    again: Callable[..., "Structure"]
    graph: Graph = EMPTY

    @property
    def route(self) -> str:
        return "sampled" if self.sampled else "fused" if self.fused else "exact"

    @property
    def lda(self) -> tuple[Table, Table] | None:
        """The tables of mixes and of topics, if the tokens have LDA's shape and both are conjugate."""
        mixes, topics = (factor.table for factor in self.fused) if self.fused else (None, None)
        return (mixes, topics) if mixes and topics else None

    @property
    def local_tables(self) -> list[Table]:
        return [table for table in self.tables.values() if table.local]

    @property
    def global_tables(self) -> list[Table]:
        return [table for table in self.tables.values() if not table.local]

    @property
    def priors(self) -> dict[str, Tensor]:
        """Each table's, cut off from the parameters that it comes from."""
        return {name: table.prior.detach() for name, table in self.tables.items()}

    @property
    def emissions(self) -> list[Factor]:
        """The sites that observe the word. Under masks, the first that is switched on emits it."""
        word = self.batch.word
        return [factor for factor in self.at("token") if factor.value.shape == word.shape and factor.value.equal(word)]

    def at_means(self) -> "Structure":
        """With each drawn site at its guide's mean."""
        return self.at_values({name: site.mean for name, site in self.sampled.items()})

    def at_values(self, values: dict[str, Tensor]) -> "Structure":
        draws = {name: Draw.at(self.sampled[name].guide, value) for name, value in values.items()}
        return self.again(draws=draws) if draws else self

    @property
    def responses(self) -> list[Factor]:
        """The documents' densities that read their shares of the topics. The tokens then have LDA's shape."""
        return [factor for factor in self.factors if factor.response]

    @property
    def shares(self) -> Shares | None:
        """What the responses read."""
        return next((factor.response.shares for factor in self.factors if factor.response), None)

    def without_responses(self) -> "Structure":
        """The model of the words alone."""
        return replace(self, factors=[own for own in self.factors if not own.response]) if self.responses else self

    def log_response(self, shares: Tensor) -> Tensor:
        """The sum of each document's responses, at these shares."""
        scores = [own.settled(own.response(shares)).score({}) for own in self.factors if own.response]
        return sum(scores[1:], scores[0])

    def at(self, level: str) -> list[Factor]:
        return [factor for factor in self.factors if factor.level == level]

    @cached_property
    def outer_latents(self) -> list[str]:
        """The discrete sites that several tokens share. All are per document, or all per segment."""
        return self.document_latents or [own.name for own in self.graph.nodes.latents if own.level == "segment"]

    @property
    def outer(self) -> str:
        """The level of the outer discrete sites; "document" if there are none."""
        return "segment" if self.outer_latents and not self.document_latents else "document"

    @cached_property
    def blocks(self) -> Units:
        """The documents or the segments, whichever are the outer units."""
        pairs = self.batch.pairs
        return pairs.segments if pairs.segments and self.outer == "segment" else pairs.documents

    def level(self, latent: str) -> str:
        return self.outer if latent in self.outer_latents else "token"

    def sizes(self, level: str) -> dict[str, int]:
        """The discrete sites of a level, in the order of the digits of their joint value."""
        return {name: size for name, size in reversed(self.latents.items()) if self.level(name) == level}

    def shape(self, level: str) -> tuple[int, ...]:
        """What the factors of a level broadcast to."""
        if level == "token":
            return (*reversed(self.latents.values()), len(self.batch.word))
        n_units = len(self.batch.segment_document if level == "segment" else self.batch.ids)
        return (*(self.sizes(level).get(name, 1) for name in reversed(self.latents)), n_units)

    def arrange(self, scores: Tensor, level: str) -> Tensor:
        """As the outer joint values x the token's joint values x the level's units. A last axis of 1 stays."""
        axes, scores = list(reversed(self.latents)), torch.atleast_1d(scores)
        order = [axes.index(name) for own in (self.outer, "token") for name in self.sizes(own)]
        n_outer = math.prod(self.sizes(self.outer).values()) if level in (self.outer, "token") else 1
        n_inner = math.prod(self.sizes("token").values()) if level == "token" else 1
        scores = scores.expand(*self.shape(level)[:-1], scores.shape[-1]).permute(*order, -1)
        return scores.reshape(n_outer, n_inner, scores.shape[-1])

    @cached_property
    def learned_priors(self) -> dict[str, Table]:
        """The parameters that are one table's prior and nothing else, which have updates of their own."""
        learned = {}
        for table in self.tables.values():
            priors = [other.prior for other in self.tables.values() if other is not table]
            if table.prior_param and table.prior_param not in self.reaching([*priors, *self._inputs(self.factors)]):
                learned[table.prior_param] = table
        return learned

    @cached_property
    def free_params(self) -> list[str]:
        """The remaining parameters, which only their gradients can train."""
        taken = {*(table.param for table in self.tables.values()), *self.learned_priors}
        taken |= {name for site in self.points.values() for name in site.params or ()}
        return [name for name in self.params if name not in taken]

    @property
    def at_points(self) -> bool:
        """Whether the sites that are not conjugate are held at points, and not drawn."""
        return any(draw.is_point for draw in self.graph.nodes.draws)

    @cached_property
    def points(self) -> dict[str, Sampled]:
        """The sites that are held at points and can move, each under the name of the parameter that places it."""
        return {site.params[0]: site for site in self.sampled.values() if site.params and self.at_points}

    @cached_property
    def moving_params(self) -> list[str]:
        """All that the rest of the model is a function of."""
        return [*self.free_params, *self.points]

    def why_no_points(self) -> NotConjugate | None:
        """What keeps the sites that are not conjugate from being held at points, if anything does."""
        for site in self.sampled.values():
            if site.params is None:
                guide = "its guide must be a Normal or a Dirichlet of plain parameters, as the derived one is"
                return NotConjugate(site.name, f"{site.reason}, so {guide}. Use SVI.")
        for factor in self.factors:
            if self.sampled and factor.table and factor.inputs and factor.inputs[0].requires_grad:
                return NotConjugate(factor.name, "it reads a table with a scale that is learned. Use SVI.")
        for name in self.log_guide if self.sampled else ():
            return NotConjugate(name, "its guide is not the optimal one, beside sites that are not conjugate. Use SVI.")
        own = {name for site in self.sampled.values() for name in site.params or ()}
        for name in sorted(self.local_params - own - {table.param for table in self.local_tables}):
            return NotConjugate(name, "it is a parameter for each document, which needs gradient steps. Use SVI.")
        return None

    def constraint(self, name: str) -> Any:
        return next(param.constraint for param in self.graph.nodes.params if param.name == name)

    @cached_property
    def free_guide_params(self) -> list[str]:
        """The free parameters that belong to a document, or shape the guide over the discrete sites."""
        in_guide = self.local_params | self.reaching(self.log_guide.values())
        return [name for name in self.free_params if name in in_guide]

    @cached_property
    def assignment_params(self) -> list[str]:
        """The moving parameters that bear directly on the probability of a discrete site's values."""
        factors = self.at("token") + (self.at(self.outer) if self.outer_latents else [])
        inputs = self._inputs(factors + [factor for factor in self.factors if factor.table])
        reached = self.reaching([*inputs, *self.log_guide.values()])
        return [name for name in self.moving_params if name in reached]

    @cached_property
    def table_params(self) -> list[str]:
        """Those of them that do so through a computed table or a scale, and not through a density alone."""
        others = [
            replace(factor, density=None) for factor in self.factors if factor.table or self.is_enumerated(factor)
        ]
        reached = self.reaching([*self._inputs(others), *self.log_guide.values()])
        return [name for name in self.assignment_params if name in reached]

    def is_enumerated(self, factor: Factor) -> bool:
        """Whether it lies in the plate of a discrete site, or of the tokens."""
        return factor.level == "token" or (factor.level == self.outer and bool(self.outer_latents))

    @property
    def learns_params(self) -> bool:
        return bool(self.learned_priors or self.free_params)

    @property
    def needs_gradient_steps(self) -> bool:
        return bool((self.sampled and not self.at_points) or self.free_guide_params)

    def reaching(self, tensors: Iterable[Tensor]) -> set[str]:
        """The parameters on which any of these tensors depends."""
        nodes: list[Any] = [torch.autograd.graph.get_gradient_edge(x).node for x in tensors if x.requires_grad]
        seen = set(nodes)
        for node in nodes:
            found = {parent for parent, _ in node.next_functions if parent is not None} - seen
            seen |= found
            nodes += found
        leaves = {id(node.variable) for node in nodes if hasattr(node, "variable")}
        return {name for name, value in self.params.items() if id(value) in leaves}

    def require_closed_form(self, engine: str) -> None:
        for site in self.sampled.values():
            raise NotConjugate(site.name, f"{site.reason}, so it is not conjugate, which {engine} needs. Use SVI.")
        for name in self.free_guide_params:
            raise ValueError(f"{engine} cannot train the guide's parameter {name!r}, which needs gradients. Use SVI.")

    def require_collapsible(self, engine: str) -> None:
        """Summing the tables out needs whole counts of their cells."""
        if refusal := self.why_no_points():
            raise refusal
        for name in self.free_guide_params if self.at_points or not self.sampled else ():
            raise ValueError(f"{engine} cannot train the guide's parameter {name!r}, which needs gradients. Use SVI.")
        for factor in self.factors:
            is_counted = factor.table or self.is_enumerated(factor)
            if is_counted and factor.scale is not None and (learned := self.reaching(factor.inputs[:1])):
                raise ValueError(f"{engine} cannot train {min(learned)!r}, which scales a site. Use VariationalEM.")
            if factor.table and factor.is_scaled:
                raise NotConjugate(factor.name, f"it is scaled, so {engine} has no whole counts. Use VariationalEM.")

    def require_lda(self, purpose: str) -> tuple[Table, Table]:
        for name in self.sampled:
            raise ValueError(f"{purpose} needs LDA's conjugate sites, and {name!r} is not conjugate.")
        if self.lda is None:
            sites = ", ".join(repr(factor.name) for factor in self.factors if factor.level == "token" or factor.table)
            raise ValueError(f"{purpose} needs tokens of LDA's shape, which the sites {sites} do not have.")
        return self.lda

    def require_params(self) -> None:
        """Closed-form updates write to a table's concentration, so it must be a parameter of its own."""
        params = [table.param for table in self.tables.values()]
        for table in self.tables.values():
            misplaced = table.local != (table.param in self.local_params)
            if table.param is None or params.count(table.param) > 1 or misplaced:
                raise ValueError(
                    f"Cannot fit the site {table.name!r}: its concentration in the guide must be a pyro.param of "
                    "its own, unchanged. Declare one with a row per document in that plate, with event_dim=1."
                )

    @staticmethod
    def _inputs(factors: list[Factor]) -> list[Tensor]:
        return [part for factor in factors for part in factor.inputs]
