"""Following `table[index]` into a Categorical, so that it is known for the read that `Choice(table, index)` is.

A Dirichlet's stand-in is never indexed in fact: under enumeration the rows would take tens of gigabytes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ppl_lda.graph.errors import NeedsDraws

_CATEGORICAL = "torch.distributions.categorical"
_VALIDATION = "torch.distributions.constraints"
_NORMALISERS = {"sum", "logsumexp"}
_KEEP_THE_ROWS = {"div", "__truediv__", "sub", "__sub__", "expand"}


class Lookup(NamedTuple):
    """`table[indices]`. There is an index for each leading axis, or none if the table is used as it is.

    `is_logged` says that the rows' logarithm has been taken.
    """

    table: Tensor
    indices: tuple = ()
    is_logged: bool = False


class Lookups:
    def __init__(self) -> None:
        self._sites: dict[int, str] = {}
        self._lookups: dict[int, tuple[Tensor, Lookup, list[int]]] = {}
        self._reshaped: dict[int, Tensor] = {}

    def add_table(self, site: str, like: Tensor) -> Tensor:
        """A stand-in for a Dirichlet site's value, which takes no room."""
        return self.as_table(site, _stand_in(like, like.shape))

    def as_table(self, site: str, table: Tensor) -> Tensor:
        self._sites[id(table)] = site
        return self._note(table, Lookup(table))

    def of(self, tensor: Tensor) -> Lookup | None:
        """None if the rows, their table or their index have been written to since."""
        if id(tensor) not in self._lookups:
            return None
        _, lookup, versions = self._lookups[id(tensor)]
        if versions == _versions(tensor, lookup):
            return lookup
        if site := self._sites.get(id(lookup.table)):
            raise NeedsDraws(site, "the index of its rows is edited in place")
        return None

    def site_of(self, tensor: Tensor) -> str | None:
        """The Dirichlet site that a stand-in, or a lookup in one, belongs to."""
        lookup = self.of(tensor)
        return lookup and self._sites.get(id(lookup.table))

    def intercept(self, func: Any, args: tuple, kwargs: dict, tensors: list[Tensor], caller: Callable[[], str]) -> Any:
        """The result of an operation that need not be carried out, or None."""
        lookup = self.of(tensors[0]) if tensors else None
        if lookup is None:
            return None
        rows = tensors[0]
        if caller() == _VALIDATION:  # a read's table is checked whole, when it is bound
            uniform = torch.full((1,), 1.0, dtype=rows.dtype, device=rows.device)
            return func(*(uniform if arg is rows else arg for arg in args), **kwargs)
        if not self.site_of(rows):
            return None
        if func.__name__ in _NORMALISERS and caller() == _CATEGORICAL:
            return rows
        following = self._following(func, args, caller)
        if following is None:
            return None
        if func is Tensor.__getitem__:
            shape = (
                *torch.broadcast_shapes(*(getattr(part, "shape", ()) for part in following.indices)),
                rows.shape[-1],
            )
        else:
            shape = args[1] if func is Tensor.expand else rows.shape
        return self._note(_stand_in(rows, shape), following)

    def follow(self, func: Any, args: tuple, kwargs: dict, result: Any, caller: Callable[[], str]) -> None:
        """Note a lookup in a constant or computed table, or an index that Vindex has reshaped."""
        if not (args and isinstance(args[0], Tensor) and isinstance(result, Tensor)):
            return
        if func is Tensor.reshape and caller() == "pyro.ops.indexing":
            self._reshaped[id(result)] = args[0]
            return
        is_new = result.is_floating_point() and id(result) not in self._lookups
        if is_new and (following := self._following(func, args, caller)):
            self._note(result, following)

    def _following(self, func: Any, args: tuple, caller: Callable[[], str]) -> Lookup | None:
        source = args[0]
        lookup = self.of(source)
        name = getattr(func, "__name__", "")
        if func is Tensor.__getitem__:
            index = self._rows(source, args[1])
            if index is None or (lookup and lookup.indices and self.site_of(source)):
                return None
            return lookup._replace(indices=index) if lookup and not lookup.indices else Lookup(source, index)
        if name == "log" and lookup and not lookup.is_logged:
            return lookup._replace(is_logged=True)
        if name in _KEEP_THE_ROWS and caller() == _CATEGORICAL:
            return lookup or (Lookup(source) if source.dim() == 1 else None)
        return None

    def _rows(self, table: Tensor, key: Any) -> tuple | None:
        """The index of each leading axis, if the key picks whole rows."""
        parts = list(key) if isinstance(key, tuple) else [key]
        if parts and parts[0] is Ellipsis and len(parts) == table.dim() + 1:
            parts = parts[1:]
        if len(parts) == table.dim() > 1 and self._is_whole_row(parts, table.shape[-1]):
            parts = [self._reshaped.get(id(part), part) for part in parts[:-1]]
        is_index = [type(part) is int or getattr(part, "dtype", None) in (torch.int32, torch.int64) for part in parts]
        if len(parts) != table.dim() - 1 or not parts or not all(is_index):
            return None
        return tuple(parts) if all(isinstance(part, Tensor | int) for part in parts) else None

    def _is_whole_row(self, parts: list, n_values: int) -> bool:
        """Vindex spells `:` as a range of its own making."""
        last = parts[-1]
        is_range = id(last) in self._reshaped and last.shape == (n_values,)
        return is_range or last is Ellipsis or (isinstance(last, slice) and last == slice(None))

    def _note(self, tensor: Tensor, lookup: Lookup) -> Tensor:
        self._lookups[id(tensor)] = tensor, lookup, _versions(tensor, lookup)
        return tensor


def _versions(rows: Tensor, lookup: Lookup) -> list[int]:
    with torch._C.DisableTorchFunction():
        return [part._version for part in (rows, lookup.table, *lookup.indices) if isinstance(part, Tensor)]


def _stand_in(like: Tensor, shape: Any) -> Tensor:
    return torch.full((), torch.nan, dtype=like.dtype, device=like.device).expand(shape)
