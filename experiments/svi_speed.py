"""SVI beside scikit-learn's online LDA and tomotopy's Gibbs sampler: time, and perplexity by one estimator."""

from statistics import median

from experiments import peers
from experiments.common import ALPHA, ETA, THREADS, parser, show, splits, timed
from ppl_lda import LDA, SVI, fit

REPEATS = 3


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
            runs = [timed(fit, model, split.train, engine, threads=THREADS) for _ in range(REPEATS)]
            seconds, (peer_seconds, peer_topics) = median(run[1] for run in runs), min(peer_runs, key=lambda r: r[0])
            ours = {"Seconds": seconds, "Perplexity": split.perplexity(runs[0][0].topic_word)}
            theirs = {"Peer": peer, "Its seconds": peer_seconds, "Its perplexity": split.perplexity(peer_topics)}
            rows.append({"Corpus": split.name, "SVI": work, **ours, **theirs, "Times faster": peer_seconds / seconds})
    show(f"SVI at K={k} on {THREADS} threads", rows)


if __name__ == "__main__":
    main()
