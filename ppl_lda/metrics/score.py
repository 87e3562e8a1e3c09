"""A held-out score."""

import math
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """A held-out likelihood, as `held_out` and `Result.score` return it.

    Attributes:
        log_likelihoods, tokens: for each document, the natural log probability of its scored tokens, and their number.
        unknown_tokens: tokens left out because the topics have no such word.
    """

    method: str
    log_likelihoods: np.ndarray = field(repr=False)
    tokens: np.ndarray = field(repr=False)
    unknown_tokens: int = 0

    def __post_init__(self) -> None:
        if not self.tokens.any():
            raise ValueError("There is nothing to score: the documents hold too few words that the topics know.")

    @property
    def n_tokens(self) -> int:
        return int(self.tokens.sum())

    @property
    def nats_per_token(self) -> float:
        """The mean log probability of a token. Higher is better."""
        return math.fsum(self.log_likelihoods) / self.n_tokens

    @property
    def perplexity(self) -> float:
        """exp(-nats per token). Lower is better, and uniform topics score the size of the vocabulary."""
        return math.exp(-self.nats_per_token)

    @property
    def standard_error(self) -> float:
        """Of `nats_per_token`, with the documents as the sample; NaN for a single document."""
        residuals = (self.log_likelihoods - self.nats_per_token * self.tokens)[self.tokens > 0]
        if len(residuals) < 2:
            return math.nan
        return math.sqrt(len(residuals) * residuals.var(ddof=1)) / self.n_tokens

    def summary(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("perplexity", "nats_per_token", "standard_error")}

    def __repr__(self) -> str:
        return (
            f"Score({self.method}: perplexity {self.perplexity:,.1f}, {self.nats_per_token:.4f} "
            f"± {self.standard_error:.4f} nats per token, {self.n_tokens:,} tokens, {self.unknown_tokens:,} unknown)"
        )
