"""select_k(): how many topics?"""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import permutations
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ppl_lda.checks import whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.engines import Engine
from ppl_lda.fitting import Result, fit
from ppl_lda.metrics import Score, stability
from ppl_lda.models import LDA, TopicModel
from ppl_lda.report import plots
from ppl_lda.studies.design import as_seeds, train_and_test
from ppl_lda.updates.pooling.consensus import recurrence

GRID = (5, 10, 20, 40, 80)
# The range starts where the reliability is within this share of its highest, and ends before it is below that share.
_AS_RELIABLE = 0.9
_LEAST_RELIABLE = 0.5


def select_k(
    corpus: Corpus,
    grid: Iterable[int] = GRID,
    *,
    model: Callable[[int], TopicModel] = LDA,
    engine: Engine | None = None,
    seeds: int | Iterable[int] = 3,
    test: Any = 0.1,
    plot: str | PathLike | None = None,
    progress: bool | None = None,
    **how: Any,
) -> pd.DataFrame:
    """A row for each K, with means over the seeds.

    `best` marks the smallest K whose held-out score is within one standard error of the highest, paired by document.
    On real text that score rises long after the topics have stopped recurring, so `suggested` marks a range that also
    heeds their mean `reliability`, and `reason` says why each K is in it or not.

    Args:
        model: makes a model from K, such as `lambda k: LDA(k, alpha=1 / k)`.
        plot: an image file in which to draw the result.
        test, how: as for `compare`.
    """
    listed = grid if isinstance(grid, Iterable) else [grid]
    grid = sorted({whole_number("Each K in grid", k) for k in listed})
    if len(grid) < 2:
        raise ValueError(f"grid must list two or more numbers of topics to choose from, not {grid}.")
    if not callable(model):
        raise TypeError(f"model must make a model from K, as LDA or lambda k: LDA(k, 0.1) does, not {model!r:.60}.")
    if plot is not None:
        plots.check_image(plot)
    train, test = train_and_test(corpus, test)
    seeds = as_seeds(seeds)
    rows = []
    scores = []
    reliabilities = []
    hidden = None if progress is None else not progress
    for k in tqdm(grid, "select_k", unit="K", leave=False, disable=hidden):
        fits = [fit(model(k), train, engine, seed=seed, progress=False, **how) for seed in seeds]
        own = [result.score(test, threads=how.get("threads")) for result in fits]
        scores.append(replace(own[0], log_likelihoods=np.mean([score.log_likelihoods for score in own], 0)))
        npmi = np.mean([result.coherence().mean() for result in fits])
        agreement = stability(fits) if len(fits) > 1 else np.nan
        rows.append({"k": k, **scores[-1].summary(), "npmi": npmi, "stability": agreement})
        reliabilities.append(_reliability(fits))

    top = max(scores, key=lambda score: score.nats_per_token)
    best = next(k for k, score in zip(grid, scores, strict=True) if score is top or _is_as_good(score, top))
    advice = suggest(pd.Series(reliabilities, grid), best)
    if advice["suggested"][best] and (best == grid[-1] or 1 < best == grid[0]):
        side = "larger" if best == grid[-1] else "smaller"
        warnings.warn(f"The best K, {best}, is at the edge of the grid, so a {side} one may be better.", stacklevel=2)
    table = pd.DataFrame(rows).assign(best=np.equal(grid, best)).join(advice, on="k")
    if plot is not None:
        plots.save(plots.choice_of_k(table), plot)
    return table


def suggest(reliability: pd.Series, best: int) -> pd.DataFrame:
    """From the largest K whose topics recur about as often as any, to the last that keeps half of that, or to `best`.

    One topic always recurs, so K=1 sets no standard.
    """
    standard = reliability.loc[2:best].dropna()
    peak = standard.max()
    low = max(standard.index[standard >= _AS_RELIABLE * peak], default=best)
    high = max(standard.index[standard >= _LEAST_RELIABLE * peak], default=best)

    def reason(k: int) -> str:
        if k > best:
            return f"predicts no better than K={best}"
        if k > high:
            return f"its topics recur less than half as often as K={standard.idxmax()}'s"
        if k < low:
            return f"K={low} predicts better" + (", and its topics recur about as often" if len(standard) else "")
        merits = {
            "predicts best": k == best,
            "its topics recur about as often as any": k == low and len(standard) > 0,
            f"finer than K={low}, and many of its topics still recur": k > low,
        }
        return "; ".join(merit for merit, holds in merits.items() if holds)

    grid = reliability.index
    columns = {"reliability": reliability, "suggested": (low <= grid) & (grid <= high), "reason": grid.map(reason)}
    return pd.DataFrame(columns, grid)


def _reliability(fits: list[Result]) -> float:
    """A fit with a single start has none, so then the fits are the independent runs."""
    shares = [result.reliability for result in fits if result.reliability is not None]
    shares = shares or [recurrence(own.topic_word, [other.topic_word]) for own, other in permutations(fits, 2)]
    return float(np.mean(shares)) if shares else np.nan


def _is_as_good(score: Score, top: Score) -> bool:
    shortfall = replace(top, log_likelihoods=top.log_likelihoods - score.log_likelihoods)
    return shortfall.nats_per_token <= shortfall.standard_error
