"""explain(): what the engines see in a model, and which of them can serve it."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pandas as pd

from ppl_lda.compiler.choosing import is_worth_compiling
from ppl_lda.corpus import Corpus
from ppl_lda.engines import METHODS, Engine, Problem
from ppl_lda.fitting.readout import check_model
from ppl_lda.graph import Graph, NotConjugate, Structure
from ppl_lda.graph.responses import MEAN, Shares
from ppl_lda.graph.shapes import GroupedTopics
from ppl_lda.models import TopicModel
from ppl_lda.ppl import Parameters
from ppl_lda.updates.collapsed import is_tuned
from ppl_lda.updates.mcmc import rules
from ppl_lda.updates.rules import in_words, svi_holds_points

if TYPE_CHECKING:
    from ppl_lda.compiler.listing import Listing

_FAILS_ON_PROBES = "it fails on made-up batches"
_KERNELS = {"SVI": "E-step and bound", "VariationalEM": "E-step and bound", "Gibbs": "Gibbs", "CVB0": "CVB0"}
_COLUMNS = ["site", "per", "kind", "conjugate", "detail"]


@dataclass(frozen=True, repr=False)
class Explanation:
    """Attributes:
    sites: a row for each site, and for each parameter that is trained by its gradient or as a prior.
        The columns "SVI", "VariationalEM" and "Gibbs" have each engine's rule, if it can serve the model.
    route: "fused", "exact" or "sampled"; None if no engine can fit the model.
    refusals: for each engine that cannot serve the model, the reason.
    graph: the model as the engines see it. Its `branch` says why, if the model is run again on every batch.
    kernels: for each engine that can serve it, how the numba backend does the work on this corpus's tokens.
    source: the generated kernels, which the interpreter or a hand-written one may stand in for.
    names: the source's name for each discrete site and each table.
    not_sampled: the parameters that Gibbs maximises, and the sites that it holds still.
    """

    sites: pd.DataFrame
    route: str | None
    refusals: dict[str, str]
    graph: Graph | None = None
    kernels: dict[str, str] = field(default_factory=dict)
    source: str = ""
    names: dict[str, str] = field(default_factory=dict)
    not_sampled: tuple[str, ...] = ()

    @property
    def is_exact(self) -> bool:
        """Whether Gibbs draws from the model's posterior, given a scan that reads no stale counts."""
        return "Gibbs" in self.engines and not self.not_sampled

    @property
    def engines(self) -> list[str]:
        """The engines that can serve the model."""
        return [kind.__name__ for kind in METHODS.values() if kind.__name__ not in self.refusals]

    def __repr__(self) -> str:
        verdicts = [f"{kind.__name__}: {self.refusals.get(kind.__name__, 'yes')}" for kind in METHODS.values()]
        lines = [self.sites.to_string(justify="left"), "", f"Route: {self.route}"]
        if self.graph and self.graph.branch:
            lines.append(f"The model is traced on every batch, which is slower, because {self.graph.branch}.")
        for how in dict.fromkeys(self.kernels.values()):
            lines.append(f"Kernels for {', '.join(name for name, own in self.kernels.items() if own == how)}: {how}.")
        if self.is_exact:
            lines.append("The sampler is exact, unless its scan is parallel.")
        elif self.not_sampled:
            names = ", ".join(map(repr, self.not_sampled))
            lines.append(f"The sampler is not exact, since it does not sample {names}.")
        return "\n".join([*lines, *verdicts])


