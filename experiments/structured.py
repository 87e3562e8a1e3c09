"""The models with logistic-normal mixes or computed topics, by the default fit, beside topica and tomotopy.

Every library's topics are scored by one estimator. A dynamic model's are scored period by period.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tomotopy
import topica

from experiments.common import ALPHA, THREADS, parser, read, run_python, show, small_corpus, timed
from experiments.peers import add_documents, in_our_columns, token_lists, tomotopy_topics
from experiments.variants import split
from ppl_lda import CTM, LDA, STM, SVI, Corpus, DynamicTopics, Result, TopicModel, fit, held_out
from ppl_lda.corpus.metadata.formulas import Design, covariates_of

FORMULA = "rating + bs(day, df=10)"
SOURCES = {
    "blogs": "any corpus, with the columns rating and day in meta.csv beside it",
    "news": "any corpus",
    "speeches": "any corpus, with a column year in meta.csv beside it",
}
# Each library's name, seconds and perplexity.
Runs = Iterator[tuple[str, float, float]]


def load(path: Path | None) -> Corpus:
    if path is None:
        return small_corpus().with_metadata({"rating": ["a", "b"] * 60, "day": range(120), "year": range(120)})
    metadata = path.with_name("meta.csv")
    return read(path).with_metadata(metadata) if metadata.exists() else read(path)


def ours(model: TopicModel, train: Corpus) -> tuple[Result, float]:
    with warnings.catch_warnings(action="ignore"):  # one pass loads the compiled kernels, and does not converge
        fit(model, train[:: len(train) // 60], SVI(1))
    return timed(fit, model, train, threads=THREADS)


def perplexity(topics: Any, test: Corpus) -> float:
    return held_out(topics, test, ALPHA).perplexity


def topica_topics(topics: Any, peer: Any, corpus: Corpus) -> np.ndarray:
    return in_our_columns(np.array(topics), list(peer.vocabulary), len(corpus.vocabulary))


def structural(train: Corpus, test: Corpus, options: argparse.Namespace) -> Runs:
    result, seconds = ours(STM(options.k, FORMULA), train)
    yield "ppl_lda", seconds, perplexity(result.topic_word, test)
    covariates = Design(FORMULA, covariates_of(FORMULA, train.metadata))(train.metadata)
    peer = topica.STM(options.k, seed=0)
    seconds = timed(peer.fit, token_lists(train), covariates, iters=options.iterations, num_threads=THREADS)[1]
    yield "topica", seconds, perplexity(topica_topics(peer.topic_word, peer, train), test)


def correlated(train: Corpus, test: Corpus, options: argparse.Namespace) -> Runs:
    result, seconds = ours(CTM(options.k), train)
    yield "ppl_lda", seconds, perplexity(result.topic_word, test)
    peer = topica.CTM(options.k, seed=0)
    seconds = timed(peer.fit, token_lists(train), iters=options.iterations, num_threads=THREADS)[1]
    yield "topica", seconds, perplexity(topica_topics(peer.topic_word, peer, train), test)
    sampler = tomotopy.CTModel(k=options.k, seed=1)
    add_documents(sampler, train)
    seconds = timed(sampler.train, options.sweeps, workers=THREADS)[1]
    yield "tomotopy", seconds, perplexity(tomotopy_topics(sampler, len(train.vocabulary)), test)


def dynamic(train: Corpus, test: Corpus, options: argparse.Namespace) -> Runs:
    k = options.k // 2
    n_periods = options.periods
    result, seconds = ours(DynamicTopics(k, "year", n_periods), train)
    assert isinstance(result.model, DynamicTopics)
    periods = result.model.axis.numbers(train.metadata).tolist()
    test_periods = result.model.axis.numbers(test.metadata)

    def by_period(topics_at: Callable[[int], Any]) -> float:
        scores = [held_out(topics_at(period), test[test_periods == period], ALPHA) for period in set(test_periods)]
        return float(np.exp(-sum(own.log_likelihoods.sum() for own in scores) / sum(own.n_tokens for own in scores)))

    own_topics = result.topics_by_period().to_numpy().reshape(n_periods, k, -1)
    yield "ppl_lda", seconds, by_period(lambda period: own_topics[period])

    sampler = tomotopy.DTModel(k=k, t=n_periods, seed=1)
    add_documents(sampler, train, timepoint=periods)
    seconds = timed(sampler.train, options.sweeps, workers=THREADS)[1]

    def sampled(period: int) -> np.ndarray:
        topics = np.array([sampler.get_topic_word_dist(topic, timepoint=int(period)) for topic in range(k)])
        return in_our_columns(topics, list(sampler.used_vocabs), len(train.vocabulary))

    yield "tomotopy", seconds, by_period(sampled)
    if options.dynamic_passes:
        peer = topica.DTM(k, seed=0)
        seconds = timed(peer.fit, token_lists(train), periods, iters=options.dynamic_passes)[1]
        yield "topica", seconds, by_period(lambda period: topica_topics(peer.topic_word(int(period)), peer, train))


CONTESTS = {"stm": (structural, "blogs"), "ctm": (correlated, "news"), "dynamic": (dynamic, "speeches")}


def passes(corpus: Corpus, k: int) -> list[dict]:
    models = {"LDA": LDA(k), "STM": STM(k, FORMULA), "STM with content": STM(k, FORMULA, "rating")}
    seconds = {}
    for name, model in models.items():
        history = fit(model, corpus, SVI(6, tol=0), threads=THREADS).history
        seconds[name] = float(history["seconds"].diff().median())
    return [{"Model": name, "Seconds": own, "Times LDA's": own / seconds["LDA"]} for name, own in seconds.items()]


def memory(path: Path | None, k: int) -> list[dict]:
    program = (
        "from pathlib import Path; from experiments.structured import STM, THREADS, fit, load; "
        f"fit(STM({k}, 'bs(year, df=10)'), load({path and f'Path({str(path)!r})'}), threads=THREADS)"
    )
    _, seconds, peak = run_python("-c", program)
    return [{"K": k, "Seconds, reading included": seconds, "Peak MB": peak}]


def main() -> None:
    arguments = parser(__doc__, corpora=False)
    for source, description in SOURCES.items():
        arguments.add_argument(f"--{source}", type=Path, help=description)
    parts = [*CONTESTS, "passes", "memory"]
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments.add_argument("--sweeps", type=int, default=300, help="tomotopy's")
    arguments.add_argument("--dynamic-passes", type=int, default=2, help="those of topica's dynamic model")
    arguments.set_defaults(k=20, periods=8, iterations=500)
    options = arguments.parse_args()
    if options.small:
        vars(options).update(k=4, periods=2, iterations=2, sweeps=4, dynamic_passes=1)
    elif not any(getattr(options, source) for source in SOURCES):
        arguments.error("give the paths of some corpora, or --small")

    def wants(part: str, source: str) -> bool:
        return part in options.only and bool(options.small or getattr(options, source))

    for name, (contest, source) in CONTESTS.items():
        if wants(name, source):
            runs = contest(*split(load(getattr(options, source))), options)
            rows = [dict(zip(["Library", "Seconds", "Perplexity"], run, strict=True)) for run in runs]
            show(f"{name}, on {THREADS} threads", rows)
    if wants("passes", "blogs"):
        show(f"An SVI pass at K={options.k}, on {THREADS} threads", passes(load(options.blogs), options.k))
    if wants("memory", "speeches"):
        show("STM with a spline in year", memory(options.speeches, 5 * options.k))


if __name__ == "__main__":
    main()
