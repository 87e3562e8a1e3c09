"""The start of a model at points, from plain LDA's fit of the same documents.

Computed topics have no counts to collapse, and a hyperprior's mean may be so large that all topics stay alike.
"""

import numpy as np
import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.shapes import GroupedTopics
from ppl_lda.graph.sites import Factor, Table
from ppl_lda.kernels import Pairs
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.reference.dirichlet import expected_log
from ppl_lda.kernels.soft_counts import SoftCounts
from ppl_lda.ppl import Batch
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates import rest
from ppl_lda.updates.points.anchors import anchor_start
from ppl_lda.updates.points.coordinates import is_simplex
from ppl_lda.updates.points.evidence import Chunk, Evidence, View, shared_params, shared_reads
from ppl_lda.updates.points.expected import Expected
from ppl_lda.updates.points.m_step import maximise_rest
from ppl_lda.updates.points.pruning import can_switch_off, sweep_and_prune
from ppl_lda.updates.pooling.runs import pooled_topics
from ppl_lda.updates.tables import set_tables

# The stand-in's alpha and eta, and its E-step's iterations and tolerance.
_PRIOR = 0.1
_E_STEP = (100, 1e-3)
_JITTER = 0.1
_TILTS = (1e-3, 1e3)
_SWEEPS = 100
# Where the mixes are of another kind, more would blur the topics that are correlated.
_SWEEPS_FROM_ANCHORS = 20
# The curvature changes much on the way from the prior's mean, so it is taken anew this many times.
_M_STEPS = 3
# A table's cells are enumerated for so many joint values at once.
_VALUES_AT_ONCE = 2**22


def needs_stand_in(structure: Structure) -> bool:
    if structure.needs_gradient_steps or structure.graph.roles.topic is None or structure.outer_latents:
        return False
    if structure.lda:
        return any(_moves(structure, table) for table in structure.lda)
    if structure.at_points:
        return bool(structure.table_params)
    # Parameters start where the model says, unless that leaves all topics alike.
    topics = _computed_topics(structure)
    return topics is not None and topics.requires_grad and bool((topics == topics[0]).all())


def _computed_topics(structure: Structure) -> Tensor | None:
    """Topics x words, over all of any groups."""
    grouped = GroupedTopics.of(structure)
    if grouped is None or grouped.w.probs is None:
        return None
    return grouped.by_topic(grouped.w.probs).unflatten(1, (-1, structure.batch.n_words)).mean(1)


def start_from_lda(problem: Problem, params: Params, sample: Batch, is_apart: bool) -> None:
    """Give each token the topics that LDA would, and fit to those counts all that they bear on."""
    with problem.reading(params, sample) as structure:
        state = _fit_lda(problem, sample.pairs, *_priors(structure), is_apart)
    log_topics = problem.ranks.copy_from(0, expected_log(state.lambda_))

    evidence = Evidence()
    shared = shared_reads(problem, params) | {table.name for table in problem.outline.global_tables}

    def count(structure: Structure) -> None:
        counts = _counts(problem, structure, log_topics)
        for name in shared & counts.keys():
            evidence.add(name, counts.pop(name), 1)
        evidence.chunks.append(Chunk([View(Expected(counts))]))

    problem.visit(params, count, by_kernels=True)
    evidence.pool(problem)
    counted = evidence.shared.counts.keys() | evidence.chunks[0].views[0].counts.counts.keys()

    def is_known(term: rest.Term) -> bool:
        return term.name in counted or (isinstance(term, Factor) and term.level == "corpus")

    outline = problem.outline
    names = [name for name in shared_params(outline) if all(map(is_known, rest.terms_of(outline, [name])))]
    break_symmetry(problem, params)
    for name in names:
        problem.ranks.copy_from(0, params[name])
    for _ in range(_M_STEPS):
        maximise_rest(problem, params, evidence, names)
    set_tables(problem, params, evidence.shared.counts)


def break_symmetry(problem: Problem, params: Params) -> None:
    """At their priors' means all computed topics are alike, and a product of two sites has no gradient."""
    outline = problem.outline
    # Torch's own stream has been drawn on differently for a corpus on disk.
    random = problem.random("jitter")
    for name in outline.table_params:
        if name in outline.points and name not in outline.local_params and not is_simplex(outline.points[name]):
            noise = torch.as_tensor(random.standard_normal(params[name].shape))
            params[name] = params[name] + _JITTER * noise.to(params[name])


