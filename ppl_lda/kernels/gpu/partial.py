"""The partially collapsed sampler's sweep, with a program for each document of each chain.

The document's counts stay in registers, so a token costs one row of beta and one running sum.
"""

import triton
import triton.language as tl
from torch import Tensor

from ..hard_counts import HardCounts
from ..layout import unbroadcast
from ..reference.partial import count_words
from .tiles import longest_first, row_shape


def document_scan(state: HardCounts, beta: Tensor, uniforms: Tensor) -> None:
    tokens, (n_chains, n_documents, n_topics) = state.tokens, state.n_dk.shape
    alpha = unbroadcast(state.alpha).float().expand(-1, -1, n_topics).contiguous().expand_as(state.n_dk)
    # The threads of a program all read a token's old topic, so they read it from a copy.
    old_z, sizes = state.z.clone(), (n_chains, n_documents, len(tokens), beta.stride(0), n_topics)
    arrays = longest_first(tokens.starts), tokens.starts, tokens.word, old_z, state.z, state.n_dk, beta, uniforms
    _scan[(n_chains * n_documents,)](*arrays, alpha, *alpha.stride()[:2], *sizes, **row_shape(n_topics))
    count_words(state)


@triton.jit
def _scan(
    order: tl.tensor,
    starts: tl.tensor,
    word: tl.tensor,
    old_z: tl.tensor,
    new_z: tl.tensor,
    counts: tl.tensor,
    beta: tl.tensor,
    uniforms: tl.tensor,
    alphas: tl.tensor,
    alpha_by_chain: tl.tensor,
    alpha_by_document: tl.tensor,
    n_chains: tl.tensor,
    n_documents: tl.tensor,
    n_tokens: tl.tensor,
    beta_by_chain: tl.tensor,
    n_topics: tl.tensor,
    TOPICS: tl.constexpr,
) -> None:
    program, k = tl.program_id(0).to(tl.int64), tl.arange(0, TOPICS)
    chain, d = program % n_chains, tl.load(order + program // n_chains)
    row, own = (chain * n_documents + d) * n_topics + k, chain * n_tokens
    n_dk = tl.load(counts + row, k < n_topics, 0)
    alpha = tl.load(alphas + chain * alpha_by_chain + d * alpha_by_document + k, k < n_topics, 0.0)
    i, last = tl.load(starts + d), tl.load(starts + d + 1)
    while i < last:
        w, old = tl.load(word + i).to(tl.int64), tl.load(old_z + own + i)
        n_dk -= (k == old).to(tl.int32)
        weights = (n_dk + alpha) * tl.load(beta + chain * beta_by_chain + w * n_topics + k, k < n_topics, 0.0)
        # Two orders of summing round differently, and must not choose a topic that has no weight.
        is_past = (tl.cumsum(weights, 0) > tl.load(uniforms + own + i) * tl.sum(weights)) & (weights > 0)
        found = tl.min(tl.where(is_past, k, TOPICS))
        new = tl.where(found < TOPICS, found, old)
        n_dk += (k == new).to(tl.int32)
        tl.store(new_z + own + i, new)
        i += 1
    tl.store(counts + row, n_dk, k < n_topics)
