"""What every model has: a story, a guide, and readouts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from torch import Tensor

from ppl_lda.arguments import KeepsArguments
from ppl_lda.checks import whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.arguments import Words, as_metadata, as_vocabulary
from ppl_lda.corpus.metadata.columns import naming_columns
from ppl_lda.graph.guide import derived_guide
from ppl_lda.graph.simulation import draw_tokens
from ppl_lda.models.blanks import Blanks
from ppl_lda.models.prior import Prior
from ppl_lda.models.readouts import default_doc_topic, default_topic_word
from ppl_lda.papers import Reference
from ppl_lda.ppl import Batch
from ppl_lda.ppl.allocation import check_tokens
from ppl_lda.ppl.batch import NoFields, NoSegments
from ppl_lda.ppl.parameters import check_attributes

Means = Mapping[str, Tensor]
Method = TypeVar("Method", bound=Callable)


def readout(method: Method) -> Method:
    """Mark a model's `method(self, result, ...)`, which users then call as `result.method(...)`."""
    vars(method)["is_readout"] = True
    return method


def merged_readout(method: Method) -> Method:
    """A `readout` that is right for merged topics too. Any other is refused after a merge.

    `result.sum_by_group` and `result.mean_by_group` carry an array over the fitted topics to the merged ones.
    """
    vars(method)["takes_merges"] = True
    return readout(method)


class Simulation(NamedTuple):
    """A corpus, and the value of each site that produced it. Token sites are in the order drawn, by document."""

    corpus: Corpus
    values: dict[str, np.ndarray]


class TopicModel(KeepsArguments, ABC):
    """Subclass this, or `LDA`, to write a model.

    `topic_word` and `doc_topic` are given `means`: each parameter and each continuous site's posterior mean, by name.
    For a discrete site it has documents x values: its probabilities, or their mean over the document's tokens.

    Attributes:
        targets: the metadata columns that the model predicts, which are hidden from it in new documents.
        parameter_names: other names for the derived guide's parameters.
        full_name, references: what a methods summary calls the model, and the papers that it cites.
        printed: the readouts of `ppl_lda.summaries` that `ppl-lda topics` prints. A subclass does not inherit them.
    """

    full_name: str | None = None
    references: Sequence[Reference | str] = ()
    printed: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    parameter_names: Mapping[str, str] = {}
    known: dict[str, Any] | None = None

    @abstractmethod
    def model(self, batch: Batch) -> None:
        """The generative story, as a Pyro model."""

    def guide(self, batch: Batch) -> None:
        """The mean-field guide that follows from the model. One of your own must have the same latent sites."""
        derived_guide(self.model, batch, self.parameter_names)

    def topic_word(self, means: Means) -> Tensor:
        """Topics x words."""
        return default_topic_word(means)

    def doc_topic(self, means: Means, batch: Batch) -> Tensor:
        """The batch's documents x topics."""
        return default_doc_topic(means)

    def columns(self) -> tuple[str, ...]:
        """The metadata columns that the model reads, so that the commands need load no others."""
        return self.targets

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, as plain data for a model file."""
        return {}

    def topic_names(self) -> list[str]:
        """The names of the first topics, if they have any."""
        return []

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        """Plain data that the training corpus fixes, such as its authors. It becomes `facts`, and is saved."""
        return {}

    @property
    def facts(self) -> dict[str, Any]:
        if self.known is None:
            raise ValueError(f"This {type(self).__name__} has seen no corpus yet. Use model.prepared(corpus).")
        return self.known

    def prepared(self, corpus: Corpus) -> Self:
        """The model with the facts of this corpus, as `fit` uses it."""
        with naming_columns(corpus.metadata):
            return self.knowing(self.survey(corpus))

    def suited_to(self, corpus: Corpus) -> Self:
        """The model with the default priors that suit a training corpus of this size."""
        return self._with_priors(lambda prior: prior.suited_to(corpus.n_tokens))

    def extended(self, corpus: Corpus) -> Self:
        """The model that `update` goes on with. Override it to add to `facts`, and name the rows that then move."""
        return self._with_priors(lambda prior: prior.widened(len(corpus.vocabulary)) if prior.name == "eta" else prior)

    def row_names(self) -> dict[str, list]:
        """For each table to which `extended` may add rows, a distinct name for each row."""
        return {}

    def _with_priors(self, change: Callable[[Prior], Prior]) -> Self:
        priors = {name: prior for name, prior in vars(self).items() if isinstance(prior, Prior)}
        changed = {name: change(prior) for name, prior in priors.items()}
        if changed == priors:
            return self
        model = copy(self)
        vars(model).update(changed)
        return model

    def knowing(self, facts: dict[str, Any]) -> Self:
        if not facts:
            return self
        model = copy(self)
        model.known = facts
        return model

    def simulate(
        self,
        n_documents: int = 100,
        n_words: int = 100,
        length: Any = 100,
        *,
        seed: int = 0,
        given: dict[str, Any] | None = None,
        metadata: Any = None,
        vocabulary: Words | None = None,
        fields: Sequence[str] | None = None,
        segment_length: int | None = None,
    ) -> Simulation:
        """Draw a corpus from the model.

        Args:
            length: tokens per document; one number, or one for each.
            given: values for sites and parameters to keep fixed, such as `{"beta": planted_topics}`.
                None has an observed site drawn.
            vocabulary: the words, in place of `n_words` numbered ones.
            fields: names for fields, which share the words and each document's tokens evenly. A model that needs
                fields gets "a" and "b", or those of a `vocabulary` whose words are spelled "field:word".
            segment_length: tokens per segment. A model that needs segments gets 5.
        """
        check_attributes(self)
        names = None if vocabulary is None else as_vocabulary(vocabulary)
        words = names or tuple(map(str, range(whole_number("n_words", n_words))))
        shape = whole_number("n_documents", n_documents), len(words)
        if np.shape(length) not in ((), shape[:1]):
            raise ValueError(f"length must be one number, or one for each of the {n_documents} documents.")
        lengths = np.array([whole_number("length", n, 0) for n in np.broadcast_to(length, shape[:1]).tolist()])
        metadata = as_metadata(metadata, shape[0])
        check_tokens("simulate", int(lengths.sum()), "Draw fewer.")
        blanks = Blanks(lengths, words, metadata, named_words=names is not None)
        blanks = blanks if fields is None else blanks.with_fields(fields)
        blanks = blanks if segment_length is None else blanks.with_segments(segment_length)
        return self._fill(blanks, given or {}, whole_number("seed", seed, 0))

    def _fill(self, blanks: Blanks, given: dict[str, Any], seed: int) -> Simulation:
        model = self if self.known else self.prepared(blanks.corpus())
        try:
            drawn, values = draw_tokens(model.model, blanks.batch(), given, seed)
        except NoFields:
            return self._fill(blanks.with_fields(), given, seed)
        except NoSegments:
            return self._fill(blanks.with_segments(), given, seed)
        except KeyError as error:
            raise ValueError(
                f"The model looked for {error}, and did not find it. If that is a column, pass it as "
                f"metadata={{{error}: [...]}}, with a value for each of the {len(blanks.lengths)} documents."
            ) from error
        return Simulation(blanks.corpus(drawn), values)
