"""What an engine knows about a model: its tables, its factors, and the route that they allow."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ppl_lda.ppl.batch import Batch


@dataclass(frozen=True, eq=False)
class Table:
    """A conjugate Dirichlet site, as rows x values.

    Attributes:
        prior, concentration: the model's and the guide's.
        local: whether it has a row for each document of the batch.
        param, prior_param: the `pyro.param` that the concentration, or the prior, is; None if it is not one.
    """

    name: str
    prior: Tensor
    concentration: Tensor
    local: bool
    param: str | None
    prior_param: str | None


@dataclass(frozen=True, eq=False)
class Factor:
    """Any other site of the model. It reads `table[row, value]`, or else has a known `log_prob`.

    `weight` is its scale and mask beyond those of its plate, or None.
    """

    name: str
    level: str
    value: Tensor
    weight: Tensor | None
    table: Table | None = None
    row: Tensor | None = None
    log_prob: Tensor | None = None

    def score(self, log_tables: dict[str, Tensor], weighted: bool = True) -> Tensor:
        """Its log probability, with the logs of the tables given."""
        if self.table is None:
            assert self.log_prob is not None
            score = self.log_prob
        else:
            score = log_tables[self.table.name].flatten().index_select(0, self._cells.flatten()).view_as(self._cells)
        if self.weight is None or not weighted:
            return score
        return self.weight.to(score.dtype) * torch.where(self.weight > 0, score, 0)

    @cached_property
    def _cells(self) -> Tensor:
        assert self.table is not None and self.row is not None
        for index, size, axis in zip((self.row, self.value), self.table.prior.shape, ("row", "value"), strict=True):
            if index.is_floating_point() or ((index < 0) | (index >= size)).any():
                raise ValueError(
                    f"The site {self.name!r} reads a {axis} that {self.table.name!r} lacks: "
                    f"it must be an integer from 0 to {size - 1}."
                )
        return (self.row * self.table.prior.shape[1] + self.value).contiguous()


@dataclass(frozen=True, eq=False)
class Structure:
    """A model and its guide on one batch. Token factors have an axis per latent, and then one for the pairs.

    Attributes:
        latents: the number of values of each discrete site. The first has the axis next to the pairs'.
        log_guide: each latent's log probability under the guide; empty if phi is to be kept at its optimum.
        lda: the tables of topic mixes and of topics, if the tokens have LDA's shape.
        again: reads the structure anew, after the parameters have changed.
    """

    batch: Batch
    tables: dict[str, Table]
    factors: list[Factor]
    latents: dict[str, int]
    log_guide: dict[str, Tensor]
    params: dict[str, Tensor]
    lda: tuple[Table, Table] | None
    again: Callable[[], "Structure"]

    @property
    def route(self) -> str:
        return "fused" if self.lda else "exact"

    @property
    def local_tables(self) -> list[Table]:
        return [table for table in self.tables.values() if table.local]

    @property
    def global_tables(self) -> list[Table]:
        return [table for table in self.tables.values() if not table.local]

    def at(self, level: str) -> list[Factor]:
        return [factor for factor in self.factors if factor.level == level]

    @property
    def token_shape(self) -> tuple[int, ...]:
        return (*reversed(self.latents.values()), len(self.batch.word))

    @cached_property
    def learned_priors(self) -> dict[str, Table]:
        """The parameters that are one table's prior and nothing else, which have updates of their own."""
        priors = [table for table in self.tables.values() if table.prior.requires_grad]
        learned = {table.prior_param: table for table in priors if table.prior_param}
        parts = [part for factor in self.factors for part in (factor.log_prob, factor.weight) if part is not None]
        return {} if len(learned) < len(priors) or any(part.requires_grad for part in parts) else learned

    @cached_property
    def free_params(self) -> list[str]:
        """The remaining parameters, which only their gradients can train."""
        taken = {*(table.param for table in self.tables.values()), *self.learned_priors}
        return [name for name in self.params if name not in taken]

    def require_no_free_params(self, engine: str) -> None:
        for name in self.free_params:
            raise ValueError(f"{engine} cannot train the parameter {name!r}, which needs gradients. Use SVI.")

    def require_lda(self, engine: str) -> tuple[Table, Table]:
        """The tables of mixes and of topics."""
        if self.lda is None:
            sites = [factor.name for factor in self.factors if factor.level == "token" or factor.table]
            raise ValueError(
                f"{engine} needs tokens of LDA's shape, which the sites {', '.join(map(repr, sites))} do not have. "
                "Use SVI or VariationalEM."
            )
        return self.lda

    def require_params(self, per_document: set[str] | None = None) -> None:
        """Closed-form updates write to a table's concentration, so it must be a parameter of its own.

        `per_document` names the parameters that have a row for each document, which must be the local tables'.
        """
        params = [table.param for table in self.tables.values()]
        for table in self.tables.values():
            misplaced = per_document is not None and table.local != (table.param in per_document)
            if table.param is None or params.count(table.param) > 1 or misplaced:
                raise ValueError(
                    f"Cannot fit the site {table.name!r}: its concentration in the guide must be a pyro.param of "
                    "its own, unchanged. Declare one with a row per document in that plate, with event_dim=1."
                )
        for name in sorted((per_document or set()).difference(params)):
            raise ValueError(f"Cannot fit the parameter {name!r}: it has a row per document, yet is no Dirichlet's.")
