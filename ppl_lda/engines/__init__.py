"""Inference methods. Each is `init` and `step` over an explicit state, and none names a model."""

from ppl_lda.engines.engine import Engine, Estimate, State
from ppl_lda.engines.problem import Problem
from ppl_lda.engines.svi import SVI

# The engines that a file or the command line may name.
METHODS: dict[str, type[Engine]] = {"svi": SVI}

__all__ = ["METHODS", "SVI", "Engine", "Estimate", "Problem", "State"]
