"""Reading a trace's sites into a graph. What cannot be fitted rightly is refused by name."""

from typing import Any

import torch
from pyro.distributions import Categorical, constraints
from torch import Tensor

from ppl_lda.graph.errors import NeedsDraws, NotConjugate
from ppl_lda.graph.graph import DrawNode, FactorNode, Graph, LatentNode, Nodes, ParamNode, Roles, TableNode
from ppl_lda.graph.lookups import Lookup
from ppl_lda.graph.points import guide_tensors, log_jacobian
from ppl_lda.graph.program import Constant
from ppl_lda.graph.tracing import Site, Trace
from ppl_lda.ppl.batch import TOKENS
from ppl_lda.ppl.choice import Choice
from ppl_lda.ppl.masked import MaskedDirichlet, base_of, is_dirichlet
from ppl_lda.ppl.responsibilities import Optimal, Responsibilities

_CATEGORICALS = (Categorical.log_prob, torch.distributions.Categorical.log_prob)


def read_graph(trace: Trace) -> Graph:
    """Run the trace. The graph has its batch's sizes, and `trace.recorder.values` has the results of its steps."""
    recorder = trace.recorder
    with recorder.recording():
        model, guide = trace.run()
        with recorder.paused():
            for name, site in guide.items():
                _check_pair(name, model.get(name), site, trace)
            is_optimal = trace.guide is None or _are_optimal([guide[name] for name in trace.supports], trace)
            tables = [_table(model[name], guide[name], trace) for name in trace.tables]
        latents = [_latent(guide[name], is_optimal, trace) for name in trace.supports]
        draws = [_draw(model[name], guide[name], trace) for name in trace.draws]
        factors = [_factor(site, trace) for name, site in model.items() if name not in trace.tables]
        from_guide = [_guide_term(guide[name], trace) for name in trace.draws if trace.guide]
        factors += [factor for factor in from_guide if factor.log_prob is not None]
        with recorder.paused():
            _check_levels(latents, factors)
            factors = _with_responses(factors, tables, draws, trace)
            params = [_param(site) for site in trace.params.values()]
            groups: list[list] = [params, tables, latents, draws, factors]
            nodes = recorder.describe(Nodes._make(tuple(group) for group in groups))
            roles = _roles(factors, trace)
            program = recorder.program(nodes)
            return Graph(nodes, roles, program, recorder.branch)


def _check_levels(latents: list[LatentNode], factors: list[FactorNode]) -> None:
    """The engines have one outer unit, which is the document or the segment."""
    by_segment = [latent.name for latent in latents if latent.level == "segment"]
    by_document = [latent.name for latent in latents if latent.level == "document"]
    if by_segment and by_document:
        reason = f"it is per document, and {by_segment[0]!r} is per segment. Discrete sites may be one or the other."
        raise NotConjugate(by_document[0], reason)
    observed = [factor.name for factor in factors if factor.level == "segment"]
    if observed and not by_segment:
        raise NotConjugate(observed[0], "it is in batch.segments(), which needs a discrete site to be drawn there too.")


def _with_responses(
    factors: list[FactorNode], tables: list[TableNode], draws: list[DrawNode], trace: Trace
) -> list[FactorNode]:
    """Mark the factors that read the documents' shares. Nothing but a document's observed density may."""
    recorder = trace.recorder
    if not recorder.shares:
        return factors
    if len(recorder.shares) > 1:
        first, second, *_ = recorder.shares
        raise NotConjugate(second.site, f"the model reads both {first} and {second}, and may read only one.")
    others = [(table.name, table.prior) for table in tables] + [(draw.name, draw.prior) for draw in draws]
    for factor in factors:
        is_own = factor.level == "document" and factor.name not in trace.values
        others.append((factor.name, (factor.weight, factor.indices, factor.probs, None if is_own else factor.log_prob)))
    for name, terms in others:
        if shares := recorder.shares_in(terms):
            reason = f"it depends on {shares}, which only an observed density in batch.documents() may do."
            raise NotConjugate(name, reason)
    return [factor._replace(shares=recorder.shares_in(factor.log_prob)) for factor in factors]


