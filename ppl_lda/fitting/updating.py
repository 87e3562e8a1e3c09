"""Continuing a fitted model on new documents: what it has learned becomes their prior."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pyro.distributions import Dirichlet
from pyro.poutine.messenger import Messenger
from torch import Tensor

from ppl_lda.checks import one_of
from ppl_lda.corpus import Corpus, align
from ppl_lda.corpus.alignment import unknown_words, with_new_stems
from ppl_lda.corpus.arguments import as_documents
from ppl_lda.engines import Engine, Problem
from ppl_lda.fitting.loop import fit
from ppl_lda.fitting.methods import brief, methods_of
from ppl_lda.fitting.provenance import credits_of
from ppl_lda.fitting.readout import describe_model
from ppl_lda.fitting.result import Result
from ppl_lda.models import TopicModel
from ppl_lda.ppl import Batch, MaskedDirichlet
from ppl_lda.ppl.isolation import plain_torch
from ppl_lda.ppl.parameters import IN_MODULE


def update(
    result: Result, documents: Any, engine: Engine | None = None, new_words: str = "ignore", **how: Any
) -> Result:
    """A new result, whose topics keep their numbers and have also seen these documents. `doc_topic` has their rows.

    Learned priors and other parameters stay as they were. A new author gets a mix. Names and merges are kept.

    Args:
        engine: by default, the one that fitted `result`.
        new_words: "ignore" leaves out unknown words; "add" appends those that pass the default frequency filters.
        how: for `fit`.
    """
    if result.merging:
        later = update(result.unmerged, documents, engine, new_words, **how)
        return later.with_groups(result.merging.groups, result.topic_names, result.is_named)
    model = result.require_model()
    local = result.run["local_params"]
    engine = engine or result.engine
    tables = {site: param for site, param in result.run["tables"].items() if param not in local}
    if not (tables and result.engine.settings().get("smoothed", True) and engine.settings().get("smoothed", True)):
        raise ValueError("Only topics with a Dirichlet posterior can be updated. Fit all the documents together.")
    if any(IN_MODULE in name for name in result.params):
        raise ValueError("A model with a Torch module cannot be updated. Fit all the documents together.")
    if not (isinstance(documents, Corpus) or hasattr(documents, "shape") or result.fields):
        documents = as_documents(documents)
    added: list[str] = []
    pipeline = result.pipeline
    if one_of("new_words", new_words, ("ignore", "add")) == "add":
        pipeline = pipeline and with_new_stems(documents, result.vocabulary, pipeline)
        added = unknown_words(documents, result.vocabulary, pipeline, result.named_words)
    corpus, _ = result.align(documents)
    result.check_applies(corpus, how.get("device"))
    if added:
        vocabulary = *result.vocabulary, *added
        corpus, _ = align(documents, vocabulary, pipeline and pipeline.restricted_to(vocabulary), result.named_words)
    extended = model.extended(corpus)

    problem = Problem(extended, corpus, device=how.get("device"))
    with problem.isolated():
        shapes = {name: tuple(value.shape) for name, value in problem.start().items()}
    rows = _kept_rows(model, extended)
    priors = {}
    own_priors = {}
    for site, param in tables.items():
        own_priors[site] = _widened(result.priors[site], shapes[param][-1], result.priors[site])
        posterior = _widened(result.concentration(site), shapes[param][-1], result.priors[site])
        table = problem.outline.tables[site]
        if table.support is not None and site not in rows:  # a mask may forbid the new words too
            is_allowed = table.support.cpu().numpy()
            posterior = posterior * is_allowed.reshape(posterior.shape)
            own_priors[site] = own_priors[site] * is_allowed
        priors[site] = posterior
        if site in rows:
            priors[site] = np.broadcast_to(own_priors[site], shapes[param]).copy()
            priors[site][rows[site]] = posterior
    fixed = {name: value for name, value in result.params.items() if name not in {*local, *tables.values()}}
    for name, value in fixed.items():
        if value.shape != shapes.get(name, value.shape):
            if name not in problem.outline.learned_priors:
                raise ValueError(f"The parameter {name!r} has no entries for new words. Use new_words='ignore'.")
            fixed[name] = _widened(value, shapes[name][-1], value)

    defaults: dict[str, Any] = {"seed": result.run["seed"], "starts": 1}  # the priors already say what each topic is
    found = fit(_Continued(extended, priors, fixed), corpus, engine, **defaults | how)
    run = found.run | {"model": describe_model(extended), "topic_names": extended.topic_names(), "updated": True}
    earlier = methods_of(result)
    run["provenance"] = found.run["provenance"] | {
        "model": credits_of(model),
        "learned_priors": [site for site, prior in earlier["priors"].items() if prior["learned"]],
        "earlier_fits": [*earlier["earlier_fits"], brief(earlier)],
    }
    if result.run.get("named"):
        run |= {"topic_names": result.topic_names, "named": True}
    params = fixed | found.params
    return replace(found, model=extended, params=params, priors=found.priors | own_priors, run=run)


def _widened(table: np.ndarray, width: int, prior: np.ndarray) -> np.ndarray:
    """A new word gets the prior of a typical one."""
    room = [(0, 0)] * (table.ndim - 1) + [(0, width - table.shape[-1])]
    return np.pad(table, room, constant_values=np.median(prior[prior > 0]))


def _kept_rows(model: TopicModel, extended: TopicModel) -> dict[str, list[int]]:
    """For each table that names its rows, where the fitted ones now lie."""
    before = model.row_names()
    places = {site: {name: row for row, name in enumerate(names)} for site, names in extended.row_names().items()}
    return {site: [places[site][name] for name in names] for site, names in before.items()}


class _Continued(TopicModel):
    def __init__(self, base: TopicModel, priors: dict[str, np.ndarray], fixed: dict[str, np.ndarray]) -> None:
        self.base = base
        with plain_torch():
            self.priors = {name: torch.tensor(value) for name, value in priors.items()}
            self.fixed = {name: torch.tensor(value) for name, value in fixed.items()}

    def model(self, batch: Batch) -> None:
        self._run(self.base.model, batch, self.priors)

    def guide(self, batch: Batch) -> None:
        self._run(self.base.guide, batch, {})

    def topic_word(self, means: Any) -> Tensor:
        means |= self.fixed
        return self.base.topic_word(means)

    def doc_topic(self, means: Any, batch: Batch) -> Tensor:
        means |= self.fixed
        return self.base.doc_topic(means, batch)

    def _run(self, program: Callable[[Batch], None], batch: Batch, priors: dict[str, Tensor]) -> None:
        with _Substitute(priors, self.fixed, batch.ids.device):
            program(batch)


class _Substitute(Messenger):
    def __init__(self, priors: dict[str, Tensor], fixed: dict[str, Tensor], device: torch.device) -> None:
        super().__init__()
        self.priors = priors
        self.fixed = fixed
        self.device = device

    def _pyro_param(self, msg: Any) -> None:
        if msg["name"] in self.fixed:
            msg.update(value=self.fixed[msg["name"]].to(self.device), done=True, stop=True)

    def _pyro_sample(self, site: Any) -> None:
        if site["name"] in self.priors:
            prior = self.priors[site["name"]].to(self.device)
            if prior.all():
                site["fn"] = Dirichlet(prior, validate_args=False)
            else:
                site["fn"] = MaskedDirichlet(prior + (prior == 0), prior > 0)
