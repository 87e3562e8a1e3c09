"""Inference methods. Each is `init` and `step` over an explicit state, and none names a model."""

from ppl_lda.engines.cvb0 import CVB0
from ppl_lda.engines.em import VariationalEM
from ppl_lda.engines.engine import Engine, Estimate, State
from ppl_lda.engines.gibbs import Gibbs
from ppl_lda.engines.svi import SVI
from ppl_lda.runtime.problem import Problem

# The engines that a file or the command line may name.
METHODS: dict[str, type[Engine]] = {"svi": SVI, "vem": VariationalEM, "gibbs": Gibbs, "cvb0": CVB0}

__all__ = ["CVB0", "METHODS", "SVI", "Engine", "Estimate", "Gibbs", "Problem", "State", "VariationalEM"]
