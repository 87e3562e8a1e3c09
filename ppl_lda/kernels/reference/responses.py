"""The E-step and CVB0 for a document that has a response, f.

Given the other tokens' expected counts n, a token in topic k adds f(n + e_k) - f(n) to it. That is its tilt:

    tilt_k = slope_k + (H n)_k + H_kk / 2
"""

import torch
from torch import Tensor

from ..pairs import Pairs
from ..quadratic import Quadratic
from ..soft_counts import SoftCounts
from .phi_sums import add_rows


def mean_e_step(
    pairs: Pairs,
    log_topics: Tensor,
    alpha: Tensor | None,
    gamma: Tensor,
    response: Quadratic,
    iterations: int,
    tolerance: float,
    plug_in: bool = False,
) -> tuple[Tensor, Tensor]:
    """For a response of the counts (Blei and McAuliffe, 2007). With no `alpha`, gamma is held and only phi moves.

    What each token sees of the others follows them with a lag, or all would overshoot together. A document stops
    once its counts and that lag have settled. Returns gamma, and phi as pairs x topics.
    """
    document = pairs.document
    response = response.to(gamma.dtype)
    by_pair = response.rows(document)
    log_beta = log_topics.T.to(gamma.dtype)[pairs.word]
    fixed = log_beta + by_pair.slope + by_pair.diagonal / 2

    def log_theta(gamma: Tensor) -> Tensor:
        return (gamma.log() if plug_in else gamma.digamma())[document]

    phi = (log_theta(gamma) + log_beta).softmax(1)
    n_dk = _by_document(pairs, phi)
    others = torch.zeros_like(by_pair.curvature)
    stiffness = gamma.new_zeros(len(gamma))
    moving = torch.ones(len(gamma), 1, dtype=torch.bool, device=gamma.device)
    for _ in range(iterations):
        stiffness = stiffness.maximum(response.stiffness(n_dk))
        lag = by_pair.project(n_dk[document] - phi) - others
        others += lag / (1 + stiffness[document, None])
        phi = torch.where(moving[document], (log_theta(gamma) + fixed + by_pair.combine(others)).softmax(1), phi)
        previous = n_dk
        n_dk = _by_document(pairs, phi)
        gamma = gamma if alpha is None else alpha.to(gamma.dtype) + n_dk
        lags = add_rows((by_pair.curvature * lag).abs(), pairs.count, document, len(gamma))
        moving &= ((n_dk - previous).abs().sum(1) + lags.sum(1))[:, None] >= tolerance * gamma.shape[1]
        if not moving.any():
            break
    return gamma, phi


def mix_e_step(
    pairs: Pairs,
    log_topics: Tensor,
    alpha: Tensor,
    gamma: Tensor,
    response: Quadratic,
    iterations: int,
    tolerance: float,
) -> Tensor:
    """For a response of the mix. The bound is stationary where gamma = alpha + n + the natural gradient of E[f]."""
    log_beta = log_topics.T.to(gamma.dtype)[pairs.word]
    response = response.to(torch.float64)
    push = torch.zeros_like(gamma)
    stiffness = gamma.new_zeros(len(gamma), 1)
    moving = torch.ones(len(gamma), 1, dtype=torch.bool, device=gamma.device)
    for _ in range(iterations):
        n_dk = _by_document(pairs, (gamma.digamma()[pairs.document] + log_beta).softmax(1))
        gradient, own_stiffness = (part.to(gamma.dtype) for part in _natural_gradient(gamma.double(), response))
        stiffness = stiffness.maximum(own_stiffness)
        push += (gradient - push) / (1 + stiffness)
        previous = gamma
        # The push lags behind, and must not take gamma below zero.
        update = (alpha.to(gamma.dtype) + n_dk + push).maximum((gamma / 2).minimum(alpha.to(gamma.dtype) + n_dk))
        gamma = torch.where(moving, update, gamma)
        moving &= ((gamma - previous).abs() + (gradient - push).abs()).mean(1, keepdim=True) >= tolerance
        if not moving.any():
            break
    return gamma


def response_cvb0_sweep(state: SoftCounts, response: Quadratic, steps: Tensor) -> float:
    """`cvb0_sweep` with a response of alpha + n. A document's phi go the fraction `steps` of their way."""
    alpha_floor, eta_floor = state.floors
    response = response.to(state.phi.dtype)
    topics = slice(state.n_topics)
    moved = 0.0
    for diagonal in range(state.blocks.size):
        pairs = state.blocks.diagonal(diagonal)
        document = state.document[pairs]
        word = state.word[pairs]
        old = state.phi[pairs, topics]
        own = response.rows(document)

        in_document = (state.doc_table[document, topics] - old).clamp(min=alpha_floor)
        in_topic = (state.word_table[word, topics] - old).clamp(min=eta_floor)
        weights = in_document * in_topic / (state.totals[topics].to(old.dtype) - old).clamp(min=eta_floor)
        tilt = own.slope + own.combine(own.project(in_document)) + own.diagonal / 2
        way = (weights.log() + tilt).softmax(1) - old

        step = steps[document, None].to(old.dtype) * way
        change = state.count[pairs, None] * step
        state.phi[pairs, topics] += step
        state.doc_table[:, topics].index_add_(0, document, change)
        state.word_table[:, topics].index_add_(0, word, change)
        state.totals[topics] += change.sum(0)
        moved += float(state.count[pairs] @ way.abs().sum(1)) / 2
    return moved


def _by_document(pairs: Pairs, phi: Tensor) -> Tensor:
    return add_rows(phi, pairs.count, pairs.document, pairs.n_documents)


def _natural_gradient(gamma: Tensor, response: Quadratic) -> tuple[Tensor, Tensor]:
    """Of E[f(theta)] under Dirichlet(gamma), whose covariance is (diag(m) - m m') / (total + 1); and its stiffness."""
    total = gamma.sum(1, keepdim=True)
    mean = gamma / total
    at_mean = response.project(mean)
    variances = (response.direction.square() * mean[:, None]).sum(2) - at_mean.square()
    by_mean = response.slope + (total * response.combine(at_mean) + response.diagonal / 2) / (total + 1)
    by_total = -(response.curvature * variances).sum(1, keepdim=True) / (2 * (total + 1).square())
    gradient = (by_mean - (by_mean * mean).sum(1, keepdim=True)) / total + by_total

    # The Fisher information is diag(psi'(gamma)) - psi'(total) 1 1'. With one topic, it is zero.
    inverse = 1 / gamma.polygamma(1)
    coupling = 1 / total.polygamma(1) - inverse.sum(1, keepdim=True)
    shared = torch.where(coupling > 0, (gradient * inverse).sum(1, keepdim=True) / coupling, 0)
    return (gradient + shared) * inverse, (response.curvature.abs() * variances).sum(1, keepdim=True) / (total + 1)
