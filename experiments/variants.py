"""Each variant beside tomotopy's or topica's version of it, for time and for a held-out score that suits it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from experiments import variant_contests as contests
from experiments.common import ETA, THREADS, parser, read, show, small_corpus, timed
from experiments.variant_contests import Contest, Task
from ppl_lda import DMR, LDA, SVI, Corpus, Gibbs, explain, fit

SOURCES = {
    "labelled": "a CSV with the columns text and label; a text's first line is its title",
    "reviews": "a CSV with the columns text, author and rating",
    "blogs": "any corpus, with a column blog in meta.csv beside it",
    "news": "any corpus",
}
CONTESTS: dict[str, tuple[Callable[[Task], Contest], str]] = {
    "seeded": (contests.seeded, "labelled"),
    "labeled": (contests.labeled, "labelled"),
    "author-topic": (contests.author_topic, "reviews"),
    "unigrams": (contests.unigrams, "labelled"),
    "dmr": (contests.dmr, "blogs"),
    "ctm": (contests.correlated, "news"),
    "supervised": (contests.supervised, "reviews"),
    "supervised-z": (partial(contests.supervised, regress_on="z"), "reviews"),
    "prodlda": (contests.prodlda, "labelled"),
}


def load(name: str, path: Path | None) -> Corpus:
    if path is None:
        groups = np.resize(["a", "b", "c"], 120)
        return small_corpus().with_metadata({"label": groups, "author": groups, "blog": groups, "rating": range(120)})
    corpus = read(path)
    if name == "unigrams":
        return Corpus.from_texts([text.partition("\n")[0] for text in corpus.excerpts], min_df=2)
    return corpus.with_metadata(path.with_name("meta.csv")) if name == "dmr" else corpus


def split(corpus: Corpus) -> list[Corpus]:
    """A tenth held out, with only the words seen in training, and only the documents that have some."""
    parts = corpus.split(0.1)
    seen = np.flatnonzero(parts[0].counts.getnnz(0))
    words = tuple(corpus.vocabulary[word] for word in seen)
    parts = [replace(part, counts=part.counts[:, seen], vocabulary=words, unfiltered=None) for part in parts]
    return [part[part.counts.getnnz(1) > 0] for part in parts]


def run(contest: Contest, task: Task, seeds: range, passes: int) -> list[dict]:
    explanation, rows = explain(contest.model, task.train), []
    engines = [SVI(passes), *([Gibbs(task.sweeps)] if "Gibbs" in explanation.engines else [])]
    peer_seconds, peer_score = np.median([contest.peer(seed) for seed in seeds], 0)
    for engine in engines:
        fit(
            contest.model, task.train[: None if explanation.route == "exact" else 50], type(engine)(1)
        )  # loads the compiled kernels
        runs, ratios = [], []
        for seed in seeds:
            result, seconds = timed(fit, contest.model, task.train, engine, seed=seed, threads=THREADS)
            runs.append((seconds, contest.score(result)))
            if explanation.route == "fused":
                plain = LDA(result.n_topics, None if isinstance(contest.model, DMR) else contests.ALPHA, ETA)
                ratios.append(seconds / timed(fit, plain, task.train, engine, seed=seed, threads=THREADS)[1])
        seconds, score = np.median(runs, 0)
        own = {"Engine": type(engine).__name__, "Seconds": seconds, "Times LDA's": median(ratios or [np.nan])}
        peer = {"Peer": contest.peer_name, "Its seconds": peer_seconds, "Its score": peer_score}
        rows.append({"K": result.n_topics, "Measure": contest.measure, **own, "Score": score, **peer})
    return rows


def main() -> None:
    arguments = parser(__doc__, corpora=False)
    for source, description in SOURCES.items():
        arguments.add_argument(f"--{source}", type=Path, help=description)
    arguments.add_argument("--only", nargs="+", choices=CONTESTS, default=CONTESTS)
    arguments.add_argument("--seeds", type=int, default=3)
    options, rows = arguments.parse_args(), []
    k, sweeps, passes, seeds = (3, 6, 1, range(1)) if options.small else (20, 300, 100, range(options.seeds))
    for name in options.only:
        contest, source = CONTESTS[name]
        if (path := getattr(options, source)) or options.small:
            task = Task(*split(load(name, path)), k, sweeps)
            rows += [{"Variant": name, **row} for row in run(contest(task), task, seeds, passes)]
    if not rows:
        arguments.error("give the paths of some corpora, or --small")
    show(f"Medians of {len(seeds)} seeds, with {sweeps} sweeps for the samplers, on {THREADS} threads", rows)


if __name__ == "__main__":
    main()