def _check_pair(name: str, in_model: Site, in_guide: Site, trace: Trace) -> None:
    if in_model is None or in_model["is_observed"] or in_guide["is_observed"]:
        raise NotConjugate(name, "it is in the guide, so the model must draw it, and neither may observe it.")
    if trace.level(in_model) != trace.level(in_guide):
        raise NotConjugate(name, "the model and the guide put it in different plates.")
    if in_guide["value"]._version != trace.versions[name]:
        raise NotConjugate(name, "its value is edited in place. Compute a new tensor from it instead.")
    is_table = name in trace.tables
    must_be_plain = [in_model, in_guide] if is_table else [in_guide] if trace.guide and name in trace.supports else []
    if any(_weight(site, trace) is not None for site in must_be_plain):
        reason = "it is scaled or masked beyond its plate, which a table or a discrete guide may not be."
        raise NotConjugate(name, reason)
    prior = in_model["fn"]
    posterior = in_guide["fn"]
    sizes: list[object] = [tuple(prior.shape()), tuple(posterior.shape())]
    if name in trace.supports:
        n_values = len(prior.enumerate_support(expand=False)) if prior.has_enumerate_support else 0
        sizes = [n_values, len(trace.supports[name])]
    if sizes[0] != sizes[1]:
        raise ValueError(f"The site {name!r} has size {sizes[0]} in the model but {sizes[1]} in the guide.")
    masks = [getattr(base_of(side), "allowed", None) for side in (prior, posterior)]
    if (masks[1] is not None or (masks[0] is not None and not is_table)) and not are_identical(*masks):
        raise NotConjugate(name, "the model and the guide allow different values. Give both the same mask.")


def _weight(site: Site, trace: Trace) -> Tensor | None:
    """The site's scale and mask, beyond what its plate means."""
    level = trace.level(site)
    scale = site["scale"]
    plate_scale: Any = 1.0
    if level in ("document", "segment"):
        plate_scale = trace.batch.corpus_size / len(trace.batch.ids)
    elif level == "token" and trace.plates(site)[0].name == TOKENS:
        plate_scale = trace.batch.weight
    elif level == "token":
        _check_own_scale(site, trace)
        plate_scale = scale
    is_unscaled = scale is plate_scale or (not isinstance(scale, Tensor) and scale == plate_scale)
    if is_unscaled and site["mask"] is None:
        return None
    relative = 1.0 if is_unscaled else scale / plate_scale
    weight = torch.as_tensor(relative, dtype=torch.float64, device=trace.batch.ids.device)
    return weight if site["mask"] is None else weight * site["mask"]


def _check_own_scale(site: Site, trace: Trace) -> None:
    """A plate of the user's own over the pairs may leave the scale out, or spell out the one that it stands for."""
    batch = trace.batch
    [frame] = (frame for frame in site["cond_indep_stack"] if frame.vectorized)
    to_corpus = batch.corpus_size / len(batch.ids)
    with trace.recorder.paused():
        scale = torch.as_tensor(site["scale"], dtype=torch.float64, device=batch.ids.device)
        numbers = scale.new_tensor([1, to_corpus, (frame.full_size or frame.size) / frame.size])
        if not any(torch.allclose(scale, meant) for meant in (*numbers, batch.count.double(), batch.weight)):
            reason = f"it is scaled in the plate {frame.name!r}. To weigh tokens, use batch.tokens() as their plate."
            raise NotConjugate(site["name"], reason)


def _param(site: Site) -> ParamNode:
    served = site["infer"] or {}
    weight = Constant(site["value"]) if isinstance(site["value"], torch.nn.Parameter) else None
    is_local = bool(served.get("local"))
    constraint = site["kwargs"].get("constraint", constraints.real)
    return ParamNode(site["name"], is_local, constraint, site["value"].dim() - 1 if is_local else None, weight)


def _table(in_model: Site, in_guide: Site, trace: Trace) -> TableNode:
    name = in_model["name"]
    distribution = base_of(in_model["fn"])
    if not is_dirichlet(distribution):
        raise NeedsDraws(name, f"its prior is a {type(distribution).__name__}")
    prior = _unmasked(distribution)
    concentration = _unmasked(base_of(in_guide["fn"]))
    plates = trace.plates(in_model)
    batch_rank = len(in_model["fn"].batch_shape)
    axis = next((batch_rank + plate.dim for plate in plates if plate.level == "document"), None)
    params = {key: site["value"] for key, site in trace.params.items()}
    param = next((key for key, value in params.items() if _is_view(concentration.movedim(axis or 0, 0), value)), None)
    is_in_fit = any((site["infer"] or {}).get("served") for site in trace.params.values())
    if param is None and concentration.requires_grad and is_in_fit and trace.guide:
        raise NeedsDraws(name, "its guide's concentration is computed, and is no parameter of its own")
    rows = {key: value for key, value in params.items() if value.shape in ((), (1,), prior.shape[-1:])}
    prior_param = next((key for key, value in rows.items() if _is_view(prior, value.expand_as(prior))), None)
    support = distribution.allowed if isinstance(distribution, MaskedDirichlet) else None
    return TableNode(
        name,
        tuple(prior.shape),
        len(in_model["fn"].event_shape),
        plates,
        axis,
        prior,
        concentration,
        support,
        param,
        prior_param if support is None else None,
    )


