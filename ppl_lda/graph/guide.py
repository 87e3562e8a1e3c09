"""The guide that follows from a model's graph."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import pyro
import torch
from pyro import poutine
from pyro.distributions import Categorical, Dirichlet, Normal, TransformedDistribution, constraints
from pyro.poutine.messenger import Messenger
from pyro.poutine.runtime import _PYRO_STACK
from torch import Tensor
from torch.distributions import biject_to

from ppl_lda.graph import exact
from ppl_lda.graph.graph import DrawNode, Plate, TableNode
from ppl_lda.graph.reader import read_structure
from ppl_lda.graph.recorder import Recorder
from ppl_lda.graph.structure import Structure
from ppl_lda.graph.tracing import PyroProgram
from ppl_lda.kernels.reference import expected_log
from ppl_lda.ppl.allocation import initial_value
from ppl_lda.ppl.batch import TOKENS, Batch
from ppl_lda.ppl.guides import near_one
from ppl_lda.ppl.masked import MaskedDirichlet, base_of, is_dirichlet
from ppl_lda.ppl.responsibilities import Optimal

# A document's own site is known from its few words, and a shared one from them all.
_FIRST_LOCAL_SCALE = 0.5
_FIRST_SHARED_SCALE = 0.1


def derived_guide(model: PyroProgram, batch: Batch, renamed: Mapping[str, str]) -> None:
    """A Dirichlet for each Dirichlet site, a normal in unconstrained space for the rest, and optimal categoricals.

    The topics' concentration is the parameter "lambda" and the mixes' is "gamma". Others are named after their
    sites: "<site>_concentration", "<site>_loc" and "<site>_scale". `renamed` changes any of these names.
    """
    devices = [batch.ids.device] if batch.ids.is_cuda else []
    with Recorder.paused(), poutine.block(), torch.random.fork_rng(devices), _AtStart(batch.ids.device):
        prior = read_structure(model, None, batch)
    if Recorder.is_recording():  # an engine works out the discrete sites' optimum for itself
        _Guide(prior, renamed).sample(None)
        return
    guide = _Guide(prior, renamed)
    drawn = guide.sample_continuous()
    if prior.latents and not any(isinstance(handler, ContinuousOnly) for handler in _PYRO_STACK):
        with poutine.block(hide_types=["sample", "observe"]):
            current = read_structure(model, lambda _: _Guide(prior, renamed).sample(drawn), batch)
        guide.sample_discrete(current)


class ContinuousOnly(Messenger):
    """Inside it, the derived guide leaves out its discrete sites, which take most of its time."""


class _AtStart(Messenger):
    """Only the parameters' shapes are needed, and Pyro's store must be left alone."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.values: dict[str, Tensor] = {}

    def _pyro_param(self, msg: Any) -> None:
        name = msg["name"]
        initial = msg["args"][1] if msg["args"][1:] else None
        if name not in self.values:
            if initial is None and name not in pyro.get_param_store():
                raise ValueError(f"The parameter {name!r} has no initial value.")
            self.values[name] = pyro.get_param_store()[name] if initial is None else initial_value(name, initial)
        value = self.values[name]
        msg["value"] = value if isinstance(value, torch.nn.Parameter) else value.to(self.device)


