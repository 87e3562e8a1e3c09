"""Held-out perplexity against time for every engine and for the peers, with fixed and with learned priors."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from experiments import peers
from experiments.common import ALPHA, ETA, THREADS, Split, parser, show, splits, timed
from experiments.plain_pyro import Adam, StockPyro
from ppl_lda import CVB0, LDA, SVI, Gibbs, VariationalEM, compare, held_out, plots

ENGINES = {
    "SVI": SVI(),
    "SVI ": SVI(init="random"),
    "EM": VariationalEM(),
    "EM ": VariationalEM(init="random"),
    "Gibbs": Gibbs(300),
    "CVB0": CVB0(),
}
FIXED_ONLY = {"Point EM": VariationalEM(smoothed=False), "Adam": Adam(), "Stock Pyro": StockPyro()}
PEERS = {"tomotopy": peers.Tomotopy, "gensim": peers.Gensim, "scikit-learn": peers.ScikitLearn}


def peer_curve(learner: Any, split: Split, limit: float) -> list[dict]:
    points, seconds = [], 0.0
    while seconds < limit:
        seconds += timed(learner.step)[1]
        if seconds >= limit or not points or seconds >= 2 * points[-1]["seconds"]:
            score = held_out(learner.topics(), split.test, learner.alpha())
            points.append({"start": "random", "seconds": seconds, **score.summary(), "final": seconds >= limit})
    return points


def contest(split: Split, k: int, learn: bool, seeds: int, limit: float) -> pd.DataFrame:
    model, engines = (LDA(k), ENGINES) if learn else (LDA(k, ALPHA, ETA), ENGINES | FIXED_ONLY)
    ours = compare(model, split.train, engines, seeds=seeds, test=split.test, seconds=limit, threads=THREADS)
    theirs = [
        {"engine": name, "seed": seed, **point}
        for name, kind in PEERS.items()
        if not (learn and kind is peers.ScikitLearn)
        for seed in range(seeds)
        for point in peer_curve(kind(split.train, k, seed, learn), split, limit)
    ]
    return pd.concat([ours, pd.DataFrame(theirs)]).assign(corpus=split.name, priors="learned" if learn else "fixed")


def draw(table: pd.DataFrame, path: Path) -> None:
    figure, names = Figure((5.2 * table["corpus"].nunique(), 9), layout="constrained"), table["engine"].unique()
    panels = figure.subplots(2, table["corpus"].nunique(), squeeze=False).T.flat
    for axes, ((corpus, priors), rows) in zip(panels, table.groupby(["corpus", "priors"], sort=False), strict=True):
        plots.comparison(rows.assign(engine=pd.Categorical(rows["engine"], names)), axes)
        best = rows["perplexity"].min()
        axes.set(title=f"{corpus}, {priors} priors", ylim=(0.98 * best, 1.7 * best))
        axes.get_legend().remove()
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    plots.save(figure, path, dpi=120)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=float, default=6, help="the limit on each fit")
    arguments.add_argument("--figure", type=Path, help="an image file for the curves")
    options = arguments.parse_args()
    k, seeds, limit = (5, 1, 0.05) if options.small else (50, 3, options.seconds)
    table = pd.concat(contest(split, k, learn, seeds, limit) for split in splits(options) for learn in (False, True))
    if options.figure:
        draw(table, options.figure)

    def cell(runs: pd.DataFrame) -> str:
        scores = runs["perplexity"]
        return f"{scores.median():,.0f} ± {(scores.max() - scores.min()) / 2:,.0f} / {runs['seconds'].median():.1f}"

    final = table[table["final"]].assign(engine=lambda rows: rows["engine"].str.strip())
    cells = final.groupby(["priors", "engine", "start", "corpus"], sort=False).apply(cell).unstack(sort=False)
    show(f"Perplexity, with half its range over {seeds} seeds / seconds, at K={k}", cells.reset_index())


if __name__ == "__main__":
    main()
