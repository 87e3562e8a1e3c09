"""The plain data that every engine returns, and its file format."""

from ppl_lda.posterior.file import read_posterior, write_posterior
from ppl_lda.posterior.posterior import Posterior

__all__ = ["Posterior", "read_posterior", "write_posterior"]
