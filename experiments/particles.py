"""Scott and Baldridge (2013): the gap between 1 and 50 particles of left-to-right without resampling.

Their simulator drew its Dirichlets with Breeze, so the corpora are also made with that library's fault.
Given corpora, it also times each estimator on 200 of their held-out documents.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import gamma, gammaincc, gammainccinv

from experiments.common import ALPHA, ETA, THREADS, Split, parser, read, show, timed
from ppl_lda import LDA, Corpus, fit, held_out

# The mean and standard error of the ten corpora in results/largesim50.csv of utcompling/topicmodel-eval.
PUBLISHED = {"Nats per token: 50 particles": "-9.0660 ± 0.0080", "Gap: 50 particles": "0.0127 ± 0.0010"}
AS_PUBLISHED = {"resample": False, "select": False}
SETTINGS = {
    "1 particle": {"particles": 1, **AS_PUBLISHED},
    "50 particles": {"particles": 50, **AS_PUBLISHED},
    "50 particles, with selection": {"particles": 50, "resample": False},
}


def exact_gamma(shape: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return random.gamma(shape)


def faulty_gamma(shape: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """What early versions of Breeze drew for a shape below 1: a density that lacks the factor exp(-x) below x = 1."""
    tail = gammaincc(shape, 1)
    is_above = random.random(shape.shape) * (1 / shape + gamma(shape) * tail) > 1 / shape
    uniform = random.random(shape.shape)
    draws = uniform ** (1 / shape)
    draws[is_above] = gammainccinv(shape[is_above], (uniform * tail)[is_above])
    return np.where(shape < 1, draws, random.gamma(shape))


GAMMAS = {"exact": exact_gamma, "faulty": faulty_gamma}


def simulated_scores(draw: Callable, seed: int, n_documents: int, n_words: int, length: int) -> dict[str, float]:
    random = np.random.default_rng(seed)

    def dirichlet(concentration: np.ndarray) -> np.ndarray:
        weights = draw(concentration, random)
        return weights / weights.sum(1, keepdims=True)

    alpha = random.lognormal(0, 1, 50)
    topics = dirichlet(np.full((50, n_words), 0.1))
    mixes = dirichlet(np.tile(alpha, (n_documents, 1)))
    corpus = Corpus.from_counts(random.multinomial(length, mixes @ topics))
    scores = {name: held_out(topics, corpus, alpha, "left-to-right", **how) for name, how in SETTINGS.items()}
    return {name: score.nats_per_token for name, score in scores.items()}


def summary(runs: pd.DataFrame) -> dict[str, str]:
    """Means over the corpora, with their standard errors."""
    gaps = {f"Gap: {name}": runs[name] - runs["1 particle"] for name in runs if name != "1 particle"}
    columns = {"Nats per token: 50 particles": runs["50 particles"], **gaps}
    return {name: f"{column.mean():.4f} ± {column.sem():.4f}" for name, column in columns.items()}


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
    n_corpora, shape = (2, (20, 500, 50)) if options.small else (100, (50, 10_000, 500))
    rows = []
    for name, draw in GAMMAS.items():
        runs = pd.DataFrame(simulated_scores(draw, seed, *shape) for seed in range(n_corpora))
        rows.append({"Gamma draws": name, **summary(runs)})
    rows.append({"Gamma draws": "published", **PUBLISHED})
    show(f"Mean of {n_corpora} simulated corpora under their true topics", rows)
    for path in options.corpora:
        show(f"200 documents of {path.parent.name} at K=50", estimators(Split.of(path.parent.name, read(path))))


if __name__ == "__main__":
    main()
