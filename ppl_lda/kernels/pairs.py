"""The form in which kernels take a corpus."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor


@dataclass(frozen=True)
class Pairs:
    """Distinct (document, word) pairs, sorted by document and then by word.

    Document d owns the pairs `starts[d]:starts[d + 1]`.
    """

    starts: Tensor
    document: Tensor
    word: Tensor
    count: Tensor
    n_words: int

    @classmethod
    def from_counts(cls, counts: csr_matrix, device: torch.device | None = None) -> "Pairs":
        document = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        # The E-step and the bound also take fractional weights, which the scikit-learn adapter passes on.
        is_whole = counts.dtype.kind != "f" or not (counts.data % 1).any()
        count = counts.data.astype(np.int64 if is_whole else float)
        return cls(
            starts=torch.as_tensor(counts.indptr.astype(np.int64), device=device),
            document=torch.as_tensor(document.astype(np.int64), device=device),
            word=torch.as_tensor(counts.indices.astype(np.int64), device=device),
            count=torch.as_tensor(count, device=device),
            n_words=counts.shape[1],
        )

    @property
    def n_documents(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Tensor:
        """Tokens per document."""
        running = torch.cat([self.count.new_zeros(1), self.count.cumsum(0)])
        return running[self.starts].diff()

    @property
    def token_starts(self) -> Tensor:
        """As `starts`, but counted in tokens."""
        return torch.cat([self.starts[:1], self.lengths.cumsum(0)])
