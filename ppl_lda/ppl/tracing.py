"""Running a guide and its model on stand-in values, and watching what they do with them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from pyro import poutine
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.ppl.batch import TOKENS, Batch
from ppl_lda.ppl.draws import Draw
from ppl_lda.ppl.masked import is_dirichlet

Program = Callable[[Batch], object]

# What can be asked of a tensor without reading its values.
_METADATA = {
    *(getattr(Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device", "_version")),
    *(Tensor.dim, Tensor.size, Tensor.numel, Tensor.__len__),
}


class NotConjugate(ValueError):
    """The model is not one that this engine can fit rightly. `site` names the reason."""

    def __init__(self, site: str, reason: str) -> None:
        super().__init__(site, reason)
        self.site = site

    def __str__(self) -> str:
        return "Cannot fit the site {!r}: {}".format(*self.args)


class NeedsDraws(NotConjugate):
    """A Dirichlet site turns out not to be conjugate, so the model must be traced again with that site drawn."""


class Watcher(TorchFunctionMode):
    """Stops at any Torch operation on a Dirichlet's stand-in, and notes those on a discrete site's."""

    def __init__(self, batch: Batch) -> None:
        super().__init__()
        self.document = batch.document
        self.tables: dict[int, str] = {}
        self.latents: dict[int, str] = {}
        self.enumerated_documents: set[int] = set()
        self.touched: list[str] = []

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func not in _METADATA:
            for key in _identities((*args, *kwargs.values()) if kwargs else args):
                if key in self.tables:
                    name = getattr(func, "__name__", func)
                    raise NeedsDraws(self.tables[key], f"its value goes through {name!r}, and not only to Choice")
                if key in self.latents:
                    self.touched.append(self.latents[key])
            if func is Tensor.__getitem__ and id(args[0]) in self.enumerated_documents and self._picks_tokens(args[1]):
                return unbroadcast(args[0])  # every document takes the same values, and so does every token
        return func(*args, **(kwargs or {}))

    def _picks_tokens(self, index: Any) -> bool:
        is_last_axis = isinstance(index, tuple) and len(index) == 2 and index[0] is ...
        return (index[1] if is_last_axis else index) is self.document


def _identities(arguments: list | tuple) -> Iterator[int]:
    for argument in arguments:
        if isinstance(argument, Tensor):
            yield id(argument)
        elif isinstance(argument, (list, tuple)) and type(argument) is not torch.Size:
            yield from _identities(argument)


@dataclass(frozen=True)
class Plan:
    """How to trace.

    Attributes:
        demoted: the Dirichlet sites to draw, each with the reason that it is not conjugate.
        shared_noise: whether all documents get the same noise.
        assignment, draws: values to use for the discrete sites, and for the drawn ones.
    """

    demoted: dict[str, str] = field(default_factory=dict)
    shared_noise: bool = False
    assignment: dict[str, Tensor] | None = None
    draws: dict[str, Draw] = field(default_factory=dict)


class StandIns(Messenger):
    """Traces a guide and then its model, drawing only the sites that are not conjugate.

    A conjugate site gets NaNs. A discrete site gets all its values along a new axis.
    """

    def __init__(self, batch: Batch, plan: Plan) -> None:
        super().__init__()
        self.batch, self.plan = batch, plan
        self.watcher = Watcher(batch)
        self.draws: dict[str, Draw] = {}
        self.values: dict[str, Tensor] = {}
        self.versions: dict[str, int] = {}
        self.sizes: dict[str, int] = {}
        self.document_plates: set[str] = set()
        self.params: dict[str, Tensor] = {}
        self.local_params: set[str] = set()
        self.in_fit = False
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
        params = {name: site for name, site in nodes.items() if site["type"] == "param"}
        self.params |= {name: site["value"] for name, site in params.items()}
        self.local_params |= {name for name, site in params.items() if site["infer"].get("local")}
        self.in_fit |= any(site["infer"].get("served") for site in params.values())
        return {name: site for name, site in nodes.items() if site["type"] == "sample" and not site_is_subsample(site)}

    def _pyro_sample(self, site: Any) -> None:
        name = site["name"]
        if site_is_subsample(site):
            if site["value"] is self.batch.ids:
                self.document_plates.add(name)
        elif not site["is_observed"]:
            if self._in_guide:
                self.values[name] = self._stand_in(site)
                self.versions[name] = self.values[name]._version
            elif name not in self.values:
                raise NotConjugate(name, "the guide has no site of that name.")
            site["value"] = self.values[name]

    def _stand_in(self, site: Any) -> Tensor:
        name, distribution, level = site["name"], site["fn"], self.level(site)
        if is_dirichlet(distribution) and level != "token" and name not in self.plan.demoted:
            value = distribution.concentration.new_full((), torch.nan).expand(distribution.concentration.shape)
            self.watcher.tables[id(value)] = name
        elif distribution.has_enumerate_support and level != "corpus":
            value = self._enumerated(name, distribution.enumerate_support(expand=False).flatten(), level)
            self.watcher.latents[id(value)] = name
        elif distribution.has_rsample and level != "token":
            shared_noise = self.plan.shared_noise and level == "document"
            self.draws[name] = self.plan.draws.get(name) or Draw.of(distribution, shared_noise)
            value = self.draws[name].value
        else:
            raise NotConjugate(
                name,
                f"its guide is a {type(distribution).__name__} per {level}. A site must be discrete and per token or "
                "per document, or else reparameterised and outside batch.tokens().",
            )
        return value

    def _enumerated(self, name: str, support: Tensor, level: str) -> Tensor:
        self.sizes[name], support = len(support), support.to(self.batch.ids.device)
        if self.plan.assignment is not None:
            return support[self.plan.assignment[name]]
        value = support.view(-1, *[1] * len(self.sizes))
        if level == "document":
            value = value.expand(*value.shape[:-1], len(self.batch.ids))
            self.watcher.enumerated_documents.add(id(value))
        return value
