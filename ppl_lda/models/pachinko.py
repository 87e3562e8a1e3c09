"""Four-level pachinko allocation (Li and McCallum, 2006): topics that occur together form groups."""

from typing import Any

import numpy as np
import pandas as pd
import pyro
import torch
from pyro.distributions import Dirichlet, constraints
from torch import Tensor

from ppl_lda import papers
from ppl_lda.checks import number, whole_number
from ppl_lda.limits import MAX_TOPICS
from ppl_lda.models.base import Means, TopicModel, merged_readout
from ppl_lda.models.lda import LDA
from ppl_lda.models.prior import Learning, Prior
from ppl_lda.ppl import Batch, Choice
from ppl_lda.wording import counted

# A learned prior starts with each group favouring its own share of the topics by this factor. More would
# settle the groups before the topics are known.
_TILT = 2.0
# By default its entries add up to this, with none above about 1. Sparser mixes merge topics that occur together.
_FIRST_TOTAL = 5.0


class Pachinko(LDA):
    """A document has a mix of groups, and a mix of topics for each group. A token picks a group, and then a topic.

    Args:
        alpha: each group's prior on its mix of topics: a number, a vector, or groups x topics. By default it is
            learned, with a vector for each group. Groups that have the same prior are interchangeable.
        group_alpha: the prior on a document's mix of groups, for each group.
    """

    full_name = "pachinko allocation"
    references = (papers.PACHINKO,)

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with batch.documents():
            psi = pyro.sample("psi", Dirichlet(eta.new_full([self.n_groups], self.group_alpha)))
            theta = pyro.sample("theta", Dirichlet(alpha).to_event(1))
        with batch.tokens():
            g = pyro.sample("g", Choice(psi, batch.document))
            z = pyro.sample("z", Choice(theta, (batch.document, g)))
            pyro.sample("w", Choice(beta, z), obs=batch.word)

    guide = TopicModel.guide

    def __init__(
        self,
        n_topics: int,
        n_groups: int,
        alpha: Any = None,
        eta: Any = None,
        learn_alpha: Learning = None,
        learn_eta: Learning = None,
        group_alpha: float = 0.1,
    ) -> None:
        super().__init__(n_topics, eta=eta, learn_eta=learn_eta)
        self.n_groups = whole_number("n_groups", n_groups, most=MAX_TOPICS)
        if self.n_groups > self.n_topics:
            raise ValueError(f"There are {n_groups} groups, but only {counted(n_topics, 'topic')} to share among them.")
        self.group_alpha = number("group_alpha", group_alpha, 1e-12, 1e12)
        self._alpha = _GroupPriors(alpha, learn_alpha, self.n_groups, self.n_topics)

    @property
    def alpha(self) -> Tensor:
        return self._alpha.value.expand(self.n_groups, self.n_topics)

    def doc_topic(self, means: Means, batch: Batch) -> Tensor:
        """With the group summed out."""
        return torch.einsum("dg,dgk->dk", means["psi"], means["theta"])

    @merged_readout
    def doc_group(self, result: Any) -> pd.DataFrame:
        """Each training document's mix of groups."""
        mixes = _means(result.params["psi_concentration"])
        return pd.DataFrame(mixes, result.ids).rename_axis(columns="group")

    @merged_readout
    def group_topics(self, result: Any) -> pd.DataFrame:
        """The share of each group's tokens in each topic."""
        tokens = result.doc_lengths[:, None] * _means(result.params["psi_concentration"])
        shares = _means(np.einsum("dg,dgk->gk", tokens, _means(result.gamma)))
        return pd.DataFrame(shares).rename_axis(index="group", columns="topic")

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"n_groups": self.n_groups, "group_alpha": self.group_alpha}


class _GroupPriors(Prior):
    """alpha, with a row for each group."""

    def __init__(self, value: Any, learn: Learning, n_groups: int, n_topics: int) -> None:
        self.shape = n_groups, n_topics
        has_rows = np.ndim(value) > 1
        if has_rows and np.shape(value) != self.shape:
            raise ValueError(f"alpha has shape {tuple(np.shape(value))}, but groups x topics is {self.shape}.")
        default = min(_FIRST_TOTAL / n_topics, 1.0)
        super().__init__("alpha", np.ravel(value) if has_rows else value, learn, default, usual="vector")
        if has_rows:
            self.value = self.value.view(self.shape)
            return
        self.check(n_topics)
        if self.learn == "vector":  # groups that start alike get the same gradients, and would stay alike
            is_own = torch.arange(n_topics) * n_groups // n_topics == torch.arange(n_groups)[:, None]
            tilt = torch.where(is_own, _TILT, 1.0).double()
            self.value = self.value * tilt / tilt.mean()

    def __call__(self, size: int, device: torch.device) -> Tensor:
        value = self.value.to(device).expand(self.shape)
        if not self.learn:
            return value
        start = value[0, :1] if self.learn == "symmetric" else value
        return pyro.param(self.name, start.clone, constraint=constraints.positive).expand(self.shape)


def _means(concentration: np.ndarray) -> np.ndarray:
    return concentration / concentration.sum(-1, keepdims=True, dtype=float)
