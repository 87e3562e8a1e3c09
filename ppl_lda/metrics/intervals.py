"""Credible intervals for the entries of a Dirichlet site."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from ppl_lda.checks import number
from ppl_lda.posterior import Posterior
from ppl_lda.posterior.merging import member_weights, members, refusal

_TINY = float(np.finfo(np.float32).tiny)
_NEGLIGIBLE = 1e-3
_BISECTIONS = 24


def intervals(result: Posterior, site: str, level: float, rows: Any) -> tuple[np.ndarray, np.ndarray]:
    """An entry of a Dirichlet is a Beta. Under a sampler it is a mixture of them."""
    tail = (1 - number("level", level, 0, 1, above=True)) / 2
    name = result.run["tables"].get(site)
    if name is None:
        raise ValueError(f"site must be a conjugate Dirichlet, and this model's are {list(result.run['tables'])}.")
    is_smoothed = result.run["engine"]["settings"].get("smoothed", True)
    if not is_smoothed and name not in result.run["local_params"]:
        raise ValueError(f"{site!r} was fitted as a point, so it has no intervals. Use smoothed=True.")
    variances = result.draws.get(f"variance/{site}")
    if result.merging and variances is not None:  # a sampler keeps no covariances
        raise refusal("A sampler's intervals", "intervals()")
    is_topics = site == result.site_of("topics")
    if is_topics:
        rows = _numbered(result, rows)
    mean, total = _merged_topics(result, site, rows) if result.merging and is_topics else _moments(result, site, rows)
    is_free = (mean > 0) & (mean < 1)

    def of_free(table: np.ndarray) -> np.ndarray:
        return np.broadcast_to(table, mean.shape)[is_free].astype(float)

    entries: _Beta | _Mixture = _Beta(of_free(mean), of_free(total))
    if variances is not None:
        prior = result.priors[site]
        prior = prior.reshape(variances.shape)[rows] if prior.size == variances.size else prior
        entries = _Mixture.of(of_free(mean), of_free(variances[rows]), of_free(prior), of_free(total))
    low = mean.copy()
    high = mean.copy()
    low[is_free] = entries.quantile(tail)
    high[is_free] = entries.quantile(1 - tail)
    return low, high


def _numbered(result: Posterior, rows: Any) -> Any:
    if isinstance(rows, list):
        return [_numbered(result, row) for row in rows]
    return result.topic_number(rows) if isinstance(rows, str) else rows


def _moments(result: Posterior, site: str, rows: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's mean, and its Beta's total concentration."""
    concentration = result.concentration(site, rows)
    total = concentration.sum(-1, keepdims=True)
    return concentration / total, total


def _merged_topics(result: Posterior, site: str, rows: Any) -> tuple[np.ndarray, np.ndarray]:
    """The members are independent under the guide. Their weighted sum is read as the Beta with its two moments."""
    fitted = result.unmerged
    mean, total = _moments(fitted, site, slice(None))
    if mean.shape != fitted.topic_word.shape or not np.allclose(mean, fitted.topic_word, rtol=1e-3):
        raise refusal(f"Intervals for {site!r}, whose rows are not this model's topics,", f"intervals({site!r})")
    weights = member_weights(fitted.topic_sizes, members(result.merging, result.n_topics))[rows]
    variance = weights**2 @ (mean * (1 - mean) / (total + 1))
    merged = _Beta.with_moments(weights @ mean, variance)
    return merged.mean, merged.total


class _Beta(NamedTuple):
    mean: np.ndarray
    total: np.ndarray

    @classmethod
    def with_moments(cls, mean: np.ndarray, variance: np.ndarray) -> "_Beta":
        return cls(mean, (mean * (1 - mean) / variance.clip(_TINY) - 1).clip(1e-12))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return scipy.special.betainc(self.total * self.mean, self.total * (1 - self.mean), x)

    def quantile(self, q: float) -> np.ndarray:
        return scipy.special.betaincinv(self.total * self.mean, self.total * (1 - self.mean), q)


class _Mixture(NamedTuple):
    """A sampler's posterior: Beta(prior + n, the rest of the total), averaged over the draws of the entry's count n.

    One Beta with the same mean and variance misses the lower tail. Under a small prior, the draws with n = 0 put the
    entry many orders of magnitude below the others. So they get a Beta of their own.

    Attributes:
        whole: that one Beta, which serves where n is always zero, or never.
        is_mixed: the other entries, for which the remaining attributes are given.
        p_empty: the probability that n = 0.
    """

    whole: _Beta
    is_mixed: np.ndarray
    p_empty: np.ndarray
    empty: _Beta
    occupied: _Beta

    @classmethod
    def of(cls, mean: np.ndarray, variance: np.ndarray, prior: np.ndarray, total: np.ndarray) -> "_Mixture":
        whole = _Beta.with_moments(mean, variance)
        n_mean = (mean * total - prior).clip(_TINY)
        n_variance = (total * ((total + 1) * variance - mean * (1 - mean))).clip(_TINY)
        p_empty = _p_zero(n_mean, n_variance)
        is_mixed = (p_empty > _NEGLIGIBLE) & (p_empty < 1 - _NEGLIGIBLE)
        p, mean, variance, prior, total = (table[is_mixed] for table in (p_empty, mean, variance, prior, total))

        # The second Beta takes what the first leaves of the mean and of the variance.
        empty = _Beta(prior / total, total)
        empty_square = empty.mean * (prior + 1) / (total + 1)
        other_mean = ((mean - p * empty.mean) / (1 - p)).clip(max=1 - 1e-12)
        other_square = (variance + mean**2 - p * empty_square) / (1 - p)
        return cls(whole, is_mixed, p, empty, _Beta.with_moments(other_mean, other_square - other_mean**2))

    def quantile(self, q: float) -> np.ndarray:
        """By bisection of its log, between the two Betas' own quantiles."""
        ends = np.log([part.quantile(q).clip(np.finfo(float).tiny) for part in (self.empty, self.occupied)])
        low, high = np.sort(ends, 0)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            x = np.exp(middle)
            is_below = self.p_empty * self.empty.cdf(x) + (1 - self.p_empty) * self.occupied.cdf(x) < q
            low = np.where(is_below, middle, low)
            high = np.where(is_below, high, middle)
        quantiles = self.whole.quantile(q)
        quantiles[self.is_mixed] = np.exp((low + high) / 2)
        return quantiles


def _p_zero(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """P(n = 0) under the binomial, Poisson or negative binomial that has this mean and variance.

    It is held within the bounds that Markov's and Cantelli's inequalities set for any count.
    """
    p = np.exp(-mean / scipy.special.exprel(np.log(variance / mean)))
    return np.minimum(np.maximum(p, 1 - mean), variance / (variance + mean**2))
