"""Variants whose documents have structure, on real text: fields, sentences and time stamps.

Give the inputs of the parts to run. Each row is one fit, from one seed, on one thread.
"""

import gzip
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.common import ALPHA, ETA, parser, read, show, timed
from ppl_lda import CVB0, LDA, SVI, Corpus, Gibbs, Polylingual, SentenceLDA, TopicModel, TopicsOverTime, fit
from ppl_lda.engines import Engine

LANGUAGES = ["first", "second"]
TOPICA_DRAWS = range(20, 70)

# By field, each document's tokens.
Fields = dict[str, list[list[str]]]


@dataclass(frozen=True)
class Sizes:
    """Attributes:
    k, translation_k: the topics for sentences and for time stamps, and for translations.
    n_translations: the last documents, which are held out.
    """

    k: int
    translation_k: int
    n_translations: int
    sweeps: int
    passes: int


FULL = Sizes(k=20, translation_k=50, n_translations=1000, sweeps=100, passes=3)
SMALL = Sizes(k=3, translation_k=3, n_translations=20, sweeps=4, passes=1)


def fitted(model: TopicModel, corpus: Corpus, engine: Engine) -> tuple[Any, dict[str, Any]]:
    """The result, and the start of its row. The seconds include any compiling."""
    result, seconds = timed(fit, model, corpus, engine, threads=1)
    return result, {"Model": type(model).__name__, "Engine": type(engine).__name__, "Seconds": seconds}


def translations(corpus: Corpus, sizes: Sizes) -> list[dict]:
    """Each held-out document gets a mix from each language alone, and ranks the other language's by distance."""
    train, test = corpus[: -sizes.n_translations], corpus[-sizes.n_translations :]
    alone = each_alone(tokens_by_field(test))
    k = sizes.translation_k
    sweeps = 2 * sizes.sweeps
    runs = [
        (Polylingual(k, ALPHA, ETA), Gibbs(sweeps)),
        (Polylingual(k), CVB0(min(sweeps, 60))),
        (LDA(k, ALPHA, ETA), Gibbs(sweeps)),
    ]
    rows = []
    for model, engine in runs:
        result, row = fitted(model, train, engine)
        rows.append(row | retrieval(*(result.transform(documents) for documents in alone)))
    return [*rows, topica_translations(train, test, k, sweeps)]


def topica_translations(train: Corpus, test: Corpus, k: int, sweeps: int) -> dict:
    import topica

    model = topica.PolylingualLDA(k, alpha=ALPHA, beta=ETA, iters=sweeps, optimize_alpha=False, seed=0)
    seconds = timed(model.fit, tokens_by_field(train), progress=False)[1]

    def mixes(documents: Fields) -> np.ndarray:
        """Its transform gives the last draw, so those of several sweeps are averaged."""
        return np.mean([model.transform(documents, sweeps=n) for n in TOPICA_DRAWS], 0)

    row = {"Model": "topica's PolylingualLDA", "Engine": "Gibbs", "Seconds": seconds}
    return row | retrieval(*map(mixes, each_alone(tokens_by_field(test))))


def tokens_by_field(corpus: Corpus) -> Fields:
    assert corpus.field_words is not None
    words = np.array([word.partition(":")[2] for word in corpus.vocabulary])
    return {
        name: [words[row.indices].repeat(row.data * is_own[row.indices]).tolist() for row in corpus.counts]
        for name, is_own in zip(corpus.fields, corpus.field_words, strict=True)
    }


def each_alone(fields: Fields) -> list[Fields]:
    """For each field, the documents with the others emptied."""
    return [{name: own if name == kept else [[] for _ in own] for name, own in fields.items()} for kept in fields]


def retrieval(queries: np.ndarray, candidates: np.ndarray) -> dict[str, float]:
    """By the Hellinger distance. A tie counts against the translation."""
    affinity = np.sqrt(queries) @ np.sqrt(candidates).T
    ranks = (affinity >= affinity.diagonal()[:, None]).sum(1)
    return {"Translation first, %": 100 * np.mean(ranks == 1), "In the first ten, %": 100 * np.mean(ranks <= 10)}


def sentences(corpus: Corpus, sizes: Sizes) -> list[dict]:
    train, test = corpus.split(0.1)
    runs = [
        (LDA(sizes.k), Gibbs(sizes.sweeps)),
        (SentenceLDA(sizes.k), Gibbs(sizes.sweeps)),
        (SentenceLDA(sizes.k), SVI(sizes.passes)),
    ]
    rows = []
    for model, engine in runs:
        result, row = fitted(model, train, engine)
        rows.append(row | {"Perplexity": result.perplexity(test), "NPMI": result.coherence().mean()})
    return rows


def time_stamps(corpus: Corpus, sizes: Sizes) -> list[dict]:
    """A held-out document's year is predicted from its words alone, as its mix's mean of the topics' mean years."""
    train, test = corpus.split(0.1)
    years, test_years = (part.metadata["year"].to_numpy(float) for part in (train, test))
    undated = test.with_metadata({"year": np.full(len(test), np.nan)})
    rows = []
    for model in (LDA(sizes.k), TopicsOverTime(sizes.k, "year")):
        result, row = fitted(model, train, Gibbs(sizes.sweeps))
        topic_years = years @ result.doc_topic / result.doc_topic.sum(0)
        error = np.abs(result.transform(undated) @ topic_years - test_years).mean()
        scores = {"Perplexity": result.perplexity(test), "NPMI": result.coherence().mean(), "Years off": error}
        rows.append(row | scores)
    return rows


def aligned_lines(paths: list[Path]) -> Corpus:
    def lines(path: Path) -> list[str]:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            return [line.strip() for line in file]

    return Corpus.from_texts(dict(zip(LANGUAGES, map(lines, paths), strict=True)), fields=LANGUAGES)


def main() -> None:
    arguments = parser(__doc__, corpora=False)
    arguments.add_argument("--translations", nargs=2, type=Path, help="two files of aligned lines")
    arguments.add_argument("--sentences", type=Path, help="a CSV file with a column named text")
    arguments.add_argument("--years", nargs=2, type=Path, help="a corpus, and a CSV file with a column named year")
    options = arguments.parse_args()
    corpora = {}
    if options.small:
        corpora[translations] = Polylingual(3, 0.2, 0.05).simulate(120, 60, 40, fields=LANGUAGES).corpus
        corpora[sentences] = SentenceLDA(3, 0.2, 0.05).simulate(120, 60, 40).corpus
        corpora[time_stamps] = TopicsOverTime(3, "year").simulate(120, 60, 40).corpus
    if options.translations:
        corpora[translations] = aligned_lines(options.translations)
    if options.sentences:
        corpora[sentences] = Corpus.read(options.sentences, text_column="text", segments="sentences")
    if options.years:
        corpora[time_stamps] = read(options.years[0]).with_metadata(pd.read_csv(options.years[1])[["year"]])
    if not corpora:
        sys.exit("Give --translations, --sentences, --years or --small.")
    for part, corpus in corpora.items():
        show(part.__name__.replace("_", " ").capitalize(), part(corpus, SMALL if options.small else FULL))


if __name__ == "__main__":
    main()
