"""How topics' shares change with covariates: each document's shares without bias, and a regression on them."""

from ppl_lda.effects.shares import unbiased_shares
from ppl_lda.effects.tables import prevalence, share_effects

__all__ = ["prevalence", "share_effects", "unbiased_shares"]
