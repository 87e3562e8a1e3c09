"""Where a topic's words differ between documents, the votes that this alone explains.

A group that words a topic in its own way would otherwise seem to have more of some other topic.
"""

import numpy as np
import torch
from scipy.sparse import csr_matrix

from ppl_lda.graph import Structure
from ppl_lda.posterior import Posterior
from ppl_lda.runtime.problem import Params, Problem


def has_one_table_of_topics(result: Posterior) -> bool:
    """Whether the words come from a Dirichlet table with a row for each topic, and so are alike in all documents."""
    param = result.run["tables"].get(result.run.get("roles", {}).get("topics", "beta"))
    return param in result.params and result.params[param].ndim == 2 and len(result.params[param]) == result.n_topics


def content_votes(problem: Problem, params: Params, mixes: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Documents x topics: the mean vote expected under a document's own topics, less that under the average ones."""
    n_topics = mixes.shape[1]
    expected = np.zeros(mixes.shape)
    by_topic = np.zeros((n_topics, n_topics))

    @torch.no_grad()
    def add(structure: Structure) -> None:
        structure = structure.at_means()
        [emission] = structure.emissions
        table = emission.probs if emission.table is None else emission.table.posterior
        assert table is not None and emission.row is not None
        row_votes = table.detach().double().numpy() @ votes
        row_votes /= row_votes.sum(1, keepdims=True)

        batch = structure.batch
        ids = batch.ids.numpy()
        document = batch.document.numpy()
        rows = structure.arrange(emission.row, "token").flatten(0, 1).expand(-1, len(document)).numpy()
        for topic in range(n_topics):
            reads = csr_matrix((batch.count.numpy(), (document, rows[topic])), (len(ids), len(row_votes)))
            total_votes = mixes[ids, topic, None] * (reads @ row_votes)
            expected[ids] += total_votes / batch.pairs.lengths.numpy()[:, None].clip(1)
            by_topic[topic] += total_votes.sum(0)

    with problem.isolated():
        params = problem.start(params)
        outline = problem.outline
        if len(outline.emissions) != 1 or not outline.emissions[0].index or [*outline.latents.values()] != [n_topics]:
            return expected
        problem.map(params, add, enumerated=True)
    return expected - mixes @ (by_topic / by_topic.sum(1, keepdims=True).clip(np.finfo(float).tiny))
