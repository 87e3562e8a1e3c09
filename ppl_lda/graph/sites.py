"""The three kinds of site that an engine meets: conjugate tables, drawn sites, and factors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ppl_lda.graph.errors import NotConjugate
from ppl_lda.graph.hoisting import ByDocument, by_pair, compact
from ppl_lda.graph.responses import Response
from ppl_lda.kernels.entrywise import restricted
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.ppl.choice import flat_row

LogTables = dict[str, Tensor]

_DRAWS_FOR_A_MEAN = 256


@dataclass(frozen=True, eq=False)
class Table:
    """A conjugate Dirichlet site, as rows x values.

    Attributes:
        prior, concentration: the model's and the guide's. Engines write to the concentration.
        local: whether it has rows for each document of the batch. A document's rows lie together.
        param, prior_param: the `pyro.param` that the concentration, or the prior, is; None if it is not one.
        support: the cells that the model allows, or None for all. The prior is zero in the others.
        site_shape: the shape of the site's value, which may be a single row.
        document_axis: the axis of that shape that runs over the documents.
    """

    name: str
    prior: Tensor
    concentration: Tensor
    local: bool
    param: str | None
    prior_param: str | None
    support: Tensor | None
    site_shape: torch.Size
    document_axis: int | None = None

    def as_rows(self, value: Tensor) -> Tensor:
        """The inverse of `as_site`."""
        return value.movedim(self.document_axis or 0, 0).reshape(-1, value.shape[-1])

    def as_site(self, rows: Tensor) -> Tensor:
        """Rows x values, in the shape of the site's value."""
        shape = list(self.site_shape)
        shape.insert(0, shape.pop(self.document_axis or 0))
        return rows.reshape(shape).movedim(0, self.document_axis or 0)

    @property
    def posterior(self) -> Tensor:
        """The guide's concentration on the model's support."""
        return self.restrict(self.concentration)

    def restrict(self, cells: Tensor) -> Tensor:
        return cells if self.support is None else restricted(cells, self.support)


@dataclass(frozen=True, eq=False)
class Sampled:
    """A site that is not conjugate. `prior` and `guide` are distributions, and `params` is as in its `DrawNode`."""

    name: str
    reason: str
    local: bool
    prior: Any
    guide: Any
    value: Tensor
    params: tuple[str, ...] | None = None

    @property
    def mean(self) -> Tensor:
        try:
            return self.guide.mean.detach()
        except NotImplementedError:
            return self.guide.sample((_DRAWS_FOR_A_MEAN,)).mean(0)


@dataclass(frozen=True, eq=False)
class Factor:
    """A term of the ELBO other than a table's own. It is one of:

    - a `Choice` that reads `table[row, value]` of a conjugate table;
    - a `Choice` that reads `probs[row, value]` of a constant or computed one;
    - any other site, with its `log_prob`; or, `in_guide`, minus the guide's at a draw, or a point's log Jacobian.

    Attributes:
        scale, index, density: `weight`, `row` and `log_prob` as they were computed, which may be by document.
        axes: the sizes of the table's leading axes, each of which has its part of the index.
        response: its density as a function of the documents' shares, if it reads them. `density` is then at even
            shares, and it has no score until a rule has `settled` it.
    """

    name: str
    level: str
    value: Tensor
    scale: Tensor | ByDocument | None
    index: tuple[Tensor | ByDocument, ...] = ()
    axes: tuple[int, ...] = ()
    table: Table | None = None
    probs: Tensor | None = None
    density: Tensor | ByDocument | None = None
    in_guide: bool = False
    response: Response | None = None

    @cached_property
    def weight(self) -> Tensor | None:
        """Its scale and mask beyond those of its plate."""
        return by_pair(self.scale)

    @cached_property
    def row(self) -> Tensor | None:
        return flat_row([by_pair(part) for part in self.index], self.axes) if self.index else None

    @property
    def log_prob(self) -> Tensor | None:
        return by_pair(self.density)

    @property
    def term(self) -> str:
        return f"-log q({self.name})" if self.in_guide else f"log p({self.name})"

    @property
    def shape(self) -> torch.Size:
        """Of the table that a `Choice` reads."""
        return self.table.prior.shape if self.table else torch.Size() if self.probs is None else self.probs.shape

    @property
    def is_scaled(self) -> bool:
        """Whether its weight is more than a mask."""
        scale = compact(self.scale)
        return scale is not None and bool(((scale != 0) & (scale != 1)).any())

    @property
    def inputs(self) -> list[Tensor]:
        """The tensors through which a parameter can reach it."""
        return [compact(part) for part in (self.scale, self.probs, self.density) if part is not None]

    def unscaled(self) -> "Factor":
        """With its mask alone."""
        return self if self.weight is None else replace(self, scale=(self.weight != 0).double())

    def settled(self, density: Tensor | ByDocument | None = None) -> "Factor":
        """A response as a plain factor with this log density; by default, that at even shares."""
        return replace(self, density=self.density if density is None else density, response=None)

    def score(self, log_tables: LogTables, weighted: bool = True) -> Tensor:
        """Its log probability, with the logs of the tables given."""
        if self.response:
            reason = f"it reads {self.response.shares}, for which this method has no rule. Use a built-in engine."
            raise NotConjugate(self.name, reason)
        if self.density is not None:
            score = by_pair(self.density)
        else:
            source = log_tables[self.table.name] if self.table else self.probs
            assert source is not None
            score = source.flatten().index_select(0, self._cells.flatten()).view_as(self._cells)
            score = score if self.table else self.log_of(score)
        if self.weight is None or not weighted:
            return score
        return _weighted(score, self.weight)

    def compact_score(self) -> Tensor | ByDocument:
        """`score` of a factor that reads no conjugate table, by document if it was computed so."""
        density = self.density
        if density is not None and self.scale is None and not self.response:
            return density
        if isinstance(density, ByDocument) and isinstance(self.scale, ByDocument):
            return density._replace(values=_weighted(density.values, self.scale.values))
        return self.score({})

    def log_of(self, probs: Tensor) -> Tensor:
        """A constant table's zero forbids a value, but a computed one's is underflow, and would give NaN gradients."""
        is_computed = self.probs is not None and self.probs.requires_grad
        return (probs.clamp(min=torch.finfo(probs.dtype).tiny) if is_computed else probs).log()

    @cached_property
    def indices(self) -> tuple[Tensor, Tensor]:
        """The row and the value that a `Choice` reads, checked against its table."""
        assert self.row is not None
        indices = unbroadcast(self.row), unbroadcast(self.value)
        for index, size, axis in zip(indices, self.shape, ("row", "value"), strict=True):
            if index.is_floating_point() or ((index < 0) | (index >= size)).any():
                raise ValueError(
                    f"The site {self.name!r} reads a {axis} that {repr(self.table.name) if self.table else 'its table'}"
                    f" lacks: it must be an integer from 0 to {size - 1}."
                )
        return indices[0].long(), indices[1].long()

    @cached_property
    def _cells(self) -> Tensor:
        row, value = self.indices
        return (row * self.shape[1] + value).contiguous()


def _weighted(score: Tensor, weight: Tensor) -> Tensor:
    return weight.to(score.dtype) * torch.where(weight != 0, score, 0)
