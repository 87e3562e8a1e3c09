"""The author-topic model (Rosen-Zvi, Griffiths, Steyvers and Smyth, 2004)."""

from typing import Any, Self

import numpy as np
import pandas as pd
import pyro
from pyro.distributions import Dirichlet
from torch import Tensor

from ppl_lda import papers
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.metadata.columns import distinct_names, levels_of, names_in
from ppl_lda.models.base import Means, TopicModel, merged_readout
from ppl_lda.models.lda import LDA
from ppl_lda.ppl import Batch, Choice


class AuthorTopic(LDA):
    """Authors have the mixes. Each token picks one of its document's authors, and a topic from that author's mix.

    Args:
        author_column: each cell is a name, a list of them, or text such as "a; b". Missing and new authors share a mix.
    """

    full_name = "the author-topic model"
    references = (papers.AUTHOR_TOPIC,)

    def model(self, batch: Batch) -> None:
        (alpha, eta), bylines = self.priors(batch), batch.per_document(self.bylines)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with pyro.plate("authors", self.n_authors):
            theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.tokens():
            x = pyro.sample("x", Choice(_evenly(bylines), batch.document))
            z = pyro.sample("z", Choice(theta, bylines[batch.document, x].clamp(min=0)))
            pyro.sample("w", Choice(beta, z), obs=batch.word)

    guide = TopicModel.guide

    def __init__(self, n_topics: int, author_column: str = "author", **priors: Any) -> None:
        super().__init__(n_topics, **priors)
        self.author_column = author_column

    @property
    def n_authors(self) -> int:
        return len(self.facts["authors"]) + 1

    def bylines(self, metadata: pd.DataFrame) -> np.ndarray:
        """Each document's authors' rows of theta, padded with -1."""
        rows, unknown = {name: row for row, name in enumerate(self.facts["authors"])}, self.n_authors - 1
        lists = [
            [rows.get(name, unknown) for name in own] or [unknown] for own in names_in(metadata, self.author_column)
        ]
        width = max(map(len, lists))
        return np.array([own + [-1] * (width - len(own)) for own in lists])

    def columns(self) -> tuple[str, ...]:
        return (self.author_column,)

    def survey(self, corpus: Corpus) -> dict[str, Any]:
        return {"authors": distinct_names(corpus.metadata, self.author_column)}

    def extended(self, corpus: Corpus) -> Self:
        authors = set(self.facts["authors"]).union(*names_in(corpus.metadata, self.author_column))
        return super().extended(corpus).knowing({"authors": levels_of(self.author_column, authors)})

    def row_names(self) -> dict[str, list]:
        return {"theta": [*self.facts["authors"], None]}

    def doc_topic(self, means: Means, batch: Batch) -> Tensor:
        """The share of a document's tokens in each topic, with one more token for its authors' mix."""
        bylines, lengths = batch.per_document(self.bylines), batch.pairs.lengths[:, None]
        mix = (_evenly(bylines)[..., None] * means["theta"][bylines]).sum(1)
        return (lengths * means["z"] + mix) / (lengths + 1)

    @merged_readout
    def author_topic(self, result: Any) -> pd.DataFrame:
        """Each topic's share of what each author writes."""
        gamma = pd.DataFrame(result.gamma[:-1], pd.Index(self.facts["authors"], name="author"), dtype=float)
        return gamma.div(gamma.sum(axis=1), axis=0).rename_axis(columns="topic")

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"author_column": self.author_column}


def _evenly(bylines: Tensor) -> Tensor:
    return (bylines >= 0).double() / (bylines >= 0).sum(1, keepdim=True)
