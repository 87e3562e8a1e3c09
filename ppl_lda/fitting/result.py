"""Result: a fitted model, and what can be asked of it.

Its tables need no Torch, which is slow to import. A method that runs the model imports `applying` when it is called.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ppl_lda.checks import whole_number
from ppl_lda.corpus import Corpus, align
from ppl_lda.corpus.counting import checksum
from ppl_lda.corpus.metadata.columns import find_column
from ppl_lda.corpus.metadata.missing import complete_rows
from ppl_lda.fitting.methods import methods_of
from ppl_lda.fitting.remaking import Deferred, saved_engine, saved_model
from ppl_lda.fitting.reporting import Questions, write_report
from ppl_lda.metrics import Score, coherence
from ppl_lda.metrics.correlations import share_correlations
from ppl_lda.metrics.intervals import intervals
from ppl_lda.metrics.likeness import warn_if_unrelated
from ppl_lda.metrics.topics import word_scores
from ppl_lda.posterior import Posterior, read_posterior, write_posterior
from ppl_lda.posterior.merging import refusal
from ppl_lda.posterior.naming import Topic, labels
from ppl_lda.report import ldavis, notebook, page, sheets
from ppl_lda.report.methods import Methods
from ppl_lda.report.quotes import quotes_table
from ppl_lda.storage import uninterrupted
from ppl_lda.wording import tally

if TYPE_CHECKING:
    from ppl_lda.engines import Engine
    from ppl_lda.models import TopicModel

# Users' readouts had these names before Result did, and keep them. So ppl_lda's own code asks no instance for them.
_YIELDED = frozenset({"groups", "merged", "methods", "named", "quotes", "share_correlations", "topic_labels"})


@dataclass(eq=False, repr=False)
class Result(Posterior):
    """What `fit` and `load` return. `corpus` is the training corpus, which a file does not keep."""

    model: Deferred[TopicModel | None] = Deferred()
    engine: Deferred[Engine] = Deferred()
    corpus: Corpus | None = None
    _shares: np.ndarray | None = field(default=None, init=False)

    def top_words(
        self, n: int = 10, by: str = "probability", weight: float | None = None, *, field: str | None = None
    ) -> list[list[str]]:
        """Each topic's `n` best words, by "probability", "relevance" or "frex". A lower `weight` favours rarer ones.

        With a `field`, they are that field's alone, without its name.
        """
        own = None if field is None else self.field_topics(field)
        topics = self.topic_word if own is None else own.to_numpy()
        words = self.vocabulary if own is None else tuple(own.columns)
        scores = word_scores(topics, self.topic_sizes, by, weight)
        order = np.argsort(-scores, axis=1, kind="stable")[:, : whole_number("n", n)]
        return [[words[word] for word in topic] for topic in order]

    def top_documents(self, topic: Topic, n: int = 5) -> pd.Series:
        """The topic's share in the training documents that have most of it, by their ids."""
        shares = pd.Series(self.doc_topic[:, self.topic_number(topic)], self.ids, name="share")
        return shares[self.doc_lengths > 0].nlargest(whole_number("n", n))

    def quotes(self, topic: Topic, n: int = 5, corpus: Any = None) -> pd.DataFrame:
        """The `n` documents that have most of a topic, without repeats: `id`, `share`, `text` and their metadata.

        A column of the metadata that has one of those names gets a `_` after it.

        Args:
            corpus: the training documents, which a model file does not keep; or others, whose shares are inferred.
        """
        topic = self.topic_number(topic)
        n = whole_number("n", n)
        documents, n_unknown = (None, 0) if corpus is None else self.align(corpus)
        documents, mixes = self.documents_and_mixes(documents)
        if mixes is not self.doc_topic:
            warn_if_unrelated(self, documents, mixes, n_unknown)
        return quotes_table(documents, mixes[:, topic], n)

    def documents_and_mixes(self, corpus: Any = None) -> tuple[Corpus, np.ndarray]:
        """Documents in this model's vocabulary, and their mixes. The training ones get their fitted mixes and ids."""
        documents = self._training(None) if corpus is None else self.align(corpus)[0]
        if len(documents) != len(self.doc_lengths) or not self._is_training(documents):
            return documents, self.transform(documents)
        if not any(documents.ids.names):  # these only count rows or lines
            documents = replace(documents, metadata=documents.metadata.set_axis(self.ids))
        return documents, self.doc_topic

    def topics_table(self, n: int = 10) -> pd.DataFrame:
        """A row for each of each topic's top words, with its probability. `write_csv` saves a table."""
        return sheets.topics_table(self, whole_number("n", n))

    def mixes_table(self, documents: Any = None, *, threads: int | None = None, **how: Any) -> pd.DataFrame:
        """The mixes of the training documents, or of new ones, indexed by their ids. `how` is for `transform`."""
        if documents is None:
            return sheets.mixes_table(self.doc_topic.copy(), self.ids, self)
        corpus, _ = self.align(documents)
        return sheets.mixes_table(self.transform(corpus, threads=threads, **how), corpus.ids, self)

    def intervals(self, site: str = "theta", level: float = 0.9, rows: Any = slice(None)) -> tuple[np.ndarray, ...]:
        """The low and high ends of credible intervals for the mixes ("theta") or the topics ("beta")."""
        if site in ("theta", "beta") and site not in self.run["tables"]:  # a model may have other names for them
            site = self.site_of("mixes" if site == "theta" else "topics")
        return intervals(self, site, level, rows)

    def correlations(self, *args: Any, **options: Any) -> Any:
        """Topics x topics: `share_correlations`, unless the model has a readout of this name, as `CTM` has."""
        if _is_readout(self.model, "correlations") and self._allows("correlations"):
            return self._read_out("correlations", *args, **options)
        return Result.share_correlations(self, *args, **options)

    def share_correlations(self) -> pd.DataFrame:
        """Topics x topics: the correlation of their shares over the training documents that have words."""
        return sheets.topics_by_topics(self, share_correlations(self.doc_topic, self.doc_lengths > 0))

    def share_effects(
        self,
        formula: str,
        level: float = 0.95,
        *,
        corpus: Any = None,
        metadata: Any = None,
        drop_missing: bool = False,
        threads: int | None = None,
    ) -> pd.DataFrame:
        """The change in each topic's expected share per unit of each term, indexed by (term, topic).

        The intervals allow for the sampling of documents and for doubt about their mixes, whether or not the model's
        prior read the same covariates.

        Args:
            formula: over the metadata's columns, such as "party * year".
            corpus: the training documents, which a model file does not keep.
            metadata: further columns, with a row for each of them.
            drop_missing: leave out the documents that lack a covariate, with a warning, in place of an error.
        """
        from ppl_lda.effects import share_effects

        regressands = self._regressands(corpus, metadata, threads, drop_missing, formula)
        return sheets.with_names(self, share_effects(*regressands, formula, level))

    def prevalence(
        self,
        column: str,
        formula: str | None = None,
        level: float = 0.95,
        *,
        by: str | None = None,
        corpus: Any = None,
        metadata: Any = None,
        drop_missing: bool = False,
        threads: int | None = None,
    ) -> pd.DataFrame:
        """Each topic's expected share along a column, with a pointwise band, indexed by (the column's value, topic).

        Args:
            formula: by default, a mean for each level, or a spline along a number or a date. The shares are averaged
                over the documents' values of any other columns in it.
            by: a column, each of whose levels gets its own curve. It becomes the first level of the index.

        The other arguments are those of `share_effects`.
        """
        from ppl_lda.effects import prevalence

        regressands = self._regressands(corpus, metadata, threads, drop_missing, formula, column, by)
        return sheets.with_names(self, prevalence(*regressands, column, formula, level, by))

    def coherence(self, reference: Any = None, measure: str = "npmi", n: int = 10, *, corpus: Any = None) -> np.ndarray:
        """Each topic's coherence on the reference documents; by default the training ones, which `corpus` supplies."""
        aligned = self._training(corpus) if reference is None else self.align(reference)[0]
        given = corpus if reference is None else reference
        if measure == "c_v" and isinstance(given, Corpus) and given.pipeline and given.pipeline.tokenizer:
            aligned = given  # which has the tokenizer that a model file lacks
        return coherence(self.top_words(n), aligned, measure)

    def transform(
        self,
        documents: Any,
        *,
        metadata: Any = None,
        threads: int | None = None,
        backend: str = "auto",
        device: Any = None,
    ) -> np.ndarray:
        """Topic mixes for texts, token lists, a Corpus or a count matrix. Unknown words are left out.

        `metadata` is for a model that reads authors or covariates, if the documents bring none of their own.
        For a converted corpus, the array is mapped from a temporary file.
        """
        from ppl_lda.fitting import applying

        corpus, _ = self.align(documents)
        corpus = corpus if metadata is None else corpus.with_metadata(metadata)
        return self.sum_by_group(applying.transform(self, corpus, threads=threads, backend=backend, device=device))

    def score(
        self, documents: Any, method: str = "completion", *, seed: int = 0, threads: int | None = None, **settings: Any
    ) -> Score:
        """Held-out likelihood, with its standard error. The methods and their settings are those of `held_out`."""
        from ppl_lda.fitting import applying

        corpus, n_unknown = self.align(documents)
        return applying.score(self, corpus, n_unknown, method, seed, threads, settings)

    def perplexity(self, corpus: Any, *, seed: int = 0) -> float:
        """Held-out perplexity by document completion. Lower is better."""
        return self.score(corpus, seed=seed).perplexity

    def phi(self, document: int, corpus: Corpus | None = None) -> pd.DataFrame:
        """The guide's topic probabilities for each distinct word of the training document at this position."""
        from ppl_lda.fitting import applying

        return sheets.with_names(self, applying.phi(self, self._training(corpus), document))

    def elbo_terms(self, corpus: Corpus | None = None) -> pd.Series:
        """The bound on the training corpus term by term, in nats. Each is an expectation under the guide."""
        from ppl_lda.fitting import applying

        return applying.elbo_terms(self, self._training(corpus))

    def align(self, documents: Any) -> tuple[Corpus, int]:
        """Documents in this model's vocabulary, and the number of their tokens that it does not know."""
        return align(documents, self.vocabulary, self.pipeline, self.named_words)

    def methods(self) -> Methods:
        """The corpus, model, priors, engine, convergence and versions, with the papers to cite.

        `str()` of it is text for a paper, and `.to_dict()` is plain data for JSON.
        """
        return Methods(methods_of(self))

    def save(self, path: str | PathLike) -> None:
        """Write one file, atomically."""
        with uninterrupted():
            write_posterior(self, path)

    def report(
        self,
        path: str | PathLike,
        documents: Any = None,
        *,
        formula: str | None = None,
        prevalence: str | Sequence[str] | None = None,
        by: str | None = None,
        drop_missing: bool = False,
        n_documents: int = 10,
        text_megabytes: float = 5,
        threads: int | None = None,
    ) -> None:
        """Write one HTML page for exploring the fit, which works offline.

        Args:
            documents: those whose top ones it shows; by default, the training corpus, which a file does not keep.
            formula: for `share_effects`; by default, over the columns that the model reads. "" shows none.
            prevalence, by: one or more columns for `prevalence`, and its `by`; by default, the model's. "" shows none.
            drop_missing: as for those two.
            n_documents: the top documents of each topic. The page holds their whole texts and their metadata.
            text_megabytes: the room for their texts. If they need more, the page says which ones were cut.
        """
        limits = page.Limits(n_documents, text_megabytes)
        corpus, n_unknown = (self.corpus, 0) if documents is None else self.align(documents)
        questions = Questions(formula, prevalence, by, drop_missing, threads)
        write_report(self, Path(path), corpus, n_unknown, questions, limits)

    def to_pyldavis(self) -> dict[str, Any]:
        """The arguments of `pyLDAvis.prepare`. Topics keep their numbers, but for topic 0, which is shown as K."""
        return ldavis.arguments(self)

    def __getattribute__(self, name: str) -> Any:
        if name in _YIELDED and _is_readout(vars(self).get("model"), name):
            return partial(self._read_out, name)
        return super().__getattribute__(name)

    def __getattr__(self, name: str) -> Any:
        model = vars(self).get("model")
        if model is not None and not name.startswith("_"):  # notebooks probe for private names, and need not wait
            model = self.model
        if not _is_readout(model, name):
            raise AttributeError(f"A result of this model has no attribute {name!r}.")
        return partial(self._read_out, name)

    def _repr_html_(self) -> str:
        topics = labels(self.topic_names)
        return notebook.topic_table(repr(self), self.top_words(), self.topic_sizes, self.reliability, topics)

    def __repr__(self) -> str:
        sizes = tally(topic=self.n_topics, word=len(self.vocabulary), document=len(self.doc_topic))
        return f"Result({self.run['model']['name']} by {self.run['engine']['name']}: {sizes})"

    def require_model(self) -> TopicModel:
        if self.model is None:
            name = self.run["model"]["name"]
            raise ValueError(f"This was fitted with your own model, {name}. Pass it in: load(path, model={name}(...)).")
        return self.model

    def check_applies(self, corpus: Corpus, device: Any = None) -> None:
        """Refuse new documents, if the model would mistake them for the training documents in their places."""
        from ppl_lda.fitting import applying

        if not self._is_training(corpus):
            applying.check_places(self, corpus, device)

    def _read_out(self, name: str, /, *args: Any, **options: Any) -> Any:
        if not self._allows(name):
            raise refusal(f"The model's {name}", f"{name}()")
        return sheets.with_names(self, getattr(self.model, name)(self, *args, **options))

    def _allows(self, readout: str) -> bool:
        return not self.merging or getattr(getattr(self.model, readout), "takes_merges", False)

    def _regressands(
        self, corpus: Any, metadata: Any, threads: int | None, drop_missing: bool, *covariates: str | None
    ) -> tuple[Callable[[], np.ndarray], pd.DataFrame]:
        """What gives the shares of the training documents that have words and covariates, and their metadata.

        The `covariates` are a formula and then any columns.
        """
        from ppl_lda.fitting import applying

        training = self._training(corpus)
        described = training if metadata is None else training.with_metadata(metadata)
        with_words = np.flatnonzero(self.doc_lengths)
        rows = with_words[complete_rows(described.metadata.iloc[with_words], *covariates, drop_missing=drop_missing)]
        if n_dropped := len(with_words) - len(rows):
            warnings.warn(
                f"Left out {n_dropped:,} of {len(with_words):,} documents, for missing covariates.", stacklevel=3
            )
        # The model must read the columns that it was fitted to, which `metadata` may supply but must not replace.
        columns = self.model.columns() if self.model else ()
        as_fitted = described if any(find_column(training.metadata, name) is None for name in columns) else training

        def shares() -> np.ndarray:
            if self._shares is None:
                self._shares = applying.shares(self, as_fitted, threads)
            return self.sum_by_group(self._shares[rows])

        return shares, described.metadata.iloc[rows]

    def _is_training(self, corpus: Corpus) -> bool:
        """Whether these are the training documents in their own places: all of them, or the first few."""
        if self.corpus is not None and len(corpus) < len(self.corpus):
            return not (self.corpus.counts[: len(corpus)] != corpus.counts).nnz
        if len(corpus) != len(self.doc_lengths) or not np.array_equal(corpus.counts.sum(1).A1, self.doc_lengths):
            return False
        return self.run.get("checksum") in (None, checksum(corpus.counts))  # a file before version 3 has none

    def _training(self, corpus: Corpus | None) -> Corpus:
        corpus = self.corpus if corpus is None else self.align(corpus)[0]
        if corpus is None:
            raise ValueError("A model file does not keep the training documents. Pass them as corpus= (FILE).")
        if len(corpus) != len(self.doc_lengths) or not self._is_training(corpus):
            raise ValueError("corpus must be the one that this model was fitted to, but its documents differ.")
        return corpus


def _is_readout(model: Any, name: str) -> bool:
    return getattr(getattr(type(model), name, None), "is_readout", False)


def load(path: str | PathLike, model: TopicModel | None = None) -> Result:
    """Open a saved result. One fitted with your own model needs that `model` to be applied to new documents.

    A built-in model and the engine are made at their first use, so reading the tables does not import Torch.
    """
    if model is not None:
        from ppl_lda.models import TopicModel

        if not isinstance(model, TopicModel):
            raise TypeError(f"model must be an instance of the model that was fitted, not {model!r:.60}.")
    posterior = read_posterior(path)
    run = posterior.run
    return Result(**vars(posterior), model=saved_model(path, run, model), engine=saved_engine(path, run))
