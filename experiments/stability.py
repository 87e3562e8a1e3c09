"""Do the same topics come back under another seed, with the documents in another order?"""

from collections.abc import Callable, Iterator
from itertools import permutations
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from experiments import peers
from experiments.common import ALPHA, ETA, THREADS, Split, parser, show, splits, timed
from ppl_lda import LDA, Corpus, Result, fit
from ppl_lda.updates.pooling.consensus import recurrence

# Reliability is checked against this many single starts, from seeds that the fit has not used.
FRESH_SEEDS = 6


def shuffled(corpus: Corpus, seed: int) -> Corpus:
    return Corpus.from_counts(corpus.counts[np.random.default_rng(seed).permutation(len(corpus))])


def ours(corpus: Corpus, k: int, seed: int, starts: int | None) -> tuple[Result, float]:
    return timed(fit, LDA(k, ALPHA, ETA), corpus, seed=seed, threads=THREADS, starts=starts)


def summary(split: Split, runs: list[tuple[float, np.ndarray]]) -> dict[str, float]:
    topics = [own for _, own in runs]
    return {
        "Come back": np.mean([recurrence(first, [second]) for first, second in permutations(topics, 2)]),
        "Seconds": float(np.median([seconds for seconds, _ in runs])),
        "Perplexity": float(np.mean([split.perplexity(own) for own in topics])),
    }


def contest(split: Split, k: int, seeds: range, sweeps: int) -> Iterator[dict[str, Any]]:
    corpora = [shuffled(split.train, seed) for seed in seeds]
    fits = {starts: [ours(corpus, k, seed, starts) for seed, corpus in enumerate(corpora)] for starts in (1, None, 16)}
    fresh = [ours(split.train, k, len(seeds) + seed, 1)[0].topic_word for seed in range(FRESH_SEEDS)]
    for starts, own in fits.items():
        first = own[0][0]
        row = summary(split, [(seconds, result.topic_word) for result, seconds in own])
        if first.reliability is not None:
            recurred = recurrence(first.topic_word, fresh)
            row["Mean reliability"] = first.reliability.mean()
            row["Recur in single starts"] = recurred.mean()
            row["Rank correlation"] = spearmanr(first.reliability, recurred).statistic
        yield {"Fit": f"starts={starts}" if starts else f"default, {first.run.get('starts', 1)} starts", **row}
    libraries: dict[str, Callable] = {"tomotopy": peers.tomotopy, "topica": peers.topica}
    for name, peer in libraries.items() if sweeps else ():
        runs = [next(peer(corpus, k, sweeps, seed=seed)) for seed, corpus in enumerate(corpora[:2])]
        yield {"Fit": f"{name}, {sweeps} sweeps", **summary(split, runs)}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--topics", type=int, default=20)
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--sweeps", type=int, default=1000, help="of the peers, from two seeds; 0 leaves them out")
    options = arguments.parse_args()
    k, n_seeds, sweeps = (8, 2, 20) if options.small else (options.topics, options.seeds, options.sweeps)
    rows = []
    for split in splits(options):
        ours(split.train, k, 0, 2)  # so that no time includes compiling
        rows += [{"Corpus": split.name, "K": k, **row} for row in contest(split, k, range(n_seeds), sweeps)]
    show("A topic comes back if its partner from another seed has a cosine above 0.9", rows)


if __name__ == "__main__":
    main()
