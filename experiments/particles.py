"""Scott and Baldridge (2013): the gap between 1 and 50 particles of left-to-right without resampling.

Given corpora, it also times each estimator on 200 of their held-out documents.
"""

import numpy as np

from experiments.common import ALPHA, ETA, THREADS, Split, parser, read, show, timed
from ppl_lda import LDA, fit, held_out

PUBLISHED = {"1 particle": -9.0788, "50 particles": -9.0660}
AS_PUBLISHED = {"resample": False, "select": False}
SETTINGS = {
    "1 particle": {"particles": 1, **AS_PUBLISHED},
    "50 particles": {"particles": 50, **AS_PUBLISHED},
    "50 particles, with selection": {"particles": 50, "resample": False},
}


def simulated_scores(seed: int, n_documents: int, n_words: int, length: int) -> dict[str, float]:
    alpha = np.random.default_rng(seed).lognormal(0, 1, 50)
    corpus, truth = LDA(50, alpha, 0.1).simulate(n_documents, n_words, length, seed=seed)
    scores = {name: held_out(truth["beta"], corpus, alpha, "left-to-right", **how) for name, how in SETTINGS.items()}
    return {name: score.nats_per_token for name, score in scores.items()}


def estimators(split: Split) -> list[dict]:
    result, rows = fit(LDA(50, ALPHA, ETA), split.train), []
    for method, how in (("completion", {}), ("left-to-right", {"resample": False}), ("left-to-right", {}), ("ais", {})):
        result.score(split.test[:2], method, **how)  # loads the compiled kernels
        score, seconds = timed(result.score, split.test[:200], method, threads=THREADS, **how)
        name = f"{method}{', no resampling' if how else ''}"
        rows.append({"Estimator": name, "Nats per token": f"{score.nats_per_token:.4f}", "Seconds": seconds})
    return rows


def main() -> None:
    options = parser(__doc__).parse_args()
    corpora, shape = (2, (20, 500, 50)) if options.small else (10, (1000, 10_000, 500))
    runs, rows = [simulated_scores(seed, *shape) for seed in range(corpora)], []
    for name in SETTINGS:
        gaps, published = [run[name] - run["1 particle"] for run in runs], PUBLISHED.get(name)
        gap = f"{np.mean(gaps):.4f} ± {np.std(gaps, ddof=1) / len(gaps) ** 0.5:.4f}"
        ours = {"Nats per token": f"{np.mean([run[name] for run in runs]):.4f}", "Gap": gap}
        theirs = (f"{published:.4f}", f"{published - PUBLISHED['1 particle']:.4f}") if published else ("", "")
        rows.append({"Setting": name, **ours, "Published": theirs[0], "Published gap": theirs[1]})
    show(f"Mean of {corpora} simulated corpora under their true topics", rows)
    for path in options.corpora:
        show(f"200 documents of {path.parent.name} at K=50", estimators(Split.of(path.parent.name, read(path))))


if __name__ == "__main__":
    main()
