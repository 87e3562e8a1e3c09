"""The guide's distributions over discrete sites, which an engine keeps at their optimum."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ppl_lda.kernels.reference import expected_log
from ppl_lda.ppl.choice import Discrete


class Optimal(Discrete):
    """The best distribution over a site's values given the rest of the guide, which an engine derives from the model.

    Several such sites are fitted jointly. Stock Pyro cannot derive them, and sees uniform distributions.
    """

    def __init__(self, n_values: int, device: torch.device | None = None, values: Tensor | None = None) -> None:
        """`values` are the site's, if they are not the integers from 0: a Bernoulli's are floats."""
        super().__init__(n_values, torch.Size(), device or torch.device("cpu"))
        self.values = values

    def enumerate_support(self, expand: bool = True) -> Tensor:
        places = super().enumerate_support(expand)
        return places if self.values is None else self.values[places]

    def log_prob(self, value: Tensor) -> Tensor:
        shape = torch.broadcast_shapes(value.shape, self.batch_shape)
        return torch.full(shape, -math.log(self.n_values), dtype=torch.float64, device=value.device)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return torch.randint(self.n_values, (*sample_shape, *self.batch_shape), device=self.device)


class Responsibilities(Discrete):
    """phi_k proportional to exp(E[log theta_dk] + E[log beta_kw]), for each pair (d, w), computed only on demand.

    That is the best phi for LDA, written out so that stock Pyro can use it. Given the guide's own gamma and lambda,
    an engine reads it as `Optimal`, so an edited model can keep the same guide.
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
