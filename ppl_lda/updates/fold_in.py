"""Gibbs sampling for new documents, with the topics fixed."""

import numpy as np
import torch

from ppl_lda.corpus.halves import document_seeds
from ppl_lda.graph import Structure
from ppl_lda.kernels.streams import uniform
from ppl_lda.kernels.tokens import Tokens
from ppl_lda.ppl.allocation import check_tokens
from ppl_lda.runtime.problem import Problem

_BURN_IN = 20
_DRAWS = 100


def fold_in(problem: Problem, structure: Structure) -> None:
    """Set gamma to alpha plus the mean counts. A document's random stream depends on its own words alone."""
    assert structure.lda
    mixes, topics = structure.lda
    batch = structure.batch
    check_tokens("Gibbs", int(batch.count.sum()), "Use a model fitted by SVI.")
    tokens = Tokens.of(batch.pairs)
    alpha = mixes.prior.detach().double()
    lambda_ = topics.concentration.detach().double()
    beta = (lambda_ / lambda_.sum(1, keepdim=True)).T.contiguous()
    seeds = document_seeds(problem.corpus.counts[batch.ids.cpu().numpy()], problem.seed)
    keys = seeds.astype(np.uint64)[tokens.document.cpu().numpy()]
    position = tokens.position.cpu().numpy().astype(np.uint64)

    z = torch.full_like(tokens.word, -1)
    n_dk = tokens.word.new_zeros(alpha.shape)
    sums = alpha.new_zeros(alpha.shape)
    for sweep in range(_BURN_IN + _DRAWS):
        uniforms = torch.as_tensor(uniform(keys, position + np.uint64(sweep << 32)), device=z.device)
        expected = problem.kernels.fold_in_scan(tokens, z, n_dk, alpha, beta, uniforms)
        if sweep >= _BURN_IN:
            sums += expected
    mixes.concentration.detach().copy_(alpha + sums / _DRAWS)
