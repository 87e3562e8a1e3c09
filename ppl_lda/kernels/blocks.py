"""A grid of document blocks by word blocks, visited one diagonal at a time.

The cells of a diagonal share no document and no word, so they can run at once. The grid depends on the
data alone, which makes the result the same on any number of threads.
"""

import math
from dataclasses import dataclass

import numpy as np

from .pairs import Pairs

# Smaller cells spend their time waking threads, and shorter visits to a document spend it fetching its counts.
_CELL_TOKENS = 10_000
_VISIT_TOKENS = 16
_GRID_SIZES = (4, 32)


@dataclass(frozen=True)
class Blocks:
    """`order` sorts the pairs by diagonal, then by cell; within a cell they stay in corpus order."""

    size: int
    order: np.ndarray
    cell_starts: np.ndarray
    words: list[np.ndarray]

    @classmethod
    def cut(cls, pairs: Pairs, size: int) -> "Blocks":
        """Cut a `size` x `size` grid whose cells hold about as many tokens each."""
        document = pairs.document.cpu().numpy()
        word = pairs.word.cpu().numpy()
        count = pairs.count.cpu().numpy()
        lengths = pairs.lengths.cpu().numpy()
        first_tokens = np.cumsum(lengths) - lengths
        document_block = (first_tokens * size // max(lengths.sum(), 1)).astype(np.int16)
        # Dealing words out by frequency, back and forth, gives each block the same mix of common and rare ones.
        by_frequency = np.argsort(-np.bincount(word, count, pairs.n_words), kind="stable")
        word_block = np.empty(pairs.n_words, np.int16)
        word_block[by_frequency] = np.resize(np.r_[0:size, size - 1 : -1 : -1], pairs.n_words)

        row = document_block[document]
        cell = (word_block[word] - row) % size * size + row
        cell_starts = np.r_[0, np.cumsum(np.bincount(cell, minlength=size * size))]
        words = [np.flatnonzero(word_block == block) for block in range(size)]
        return cls(size, np.argsort(cell, kind="stable"), cell_starts, words)

    def diagonal(self, index: int) -> slice:
        start = self.cell_starts[index * self.size]
        end = self.cell_starts[(index + 1) * self.size]
        return slice(int(start), int(end))

    def cells(self, diagonal: int) -> list[tuple[int, int, np.ndarray]]:
        """Each cell's first pair, its end, and the words that it owns."""
        starts = self.cell_starts[diagonal * self.size :][: self.size + 1].tolist()
        return [(starts[row], starts[row + 1], self.words[(row + diagonal) % self.size]) for row in range(self.size)]


def grid_size(n_tokens: int, n_documents: int) -> int:
    """The number of blocks along each side of a compiled sweep's grid."""
    wanted = min(math.sqrt(n_tokens / _CELL_TOKENS), n_tokens / n_documents / _VISIT_TOKENS)
    return power_of_two_below(np.clip(wanted, *_GRID_SIZES))


def power_of_two_below(limit: float) -> int:
    """At most the limit, and at least one. So many tasks divide evenly among the usual numbers of threads."""
    return 2 ** int(math.log2(max(limit, 1)))


def even_cuts(costs: np.ndarray, n_parts: int) -> np.ndarray:
    """The ends of runs that cost about the same."""
    return np.r_[np.r_[0, costs.cumsum()].searchsorted(np.arange(n_parts) * costs.sum() / n_parts), len(costs)]
