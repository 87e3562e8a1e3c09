"""Reading a model's structure from its trace. What cannot be fitted exactly is refused by name."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Dirichlet

from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.choice import Choice
from ppl_lda.ppl.responsibilities import Responsibilities
from ppl_lda.ppl.structure import Factor, Structure, Table
from ppl_lda.ppl.tracing import NotConjugate, Program, StandIns

_NOT_TOKENWISE = "the model mixes its values across tokens. Each token's sites may use that token's own value alone."


def read_structure(model: Program, guide: Program, batch: Batch) -> Structure:
    run = StandIns(batch)
    try:
        structure = _read(model, guide, run)
    except (RuntimeError, IndexError) as error:
        if not run.watcher.touched:
            raise
        raise NotConjugate(run.watcher.touched[0], f"the model fails with all its values at once: {error}") from error
    if run.watcher.touched and not _is_tokenwise(model, guide, structure):
        raise NotConjugate(run.watcher.touched[0], _NOT_TOKENWISE)
    return structure


def _read(model: Program, guide: Program, run: StandIns) -> Structure:
    with run.watcher:
        model_sites, guide_sites = run.trace(model, guide)
    for name, site in guide_sites.items():
        _check_pair(name, model_sites.get(name), site, run)
    tables = {name: _table(model_sites[name], guide_sites[name], run) for name in run.watcher.tables.values()}
    latents = {name: guide_sites[name] for name in run.sizes}
    optimal = len(latents) == 1 and all(_asks_for_optimum(site["fn"], tables, run.batch) for site in latents.values())
    with run.watcher:
        factors = [_factor(site, tables, run) for name, site in model_sites.items() if name not in tables]
        log_guide = {} if optimal else {name: site["fn"].log_prob(site["value"]) for name, site in latents.items()}
    for name, site in latents.items():
        if site["value"]._version:
            raise NotConjugate(name, "its value is edited in place. Compute a new tensor from it instead.")
    lda = _lda_shape(tables, factors, run) if optimal and not run.watcher.touched else None
    again = partial(read_structure, model, guide, run.batch)
    return Structure(run.batch, tables, factors, run.sizes, log_guide, run.params, lda, again)


def _check_pair(name: str, in_model: Any, in_guide: Any, run: StandIns) -> None:
    if in_model is None or in_model["is_observed"] or in_guide["is_observed"]:
        raise NotConjugate(name, "it is in the guide, so the model must draw it, and neither may observe it.")
    if run.level(in_model) != run.level(in_guide):
        raise NotConjugate(name, "the model and the guide put it in different plates.")
    is_table = name not in run.sizes
    if _weight(in_guide, run) is not None or (is_table and _weight(in_model, run) is not None):
        raise NotConjugate(name, "it is scaled or masked beyond its plate, which only the model's token sites may be.")
    prior, posterior = in_model["fn"], in_guide["fn"]
    if is_table and not isinstance(prior, Dirichlet):
        raise NotConjugate(name, f"its prior is a {type(prior).__name__}, which is not conjugate. Use a Dirichlet.")
    shapes: list[object]
    if is_table:
        shapes = [tuple(side.concentration.shape) for side in (prior, posterior)]
    else:
        shapes = [len(prior.enumerate_support(expand=False)) if prior.has_enumerate_support else 0, run.sizes[name]]
    if shapes[0] != shapes[1]:
        raise ValueError(f"The site {name!r} has size {shapes[0]} in the model but {shapes[1]} in the guide.")


def _weight(site: Any, run: StandIns) -> Tensor | None:
    plate_scale = {"token": run.batch.weight, "document": run.batch.scale, "corpus": 1.0}[run.level(site)]
    scale, mask = site["scale"], site["mask"]
    if mask is None and (scale is plate_scale or (isinstance(scale, float) and scale == plate_scale)):
        return None
    weight = torch.as_tensor(scale / plate_scale, dtype=torch.float64, device=run.batch.ids.device)
    return weight if mask is None else weight * mask


def _table(in_model: Any, in_guide: Any, run: StandIns) -> Table:
    name, prior, concentration = in_model["name"], in_model["fn"].concentration, in_guide["fn"].concentration
    if prior.dim() > 2:
        raise NotConjugate(name, f"it has shape {tuple(prior.shape)}. Put all its rows in one plate.")
    least, most = unbroadcast(prior.detach()).aminmax()
    if not 0 < float(least) <= float(most) < torch.inf:
        raise ValueError(f"The prior of the site {name!r} must be positive and finite.")
    param = next((key for key, value in run.params.items() if _is_view(concentration, value)), None)
    rows = {key: value for key, value in run.params.items() if value.shape in ((), (1,), prior.shape[-1:])}
    prior_param = next((key for key, value in rows.items() if _is_view(prior, value.expand_as(prior))), None)
    local = run.level(in_model) == "document"
    return Table(name, torch.atleast_2d(prior), torch.atleast_2d(concentration), local, param, prior_param)


def _factor(site: Any, tables: dict[str, Table], run: StandIns) -> Factor:
    name, distribution, value = site["name"], site["fn"], site["value"]
    common = (name, run.level(site), value, _weight(site, run))
    if not (isinstance(distribution, Choice) and id(distribution.table) in run.watcher.tables):
        return Factor(*common, log_prob=distribution.log_prob(value))
    if type(distribution).log_prob is not Choice.log_prob:
        raise NotConjugate(name, f"{type(distribution).__name__} changes the probabilities of Choice.")
    table, row = tables[run.watcher.tables[id(distribution.table)]], distribution.row
    if common[1] != "token":
        row = row.expand(distribution.batch_shape)
        if table.local and common[1] == "corpus":
            raise NotConjugate(name, f"it reads {table.name!r}, so it belongs in the documents' plate.")
    return Factor(*common, table=table, row=row)


def _asks_for_optimum(phi: Any, tables: dict[str, Table], batch: Batch) -> bool:
    return (
        type(phi) is Responsibilities
        and _equal(phi.document, batch.document)
        and _equal(phi.word, batch.word)
        and any(table.local and _is_view(phi.gamma, table.concentration) for table in tables.values())
        and any(not table.local and _is_view(phi.lambda_, table.concentration) for table in tables.values())
    )


def _lda_shape(tables: dict[str, Table], factors: list[Factor], run: StandIns) -> tuple[Table, Table] | None:
    """The mixes and the topics, if each token draws z from its document's mix, its word from topic z, and no more."""
    batch, [(latent, n_topics)] = run.batch, run.sizes.items()
    match [factor for factor in factors if factor.level == "token" or factor.table]:
        case [Factor(table=Table(local=True) as mixes) as z, Factor(table=Table(local=False) as topics) as w] if (
            len(tables) == 2
            and (z.name, w.level, z.weight, w.weight) == (latent, "token", None, None)
            and _equal(z.row, batch.document)
            and w.row is z.value
            and _equal(w.value, batch.word)
            and topics.prior.shape == (n_topics, batch.n_words)
        ):
            return mixes, topics
    return None


