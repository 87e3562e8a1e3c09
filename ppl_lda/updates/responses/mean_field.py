"""Mean field for documents that have responses. The kernels take those to second order, about the shares' mean."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import ModuleType
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.responses import MIX
from ppl_lda.graph.sites import LogTables
from ppl_lda.kernels.quadratic import Quadratic
from ppl_lda.ppl import Batch
from ppl_lda.updates import rest
from ppl_lda.updates.points.expected import Expected
from ppl_lda.updates.points.laplace import Laplace
from ppl_lda.updates.responses.moments import ShareMoments, expand, with_expected

# A density that is no quadratic is expanded anew, at most this often, until no token's tilt changes by more than this.
_EXPANSIONS = 10
_SETTLED = 1e-3
# The kernels take positive numbers, so this stands for a zero.
_NOTHING = 1e-30


@dataclass
class _Tokens:
    """The optimal guide over z, where a response reads its mean.

    Attributes:
        response: expanded about that mean.
        versions: of the parameters that phi follows from.
    """

    kernels: ModuleType
    batch: Batch
    phi: Tensor
    mean: Tensor
    response: Quadratic
    versions: list[int]

    @cached_property
    def n_kw(self) -> Tensor:
        return self.kernels.add_rows(self.phi, self.batch.count, self.batch.word, self.batch.n_words).T

    @cached_property
    def moments(self) -> ShareMoments:
        pairs = self.phi, self.batch.document, self.batch.count
        return ShareMoments.of_tokens(self.kernels, *pairs, self.mean, self.response.direction)

    def bound(self, log_theta: Tensor, log_beta: Tensor) -> Tensor:
        """E[log p(z) + log p(w) - log q(z)]."""
        n_dk = self.mean * self.batch.pairs.lengths[:, None]
        reads = (n_dk, log_theta), (self.n_kw.double(), log_beta)
        expected = sum((counts * logs.where(counts > 0, 0)).sum() for counts, logs in reads)
        return expected + self.kernels.entropy(self.phi, self.batch.count)


@dataclass(frozen=True)
class Responding(Laplace):
    """A response of the mean z tilts each token's phi. One of the mix pushes gamma, and leaves phi as LDA's."""

    # The counts, the bound and the moments all ask for the same phi.
    _found: WeakKeyDictionary[Structure, _Tokens] = field(default_factory=WeakKeyDictionary, repr=False, compare=False)

    @torch.no_grad()
    def converge_tables(self, structure: Structure, afresh: bool = True) -> dict[str, Tensor]:
        if not structure.responses:
            return super().converge_tables(structure, afresh)
        assert structure.lda
        if afresh:  # LDA's own E-step is quicker, and ends close by
            super().converge_tables(structure)
        if _reads_mix(structure):
            self._converge_mixes(structure)
            return Laplace.converge_tables(replace(self, iterations=0), structure, afresh=False)
        return {structure.lda[1].name: structure.batch.scale * self._converge_tokens(structure, holds_gamma=False).n_kw}

    @torch.no_grad()
    def moments(self, structure: Structure) -> ShareMoments:
        """Of the shares that the responses read."""
        assert structure.lda
        if _reads_mix(structure):
            return ShareMoments.of_dirichlet(structure.lda[0].posterior.detach())
        return self._tokens(structure).moments

    @torch.no_grad()
    def explicit(self, structure: Structure) -> Structure:
        if not structure.responses:
            return structure
        if _reads_mix(structure):
            return with_expected(structure, self.moments(structure))
        tokens = self._tokens(structure)
        log_guide = dict.fromkeys(structure.latents, tokens.phi.double().log().log_softmax(1).T)
        return replace(with_expected(structure, tokens.moments), log_guide=log_guide, fused=None)

    def expected(self, structure: Structure, terms: list[rest.Term]) -> Expected:
        shares = self.moments(structure) if structure.responses else None
        return replace(super().expected(structure, terms), shares=shares)

    def local_objective(self, structure: Structure, known: LogTables, names: list[str]) -> Tensor:
        settled = with_expected(structure, self.moments(structure)) if structure.responses else structure
        return super().local_objective(settled, known, names)

    def _data_term(self, structure: Structure, log_tables: LogTables) -> Tensor:
        if not structure.responses:
            return super()._data_term(structure, log_tables)
        if _reads_mix(structure):
            return super()._data_term(with_expected(structure, self.moments(structure)), log_tables)
        assert structure.lda
        tokens = self._tokens(structure)
        others = sum(factor.score({}).sum() for factor in with_expected(structure, tokens.moments).at("document"))
        return others + tokens.bound(*(log_tables[table.name] for table in structure.lda))

    def _converge_mixes(self, structure: Structure) -> None:
        assert structure.lda
        mixes, topics = structure.lda
        log_topics = self.log(topics)
        gamma = mixes.concentration

        def converge(response: Quadratic) -> Tensor:
            arguments = (log_topics, mixes.prior, gamma, response, self.iterations, self.tolerance)
            gamma.copy_(self.kernels.mix_e_step(structure.batch.distinct_pairs, *arguments))
            return _normalised(gamma)

        _by_expansions(structure, converge)

    def _tokens(self, structure: Structure) -> _Tokens:
        """Given gamma as it stands."""
        found = self._found.get(structure)
        is_current = found is not None and found.versions == _versions(structure)
        return self._found[structure] if is_current else self._converge_tokens(structure, holds_gamma=True)

    def _converge_tokens(self, structure: Structure, holds_gamma: bool) -> _Tokens:
        assert structure.lda
        mixes, topics = structure.lda
        pairs = structure.batch.pairs
        lengths = pairs.lengths.clamp(min=1).double()
        log_topics = self.log(topics)
        alpha = None if holds_gamma else mixes.prior.clamp(min=_NOTHING)
        phi = torch.empty(0)

        def converge(response: Quadratic) -> Tensor:
            nonlocal phi
            arguments = (response.of_counts(lengths), self.iterations, self.tolerance, self.point_mixes)
            gamma = mixes.posterior.clamp(min=_NOTHING)
            gamma, phi = self.kernels.mean_e_step(pairs, log_topics, alpha, gamma, *arguments)
            if not holds_gamma:
                mixes.concentration.copy_(mixes.restrict(gamma))
            n_dk = self.kernels.add_rows(phi, pairs.count, pairs.document, len(gamma))
            return _normalised(mixes.restrict(n_dk))

        mean, response = _by_expansions(structure, converge)
        tokens = _Tokens(self.kernels, structure.batch, phi, mean, response, _versions(structure))
        self._found.clear()
        return self._found.setdefault(structure, tokens)


def _by_expansions(structure: Structure, converge: Callable[[Quadratic], Tensor]) -> tuple[Tensor, Quadratic]:
    """`converge` gives the shares' mean. Returns the last one, and the responses' expansion about it."""
    assert structure.lda
    lengths = structure.batch.pairs.lengths.clamp(min=1)[:, None]
    centre = _normalised(structure.lda[0].posterior)
    response = expand(structure, centre)
    for done in range(_EXPANSIONS):
        mean = converge(response)
        at_mean = expand(structure, mean)
        foreseen = response.slope + response.combine(response.project(mean))
        error = foreseen - (foreseen * mean).sum(1, keepdim=True) - at_mean.slope
        if not ((error * mean.any(1, keepdim=True)).abs() > _SETTLED * lengths).any():
            break
        # Newton's method may swing about a response that saturates, so later centres go half of the way.
        centre = mean if done < _EXPANSIONS // 3 else (centre + mean) / 2
        response = at_mean if centre is mean else expand(structure, centre)
    return mean, at_mean


def _versions(structure: Structure) -> list[int]:
    """They change when a parameter is written to."""
    return [value._version for value in structure.params.values()]


def _reads_mix(structure: Structure) -> bool:
    return structure.shares is not None and structure.shares.kind == MIX


def _normalised(counts: Tensor) -> Tensor:
    """An empty document's row stays at zero."""
    counts = counts.detach().double()
    return counts / counts.sum(1, keepdim=True).clamp(min=_NOTHING)
