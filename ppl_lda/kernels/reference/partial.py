"""The partially collapsed sampler: draw the topics given z, and then z given the topics.

With the topics fixed the documents are independent, so they can be swept at once and nothing is stale.
"""

import torch
from torch import Tensor
from torch.distributions import Gamma

from ..hard_counts import HardCounts
from ..layout import unbroadcast
from .gibbs import draw

# A token's own topic weighs far more than this, and smaller numbers are slow on a CPU.
_LOG_NEGLIGIBLE = -55.0


def draw_topics(state: HardCounts, dtype: torch.dtype) -> Tensor:
    """beta_k ~ Dirichlet(eta + n_k.), as chains x words x topics, with each Gamma(a) as Gamma(a + 1) uniform^(1/a)."""
    a = state.n_wk + unbroadcast(state.eta).to(dtype)
    logs = Gamma(a + 1, 1.0, validate_args=False).sample().log_().addcdiv_(torch.rand_like(a).neg_().log1p_(), a)
    return normalised(logs)


def normalised(logs: Tensor) -> Tensor:
    """A softmax over the words, in place."""
    gammas = torch.threshold_(logs.sub_(logs.amax(1, keepdim=True)), _LOG_NEGLIGIBLE, -torch.inf).exp_()
    return gammas.div_(gammas.sum(1, keepdim=True))


def document_scan(state: HardCounts, beta: Tensor, uniforms: Tensor) -> None:
    """Draw each z from (n_dk + alpha_k) beta_kw. `n_wk` then counts these documents' tokens alone."""
    alpha, chain = state.alpha.to(beta.dtype), torch.arange(len(beta), device=beta.device)[:, None]
    for group in state.tokens.rounds_in_order:
        document, word = state.tokens.document[group], state.tokens.word[group]
        state.n_dk[chain, document, state.z[:, group]] -= 1
        weights = (state.n_dk[:, document] + alpha[:, document]) * beta[:, word]
        state.z[:, group] = new = draw(weights, uniforms[:, group]).int()
        state.n_dk[chain, document, new] += 1
    count_words(state)


def count_words(state: HardCounts) -> None:
    cells = state.z.long().add_(state.tokens.word, alpha=state.n_k.shape[1])
    state.n_wk.zero_().flatten(1).scatter_add_(1, cells, state.z.new_ones(()).expand_as(cells))
