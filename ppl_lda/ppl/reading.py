"""Reading a model's structure from its trace. What cannot be fitted rightly is refused by name."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ppl_lda.kernels import Pairs
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.ppl.batch import Batch
from ppl_lda.ppl.choice import Choice
from ppl_lda.ppl.masked import MaskedDirichlet, is_dirichlet
from ppl_lda.ppl.responsibilities import Optimal, Responsibilities
from ppl_lda.ppl.sites import Factor, Sampled, Table
from ppl_lda.ppl.spot_check import agrees_on_single_assignments
from ppl_lda.ppl.structure import Structure
from ppl_lda.ppl.tracing import NeedsDraws, NotConjugate, Plan, Program, StandIns

_NOT_TOKENWISE = (
    "the model mixes its values across tokens or documents. "
    "A site may use only the value of its own token, or of its own document, as z[batch.document]."
)


def read_structure(model: Program, guide: Program, batch: Batch, shared_noise: bool = False) -> Structure:
    plan = Plan(shared_noise=shared_noise)
    while True:
        run = StandIns(batch, plan)
        try:
            structure = _read(model, guide, run)
            break
        except NeedsDraws as found:
            plan = replace(plan, demoted=plan.demoted | {found.site: found.args[1]})
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, IndexError) as error:
            for name in run.watcher.touched:
                raise NotConjugate(name, f"the model fails with all its values at once: {error}") from error
            for name in plan.demoted:
                raise NotConjugate(name, f"it is not conjugate, and the model fails on a draw: {error}") from error
            raise

    def assigned(assignment: dict[str, Tensor]) -> Structure:
        return _read(model, guide, StandIns(batch, replace(plan, assignment=assignment, draws=run.draws)))

    if (doubtful := run.watcher.touched or structure.document_latents) and not agrees_on_single_assignments(
        structure, assigned
    ):
        raise NotConjugate(doubtful[0], _NOT_TOKENWISE)
    return structure


def _reread(model: Program, guide: Program, run: StandIns, pairs: Pairs | None = None) -> Structure:
    batch, plan = run.batch, run.plan
    if pairs is not None:
        batch, plan = replace(batch, pairs=pairs), replace(plan, draws=run.draws)
    with torch.enable_grad():
        return _read(model, guide, StandIns(batch, plan))


def _read(model: Program, guide: Program, run: StandIns) -> Structure:
    with run.watcher:
        model_sites, guide_sites = run.trace(model, guide)
    for name, site in guide_sites.items():
        _check_pair(name, model_sites.get(name), site, run)
    tables = {name: _table(model_sites[name], guide_sites[name], run) for name in run.watcher.tables.values()}
    sampled = {name: _sampled(model_sites[name], guide_sites[name], run) for name in run.draws}
    latents = {name: guide_sites[name] for name in run.sizes}
    optimal = _are_optimal(latents, run)
    with run.watcher:
        factors = [_factor(site, tables, run) for name, site in model_sites.items() if name not in tables]
        factors += [_entropy(guide_sites[name], run) for name in sampled]
        log_guide = {} if optimal else {name: site["fn"].log_prob(site["value"]) for name, site in latents.items()}
    per_document = [name for name, site in latents.items() if run.level(site) == "document"]
    is_plain = optimal and len(latents) == 1 and not (per_document or run.watcher.touched)
    fused = _lda_shape(factors, run) if is_plain else None
    again = partial(_reread, model, guide, run)
    params = run.params, run.local_params
    return Structure(run.batch, tables, sampled, factors, run.sizes, per_document, log_guide, *params, fused, again)


def _check_pair(name: str, in_model: Any, in_guide: Any, run: StandIns) -> None:
    if in_model is None or in_model["is_observed"] or in_guide["is_observed"]:
        raise NotConjugate(name, "it is in the guide, so the model must draw it, and neither may observe it.")
    if run.level(in_model) != run.level(in_guide):
        raise NotConjugate(name, "the model and the guide put it in different plates.")
    if in_guide["value"]._version != run.versions[name]:
        raise NotConjugate(name, "its value is edited in place. Compute a new tensor from it instead.")
    is_table = name not in run.sizes and name not in run.draws
    weighted = [_weight(site, run) is not None for site in (in_model, in_guide)]
    if name not in run.draws and (weighted[1] or (is_table and weighted[0])):
        raise NotConjugate(
            name, "it is scaled or masked beyond its plate, which a table or a discrete guide may not be."
        )
    prior, posterior = in_model["fn"], in_guide["fn"]
    shapes: list[object]
    if name in run.sizes:
        shapes = [len(prior.enumerate_support(expand=False)) if prior.has_enumerate_support else 0, run.sizes[name]]
    else:
        shapes = [tuple(prior.shape()), tuple(posterior.shape())]
    if shapes[0] != shapes[1]:
        raise ValueError(f"The site {name!r} has size {shapes[0]} in the model but {shapes[1]} in the guide.")
    masks = [getattr(side, "allowed", None) for side in (prior, posterior)]
    if (masks[1] is not None or (masks[0] is not None and not is_table)) and not _equal(*masks):
        raise NotConjugate(name, "the model and the guide allow different values. Give both the same mask.")


def _weight(site: Any, run: StandIns) -> Tensor | None:
    plate_scale = {"token": run.batch.weight, "document": run.batch.scale, "corpus": 1.0}[run.level(site)]
    scale, mask = site["scale"], site["mask"]
    if mask is None and (scale is plate_scale or (isinstance(scale, float) and scale == plate_scale)):
        return None
    relative = 1.0 if scale is plate_scale else scale / plate_scale
    weight = torch.as_tensor(relative, dtype=torch.float64, device=run.batch.ids.device)
    return weight if mask is None else weight * mask


def _table(in_model: Any, in_guide: Any, run: StandIns) -> Table:
    name, distribution = in_model["name"], in_model["fn"]
    if not is_dirichlet(distribution):
        raise NeedsDraws(name, f"its prior is a {type(distribution).__name__}")
    prior, concentration = distribution.concentration, _unmasked(in_guide["fn"])
    if prior.dim() > 2:
        raise NotConjugate(name, f"it has shape {tuple(prior.shape)}. Put all its rows in one plate.")
    least, most = unbroadcast(_unmasked(distribution).detach()).aminmax()
    if not 0 < float(least) <= float(most) < torch.inf:
        raise ValueError(
            f"The prior of the site {name!r} must be positive and finite. To forbid a value, use MaskedDirichlet."
        )
    param = next((key for key, value in run.params.items() if _is_view(concentration, value)), None)
    if param is None and concentration.requires_grad and run.in_fit:
        raise NeedsDraws(name, "its guide's concentration is computed, and is no parameter of its own")
    rows = {key: value for key, value in run.params.items() if value.shape in ((), (1,), prior.shape[-1:])}
    prior_param = next((key for key, value in rows.items() if _is_view(prior, value.expand_as(prior))), None)
    local = run.level(in_model) == "document"
    support = torch.atleast_2d(distribution.allowed) if isinstance(distribution, MaskedDirichlet) else None
    as_rows = torch.atleast_2d(prior), torch.atleast_2d(concentration)
    return Table(name, *as_rows, local, param, prior_param, support, prior.shape)


def _unmasked(dirichlet: Any) -> Tensor:
    return dirichlet.unmasked if isinstance(dirichlet, MaskedDirichlet) else dirichlet.concentration


def _sampled(in_model: Any, in_guide: Any, run: StandIns) -> Sampled:
    name, guide = in_model["name"], in_guide["fn"]
    reason = run.plan.demoted.get(name, f"its guide is a {type(getattr(guide, 'base_dist', guide)).__name__}")
    return Sampled(name, reason, run.level(in_model) == "document", in_model["fn"], guide)


def _factor(site: Any, tables: dict[str, Table], run: StandIns) -> Factor:
    name, distribution, value, level = site["name"], site["fn"], site["value"], run.level(site)
    common = (name, level, value, _weight(site, run))
    if name in run.draws:
        return Factor(*common, log_prob=run.draws[name].log_prior(distribution))
    if type(distribution).log_prob is not Choice.log_prob:
        return Factor(*common, log_prob=distribution.log_prob(value))
    row = distribution.row if level == "token" else distribution.row.expand(distribution.batch_shape)
    if distribution.row is run.batch.document:
        _check_rows(name, distribution.table.shape[:-1].numel(), run.batch)
    if id(distribution.table) not in run.watcher.tables:
        probs = torch.atleast_2d(distribution.table)
        if not (probs.detach().sum(-1) - 1).abs().max() < 1e-3 or probs.detach().min() < 0:
            raise ValueError(f"The site {name!r} reads a table whose rows are not probabilities that sum to one.")
        return Factor(*common, row, probs=probs)
    table = tables[run.watcher.tables[id(distribution.table)]]
    if table.local and level == "corpus":
        raise NotConjugate(name, f"it reads {table.name!r}, so it belongs in the documents' plate.")
    own = run.batch.document if level == "token" else torch.arange(len(run.batch.ids), device=row.device)
    if table.local and row is not own and (row != own).any():
        raise NotConjugate(name, f"it reads another document's row of {table.name!r}.")
    return Factor(*common, row, table)


def _check_rows(name: str, n_rows: int, batch: Batch) -> None:
    """A position in the batch is a row of the corpus only while the batch is the corpus's beginning."""
    if n_rows == batch.corpus_size and batch.ids[-1] >= len(batch.ids):
        raise NotConjugate(
            name,
            "its table has a row for each document of the corpus, but batch.document is a position in the batch. "
            "Write Choice(table[batch.ids], batch.document), or draw the table in batch.documents().",
        )


