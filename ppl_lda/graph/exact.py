"""The exact route: expectations over any conjugate structure, by enumerating the discrete sites.

A `Choice` reads E[log x] in place of log x. The gradient of the expected log joint with respect to E[log x] is then
that table's expected counts, so no update is derived by hand.

Below, c is the joint value of the discrete sites of an outer unit, a document or a segment, and z that of a token's.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ppl_lda.graph.sites import Factor, LogTables
from ppl_lda.graph.structure import Structure
from ppl_lda.kernels.reference.dirichlet import expected_log, expected_log_density

# Stands for log 0, which would give NaN where a value of c rules out every z.
_IMPOSSIBLE = -1e20


class Beliefs(NamedTuple):
    """The guide over the discrete sites: log q(c) as c x 1 x units, and log q(z | c) as c x z x pairs."""

    log_c: Tensor
    log_z: Tensor

    def joint(self, structure: Structure) -> Tensor:
        """q(c, z) of each pair."""
        return (self.log_z + self.log_c[..., structure.blocks.of_pair] if len(self.log_c) > 1 else self.log_z).exp()


def scores(structure: Structure, level: str, log_tables: LogTables, factors: list[Factor] | None = None) -> Tensor:
    """The sum of a level's factors, as c x z x pairs or c x 1 x units."""
    parts = [factor.score(log_tables) for factor in (structure.at(level) if factors is None else factors)]
    return _total(structure, level, parts).clamp(min=_IMPOSSIBLE)


def beliefs(structure: Structure, log_tables: LogTables, token_scores: Tensor | None = None) -> Beliefs:
    if structure.log_guide:
        by_level = {
            level: [structure.log_guide[name] for name in structure.sizes(level)] for level in _levels(structure)
        }
        return Beliefs(*(_total(structure, level, parts) for level, parts in by_level.items()))
    token_scores = scores(structure, "token", log_tables) if token_scores is None else token_scores
    if not structure.outer_latents:
        return Beliefs(token_scores.new_zeros(1, 1, len(structure.batch.ids)), token_scores.log_softmax(1))
    return Beliefs(_by_unit(structure, log_tables, token_scores).log_softmax(0), token_scores.log_softmax(1))


def data_term(structure: Structure, log_tables: LogTables) -> Tensor:
    """The ELBO's terms for the batch's documents and tokens, other than those of the local tables."""
    if structure.log_guide:
        return torch.stack(list(_factor_terms(structure, log_tables).values())).sum()
    # With the guide at its optimum, the terms add up to the log of its normaliser.
    evidence = _by_unit(structure, log_tables, scores(structure, "token", log_tables)).logsumexp(0)[0]
    if structure.outer == "segment":
        evidence = sum_units(structure, evidence) + scores(structure, "document", log_tables)[0, 0]
    impossible = structure.batch.ids[evidence < _IMPOSSIBLE / 2]
    if len(impossible):
        row = int(impossible[0])
        raise ValueError(f"The model's masks and constant tables give document {row} a probability of zero.")
    return evidence.sum()


def expected_counts(structure: Structure, log_tables: LogTables, names: list[str]) -> dict[str, Tensor]:
    """How often the corpus that the batch stands for is expected to read each cell of the named tables.

    A local table gets its own documents' counts, unscaled.
    """
    batch = structure.batch
    with torch.enable_grad():
        leaves = {name: table.detach().requires_grad_(name in names) for name, table in log_tables.items()}
        by_token = scores(structure, "token", leaves)
        with torch.no_grad():
            guide = beliefs(structure, leaves, by_token)
            weights = [guide.joint(structure) * batch.count, guide.log_c.exp()]
        outputs = list(zip((by_token, scores(structure, structure.outer, leaves)), weights, strict=True))
        if structure.outer == "segment":
            by_document = scores(structure, "document", leaves)
            outputs.append((by_document, torch.ones_like(by_document)))
        scored = (factor.score(leaves) for factor in structure.at("corpus") if factor.table)
        outputs += [(score, torch.full_like(score, 1 / batch.scale)) for score in scored]
        for score, weight in outputs:
            if score.requires_grad and names:
                score.backward(weight.to(score.dtype), inputs=[leaves[name] for name in names], retain_graph=True)
    counts = {name: torch.zeros_like(leaves[name]) if (grad := leaves[name].grad) is None else grad for name in names}
    return {name: table if structure.tables[name].local else batch.scale * table for name, table in counts.items()}


