"""From LDA's pooled topics to the tables that emit a model's words, where its graph allows that."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.prior_mixes import prior_mixes
from ppl_lda.graph.sites import Factor, Table
from ppl_lda.kernels import Pairs
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.ppl import Batch
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.pooling.runs import default_starts, pooled_topics, topics_to_pool
from ppl_lda.updates.sample import sample_rows

# By site, as rows x values.
Counts = dict[str, Tensor]

# The alpha and the mean eta of the LDA that stands in for another model.
_PRIOR = 0.1
_MOST_TILT = 1e3
# A model is asked about so many documents, to see whether it tells its topics apart.
_PROBED_DOCUMENTS = 32
# LDA numbers its topics by chance, which a prior would resist if its rows differed by more than this factor.
_MILD_PREFERENCE = 3
# The pooled counts outweigh a random start's this many times, as far as an int32 allows.
_WEIGHT = 10
_MOST_COUNTS = 2**29


def pooled_counts(
    problem: Problem, params: Params, by_default: bool = True, salvage: Callable[[Counts], None] | None = None
) -> Counts | None:
    """Counts for a collapsed method to lean on in its first sweeps. None if it is to start at random.

    Args:
        by_default: whether to pool even if no number of starts was asked for.
        salvage: is given the first run's counts so far, on Ctrl-C.
    """
    n_topics = topics_to_pool(problem)
    starts = problem.starts or (default_starts(problem, n_topics) if by_default else 1)
    if starts == 1 or n_topics == 1 or not _emits_by_topic(problem, n_topics):
        return None
    rows = sample_rows(problem)
    with problem.reading(params, problem.batch(rows[:_PROBED_DOCUMENTS])) as probe:
        sizes = None if probe.lda else _expected_sizes(problem, probe)
        if sizes is None and not probe.lda:
            return None
    with problem.reading(params, problem.batch(rows)) as structure:
        stand_in = _StandIn(structure, sizes)
    try:
        return stand_in.counts(pooled_topics(problem, stand_in.pairs, stand_in.alpha, stand_in.eta, starts))
    except KeyboardInterrupt:
        runs, problem.short_runs = problem.short_runs, []
        if salvage and runs:
            salvage(stand_in.counts(torch.from_numpy(runs[0]).to(problem.device)))
        raise


class _StandIn:
    """The LDA that is run in a model's place, with the model's own priors if it has LDA's shape."""

    def __init__(self, structure: Structure, sizes: Tensor | None) -> None:
        self.structure = structure
        batch = structure.batch
        self.pairs = Pairs.from_counts(batch.pairs.as_matrix(), batch.word.device)
        if structure.lda:
            self.alpha, self.eta = map(_first_prior, structure.lda)
            return
        assert sizes is not None
        self.examples = _one_pair_per_word(batch)
        self.emitted = _prior_emissions(structure, self.examples)
        self.alpha = (_PRIOR * len(sizes) * sizes.double()).expand(self.pairs.n_documents, -1)
        self.eta = _tilted_eta(structure, self.examples, self.emitted)

    def counts(self, topics: Tensor) -> Counts:
        """Of the model's tables, from LDA's topics x words."""
        structure = self.structure
        weight = min(_WEIGHT * structure.batch.scale, _MOST_COUNTS / float(self.pairs.count.sum()))
        if structure.lda:
            return {structure.lda[1].name: weight * topics}
        return _hand_over(structure, self.examples, self.emitted, weight * topics)


def _first_prior(table: Table) -> Tensor:
    """The runs learn no prior, and a large one that is yet to be learned would make all their topics alike."""
    prior = table.prior.detach()
    return unbroadcast(prior).clamp(max=1).expand_as(prior) if table.prior_param else prior


def leaning(structure: Structure, counts: Counts) -> Structure:
    """With the counts added to their tables' priors."""
    tables = dict(structure.tables)
    for name, own in counts.items():
        prior = tables[name].prior.detach()
        tables[name] = replace(tables[name], prior=prior + own.to(prior))
    return replace(structure, tables=tables)


def _emits_by_topic(problem: Problem, n_topics: int) -> bool:
    """Whether shared tables emit the words, with one row for a topic in each field, and perhaps a few for no topic."""
    too_many = 2 * n_topics * max(len(problem.corpus.fields), 1)
    tables = [factor.table for factor in problem.outline.emissions if factor.index]
    are_plain = all(table and not table.local and len(table.prior) < too_many for table in tables)
    return are_plain and bool(tables)


