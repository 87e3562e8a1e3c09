"""Running a guide and its model on stand-in values."""

import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from pyro import poutine
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.distributions import biject_to

from ppl_lda.graph.draws import Draw
from ppl_lda.graph.errors import NotConjugate
from ppl_lda.graph.graph import Plate
from ppl_lda.graph.points import centre
from ppl_lda.graph.recorder import Recorder
from ppl_lda.graph.responses import MEAN, MIX, Shares, even_shares
from ppl_lda.limits import MAX_JOINT_VALUES
from ppl_lda.ppl.batch import SEGMENTS, TOKENS, Batch
from ppl_lda.ppl.masked import base_of, is_dirichlet

PyroProgram = Callable[[Batch], object]
Site = Any

# The batch's tensors from which a program computes everything else.
BATCH_INPUTS = ("ids", "document", "word", "count", "starts", "weight", "positions")
_SEGMENT_INPUTS = ("segment", "segment_document", "segment_positions")


@dataclass(frozen=True)
class Plan:
    """How to trace.

    Attributes:
        demoted: the Dirichlet sites to draw, each with the reason that it is not conjugate.
        shared_noise: whether all documents get the same noise.
        at_points: whether a site that is not conjugate is held at its guide's centre, and not drawn.
        mix: a Dirichlet site that stays a table, though responses read its value.
        assignment, draws: values to use for the discrete sites, and for the drawn ones.
        checked: the sequences of operations that are known to keep each token's discrete values to itself.
    """

    demoted: dict[str, str] = field(default_factory=dict)
    shared_noise: bool = False
    at_points: bool = False
    mix: str | None = None
    assignment: dict[str, Tensor] | None = None
    draws: dict[str, Draw] = field(default_factory=dict)
    checked: set[tuple] = field(default_factory=set)


def inputs_of(batch: Batch) -> tuple[str, ...]:
    fields = () if batch.pairs.field is None else ("field",)
    return (*BATCH_INPUTS, *fields, *(_SEGMENT_INPUTS if batch.pairs.segments else ()))


def batch_input(batch: Batch, name: str) -> Tensor:
    return batch.pairs.starts if name == "starts" else getattr(batch, name)


def enumerated(support: Tensor, axis: int, level: str, batch: Batch) -> Tensor:
    """A discrete site's values, along an axis of their own to the left of its units'."""
    value = support.view(-1, *[1] * (axis + 1))
    if level == "token":
        return value
    return value.expand(*value.shape[:-1], len(batch.segment_document if level == "segment" else batch.ids))


