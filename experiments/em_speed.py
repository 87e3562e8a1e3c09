"""Variational EM from a random start, beside scikit-learn's batch LDA at its faster number of jobs."""

from statistics import median

from experiments import peers
from experiments.common import ALPHA, ETA, THREADS, parser, show, splits, timed
from ppl_lda import LDA, VariationalEM, fit

REPEATS = 3


def main() -> None:
    options = parser(__doc__).parse_args()
    k, passes = (5, 2) if options.small else (50, 20)
    model, engine, rows = LDA(k, ALPHA, ETA), VariationalEM(passes, tol=0, init="random"), []
    for split in splits(options):
        fit(model, split.train[:50], engine)  # loads the compiled kernels
        peer_runs = [next(peers.scikit_learn(split.train, k, passes, "batch", jobs)) for jobs in (1, THREADS)]
        runs = [timed(fit, model, split.train, engine, threads=THREADS) for _ in range(REPEATS)]
        seconds, (peer_seconds, peer_topics) = median(run[1] for run in runs), min(peer_runs, key=lambda run: run[0])
        ours = {"Seconds": seconds, "Perplexity": split.perplexity(runs[0][0].topic_word)}
        theirs = {"scikit-learn's seconds": peer_seconds, "Its perplexity": split.perplexity(peer_topics)}
        rows.append({"Corpus": split.name, **ours, **theirs, "Times faster": peer_seconds / seconds})
    show(f"{passes} EM passes at K={k} on {THREADS} threads", rows)


if __name__ == "__main__":
    main()