def bound_terms(structure: Structure, points: LogTables | None = None) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The ELBO term by term, in float64: the terms shared by the corpus, and those of the batch's documents.

    `points` gives the logs of tables that are point estimates, which have no terms of their own.
    """
    points = points or {}
    tables = [table for table in structure.tables.values() if table.name not in points]
    log_tables = points | {table.name: expected_log(table.posterior.double()) for table in tables}
    shared: dict[str, Tensor] = {}
    own: dict[str, Tensor] = {}
    for table in tables:
        terms, log_x = own if table.local else shared, log_tables[table.name]
        terms[f"log p({table.name})"] = expected_log_density(table.prior, log_x)
        terms[f"-log q({table.name})"] = -expected_log_density(table.posterior, log_x)
    shared |= {factor.term: factor.score(log_tables).double().sum() for factor in structure.at("corpus")}
    return shared, own | _factor_terms(structure, log_tables)


def shares(structure: Structure, log_tables: LogTables, latent: str) -> Tensor:
    """Documents x values: the probability of a document's site, or else the expected share of its tokens."""
    batch, level, guide = structure.batch, structure.level(latent), beliefs(structure, log_tables)
    if level == "document":
        joint = guide.log_c[:, 0].exp()
    else:
        by_pair = guide.joint(structure).sum(1 if level == "segment" else 0)
        joint = sum_units(structure, sum_by_unit(structure, by_pair)) / batch.pairs.lengths.clamp(min=1)
    sizes = structure.sizes(level)
    by_site = joint.reshape(*sizes.values(), -1).movedim(list(sizes).index(latent), 0)
    return by_site.reshape(sizes[latent], -1, len(batch.ids)).sum(1).T


def log_predictive(structure: Structure, log_tables: LogTables) -> Tensor:
    """The log probability of each pair's word given c, with z summed out, as c x pairs."""
    emissions = structure.emissions
    if not emissions:
        raise ValueError("The model has no site that observes batch.word, so it does not predict words.")
    emitted = emissions[-1].score(log_tables, weighted=False)
    for factor in reversed(emissions[:-1]):
        score = factor.score(log_tables, weighted=False)
        emitted = score if factor.weight is None else torch.where(factor.weight != 0, score, emitted)
    # A scale weighs the evidence, and does not change how a token is drawn.
    causes = [factor.unscaled() for factor in structure.at("token") if factor not in emissions]
    log_z = scores(structure, "token", log_tables, causes)
    return (log_z.log_softmax(1) + _total(structure, "token", [emitted])).logsumexp(1)


def sum_by_unit(structure: Structure, by_pair: Tensor) -> Tensor:
    """Over each outer unit's tokens, along the last axis, in float64."""
    blocks = structure.blocks
    totals = by_pair.new_zeros(*by_pair.shape[:-1], len(blocks.document), dtype=torch.float64)
    return totals.index_add(-1, blocks.of_pair, by_pair.double() * structure.batch.count)


def sum_units(structure: Structure, by_unit: Tensor) -> Tensor:
    """Over each document's outer units, along the last axis."""
    totals = by_unit.new_zeros(*by_unit.shape[:-1], len(structure.batch.ids))
    return totals.index_add(-1, structure.blocks.document, by_unit)


def _levels(structure: Structure) -> tuple[str, str]:
    """Of c and of z."""
    return structure.outer, "token"


def _total(structure: Structure, level: str, parts: list[Tensor]) -> Tensor:
    total = sum(parts[1:], parts[0]) if parts else structure.batch.word.new_zeros(()).float()
    return structure.arrange(total, level).expand(-1, -1, structure.shape(level)[-1])


def _by_unit(structure: Structure, log_tables: LogTables, token_scores: Tensor) -> Tensor:
    by_token = sum_by_unit(structure, token_scores.logsumexp(1, keepdim=True))
    return scores(structure, structure.outer, log_tables) + by_token


def _factor_terms(structure: Structure, log_tables: LogTables) -> dict[str, Tensor]:
    guide = Beliefs(*(part.double() for part in beliefs(structure, log_tables)))
    weights = {structure.outer: guide.log_c.exp(), "token": guide.joint(structure) * structure.batch.count}
    weights.setdefault("document", guide.log_c.new_ones(len(structure.batch.ids)))

    def expectation(level: str, score: Tensor) -> Tensor:
        return (weights[level] * torch.where(weights[level] > 0, score, 0)).sum()

    terms = {
        factor.term: expectation(factor.level, structure.arrange(factor.score(log_tables).double(), factor.level))
        for factor in structure.factors
        if factor.level != "corpus"
    }
    for level, log_q in zip(_levels(structure), guide, strict=True):
        if structure.sizes(level):
            terms[f"-log q({', '.join(reversed(structure.sizes(level)))})"] = -expectation(level, log_q)
    return terms