def _unmasked(dirichlet: Any) -> Tensor:
    return dirichlet.unmasked if isinstance(dirichlet, MaskedDirichlet) else dirichlet.concentration


def _latent(in_guide: Site, is_optimal: bool, trace: Trace) -> LatentNode:
    support = trace.supports[in_guide["name"]]
    log_guide = None if is_optimal else in_guide["fn"].log_prob(in_guide["value"])
    plates = trace.plates(in_guide)
    return LatentNode(in_guide["name"], len(support), trace.level(in_guide), plates, Constant(support), log_guide)


def _draw(in_model: Site, in_guide: Site, trace: Trace) -> DrawNode:
    name = in_model["name"]
    reason = trace.plan.demoted.get(name, f"its prior is a {type(base_of(in_model['fn'])).__name__}")
    if is_dirichlet(base_of(in_model["fn"])) and name not in trace.plan.demoted:
        reason = f"its guide is a {type(base_of(in_guide['fn'])).__name__}"
    is_local = trace.level(in_model) == "document"
    with trace.recorder.paused():
        params = _guide_params(in_guide["fn"], is_local, trace)
    return DrawNode(
        name,
        reason,
        is_local,
        trace.plates(in_model),
        in_model["fn"],
        in_guide["fn"],
        *trace.draws[name],
        params,
        bool(in_guide["infer"].get("is_derived")),
        trace.plan.at_points,
    )


def _guide_params(guide: Any, is_local: bool, trace: Trace) -> tuple[str, ...] | None:
    tensors = guide_tensors(guide)
    if tensors is None:
        return None
    if not is_local and not any(tensor.requires_grad for tensor in tensors):
        return ()
    params = {name: site["value"] for name, site in trace.params.items() if _param(site).local == is_local}
    found = [name for tensor in tensors for name, value in params.items() if _is_view(tensor, value)]
    return tuple(found) if len(set(found)) == len(tensors) else None


def _factor(site: Site, trace: Trace) -> FactorNode:
    name = site["name"]
    distribution = site["fn"]
    common = (name, trace.level(site), site["value"], _weight(site, trace))
    if name in trace.draws:
        return FactorNode(*common, log_prob=trace.draws[name].log_prior(distribution))
    lookup = _lookup(site, trace)
    if lookup is None:
        return FactorNode(*common, log_prob=distribution.log_prob(site["value"]))
    index = lookup.indices
    if trace.level(site) != "token":  # a read of one row, in a plate, is made once for each of the plate's entries
        device = trace.batch.ids.device
        index = tuple(torch.as_tensor(part, device=device).expand(distribution.batch_shape) for part in index or (0,))
    table = trace.recorder.lookups.site_of(lookup.table)
    if table is None:
        return FactorNode(*common, index, probs=lookup.table)
    return FactorNode(*common, index, table)


def _lookup(site: Site, trace: Trace) -> Lookup | None:
    """The table of probabilities that a categorical site reads, and the index of its row."""
    distribution = site["fn"]
    lookups = trace.recorder.lookups
    if type(distribution).log_prob is Choice.log_prob:
        found = lookups.of(distribution.table)
        if found and (found.indices or found.is_logged) and (table := lookups.site_of(distribution.table)):
            raise NeedsDraws(table, "Choice is given a part of its value, and not the whole")
        return Lookup(distribution.table, distribution.index)
    lookup = lookups.of(distribution._param) if type(distribution).log_prob in _CATEGORICALS else None
    if lookup is None:
        return None
    has_logits = distribution._param is vars(distribution).get("logits")
    if lookups.site_of(lookup.table):
        if has_logits != lookup.is_logged:
            return None
        if lookup.indices or lookup.table.dim() == 1:
            return lookup
        return Lookup(lookup.table, _every_row(lookup.table))
    if any(kind == "latent" for kind, _ in trace.recorder.inputs_of(lookup.table)):
        return None
    if has_logits != lookup.is_logged:
        return Lookup(lookup.table.softmax(-1), lookup.indices) if has_logits else None
    return Lookup(_normalised(lookup.table, trace), lookup.indices)