class _Guide:
    def __init__(self, prior: Structure, renamed: Mapping[str, str]) -> None:
        self.prior = prior
        self.batch = prior.batch
        self.nodes = prior.graph.nodes
        roles = prior.graph.roles
        self.names = {f"{roles.mixes or 'theta'}_concentration": "gamma"}
        self.names[f"{roles.topics or 'beta'}_concentration"] = "lambda"
        taken = {*prior.params, *prior.tables, *(factor.name for factor in prior.factors)}
        self.names = {own: name for own, name in self.names.items() if name not in taken} | dict(renamed)
        self.plates: dict[str, Any] = {}

    def sample(self, drawn: dict[str, Tensor] | None) -> None:
        self.sample_continuous(drawn)
        for latent in self.nodes.latents:
            with self._within(latent.plates):
                pyro.sample(latent.name, Optimal(latent.size, self.batch.ids.device, latent.support.value))

    def sample_continuous(self, drawn: dict[str, Tensor] | None = None) -> dict[str, Tensor]:
        """The sites that are not conjugate come back, so that the discrete ones can be fitted to the same draws."""
        values = {}
        for table in self.nodes.tables:
            rows = self.prior.tables[table.name]
            # An engine reads a table's guide on the model's support, and stock Pyro must be given it.
            support = None if rows.support is None or Recorder.is_recording() else rows.as_site(rows.support)
            self._sample(table, self._dirichlet(table, table.shape, table.event_dim, support))
        for draw in self.nodes.draws:
            distribution = self._guide_of(draw)
            if drawn is not None:
                distribution = pyro.distributions.Delta(drawn[draw.name], event_dim=distribution.event_dim)
            values[draw.name] = self._sample(draw, distribution)
        return values

    def sample_discrete(self, current: Structure) -> None:
        """For stock Pyro: the optimal joint distribution, a site at a time, each given those before it."""
        with torch.no_grad():  # at their optimum, the bound has no gradient through them
            log_tables = {name: expected_log(table.posterior) for name, table in current.tables.items()}
            beliefs = exact.beliefs(current, log_tables)
        latents = {latent.name: latent for latent in self.nodes.latents}
        chosen: Any = 0
        for level, log_q in ((current.outer, beliefs.log_c.transpose(0, 1)), ("token", beliefs.log_z)):
            units = torch.arange(log_q.shape[-1], device=log_q.device)
            for name, size in current.sizes(level).items():
                log_q = log_q.reshape(len(log_q) * size, -1, len(units))
                logits = log_q.logsumexp(1).view(-1, size, len(units)).transpose(1, 2)[chosen, units]
                with self._within(latents[name].plates):
                    infer = {"enumerate": "parallel"} if level == "token" else {}
                    chosen = chosen * size + self._categorical(latents[name], logits, infer)
            if level == current.outer and current.outer_latents:
                chosen = chosen[..., current.blocks.of_pair]

    def _categorical(self, latent: Any, logits: Tensor, infer: Any) -> Tensor:
        if latent.support.value.is_floating_point():
            return pyro.sample(
                latent.name, pyro.distributions.Bernoulli(logits=logits.diff()[..., 0]), infer=infer
            ).long()
        return pyro.sample(latent.name, Categorical(logits=logits), infer=infer)

    def _sample(self, node: TableNode | DrawNode, distribution: Any) -> Tensor:
        infer: Any = {"is_derived": True}
        with self._within(node.plates):
            return pyro.sample(node.name, distribution, infer=infer)

    def _dirichlet(self, node: TableNode | DrawNode, shape: Any, event_dim: int, support: Tensor | None) -> Any:
        concentration = self._param(node, "concentration", shape, event_dim, near_one, constraints.positive)
        if support is None:
            return Dirichlet(concentration, validate_args=False).to_event(event_dim - 1)
        Recorder.note_branch(f"the guide takes the mask of {node.name!r} from the model")
        return MaskedDirichlet(concentration, support).to_event(event_dim - 1)

    def _guide_of(self, draw: DrawNode) -> Any:
        prior = self.prior.sampled[draw.name].prior
        if is_dirichlet(base_of(prior)):
            return self._dirichlet(draw, prior.shape(), prior.event_dim, getattr(base_of(prior), "allowed", None))
        with Recorder.paused():
            transform = biject_to(prior.support)
            centre = transform.inv(self.prior.sampled[draw.name].value)
        event_dim = centre.dim() - len(prior.batch_shape)

        def first_loc(shape: tuple[int, ...]) -> Tensor:
            return centre.new_zeros(shape) if draw.local else centre.nan_to_num(0, 0, 0)

        def first_scale(shape: tuple[int, ...]) -> Tensor:
            return centre.new_full(shape, _FIRST_LOCAL_SCALE if draw.local else _FIRST_SHARED_SCALE)

        loc = self._param(draw, "loc", centre.shape, event_dim, first_loc, constraints.real)
        scale = self._param(draw, "scale", centre.shape, event_dim, first_scale, constraints.positive)
        normal = Normal(loc, scale, validate_args=False).to_event(event_dim)
        is_real = getattr(prior.support, "base_constraint", prior.support) is constraints.real
        return normal if is_real else TransformedDistribution(normal, [transform.with_cache()], validate_args=False)

    def _param(self, node: Any, part: str, shape: Any, event_dim: int, first: Any, constraint: Any) -> Tensor:
        """A site in the documents' plate has a row for every document of the corpus, on its parameter's first axis."""
        name = self.names.get(f"{node.name}_{part}", f"{node.name}_{part}")
        documents = [plate for plate in node.plates if plate.level == "document"]
        if not documents:
            return pyro.param(name, lambda: first(tuple(shape)), constraint)
        axis = len(shape) - event_dim + documents[0].dim
        whole = (self.batch.corpus_size, *shape[:axis], *shape[axis + 1 :])
        with self._plate(
            documents[0]._replace(name=f"{documents[0].name}{'' if documents[0].dim == -1 else '_rows'}", dim=-1)
        ):
            rows = pyro.param(name, lambda: first(whole), constraint, event_dim=len(whole) - 1)
        return rows.movedim(0, axis) if axis else rows

    def _within(self, plates: tuple[Plate, ...]) -> ExitStack:
        stack = ExitStack()
        for plate in plates:
            stack.enter_context(self._plate(plate))
        return stack

    def _plate(self, plate: Plate) -> Any:
        if plate.name not in self.plates:
            batch = self.batch
            if plate.name == TOKENS:
                self.plates[plate.name] = batch.tokens()
            elif plate.level == "segment":
                self.plates[plate.name] = batch.segments()
            elif plate.level == "document":
                options: dict[str, Any] = {"subsample": batch.ids, "dim": plate.dim, "device": str(batch.ids.device)}
                self.plates[plate.name] = pyro.plate(plate.name, batch.corpus_size, **options)
            else:
                self.plates[plate.name] = pyro.plate(plate.name, plate.size, dim=plate.dim)
        return self.plates[plate.name]
