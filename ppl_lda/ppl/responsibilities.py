"""phi, the guide's distribution over a token's topic."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ppl_lda.kernels.reference import expected_log
from ppl_lda.ppl.choice import Discrete


class Responsibilities(Discrete):
    """phi_k proportional to exp(E[log theta_dk] + E[log beta_kw]), for each pair (d, w), computed only on demand.

    That is the best phi for LDA. Given the guide's own gamma and lambda, it tells an engine to keep phi at its
    optimum, which the engine derives from the model, so an edited model can keep the same guide.
    """

    def __init__(self, gamma: Tensor, document: Tensor, lambda_: Tensor, word: Tensor) -> None:
        self.gamma, self.document, self.lambda_, self.word = gamma, document, lambda_, word
        super().__init__(gamma.shape[-1], word.shape, word.device)

    @property
    def logits(self) -> Tensor:
        """log phi, pairs x topics."""
        return (expected_log(self.gamma)[self.document] + expected_log(self.lambda_).T[self.word]).log_softmax(-1)

    @property
    def probs(self) -> Tensor:
        return self.logits.exp()

    def log_prob(self, value: Tensor) -> Tensor:
        return self.logits[torch.arange(len(self.word), device=self.device), value]

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        phi = torch.distributions.Categorical(logits=self.logits, validate_args=False)
        return phi.expand(self.batch_shape).sample(sample_shape)
