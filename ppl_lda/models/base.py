"""What every model has: a story, a guide, and readouts."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from torch import Tensor

from ppl_lda.checks import whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.arguments import as_metadata
from ppl_lda.ppl import Batch
from ppl_lda.ppl.simulation import draw_tokens


class Simulation(NamedTuple):
    """A corpus, and the value of each site that produced it. Token sites are in the order drawn, by document."""

    corpus: Corpus
    values: dict[str, np.ndarray]


class TopicModel(ABC):
    """Subclass this, or `LDA`, to write a model. The readouts take the mean of each Dirichlet site, by name."""

    @abstractmethod
    def model(self, batch: Batch) -> None:
        """The generative story, as a Pyro model."""

    @abstractmethod
    def guide(self, batch: Batch) -> None:
        """The same latent sites, in the same order."""

    def topic_word(self, means: dict[str, Tensor]) -> Tensor:
        """Topics x words."""
        return means["beta"]

    def doc_topic(self, means: dict[str, Tensor], batch: Batch) -> Tensor:
        """The batch's documents x topics."""
        return means["theta"]

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, as plain data for a model file."""
        return {}

    def simulate(
        self,
        n_documents: int = 100,
        n_words: int = 100,
        length: Any = 100,
        *,
        seed: int = 0,
        given: dict[str, Any] | None = None,
        metadata: Any = None,
    ) -> Simulation:
        """Draw a corpus from the model.

        Args:
            length: tokens per document; one number, or one for each.
            given: values for sites to keep fixed, such as `{"beta": planted_topics}`.
        """
        shape = whole_number("n_documents", n_documents), whole_number("n_words", n_words)
        if np.shape(length) not in ((), shape[:1]):
            raise ValueError(f"length must be one number, or one for each of the {n_documents} documents.")
        lengths = np.array([whole_number("length", n, 0) for n in np.broadcast_to(length, shape[:1]).tolist()])
        metadata = as_metadata(metadata, shape[0])
        words, values = draw_tokens(self.model, lengths, shape[1], metadata, given or {}, whole_number("seed", seed, 0))
        counts = csr_matrix((np.ones_like(words), (np.repeat(np.arange(shape[0]), lengths), words)), shape)
        return Simulation(Corpus.from_counts(counts, metadata=metadata), values)