def _entropy(site: Any, run: StandIns) -> Factor:
    log_prob = -run.draws[site["name"]].log_guide(site["fn"])
    return Factor(site["name"], run.level(site), site["value"], _weight(site, run), log_prob=log_prob, in_guide=True)


def _are_optimal(latents: dict[str, Any], run: StandIns) -> bool:
    def is_own_phi(phi: Any) -> bool:
        return (
            type(phi) is Responsibilities
            and _equal(phi.document, run.batch.document)
            and _equal(phi.word, run.batch.word)
            and all(any(_is_view(x, param) for param in run.params.values()) for x in (phi.gamma, phi.lambda_))
        )

    others = [name for name, site in latents.items() if not (type(site["fn"]) is Optimal or is_own_phi(site["fn"]))]
    if others and any(type(site["fn"]) is Optimal for site in latents.values()):
        raise NotConjugate(others[0], "other discrete sites are Optimal, and are fitted jointly, so it must be too.")
    return not others


def _lda_shape(factors: list[Factor], run: StandIns) -> tuple[Factor, Factor] | None:
    batch, [(latent, n_topics)] = run.batch, run.sizes.items()
    match [factor for factor in factors if factor.level == "token" or factor.table]:
        case [z, w] if (
            (z.name, w.level, z.weight, w.weight) == (latent, "token", None, None)
            and (z.shape, w.shape) == ((len(batch.ids), n_topics), (n_topics, batch.n_words))
            and _equal(z.row, batch.document)
            and w.row is z.value
            and _equal(w.value, batch.word)
            and len(run.watcher.tables) == bool(z.table) + bool(w.table)
            and (z.table is None or z.table.local)
            and (w.table is None or not (w.table.local or w.table.support is not None))
        ):
            return z, w
    return None


def _equal(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None:
        return False
    return first is second or (first.dtype == second.dtype and torch.equal(first, second))


def _is_view(first: Tensor, second: Tensor) -> bool:
    """Whether two tensors are the same memory, read the same way."""
    if first.data_ptr() != second.data_ptr() or first.shape != second.shape:
        return False
    return all(a == b or size == 1 for a, b, size in zip(first.stride(), second.stride(), first.shape, strict=True))
