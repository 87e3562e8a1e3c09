"""The correlated topic model (Blei and Lafferty, 2007)."""

from typing import Any

import numpy as np
import pyro
import torch
from pyro.distributions import Dirichlet, MultivariateNormal, constraints
from torch import Tensor

from ppl_lda import papers
from ppl_lda.checks import whole_number
from ppl_lda.limits import MAX_TOPICS
from ppl_lda.models.base import Means, TopicModel, readout
from ppl_lda.models.prior import Learning, Prior
from ppl_lda.ppl import Batch, Choice

# Mixes this spread out are about as sparse as those of the collapsed start.
FIRST_SCALE = 2.0


class CTM(TopicModel):
    """A document's mix is the softmax of a normal vector, whose mean and covariance are learned."""

    full_name = "the correlated topic model"
    references = (papers.CORRELATED,)
    parameter_names = {"x_loc": "loc", "x_scale": "scale"}

    def model(self, batch: Batch) -> None:
        mean = pyro.param("mean", lambda: torch.zeros(self.n_topics))
        root = pyro.param("root", lambda: FIRST_SCALE * torch.eye(self.n_topics), constraints.lower_cholesky)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(self._eta(batch.n_words, batch.ids.device)))
        with batch.documents():
            x = pyro.sample("x", MultivariateNormal(mean, scale_tril=root, validate_args=False))
        with batch.tokens():
            z = pyro.sample("z", Choice(x.softmax(-1).to(beta.dtype), batch.document))
            pyro.sample("w", Choice(beta, z), obs=batch.word)

    def __init__(self, n_topics: int, eta: Any = None, learn_eta: Learning = None) -> None:
        self.n_topics = whole_number("n_topics", n_topics, most=MAX_TOPICS)
        self._eta = Prior("eta", eta, learn_eta, default=0.1, usual="symmetric")

    def doc_topic(self, means: Means, batch: Batch) -> Tensor:
        return torch.where(batch.pairs.lengths[:, None] > 0, means["x"], means["mean"]).softmax(-1)

    @readout
    def correlations(self, result: Any) -> np.ndarray:
        """How strongly each pair of topics occurs together, from -1 to 1, as the model has learned it.

        It is topics x topics, between log shares relative to the document's mean one, since a softmax ignores a shift.
        """
        root = result.params["root"].astype(float)
        rows = root - root.mean(0)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(np.finfo(float).tiny)
        return rows @ rows.T

    def settings(self) -> dict[str, Any]:
        return {"n_topics": self.n_topics, **self._eta.settings()}