class Trace(Messenger):
    """Traces a guide and then its model, drawing only the sites that are not conjugate.

    A conjugate site gets a stand-in. A discrete site gets all its values along a new axis. With no guide, a site
    that is not conjugate gets its prior's mean.
    """

    def __init__(self, model: PyroProgram, guide: PyroProgram | None, batch: Batch, plan: Plan) -> None:
        super().__init__()
        self.model = model
        self.guide = guide
        self.batch = batch
        self.plan = plan
        self.recorder = Recorder()
        self.values: dict[str, Tensor] = {}
        self.versions: dict[str, int] = {}
        self.tables: list[str] = []
        self.supports: dict[str, Tensor] = {}
        self.draws: dict[str, Draw] = {}
        self.params: dict[str, Site] = {}
        self.document_plates: set[str] = set()
        self.segment_plates = {SEGMENTS} if batch.pairs.segments else set()
        self.token_plates = {TOKENS}
        self._is_first_program = True
        self._serving = ExitStack()

    def run(self) -> tuple[dict[str, Site], dict[str, Site]]:
        """The sample sites of the model and of the guide. Call it while recording."""
        with self.recorder.paused():
            for name in inputs_of(self.batch):
                self.recorder.input("batch", name, batch_input(self.batch, name))
        if self.guide is None:
            sites = self._sites(self.model)
            return sites, {name: site for name, site in sites.items() if name in self.values}
        guide_sites = self._sites(self.guide)
        self._is_first_program = False
        return self._sites(self.model), guide_sites

    def level(self, site: Site) -> str:
        """Whether the site repeats per "token", per "segment", per "document", or belongs to the whole "corpus"."""
        plates = self.plates(site)
        levels = {plate.level for plate in plates} - {"corpus"}
        is_table = is_dirichlet(base_of(site["fn"])) and levels == {"document"} and not site["is_observed"]
        if levels and len(plates) > 1 and not (is_table and site["name"] not in self.plan.demoted):
            names = sorted(plate.name for plate in plates)
            raise NotConjugate(site["name"], f"it lies in nested plates, {names}. Keep it in one, and use to_event.")
        return levels.pop() if levels else "corpus"

    def plates(self, site: Site) -> tuple[Plate, ...]:
        """From the outermost in."""
        frames = sorted((frame for frame in site["cond_indep_stack"] if frame.vectorized), key=lambda own: -own.dim)
        return tuple(Plate(frame.name, self._plate_level(frame.name), frame.size, frame.dim) for frame in frames)

    def _plate_level(self, name: str) -> str:
        if name in self.segment_plates:
            return "segment"
        return "token" if name in self.token_plates else "document" if name in self.document_plates else "corpus"

    def _sites(self, program: PyroProgram) -> dict[str, Site]:
        with poutine.trace() as tracer, self:
            program(self.batch)
        nodes: dict[str, Site] = tracer.trace.nodes
        return {name: site for name, site in nodes.items() if site["type"] == "sample" and not site_is_subsample(site)}

    def _pyro_param(self, msg: Site) -> None:
        """A parameter is an input, so the work of serving it is no part of the program."""
        self._serving.enter_context(self.recorder.paused(self.recorder))

    def _pyro_post_param(self, msg: Site) -> None:
        self._serving.close()
        self.params[msg["name"]] = dict(msg)
        self.recorder.input("param", msg["name"], msg["value"])

    def _pyro_sample(self, site: Site) -> None:
        name = site["name"]
        if site_is_subsample(site):
            if site["value"] is self.batch.ids:
                self.document_plates.add(name)
            return
        if site["value"] is self.batch.word or (not site["is_observed"] and site["fn"].has_enumerate_support):
            # A plate of the user's own over the pairs is the tokens' plate.
            outer = self.document_plates | self.segment_plates
            frames = [frame for frame in site["cond_indep_stack"] if frame.name not in outer]
            self.token_plates |= {frame.name for frame in frames if frame.size == len(self.batch.word)}
        if not site["is_observed"]:
            if self._is_first_program:
                self.values[name] = self._stand_in(site)
                self.versions[name] = self.values[name]._version
            elif name not in self.values:
                raise NotConjugate(name, "the guide has no site of that name. Add one, or leave the guide out.")
            site["value"] = self.values[name]

    def _pyro_mean(self, msg: Site) -> None:
        """`batch.mean_of` gives an input of the program, and looks at none of the enumerated values."""
        z, n_values, _ = msg["args"]
        name = self.recorder.latents.get(id(z))
        if name is None:
            raise ValueError("batch.mean_of takes a discrete site's value just as pyro.sample gave it.")
        if n_values != len(self.supports[name]):
            raise ValueError(
                f"batch.mean_of was told of {n_values} values, but {name!r} has {len(self.supports[name])}."
            )
        shares = Shares(MEAN, name)
        if shares not in self.recorder.shares:
            self._add_shares(shares, n_values)
        msg["value"] = self.recorder.shares[shares].to(torch.get_default_dtype(), copy=True)

    def _add_shares(self, shares: Shares, n_topics: int) -> Tensor:
        with self.recorder.paused():
            value = even_shares(self.batch.ids, n_topics)
        self.recorder.add_shares(shares, value)
        return value

    def _stand_in(self, site: Site) -> Tensor:
        name = site["name"]
        distribution = site["fn"]
        level = self.level(site)
        if level == "segment" and not distribution.has_enumerate_support:
            raise NotConjugate(name, f"it is a {type(distribution).__name__}, and a site per segment must be discrete.")
        if is_dirichlet(base_of(distribution)) and level != "token" and name not in self.plan.demoted:
            self.tables.append(name)
            if name == self.plan.mix:
                mix = self._add_shares(Shares(MIX, name), distribution.event_shape[-1])
                return self.recorder.lookups.as_table(name, mix)
            with self.recorder.paused():
                return self.recorder.lookups.add_table(name, base_of(distribution).concentration)
        if distribution.has_enumerate_support and level != "corpus":
            return self._enumerated(name, distribution, level)
        is_continuous = distribution.has_rsample or (self.guide is None and not distribution.support.is_discrete)
        if is_continuous and level != "token":
            if self.guide is None:
                self.draws[name] = Draw(_typical(distribution))
            elif self.plan.at_points:
                self.draws[name] = self.plan.draws.get(name) or centre(distribution)
            else:
                shared_noise = self.plan.shared_noise and level == "document"
                self.draws[name] = self.plan.draws.get(name) or Draw.of(distribution, shared_noise)
            self.recorder.vary(self.draws[name].value)
            return self.draws[name].value
        raise NotConjugate(
            name,
            f"it is a {type(distribution).__name__} per {level}. A site must be discrete and per token or "
            "per document, or else reparameterised and outside batch.tokens().",
        )

    def _enumerated(self, name: str, distribution: Any, level: str) -> Tensor:
        with self.recorder.paused():
            support = distribution.enumerate_support(expand=False).flatten().to(self.batch.ids.device)
            n_joint_values = len(support) * math.prod(map(len, self.supports.values()))
            if n_joint_values > MAX_JOINT_VALUES:
                reason = f"with it the discrete sites have {n_joint_values:,} joint values, and the limit is"
                raise NotConjugate(name, f"{reason} {MAX_JOINT_VALUES:,}. Use fewer sites, or fewer values.")
            if self.plan.assignment is not None:
                value = support[self.plan.assignment[name]]
            else:
                value = enumerated(support, len(self.supports), level, self.batch)
                if level != "token":
                    self.recorder.unit_of_pair[id(value)] = batch_input(self.batch, level)
        self.supports[name] = support
        self.recorder.input("latent", name, value)
        self.recorder.latents[id(value)] = name
        return value


def _typical(distribution: Any) -> Tensor:
    """Its mean, or else its median or its mode. A draw from a heavy tail would be a wild start."""
    value = distribution.sample()
    base = base_of(distribution)
    guesses = (
        lambda: biject_to(distribution.support)(torch.zeros_like(biject_to(distribution.support).inv(value))),
        lambda: base.mode,
        lambda: base.icdf(value.new_tensor(0.5)),
        lambda: distribution.mean,
    )
    for guess in guesses:
        with suppress(NotImplementedError):
            better = guess()
            value = better.where(better.isfinite(), value)
    return value.detach()