def _every_row(table: Tensor) -> tuple[Tensor, ...]:
    """The index that a table has when it is broadcast against its plates."""
    axes = range(table.dim() - 1)
    return tuple(torch.arange(table.shape[at], device=table.device).view(-1, *[1] * (axes[-1] - at)) for at in axes)


def _normalised(table: Tensor, trace: Trace) -> Tensor:
    """A Categorical divides each row by its sum. One that is known to be one is left alone, as Choice would."""
    recorder = trace.recorder
    with recorder.paused():
        ref = recorder.ref_of(table)
        is_softmax = ref is not None and getattr(recorder.steps[ref].function, "__name__", "") == "softmax"
        is_known = is_softmax or not recorder.inputs_of(table)
        if is_known and (table.detach().sum(-1) - 1).abs().max() < 1e-6:
            return table
    return table / table.sum(-1, keepdim=True)


def _guide_term(site: Site, trace: Trace) -> FactorNode:
    """Minus the guide's log density at a draw, or the log Jacobian of its coordinates at a point."""
    draw = trace.draws[site["name"]]
    log_prob = log_jacobian(site["fn"], draw) if trace.plan.at_points else -draw.log_guide(site["fn"])
    weight = _weight(site, trace)
    return FactorNode(site["name"], trace.level(site), site["value"], weight, log_prob=log_prob, in_guide=True)


def _are_optimal(sites: list[Site], trace: Trace) -> bool:
    def is_own_phi(phi: Any) -> bool:
        params = [site["value"] for site in trace.params.values()]
        return (
            type(phi) is Responsibilities
            and are_identical(phi.document, trace.batch.document)
            and are_identical(phi.word, trace.batch.word)
            and all(any(_is_view(x, param) for param in params) for x in (phi.gamma, phi.lambda_))
        )

    others = [site["name"] for site in sites if not (type(site["fn"]) is Optimal or is_own_phi(site["fn"]))]
    if others and any(type(site["fn"]) is Optimal for site in sites):
        raise NotConjugate(others[0], "other discrete sites are Optimal, and are fitted jointly, so it must be too.")
    return not others


def _roles(factors: list[FactorNode], trace: Trace) -> Roles:
    """Of the reads that emit the word, the topics' is the one whose row depends on the widest discrete site."""

    def latents_in(term: Any) -> list[str]:
        return [name for name in trace.supports if ("latent", name) in trace.recorder.inputs_of(term)]

    words = [factor for factor in factors if factor.value is trace.batch.word and factor.indices]
    choices = [(factor, name) for factor in words for name in latents_in(factor.indices)]
    if not choices:
        return Roles()
    # A site drawn from a document's own table is a topic, and so, failing that, is the last and widest.
    drawn_from = {factor.name: factor for factor in factors}

    def rank(choice: tuple[FactorNode, str]) -> tuple:
        source = drawn_from[choice[1]]
        by_document = any(part is trace.batch.document for part in source.indices or ())
        return by_document, len(trace.supports[choice[1]]), list(drawn_from).index(choice[1])

    emission, topic = max(choices, key=rank)
    axes = [axis for axis, part in enumerate(emission.indices or ()) if latents_in(part) == [topic]]
    source = drawn_from[topic]
    mixes = next((name for name, draw in trace.draws.items() if draw.value is source.probs), source.table)
    drawn = next((name for name, draw in trace.draws.items() if draw.value is emission.probs), None)
    return Roles(emission.table or drawn, topic, axes[0] if len(axes) == 1 else None, mixes, emission.name)


def are_identical(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None:
        return False
    return first is second or (first.dtype == second.dtype and torch.equal(first, second))


def _is_view(first: Tensor, second: Tensor) -> bool:
    """Whether two tensors are the same memory, read the same way."""
    if first.data_ptr() != second.data_ptr() or first.shape != second.shape:
        return False
    return all(a == b or size == 1 for a, b, size in zip(first.stride(), second.stride(), first.shape, strict=True))
