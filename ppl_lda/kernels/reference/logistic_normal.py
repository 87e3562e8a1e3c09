"""Newton's method for each document's logistic-normal mix, and the Laplace covariance at its mode.

With z summed out, and theta = softmax(x), a document maximises

    sum_w n_w log sum_k theta_k beta_kw  -  (x - mean)' precision (x - mean) / 2.

If x has fewer entries than there are topics, the other logits are zero.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..pairs import Pairs

# No logit moves further in one step.
REACH = 2.0
HALVINGS = 12
# Away from the mode the curvature may not be positive. Less and less of the doubt about z is then allowed for.
DOUBTS = (1.0, 0.9, 0.5, 0.0)

_ENTRIES_AT_ONCE = 2**22


class Modes(NamedTuple):
    """For each document, but for `covariance`, which is their sum. `gain` is what a further step would promise."""

    x: Tensor
    variance: Tensor
    log_determinant: Tensor
    gain: Tensor
    covariance: Tensor


def logistic_normal_modes(
    pairs: Pairs, log_topics: Tensor, mean: Tensor, precision: Tensor, x: Tensor, iterations: int, tolerance: float
) -> Modes:
    """Each document starts from its row of `x`, and stops once a step promises fewer than `tolerance` nats."""
    n_topics = len(log_topics)
    longest = int(pairs.starts.diff().max())
    n_at_once = _ENTRIES_AT_ONCE // (n_topics * max(longest, n_topics)) + 1
    parts = []
    for rows in torch.arange(len(x), device=x.device).split(n_at_once):
        documents = _Documents.of(pairs, rows, log_topics, mean.detach()[rows].double(), precision.detach())
        parts.append(_climb(documents, x[rows].double(), iterations, tolerance))
    *by_document, covariances = zip(*parts, strict=True)
    return Modes._make([*map(torch.cat, by_document), torch.stack(covariances).sum(0)])


class _Documents(NamedTuple):
    """`log_beta` is documents x words x topics, with each document's words padded by counts of zero."""

    log_beta: Tensor
    n_dw: Tensor
    mean: Tensor
    precision: Tensor

    @classmethod
    def of(cls, pairs: Pairs, rows: Tensor, log_topics: Tensor, mean: Tensor, precision: Tensor) -> "_Documents":
        firsts = pairs.starts[rows, None]
        sizes = pairs.starts[rows + 1, None] - firsts
        places = torch.arange(int(sizes.max()), device=rows.device)
        pair = (firsts + places).clamp(max=len(pairs.word) - 1)
        n_dw = torch.where(places < sizes, pairs.count[pair], 0).double()
        return cls(log_topics.T[pairs.word[pair]].double(), n_dw, mean, precision)

    def log_theta(self, x: Tensor) -> Tensor:
        return torch.nn.functional.pad(x, (0, self.log_beta.shape[2] - x.shape[1])).log_softmax(1)

    def objective(self, x: Tensor) -> Tensor:
        words = (self.log_theta(x)[:, None] + self.log_beta).logsumexp(2)
        offset = x - self.mean
        return (self.n_dw * words.where(self.n_dw > 0, 0)).sum(1) - (offset @ self.precision * offset).sum(1) / 2

    def derivatives(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient, and the Cholesky factor of the curvature."""
        size = x.shape[1]
        log_theta = self.log_theta(x)
        theta = log_theta.exp()[:, :size]
        phi = (log_theta[:, None] + self.log_beta).softmax(2).nan_to_num()[..., :size]
        tokens = self.n_dw[..., None] * phi
        n_dk = tokens.sum(1)
        lengths = self.n_dw.sum(1, keepdim=True)
        gradient = n_dk - lengths * theta - (x - self.mean) @ self.precision
        with_z_known = lengths[..., None] * (theta.diag_embed() - theta[..., None] * theta[:, None]) + self.precision
        missing = n_dk.diag_embed() - tokens.mT @ phi
        root, failed = torch.linalg.cholesky_ex(with_z_known - missing)
        for doubt in DOUBTS[1:]:
            if failed.any():
                other_root, other_failed = torch.linalg.cholesky_ex(with_z_known - doubt * missing)
                root = torch.where(failed[:, None, None] > 0, other_root, root)
                failed = failed.minimum(other_failed)
        return gradient, root


def _climb(documents: _Documents, x: Tensor, iterations: int, tolerance: float) -> Modes:
    height = documents.objective(x)
    is_stuck = torch.zeros_like(height, dtype=torch.bool)
    for iteration in range(iterations + 1):
        gradient, root = documents.derivatives(x)
        step = torch.cholesky_solve(gradient[..., None], root)[..., 0]
        gain = ((step * gradient).sum(1) / 2).masked_fill(is_stuck, 0)
        is_trying = gain >= tolerance
        if iteration == iterations or not is_trying.any():
            break
        step = step * (REACH / step.abs().amax(1, keepdim=True)).clamp(max=1)
        for _ in range(HALVINGS):
            trial = documents.objective(x + step)
            has_risen = is_trying & (trial > height)
            x = torch.where(has_risen[:, None], x + step, x)
            height = torch.where(has_risen, trial, height)
            is_trying = is_trying & ~has_risen
            if not is_trying.any():
                break
            step = step / 2
        is_stuck = is_stuck | is_trying
    covariance = torch.cholesky_inverse(root)
    return Modes(x, covariance.diagonal(0, 1, 2), -2 * root.diagonal(0, 1, 2).log().sum(1), gain, covariance.sum(0))