def _fit_lda(problem: Problem, pairs: Pairs, alpha: Tensor, eta: Tensor, is_apart: bool) -> SoftCounts:
    """Anchor words give these models the same topics on every seed, so short runs are pooled only on request."""
    random = problem.random("start")
    if can_switch_off(problem.outline):
        state = SoftCounts.random(pairs, alpha, eta, problem.dtype, random)
        sweep_and_prune(problem, state, _SWEEPS)
        return state
    informed = None if is_apart else _informed_start(problem, pairs, alpha, eta, random)
    state = informed or SoftCounts.random(pairs, alpha, eta, problem.dtype, random)
    for _ in range(_SWEEPS if informed is None or problem.outline.local_tables else _SWEEPS_FROM_ANCHORS):
        problem.kernels.cvb0_sweep(state)
    return state


def _informed_start(
    problem: Problem, pairs: Pairs, alpha: Tensor, eta: Tensor, random: np.random.Generator
) -> SoftCounts | None:
    starts = problem.starts or 1
    if starts == 1 or not alpha.all():
        return anchor_start(pairs, alpha, eta, problem.dtype, random)
    topics = pooled_topics(problem, pairs, alpha, eta, starts) + eta
    return SoftCounts.by_word(pairs, alpha, eta, (topics / topics.sum(0)).T.to(problem.dtype).contiguous())


def _moves(structure: Structure, table: Table) -> bool:
    return not structure.reaching([table.prior]).isdisjoint(structure.points)


def _priors(structure: Structure) -> tuple[Tensor, Tensor]:
    """Where the model has LDA's own tables, their priors keep their proportions.

    Computed topics that differ tilt eta.
    """
    batch = structure.batch
    n_topics = structure.latents[str(structure.graph.roles.topic)]
    shapes = (len(batch.ids), n_topics), (n_topics, batch.n_words)
    tables = [factor.table for factor in structure.fused] if structure.fused else [None, None]
    priors = []
    for table, shape in zip(tables, shapes, strict=True):
        if table is None:
            prior = torch.tensor(_PRIOR, dtype=torch.float64, device=batch.ids.device)
        else:
            prior = unbroadcast(table.prior.detach())
            prior = prior * (_PRIOR / prior.mean()) if _moves(structure, table) else prior
        priors.append(prior.expand(shape))
    topics = _computed_topics(structure)
    if topics is not None and not torch.allclose(topics, topics[:1]):
        priors[1] = _PRIOR * (topics / topics.median(0).values).detach().double().nan_to_num(1).clamp(*_TILTS)
    return priors[0], priors[1]


def _counts(problem: Problem, structure: Structure, log_topics: Tensor) -> dict[str, Tensor]:
    """Of each table that the tokens read, unless it is a document's own and is computed."""
    pairs = structure.batch.pairs
    alpha = _priors(structure)[0].clamp(min=1e-30).to(log_topics.dtype)
    gamma, _ = problem.kernels.e_step(pairs, log_topics, alpha, torch.ones_like(alpha), *_E_STEP)
    if grouped := GroupedTopics.of(structure):
        repeated = log_topics.repeat(1, grouped.pairs.n_words // pairs.n_words)
        _, n_kw = problem.kernels.e_step(grouped.pairs, repeated, alpha, gamma, 0, 0)
        counts = {_key(grouped.w): grouped.as_rows(n_kw)}
        return counts | {_key(grouped.z): (gamma - alpha).clamp(min=0)} if grouped.z.table else counts
    counts = {}
    for factor in structure.at("token"):
        if factor.index and structure.reaching(factor.inputs).isdisjoint(structure.local_params):
            own = _enumerated_counts(structure, factor, expected_log(gamma), log_topics)
            counts[_key(factor)] = own + counts.get(_key(factor), 0)
    return counts


def _key(factor: Factor) -> str:
    return factor.table.name if factor.table else factor.name


def _enumerated_counts(structure: Structure, factor: Factor, log_mixes: Tensor, log_topics: Tensor) -> Tensor:
    """Any other discrete site takes its values evenly."""
    batch = structure.batch
    shape = structure.shape("token")
    topic_axes = [
        size if name == structure.graph.roles.topic else 1 for name, size in reversed(structure.latents.items())
    ]
    row, value = (index.expand(shape) for index in factor.indices)
    weight = torch.as_tensor(1.0 if factor.weight is None else factor.weight).detach().expand(shape)
    n_joint_values = row[..., 0].numel()
    counts = log_topics.new_zeros(factor.shape)
    for pairs in torch.arange(shape[-1], device=row.device).split(_VALUES_AT_ONCE // n_joint_values + 1):
        phi = (log_mixes[batch.document[pairs]].T + log_topics[:, batch.word[pairs]]).softmax(0)
        tokens = (phi * batch.count[pairs] * (len(phi) / n_joint_values)).view(*topic_axes, -1)
        tokens = tokens * weight[..., pairs].to(tokens)
        counts.index_put_((row[..., pairs], value[..., pairs]), tokens.to(counts.dtype), accumulate=True)
    return counts
