"""Seeded inputs for the kernels, in float64 but exact in float32, so that both precisions get the same numbers."""

from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

from ppl_lda.kernels import Pairs, first_phi, reference
from ppl_lda.kernels.hard_counts import HardCounts
from ppl_lda.kernels.layout import word_major
from ppl_lda.kernels.reference.natural_steps import Step
from ppl_lda.kernels.soft_counts import SoftCounts
from ppl_lda.kernels.tokens import Tokens
from tests import oracles

# Below, at and just above one vector, and several vectors with a remainder.
TOPICS = [1, 3, 16, 17, 50]
KINDS = ["plain", "huge count", "tiny priors", "free priors"]


class Problem(NamedTuple):
    counts: np.ndarray
    pairs: Pairs
    alpha: torch.Tensor
    eta: torch.Tensor
    gamma: torch.Tensor
    lambda_: torch.Tensor

    @property
    def log_topics(self):
        return rounded(reference.expected_log(self.lambda_))

    @property
    def log_mixes(self):
        return rounded(reference.expected_log(self.gamma))

    def e_step(self, backend, dtype, *settings, **options):
        tables = (table.to(dtype) for table in (self.log_topics, self.alpha, self.gamma))
        return backend.e_step(self.pairs, *tables, *settings, **options)

    def natural_steps(self, backend, dtype, layout=word_major, add_up=None):
        """Gamma and lambda after three steps. The first goes all the way, and no step visits the fourth document."""
        rows = np.delete(np.arange(len(self.gamma)), 3)
        steps = [Step(rows[::3], 3.0, 1.0), Step(rows[1::3], 2.5, 0.3), Step(rows[2::3], 4.0, 0.1)]
        alpha, gamma, eta = (table.to(dtype) for table in (self.alpha, self.gamma, self.eta))
        lambda_ = layout(self.lambda_.to(dtype, copy=True))
        return backend.natural_steps(self.pairs, steps, alpha, gamma, eta, lambda_, 3, 0, add_up), lambda_

    def soft_counts(self, dtype, spread=False):
        """Each pair starts in one topic, unless the heavy ones are to be `spread` as in a fit."""
        with patch.object(first_phi, "HEAVY", first_phi.HEAVY if spread else np.inf):
            priors = self.alpha.to(dtype), self.eta.to(dtype)
            return SoftCounts.random(self.pairs, *priors, dtype, np.random.default_rng(0))

    def hard_counts(self, chains=2):
        z = np.random.default_rng(0).integers(len(self.eta), size=(chains, self.counts.sum()))
        return HardCounts(Tokens.of(self.pairs), torch.tensor(z, device=self.eta.device), self.alpha, self.eta.T)

    def to(self, device):
        return Problem(
            self.counts, Pairs.from_counts(csr_matrix(self.counts), device), *(x.to(device) for x in self[2:])
        )


def rounded(values):
    return torch.as_tensor(values).float().double()


def make_problem(n_topics, kind="plain", n_documents=24, n_words=70):
    """Documents from empty (the first and the last) to full (the second); gamma and lambda hold the tokens sparsely."""
    random = np.random.default_rng(n_topics)
    counts = random.poisson(random.uniform(0, 1, (n_documents, 1)) ** 2, (n_documents, n_words))
    counts[1] += 1
    counts[[0, -1]] = counts[:, 5] = 0
    if kind == "huge count":
        counts[2, 3] = 70_000

    alpha, eta = (0.001, 1 / 50_000) if kind == "tiny priors" else (0.1, 0.05)
    if kind == "free priors":
        alpha, eta = random.uniform(0.01, 2, (n_documents, n_topics)), random.uniform(0.01, 2, (n_topics, n_words))
    alpha, eta = rounded(alpha).expand(n_documents, n_topics), rounded(eta).expand(n_topics, n_words)
    gamma = rounded(alpha + torch.tensor(random.dirichlet([1.0] * n_topics, n_documents) * counts.sum(1)[:, None]))
    lambda_ = rounded(eta + torch.tensor(random.dirichlet([0.1] * n_topics, n_words).T * counts.sum(0)))
    return Problem(counts, Pairs.from_counts(csr_matrix(counts)), alpha, eta, gamma, lambda_)


def assert_close(actual, expected, rtol, atol=0.0):
    np.testing.assert_allclose(actual, expected, rtol, atol, equal_nan=False)


def assert_recounts(state, counts):
    for chain, z in enumerate(state.z.numpy()):
        n_dk, n_kw = oracles.tally(counts, z, state.n_k.shape[1])
        np.testing.assert_array_equal(state.n_dk[chain], n_dk)
        np.testing.assert_array_equal(state.n_wk[chain].T, n_kw)
        np.testing.assert_array_equal(state.n_k[chain], n_kw.sum(1))
        expected = oracles.log_joint(counts, z, state.alpha[chain].numpy(), state.eta[chain].numpy().T)
        assert state.log_joint[chain] == pytest.approx(expected, rel=1e-7, abs=1e-5)