def _expected_sizes(problem: Problem, structure: Structure) -> Tensor | None:
    """Each topic's share before any word is seen. None if the model tells topics apart by more than their sizes."""
    logs = _log_means(structure)
    if structure.fused:
        return _if_alike(prior_mixes(problem.model.model, structure).T)
    [choice] = (own for own in structure.factors if own.name == structure.graph.roles.topic)
    rows = logs[choice.table.name].exp() if choice.table else choice.probs
    if rows is not None and (rows.amax(0) > _MILD_PREFERENCE * rows.amin(0)).any():
        return None
    emissions = structure.emissions
    sizes = torch.ones((), device=problem.device)
    for level in sorted({"token", structure.outer}):
        factors = [own for own in structure.at(level) if structure.is_enumerated(own) and own not in emissions]
        scores = sum((own.score(logs).detach() for own in factors), torch.zeros((), device=problem.device))
        shares = _if_alike(_by_topic(structure, scores.expand(structure.shape(level))).logsumexp(1).softmax(0))
        if shares is None:
            return None
        sizes = sizes * shares
    return sizes / sizes.sum()


def _if_alike(shares: Tensor) -> Tensor | None:
    """The first column of topics x units, if all are the same."""
    return shares[:, 0] if shares.numel() and torch.allclose(shares, shares[:, :1], rtol=1e-4) else None


def _log_means(structure: Structure) -> Counts:
    return {name: (prior / prior.sum(1, keepdim=True)).log() for name, prior in structure.priors.items()}


def _by_topic(structure: Structure, cells: Tensor) -> Tensor:
    """From an axis for each discrete site, to topics x the other sites' joint values x units."""
    axis = list(reversed(structure.latents)).index(str(structure.graph.roles.topic))
    return cells.movedim(axis, 0).reshape(cells.shape[axis], -1, cells.shape[-1])


def _one_pair_per_word(batch: Batch) -> Tensor:
    positions = torch.arange(len(batch.word), device=batch.word.device)
    last = positions.new_full([batch.n_words], -1).scatter_reduce_(0, batch.word, positions, "amax")
    return last[last >= 0]


def _reads(structure: Structure, factor: Factor, examples: Tensor) -> list[Tensor]:
    """The row and the value that each of these pairs reads, and whether it does, arranged `_by_topic`."""
    is_on = torch.ones((), dtype=torch.bool, device=examples.device) if factor.weight is None else factor.weight != 0
    shape = structure.shape("token")
    return [_by_topic(structure, part.expand(shape)[..., examples]) for part in (*factor.indices, is_on)]


def _prior_emissions(structure: Structure, examples: Tensor) -> Tensor:
    """The weight of each pair's word and other sites given its topic, at the means of the shared tables' priors."""
    logs = _log_means(structure)
    total = torch.zeros((), dtype=torch.float64, device=examples.device)
    for factor in structure.at("token"):
        if factor.table and not factor.table.local:
            row, value, is_on = _reads(structure, factor, examples)
            total = total + logs[factor.table.name][row, value].double().where(is_on, 0)
    return total.exp()


def _tilted_eta(structure: Structure, examples: Tensor, emitted: Tensor) -> Tensor:
    """A word that the model expects more of one topic gets that topic in LDA too."""
    by_topic = emitted.sum(1)
    tilts = (by_topic / by_topic.amin(0)).nan_to_num(1).clamp(max=_MOST_TILT)
    eta = emitted.new_full((len(emitted), structure.batch.n_words), _PRIOR)
    if not torch.allclose(tilts, torch.ones_like(tilts)):
        eta[:, structure.batch.word[examples]] *= tilts
    return eta


def _hand_over(structure: Structure, examples: Tensor, emitted: Tensor, topics: Tensor) -> Counts:
    """A topic's tokens of a word are shared among the other sites' values as the priors expect."""
    shares = (emitted / emitted.sum(1, keepdim=True)).nan_to_num(0)
    tokens = topics[:, None, structure.batch.word[examples]] * shares
    counts: Counts = {}
    for factor in structure.emissions:
        if factor.table:
            row, value, is_on = _reads(structure, factor, examples)
            own = counts.setdefault(factor.table.name, tokens.new_zeros(factor.shape))
            own.index_put_((row, value), tokens * is_on, accumulate=True)
    return counts
