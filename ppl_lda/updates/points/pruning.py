"""Merging and deleting topics in the collapsed start, for a model whose prior can switch a topic off.

Neither sweeps nor gradients would do it soon, since a needless topic explains its own tokens well. A move is judged
by the collapsed bound, E[log p(w, z)] + H(phi), which charges each topic for its words.
"""

import torch
from torch import Tensor
from torch.special import entr

from ppl_lda.graph import Structure
from ppl_lda.kernels.layout import unbroadcast
from ppl_lda.kernels.reference.dirichlet import log_evidence
from ppl_lda.kernels.soft_counts import SoftCounts
from ppl_lda.ppl.masked import base_of, is_dirichlet
from ppl_lda.runtime.problem import Problem
from ppl_lda.updates.fixed_point import fixed_point

# The topics must first have parted, or any two would seem alike.
_FIRST_SWEEP = 40
_EVERY = 10
_SWITCHED_OFF = 1e-10
# A pair with less of a topic than this is left for the next sweep.
_LEAST_PHI = 1e-4
# The bound is hard on topics that overlap, so only one below this share of a typical token's topic may be deleted.
_SMALL = 0.25
# Deletions are tried from the smallest topic up, until this many have failed.
_MOST_FAILURES = 3


def can_switch_off(structure: Structure) -> bool:
    """Whether all mixes have one prior, computed from a sparse Dirichlet over the topics."""
    if not structure.lda or any(len(unbroadcast(table.prior)) > 1 for table in structure.lda):
        return False
    mixes, _ = structure.lda
    sites = [structure.points[name] for name in structure.reaching([mixes.prior]) & structure.points.keys()]
    priors = [base_of(site.prior).concentration for site in sites if is_dirichlet(base_of(site.prior))]
    return any(prior.shape == mixes.prior.shape[1:] and prior.max() < 1 for prior in priors)


def sweep_and_prune(problem: Problem, state: SoftCounts, sweeps: int) -> None:
    """Alpha is learned as a free vector on the way, and so is eta as one number, if the model learns that."""
    assert problem.outline.lda
    learns_eta = problem.outline.lda[1].prior.requires_grad and unbroadcast(state.eta).numel() == 1
    for sweep in range(sweeps):
        if sweep >= _FIRST_SWEEP and sweep % _EVERY == 0:
            n_dk, n_kw = state.expected()
            alpha = fixed_point(state.alpha[0], n_dk)
            eta = fixed_point(state.eta[0, :1], n_kw) if learns_eta else state.eta
            state.set_priors(alpha.expand_as(n_dk), eta.expand_as(n_kw))
            _merge(state)
            _delete(state)
        problem.kernels.cvb0_sweep(state)


def _merge(state: SoftCounts) -> None:
    """Each topic is tried with the one whose words are most like its own, and the one whose documents are."""
    n_dk, n_kw = state.expected()
    [used] = (n_kw.sum(1) >= 1).nonzero(as_tuple=True)
    candidates = set()
    for counts in (n_kw[used], n_dk.T[used]) if len(used) > 1 else ():
        roots = (counts / counts.sum(1, keepdim=True)).sqrt()
        nearest = (roots @ roots.T).fill_diagonal_(-1).argmax(1)
        candidates |= {(min(pair), max(pair)) for pair in zip(used.tolist(), used[nearest].tolist(), strict=True)}

    def most_gain(topics: list[int]) -> float:
        """A merge can only lose entropy, and most fail without that term, which needs every token."""
        eta = state.eta[:1].expand(2, -1)
        words = log_evidence(eta[:1], n_kw[topics].sum(0, keepdim=True)) - log_evidence(eta, n_kw[topics])
        return float(words - log_evidence(state.alpha[:, topics], n_dk[:, topics]))

    gains = {pair: most_gain(list(pair)) for pair in sorted(candidates)}
    taken: set[int] = set()
    for kept, gone in sorted(gains, key=gains.__getitem__, reverse=True):
        is_open = gains[kept, gone] > 0 and taken.isdisjoint((kept, gone))
        if is_open and _dissolve(state, gone, used.new_tensor([kept]), _slack(state, [kept, gone])):
            taken |= {kept, gone}


def _slack(state: SoftCounts, topics: list[int]) -> float:
    """How far the bound falls short for two topics, since a document's tokens would move between them together.

    It is Laplace's approximation, for each document's split of its tokens.
    """
    phi = state.phi[:, topics]
    variance = state.count * phi.prod(1) / phi.sum(1).clamp(min=_LEAST_PHI)
    gamma = state.gamma[:, topics]
    by_document = variance.new_zeros(len(gamma)).index_add_(0, state.document, variance)
    feedback = by_document * (gamma + 1).reciprocal().sum(1)
    return -float(torch.log1p(-feedback.double()).sum()) / 2


def _delete(state: SoftCounts) -> None:
    sizes = state.expected()[0].sum(0)
    used = sizes.argsort()[int((sizes < 1).sum()) :]
    is_small = sizes[used] < _SMALL * sizes.square().sum() / sizes.sum()
    failures = 0
    for topic in used[is_small].tolist():
        others = used[used != topic]
        if _dissolve(state, topic, others):
            used = others
        else:
            failures += 1
        if failures == _MOST_FAILURES:
            return


def _dissolve(state: SoftCounts, topic: int, heirs: Tensor, least_gain: float = 0.0) -> bool:
    """Share a topic's tokens and its alpha among these others, by CVB0's conditional, if the bound gains enough."""
    [pairs] = (state.phi[:, topic] > _LEAST_PHI).nonzero(as_tuple=True)
    topics = torch.cat([heirs, heirs.new_tensor([topic])])
    document = state.document[pairs]
    word = state.word[pairs]
    count = state.count[pairs, None]
    phi = state.phi[pairs[:, None], topics]
    n_dk, n_kw = state.expected()
    n_dk = n_dk[:, topics]
    n_wk = n_kw.T[:, topics]
    alpha = state.alpha[0, topics]
    eta = state.eta[:1].expand(len(topics), -1)

    in_document = (n_dk[document] - count * phi).relu() + alpha
    in_topic = (n_wk[word] - count * phi).relu() + eta[0, word, None]
    weights = (in_document * in_topic / state.totals[topics])[:, :-1]
    shares = (weights / weights.sum(1, keepdim=True)).to(phi.dtype)
    change = phi[:, -1:] * torch.cat([shares, -torch.ones_like(count)], 1)
    by_document = torch.zeros_like(n_dk).index_add_(0, document, count * change)
    by_word = torch.zeros_like(n_wk).index_add_(0, word, count * change)
    moved = by_document.sum(0).double()
    new_alpha = (alpha - alpha[-1] * moved / moved[-1]).clamp(min=_SWITCHED_OFF)

    def evidence(alpha: Tensor, n_dk: Tensor, n_wk: Tensor) -> Tensor:
        return log_evidence(alpha.expand_as(n_dk), n_dk) + log_evidence(eta[: len(alpha)], n_wk.T)

    after = evidence(new_alpha[:-1], (n_dk + by_document)[:, :-1], (n_wk + by_word)[:, :-1])
    entropy = (count * (entr(phi + change) - entr(phi))).sum()
    if not after - evidence(alpha, n_dk, n_wk) + entropy > least_gain:
        return False
    state.phi[pairs[:, None], topics] = phi + change
    state.doc_table[:, topics] += by_document
    state.word_table[:, topics] += by_word
    state.set_priors(state.alpha[0].index_put((topics,), new_alpha).expand_as(state.alpha), state.eta)
    return True
