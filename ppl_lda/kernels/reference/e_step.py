"""The mean-field E-step, without storing phi.

phi_dwk = theta_dk beta_kw / normaliser_dw, where theta and beta stand for exp(E[log .]).

Those weights have a floor. With small priors a document and a word can share no topic, and their normaliser is
then made of floored weights. Such a pair is "stranded", and its phi is computed in log space.
"""

import math
import warnings

import torch
from torch import Tensor

from ..pairs import Pairs

_ENTRIES_AT_ONCE = 2**22


def e_step(
    pairs: Pairs,
    log_topics: Tensor,
    alpha: Tensor,
    gamma: Tensor,
    iterations: int,
    tolerance: float,
    scale: float = 1.0,
    plug_in: bool = False,
) -> tuple[Tensor, Tensor]:
    """Iterate each document from `gamma` until its mean change is below `tolerance`.

    Returns the new gamma (D x K) and `scale` times the expected counts sum_d n_dw phi_dwk (K x V).
    With `plug_in`, phi reads E[theta] in place of exp(E[log theta]).
    """
    beta = _weights(log_topics.T.to(gamma.dtype)).contiguous()
    alpha, count = alpha.to(gamma.dtype), pairs.count.to(gamma.dtype)
    pattern = _sparse(pairs, count)

    def factors(gamma: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        theta = _weights(gamma.log() if plug_in else gamma.digamma())
        normalisers = torch.sparse.sampled_addmm(pattern, theta, beta.T, beta=0).values()
        ratios = torch.where(normalisers < smallest_normaliser(gamma.dtype), 0, count / normalisers)
        (stranded,) = torch.where(ratios == 0)
        return theta, _sparse(pairs, ratios), stranded, pair_counts(pairs, stranded, log_topics, gamma, plug_in)

    moving = torch.ones(len(gamma), 1, dtype=torch.bool, device=gamma.device)
    for _ in range(iterations):
        theta, ratios, stranded, tokens = factors(gamma)
        update = (alpha + theta * (ratios @ beta)).index_add(0, pairs.document[stranded], tokens)
        previous, gamma = gamma, torch.where(moving, update, gamma)
        moving &= (gamma - previous).abs().mean(1, keepdim=True) >= tolerance
        if not moving.any():
            break
    theta, ratios, stranded, tokens = factors(gamma)
    return gamma, scale * (beta * (ratios.t() @ theta)).index_add(0, pairs.word[stranded], tokens).T


def pair_counts(pairs: Pairs, chosen: Tensor, log_topics: Tensor, gamma: Tensor, plug_in: bool) -> Tensor:
    """n_dw phi_dwk of the chosen pairs, a row each, computed in log space."""
    mixes = gamma[pairs.document[chosen]].double()
    logits = (mixes.log() if plug_in else mixes.digamma()) + log_topics.T[pairs.word[chosen]]
    return (pairs.count[chosen, None] * logits.softmax(1)).to(gamma.dtype)


def log_likelihoods(pairs: Pairs, log_mixes: Tensor, log_topics: Tensor) -> Tensor:
    """sum_w n_dw log sum_k exp(log_mixes_dk + log_topics_kw) for each document, in float64."""
    step = _ENTRIES_AT_ONCE // len(log_topics) + 1
    pieces = zip(pairs.document.split(step), pairs.word.split(step), strict=True)
    logs = torch.cat([(log_mixes[d].double() + log_topics.T[w]).logsumexp(1) for d, w in pieces])
    return logs.new_zeros(pairs.n_documents).index_add_(0, pairs.document, logs * pairs.count)


def log_floor(dtype: torch.dtype) -> float:
    """The log of the smallest weight: a product of two is still a normal number, so no normaliser is zero."""
    return math.log(torch.finfo(dtype).tiny) / 2 + 2


def smallest_normaliser(dtype: torch.dtype) -> float:
    """Above this, the floor on the weights is lost in rounding."""
    return math.exp(log_floor(dtype)) / torch.finfo(dtype).eps


def _weights(log_rows: Tensor) -> Tensor:
    shifted = log_rows - log_rows.amax(1, keepdim=True)
    return shifted.clamp(min=log_floor(log_rows.dtype)).exp()


def _sparse(pairs: Pairs, values: Tensor) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        shape = (pairs.n_documents, pairs.n_words)
        return torch.sparse_csr_tensor(pairs.starts, pairs.word, values, shape, check_invariants=False)
