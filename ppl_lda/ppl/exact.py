"""The exact route: expectations over any conjugate structure, by enumerating each token's latents.

A `Choice` reads E[log x] in place of log x. The gradient of the expected log joint with respect to E[log x] is then
that table's expected counts, so no update is derived by hand.
"""

import torch
from torch import Tensor

from ppl_lda.kernels.reference.dirichlet import expected_log, expected_log_density
from ppl_lda.ppl.structure import Factor, Structure

LogTables = dict[str, Tensor]


def token_scores(structure: Structure, factors: list[Factor], log_tables: LogTables) -> Tensor:
    """The sum of some token factors, as joint values of the latents x pairs."""
    scores = [factor.score(log_tables) for factor in factors]
    return _flat(structure, sum(scores[1:], scores[0]) if scores else structure.batch.word.new_zeros(()).float())


def log_phi(structure: Structure, log_tables: LogTables) -> Tensor:
    """The guide's distribution over each pair's latents, as joint values x pairs."""
    if structure.log_guide:
        return _flat(structure, sum(structure.log_guide.values()))
    return token_scores(structure, structure.at("token"), log_tables).log_softmax(0)


def expected_counts(structure: Structure, log_tables: LogTables, names: list[str]) -> dict[str, Tensor]:
    """How often the corpus that the batch stands for is expected to read each cell of the named tables.

    A local table gets its own documents' counts, unscaled.
    """
    batch = structure.batch
    with torch.enable_grad():
        leaves = {name: table.detach().requires_grad_(name in names) for name, table in log_tables.items()}
        scores = token_scores(structure, structure.at("token"), leaves)
        phi = log_phi(structure, leaves).exp() if structure.log_guide else scores.softmax(0)
        outputs = [(scores, (phi.detach() * batch.count).to(scores.dtype))]
        for level, share in (("document", 1), ("corpus", 1 / batch.scale)):
            scored = (factor.score(leaves) for factor in structure.at(level))
            outputs += [(score, torch.full_like(score, share)) for score in scored]
        for score, weight in outputs:
            if score.requires_grad and names:
                score.backward(weight, inputs=[leaves[name] for name in names], retain_graph=True)
    counts = {name: torch.zeros_like(leaves[name]) if (grad := leaves[name].grad) is None else grad for name in names}
    return {name: table if structure.tables[name].local else batch.scale * table for name, table in counts.items()}


def bound_terms(structure: Structure, points: LogTables | None = None) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The ELBO term by term, in float64: the terms shared by the corpus, and those of the batch's documents.

    `points` gives the logs of tables that are point estimates, which have no terms of their own.
    """
    points = points or {}
    tables = [table for table in structure.tables.values() if table.name not in points]
    log_tables = points | {table.name: expected_log(table.concentration.double()) for table in tables}
    shared: dict[str, Tensor] = {}
    own: dict[str, Tensor] = {}
    for table in tables:
        terms, log_x = own if table.local else shared, log_tables[table.name]
        terms[f"log p({table.name})"] = expected_log_density(table.prior, log_x)
        terms[f"-log q({table.name})"] = -expected_log_density(table.concentration, log_x)

    log_q = log_phi(structure, log_tables).double()
    tokens = log_q.exp() * structure.batch.count

    def expectation(score: Tensor) -> Tensor:
        return (tokens * torch.where(tokens > 0, score, 0)).sum()

    for factor in structure.factors:
        score = factor.score(log_tables).double()
        term = expectation(_flat(structure, score)) if factor.level == "token" else score.sum()
        (shared if factor.level == "corpus" else own)[f"log p({factor.name})"] = term
    if structure.latents:
        own[f"-log q({', '.join(structure.latents)})"] = -expectation(log_q)
    return shared, own


def log_predictive(structure: Structure, log_tables: LogTables) -> Tensor:
    """The log probability of each pair's word, with its latents summed out."""
    word, factors = structure.batch.word, structure.at("token")
    emissions = [factor for factor in factors if factor.value.shape == word.shape and factor.value.equal(word)]
    if not emissions:
        raise ValueError("The model has no site that observes batch.word, so it does not predict words.")
    latents = token_scores(structure, [factor for factor in factors if factor not in emissions], log_tables)
    return (latents.log_softmax(0) + _flat(structure, emissions[0].score(log_tables, weighted=False))).logsumexp(0)


def _flat(structure: Structure, scores: Tensor | int) -> Tensor:
    return torch.as_tensor(scores).expand(1, *structure.token_shape).flatten(0, -2)
