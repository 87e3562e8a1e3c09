"""The documents that one rank works on, and where the tables with a row per document are kept."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ppl_lda.corpus import Corpus
from ppl_lda.runtime.on_disk import mapped_zeros
from ppl_lda.runtime.ranks import Ranks
from ppl_lda.wording import counted


class Shard:
    """Every rank sees the whole corpus, and a table has all its rows. Only a rank's own `rows` are kept current."""

    def __init__(self, corpus: Corpus, ranks: Ranks, device: torch.device) -> None:
        if len(corpus) < ranks.size > 1:
            raise ValueError(f"There are {ranks.size} ranks for {counted(len(corpus), 'document')}. Use fewer ranks.")
        self.ranks = ranks
        self.device = device
        self.on_disk = corpus.on_disk
        starts = corpus.counts.indptr
        cuts = [0]
        for rank in range(1, ranks.size):
            even = starts.searchsorted(starts.dtype.type(int(starts[-1]) * rank // ranks.size))
            cuts.append(int(np.clip(even, cuts[-1] + 1, len(corpus) - ranks.size + rank)))
        self.every = [slice(*ends) for ends in pairwise([*cuts, len(corpus)])]
        self.rows = self.every[ranks.rank]

    def own(self, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that are this rank's."""
        return rows[(self.rows.start <= rows) & (rows < self.rows.stop)]

    def zeros(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """On disk if the corpus is, and otherwise on the device."""
        if self.on_disk:
            return mapped_zeros(shape, dtype)
        return torch.zeros(shape, dtype=dtype, device=self.device)

    def gather(self, table: Tensor) -> Tensor:
        """Bring the other ranks' rows up to date, in place."""
        for rank, rows in enumerate(self.every):
            self.ranks.copy_from(rank, table[rows])
        return table

    def permutation(self, random: np.random.Generator) -> np.ndarray:
        """Of all the documents."""
        size = self.every[-1].stop
        if self.on_disk:
            table = mapped_zeros([size], torch.int64)
            order = torch.arange(size, out=table).numpy()
        else:
            order = np.arange(size)
        random.shuffle(order)
        return order
