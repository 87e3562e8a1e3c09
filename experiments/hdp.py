"""HDP beside tomotopy's, which starts from as many topics as the truncation: time, topics in use and perplexity."""

from time import process_time
from typing import Any

import numpy as np
import tomotopy

from experiments.common import ETA, THREADS, Split, parser, show, splits, timed
from experiments.peers import add_documents, tomotopy_topics
from ppl_lda import HDP, SVI, Engine, Gibbs, VariationalEM, fit

# Every library's topics are scored with this concentration, shared out by their sizes.
CONCENTRATION = 5.0


def scores(split: Split, topics: np.ndarray, sizes: np.ndarray) -> list[float]:
    return [len(topics), split.perplexity(topics, CONCENTRATION * sizes / sizes.sum())]


def ours(split: Split, max_topics: int, engine: Engine, seed: int) -> list[float]:
    began = process_time()
    result, seconds = timed(fit, HDP(max_topics, eta=ETA), split.train, engine, seed=seed, threads=THREADS)
    used = result.topics_in_use()
    return [seconds, process_time() - began, *scores(split, result.topic_word[used], result.topic_sizes[used])]


def theirs(split: Split, max_topics: int, sweeps: int, seed: int) -> list[float]:
    model = tomotopy.HDPModel(initial_k=max_topics, alpha=CONCENTRATION, eta=ETA, gamma=1.0, seed=seed + 1)
    add_documents(model, split.train)
    began = process_time()
    _, seconds = timed(model.train, sweeps, workers=THREADS)
    cpu_seconds = process_time() - began
    sizes = np.array(model.get_count_by_topics(), float)
    used = [topic for topic in range(model.k) if model.is_live_topic(topic) and sizes[topic]]
    topics = tomotopy_topics(model, len(split.train.vocabulary))
    return [seconds, cpu_seconds, *scores(split, topics[used], sizes[used])]


def row(name: str, runs: list[list[float]]) -> dict[str, Any]:
    columns = ["Seconds", "CPU seconds", "Topics in use", "Perplexity"]
    return {"Fit": name, **dict(zip(columns, np.median(runs, 0), strict=True))}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--max-topics", type=int, default=100)
    arguments.add_argument("--sweeps", type=int, default=300)
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    max_topics = 15 if options.small else options.max_topics
    sweeps = 6 if options.small else options.sweeps
    seeds = range(1 if options.small else options.seeds)
    for split in splits(options):
        rows = []
        for engine in (SVI(), VariationalEM(), Gibbs(sweeps)):
            fit(HDP(max_topics, eta=ETA), split.train[:20], type(engine)(1))  # loads the compiled kernels
            rows.append(row(type(engine).__name__, [ours(split, max_topics, engine, seed) for seed in seeds]))
        rows.append(row("tomotopy", [theirs(split, max_topics, sweeps, seed) for seed in seeds]))
        show(f"{split.name}: medians of {len(seeds)} seeds, with {sweeps} sweeps, on {THREADS} threads", rows)


if __name__ == "__main__":
    main()
