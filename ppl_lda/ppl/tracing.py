"""Running a guide and its model on stand-in values, and watching what they do with them."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from pyro import poutine
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.distributions import Dirichlet
from torch.overrides import TorchFunctionMode

from ppl_lda.ppl.batch import TOKENS, Batch

Program = Callable[[Batch], object]

# What can be asked of a tensor without reading its values.
_METADATA = {
    *(getattr(Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device")),
    *(Tensor.dim, Tensor.size, Tensor.numel, Tensor.__len__),
}


class NotConjugate(ValueError):
    """The exact ELBO does not hold for this model. `site` names the reason."""

    def __init__(self, site: str, reason: str) -> None:
        super().__init__(site, reason)
        self.site = site

    def __str__(self) -> str:
        return "Cannot fit the site {!r}: {}".format(*self.args)


class Watcher(TorchFunctionMode):
    """Refuses any Torch operation on a Dirichlet draw, and notes those on a discrete one."""

    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[int, str] = {}
        self.latents: dict[int, str] = {}
        self.touched: list[str] = []

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func not in _METADATA:
            for key in _identities((*args, *kwargs.values()) if kwargs else args):
                if key in self.tables:
                    raise NotConjugate(
                        self.tables[key],
                        f"its value goes through {getattr(func, '__name__', func)!r}, so it is not conjugate. "
                        "Pass a Dirichlet draw unchanged to Choice, and use it nowhere else.",
                    )
                if key in self.latents:
                    self.touched.append(self.latents[key])
        return func(*args, **(kwargs or {}))


def _identities(arguments: list | tuple) -> Iterator[int]:
    for argument in arguments:
        if isinstance(argument, Tensor):
            yield id(argument)
        elif isinstance(argument, (list, tuple)) and type(argument) is not torch.Size:
            yield from _identities(argument)


class StandIns(Messenger):
    """Traces a guide and then its model without drawing anything.

    A Dirichlet site gets NaNs. A discrete site gets its values along a new axis, or those in `assignment`.
    """

    def __init__(self, batch: Batch, assignment: dict[str, Tensor] | None = None) -> None:
        super().__init__()
        self.batch, self.assignment = batch, assignment
        self.watcher = Watcher()
        self.values: dict[str, Tensor] = {}
        self.sizes: dict[str, int] = {}
        self.document_plates: set[str] = set()
        self.params: dict[str, Tensor] = {}
        self._in_guide = True

    def trace(self, model: Program, guide: Program) -> tuple[dict[str, Any], dict[str, Any]]:
        """The sample sites of the model and of the guide."""
        guide_sites = self._sites(guide)
        self._in_guide = False
        return self._sites(model), guide_sites

    def level(self, site: Any) -> str:
        """Whether the site repeats per "token", per "document", or belongs to the whole "corpus"."""
        plates = {frame.name for frame in site["cond_indep_stack"]}
        if TOKENS in plates or plates & self.document_plates:
            if len(plates) > 1:
                raise NotConjugate(site["name"], f"it lies in nested plates, {sorted(plates)}. Keep it in one.")
            return "token" if TOKENS in plates else "document"
        return "corpus"

    def _sites(self, program: Program) -> dict[str, Any]:
        with poutine.trace() as tracer, self:
            program(self.batch)
        nodes: dict[str, Any] = tracer.trace.nodes
        self.params |= {name: site["value"] for name, site in nodes.items() if site["type"] == "param"}
        return {name: site for name, site in nodes.items() if site["type"] == "sample" and not site_is_subsample(site)}

    def _pyro_sample(self, site: Any) -> None:
        name = site["name"]
        if site_is_subsample(site):
            if site["value"] is self.batch.ids:
                self.document_plates.add(name)
        elif not site["is_observed"]:
            if self._in_guide:
                self.values[name] = self._stand_in(site)
            elif name not in self.values:
                raise NotConjugate(name, "the guide has no site of that name, and only conjugate sites can be fitted.")
            site["value"] = self.values[name]

    def _stand_in(self, site: Any) -> Tensor:
        name, distribution, level = site["name"], site["fn"], self.level(site)
        if isinstance(distribution, Dirichlet) and level != "token":
            value = distribution.concentration.new_full((), torch.nan).expand(distribution.concentration.shape)
            self.watcher.tables[id(value)] = name
        elif distribution.has_enumerate_support and level == "token":
            support = distribution.enumerate_support(expand=False).flatten()
            self.sizes[name] = len(support)
            if self.assignment is None:
                value = support.view(-1, *[1] * len(self.sizes))
            else:
                value = support[self.assignment[name]]
            self.watcher.latents[id(value)] = name
        else:
            raise NotConjugate(
                name,
                f"its guide is a {type(distribution).__name__} per {level}. "
                "Only Dirichlet sites, and discrete sites inside batch.tokens(), can be fitted.",
            )
        return value
