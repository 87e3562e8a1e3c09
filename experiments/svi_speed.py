"""SVI beside scikit-learn's online LDA and tomotopy's Gibbs sampler: time, and perplexity by one estimator."""

from statistics import median

import numpy as np

from experiments import peers
from experiments.common import ALPHA, ETA, THREADS, Split, parser, show, splits, timed
from ppl_lda import LDA, SVI, fit

REPEATS = 3


def our_runs(model: LDA, split: Split, engine: SVI) -> tuple[float, float, np.ndarray]:
    """Seconds on our threads and on one, and the topics. They take turns, so that a busy spell slows both alike."""
    seconds: dict[int, list[float]] = {THREADS: [], 1: []}
    for _ in range(REPEATS):
        for threads, own in seconds.items():
            result, taken = timed(fit, model, split.train, engine, threads=threads)
            own.append(taken)
    return median(seconds[THREADS]), median(seconds[1]), result.topic_word


def main() -> None:
    options = parser(__doc__).parse_args()
    k, passes, sweeps = (5, 2, 20) if options.small else (50, 20, 1000)
    model, rows = LDA(k, ALPHA, ETA), []
    for split in splits(options):
        fit(model, split.train[:50], SVI(1))  # loads the compiled kernels
        online = [run for jobs in (1, THREADS) for run in peers.scikit_learn(split.train, k, passes, "online", jobs)]
        [sampled] = peers.tomotopy(split.train, k, sweeps)
        contests = [
            (f"{passes} passes, random start", SVI(passes, tol=0, init="random"), "scikit-learn", online),
            ("default", SVI(), "tomotopy", [sampled]),
        ]
        for work, engine, peer, peer_runs in contests:
            seconds, alone, topics = our_runs(model, split, engine)
            peer_seconds, peer_topics = min(peer_runs, key=lambda run: run[0])
            ours = {"Seconds": seconds, "Times one thread": alone / seconds, "Perplexity": split.perplexity(topics)}
            theirs = {"Peer": peer, "Its seconds": peer_seconds, "Its perplexity": split.perplexity(peer_topics)}
            rows.append({"Corpus": split.name, "SVI": work, **ours, **theirs, "Times faster": peer_seconds / seconds})
    show(f"SVI at K={k} on {THREADS} threads", rows)


if __name__ == "__main__":
    main()
