"""Topics over time (Wang and McCallum, 2006): each topic has a density over the documents' time stamps."""

from typing import Any

import numpy as np
import pandas as pd
import pyro
import scipy
from pyro import poutine
from pyro.distributions import Beta, Dirichlet, constraints

from ppl_lda import papers
from ppl_lda.checks import number
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.arguments import as_metadata
from ppl_lda.corpus.metadata.columns import find_column, require_column, without_columns
from ppl_lda.models.base import Simulation, TopicModel, merged_readout, readout
from ppl_lda.models.lda import LDA
from ppl_lda.models.time_axis import UNIT_AXIS, TimeAxis
from ppl_lda.ppl import Batch, Choice

_CURVE_POINTS = 101


class TopicsOverTime(LDA):
    """Each token draws its document's time stamp from its topic's Beta density. A document may lack a stamp.

    Args:
        column: holds numbers or dates. A new stamp outside the training range counts as the nearer end.
    """

    full_name = "the topics-over-time model"
    references = (papers.TOPICS_OVER_TIME,)

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        time = batch.per_document(self.positions)
        # A topic that held just one stamp would otherwise narrow without end.
        bounded = constraints.interval(0.0, self.axis.sharpest)
        a = pyro.param("time_a", lambda: alpha.new_ones(self.n_topics), bounded)
        b = pyro.param("time_b", lambda: alpha.new_ones(self.n_topics), bounded)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, z), obs=batch.word)
            with poutine.mask(mask=~time.isnan()[batch.document]):  # type: ignore[call-overload]
                pyro.sample("t", Beta(a[z], b[z]), obs=time.nan_to_num(0.5)[batch.document])

    guide = TopicModel.guide

    def __init__(self, n_topics: int, column: str, **priors: Any) -> None:
        super().__init__(n_topics, **priors)
        if not isinstance(column, str):
            raise TypeError(f"column must be the name of the metadata's column of times, not {column!r:.60}.")
        self.column = column

    @property
    def axis(self) -> TimeAxis:
        return TimeAxis(**self.facts["axis"])

    def positions(self, metadata: pd.DataFrame) -> np.ndarray:
        """Each document's stamp between 0 and 1, or NaN if it has none."""
        stamps = find_column(metadata, self.column)
        return np.full(len(metadata), np.nan) if stamps is None else self.axis.within(stamps)

    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        return {"axis": TimeAxis.of(require_column(corpus.metadata, self.column))._asdict()}

    @merged_readout
    def time_density(self, result: Any, times: Any = None) -> pd.DataFrame:
        """How each topic's tokens are spread over time, as a density per unit of time, or per day for dates.

        It is times x topics; by default, over the whole range.
        """
        axis = self.axis
        if times is None:
            at = np.linspace(axis.margin, 1 - axis.margin, _CURVE_POINTS)
        else:
            at = axis.positions(pd.Series(times, name=self.column))
        density = result.mean_by_group(_densities(result).pdf(at[:, None])) / axis.length
        return pd.DataFrame(density, axis.times(at).rename(self.column)).rename_axis(columns="topic")

    @readout
    def topic_times(self, result: Any, level: float = 0.9) -> pd.DataFrame:
        """Each topic's `median` time, and the span from `low` to `high` that holds 90% of it.

        `level` sets another share.
        """
        tail = (1 - number("level", level, 0, 1, above=True)) / 2
        quantiles = {"low": tail, "median": 0.5, "high": 1 - tail}
        times = {name: self.axis.times(_densities(result).ppf(share)) for name, share in quantiles.items()}
        return pd.DataFrame(times).rename_axis("topic")

    def simulate(self, n_documents: int = 100, *sizes: Any, **options: Any) -> Simulation:
        """Every token draws a stamp, and a document takes its first token's, into the metadata.

        They span the range of the fitted corpus, or else of the stamps in `metadata`, or else 0 to 1.
        """
        metadata = as_metadata(options.get("metadata"), n_documents)
        model = self
        if not self.known:
            stamps = find_column(metadata, self.column)
            axis = UNIT_AXIS if stamps is None else TimeAxis.of(stamps)
            model = self.knowing({"axis": axis._asdict()})
        options["metadata"] = without_columns(metadata, [self.column])
        options["given"] = {"t": None} | (options.get("given") or {})
        corpus, values = LDA.simulate(model, n_documents, *sizes, **options)
        lengths = corpus.counts.sum(1).A1
        first_tokens = np.cumsum(lengths) - lengths
        drawn = np.full(n_documents, np.nan)
        drawn[lengths > 0] = values["t"][first_tokens[lengths > 0]]
        return Simulation(corpus.with_metadata({self.column: model.axis.times(drawn)}), values)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"column": self.column}


def _densities(result: Any) -> Any:
    return scipy.stats.beta(result.params["time_a"], result.params["time_b"])