def _is_tokenwise(model: Program, guide: Program, enumerated: Structure) -> bool:
    """Whether the model, run on single assignments, says what the enumeration says about them.

    A random assignment takes every value somewhere, so constant ones are needed too, to show up the likes of `z.max()`.
    """
    word, sizes, generator = enumerated.batch.word, enumerated.latents, torch.Generator().manual_seed(0)
    assignments = [
        {name: torch.randint(size, word.shape, generator=generator).to(word.device) for name, size in sizes.items()},
        {name: torch.zeros_like(word) for name in sizes},
        {name: torch.full_like(word, size - 1) for name, size in sizes.items()},
    ]
    return all(_agrees(model, guide, enumerated, assignment) for assignment in assignments)


def _agrees(model: Program, guide: Program, enumerated: Structure, assignment: dict[str, Tensor]) -> bool:
    batch, generator = enumerated.batch, torch.Generator().manual_seed(0)
    device, pairs = batch.word.device, torch.arange(len(batch.word))
    log_tables = {
        name: torch.rand(table.prior.shape, generator=generator).to(device) for name, table in enumerated.tables.items()
    }

    def parts(structure: Structure) -> tuple[list[Tensor], list[Tensor]]:
        per_token = [factor.score(log_tables) for factor in structure.at("token")]
        others = [factor.score(log_tables) for factor in structure.factors if factor.level != "token"]
        priors = [unbroadcast(table.prior) for table in structure.tables.values()]
        return [*per_token, *structure.log_guide.values()], others + priors

    try:
        per_token, others = parts(enumerated)
        chosen = (*reversed(assignment.values()), pairs.to(device))
        expected = [part.expand(enumerated.token_shape)[chosen] for part in per_token] + others
        per_token, others = parts(_read(model, guide, StandIns(batch, assignment)))
        found = [part.expand(pairs.shape) for part in per_token] + others
    except (RuntimeError, IndexError):
        return False
    return len(found) == len(expected) and all(
        a.shape == b.shape and torch.allclose(a, b) for a, b in zip(found, expected, strict=True)
    )


def _equal(first: Tensor | None, second: Tensor) -> bool:
    return first is second or (first is not None and first.dtype == second.dtype and torch.equal(first, second))


def _is_view(first: Tensor, second: Tensor) -> bool:
    """Whether two tensors are the same memory, read the same way."""
    if first.data_ptr() != second.data_ptr() or first.shape != second.shape:
        return False
    return all(a == b or size == 1 for a, b, size in zip(first.stride(), second.stride(), first.shape, strict=True))
