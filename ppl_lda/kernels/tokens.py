"""Single tokens, which samplers take in place of (document, word) pairs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .pairs import Pairs


@dataclass(frozen=True)
class Tokens:
    """Sorted by document and then by word. Document d owns the tokens `starts[d]:starts[d + 1]`."""

    starts: Tensor
    document: Tensor
    word: Tensor

    @classmethod
    def of(cls, pairs: Pairs) -> "Tokens":
        document = pairs.document.int().repeat_interleave(pairs.count)
        word = pairs.word.int().repeat_interleave(pairs.count)
        return cls(pairs.token_starts, document, word)

    def __len__(self) -> int:
        return len(self.word)

    @cached_property
    def position(self) -> Tensor:
        """Each token's place in its document."""
        return torch.arange(len(self), device=self.word.device) - self.starts[self.document]

    @cached_property
    def rounds_in_order(self) -> tuple[Tensor, ...]:
        return self.rounds()

    def rounds(self, random: np.random.Generator | None = None) -> tuple[Tensor, ...]:
        """Groups with at most one token from each document, taken in order or at random."""
        tokens = torch.arange(len(self), device=self.word.device)
        if random is not None:
            tokens = tokens[random.permutation(len(self))]
            tokens = tokens[self.document[tokens].argsort(stable=True)]
        if not len(self):
            return ()
        by_position = tokens[self.position.argsort(stable=True)]
        return by_position.split(self.position.bincount().tolist())