def explain(model: TopicModel, corpus: Corpus) -> Explanation:
    """Bind the model to every document of the corpus, and fit nothing."""
    problem = Problem(model, corpus)
    problem.model = problem.model.suited_to(corpus)
    engines = [kind() for kind in METHODS.values()]
    refusals: dict[str, str] = {}
    try:
        with problem.isolated():
            check_model(problem)
            params = problem.start()
            problem.visit(params, lambda structure: refusals.update(_refusals(engines, structure)))
            if svi_holds_points(problem.outline) and _at_points(problem).responses:
                problem.hold_points()  # as every engine will, and a mix that responses read is then a table
                params = problem.start()
            with Parameters(params, problem.outline.batch, problem.model) as served:
                graph = problem.reader.graph(served) or replace(problem.outline.graph, branch=_FAILS_ON_PROBES)
            with problem.reading(params, next(iter(problem.chunks))) as structure:
                found = _listing(structure)
                kernels = {name: _kernels(name, problem, structure, found) for name in _KERNELS if name not in refusals}
            held = _at_points(problem) if {"Gibbs", "VariationalEM"} - refusals.keys() else problem.outline
    except NotConjugate as error:
        sites = pd.DataFrame([(error.site, "", "refused", False, error.args[1])], columns=_COLUMNS)
        sites = sites.assign(SVI="", VariationalEM="", Gibbs="").set_index("site")
        return Explanation(sites, None, {type(engine).__name__: str(error) for engine in engines})
    in_svi = held if svi_holds_points(problem.outline) else problem.outline
    sites = pd.DataFrame(_rows(in_svi), columns=_COLUMNS).set_index("site")
    by_engine = {"SVI": (in_words, in_svi), "VariationalEM": (in_words, held), "Gibbs": (rules.in_words, held)}
    for name, (describe, structure) in by_engine.items():
        words = {} if name in refusals else describe(structure)
        sites[name] = [words.get(site, "") for site in sites.index]
    not_sampled = () if "Gibbs" in refusals else tuple(rules.not_sampled(held))
    return Explanation(sites, problem.route, refusals, graph, kernels, found.source, found.names, not_sampled)


def serving(model: TopicModel, corpus: Corpus) -> dict[str, Engine]:
    """The built-in engines that can serve the model, by method. If none can, all of them, so that a fit says why."""
    names = explain(model, corpus).engines
    return {method: kind() for method, kind in METHODS.items() if kind.__name__ in names or not names}


def _at_points(problem: Problem) -> Structure:
    held = problem.on(problem.corpus)
    held.hold_points()
    return held.outline


def _listing(structure: Structure) -> "Listing":
    from ppl_lda.compiler.listing import listing  # it imports numba

    return listing(structure)


def _kernels(engine: str, problem: Problem, structure: Structure, found: "Listing") -> str:
    holds_points = engine != "SVI" or svi_holds_points(structure)
    has_tuned_e_step = structure.fused or (structure.sampled and holds_points and GroupedTopics.of(structure))
    is_hand_written = {"Gibbs": structure.lda, "CVB0": is_tuned(structure)}.get(engine, has_tuned_e_step)
    if is_hand_written:
        return "hand-written, for LDA's shape"
    if _KERNELS[engine] in found.obstacles:
        return f"interpreted, because {found.obstacles[_KERNELS[engine]]}"
    if not is_worth_compiling(problem.kernels, structure):
        return "interpreted, because the corpus is too small to repay compiling"
    return "compiled from the model"


def _refusals(engines: list[Engine], structure: Structure) -> dict[str, str]:
    refusals = {}
    for engine in engines:
        try:
            engine.check(structure)
        except ValueError as error:
            refusals[type(engine).__name__] = str(error)
    return refusals


def _response_rule(shares: Shares) -> str:
    rule = "tilts phi" if shares.kind == MEAN else "adds its natural gradient to gamma"
    return f"reads {shares}; by its two moments, it {rule}"


def _rows(structure: Structure) -> list[tuple]:
    def per(is_local: bool) -> str:
        return "document" if is_local else "corpus"

    rows: list[tuple] = [
        (name, per(table.local), "Dirichlet", True, "on all values" if table.support is None else "on a masked support")
        for name, table in structure.tables.items()
    ]
    rows += [(name, per(site.local), "drawn", False, site.reason) for name, site in structure.sampled.items()]
    for factor in structure.factors:
        if factor.name not in structure.sampled:
            source = repr(factor.table.name) if factor.table else "a constant or computed table"
            detail = "has a density of its own" if factor.row is None else f"reads {source}"
            detail = _response_rule(factor.response.shares) if factor.response else detail
            kind = f"one of {structure.latents[factor.name]}" if factor.name in structure.latents else "observed"
            rows.append((factor.name, factor.level, kind, factor.table is not None, detail))
    for name, table in structure.learned_priors.items():
        rows.append((name, "corpus", "parameter", False, f"the prior of {table.name!r}"))
    how = "trained by Adam" if structure.needs_gradient_steps else "trained by L-BFGS"
    return rows + [
        (name, per(name in structure.local_params), "parameter", False, how) for name in structure.free_params
    ]
