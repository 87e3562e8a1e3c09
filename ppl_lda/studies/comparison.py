"""compare(): engines by seeds, on one split, by one yardstick."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from os import PathLike
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from ppl_lda.checks import number
from ppl_lda.corpus import Corpus
from ppl_lda.engines import Engine
from ppl_lda.fitting import Progress, fit
from ppl_lda.models import TopicModel
from ppl_lda.report import plots
from ppl_lda.studies.design import as_seeds, train_and_test
from ppl_lda.studies.explanation import serving

# A fit is scored each time that it has run this many times as long.
_SPACING = 1.6


def compare(
    model: TopicModel,
    corpus: Corpus,
    engines: Mapping[str, Engine] | Iterable[Engine] | None = None,
    *,
    seeds: int | Iterable[int] = 3,
    test: Any = 0.1,
    seconds: float | None = None,
    plot: str | PathLike | None = None,
    progress: bool | None = None,
    **how: Any,
) -> pd.DataFrame:
    """Held-out score against time, with a row for each time that a fit was scored. `final` marks each fit's last.

    The time includes an engine's start, and leaves out compiling and scoring.

    Args:
        engines: a list, or a dict by name; by default, the built-in ones that can serve the model.
        test: the share of `corpus` to hold out, or other documents.
        seconds: stop each fit after the pass that takes it past this time.
        plot: an image file in which to draw the result.
        how: `threads`, `backend`, `device` or `dtype`, for `fit`.
    """
    train, test = train_and_test(corpus, test)
    engines = _by_name(serving(model, train).values() if engines is None else engines)
    runs = list(product(as_seeds(seeds), engines))
    rows = []
    limit = math.inf if seconds is None else number("seconds", seconds, above=True)
    if plot is not None:
        plots.check_image(plot)
    for engine in engines.values():  # compiles its kernels, and refuses a model that it cannot serve
        fit(model, train, engine, progress=False, callback=Progress.stop, **how)
    hidden = None if progress is None else not progress
    for seed, name in tqdm(runs, "compare", unit="fit", leave=False, disable=hidden):
        curve = _curve(model, train, test, engines[name], limit, seed=seed, **how)
        rows += [{"engine": name, "seed": seed, **point} for point in curve]
    table = pd.DataFrame(rows)
    if plot is not None:
        plots.save(plots.comparison(table), plot)
    return table


def _curve(model: TopicModel, train: Corpus, test: Corpus, engine: Engine, limit: float, **how: Any) -> list[dict]:
    points: list[dict] = []

    def record(run: Progress) -> None:
        if run.seconds >= limit:
            run.stop()
        if run.done or not points or run.seconds >= _SPACING * points[-1]["seconds"]:
            result = run.result()
            score = result.score(test, threads=run.problem.threads)
            place = {"start": result.run.get("start", "random"), "pass": run.passes, "seconds": run.seconds}
            points.append({**place, **score.summary(), "final": run.done})

    fit(model, train, engine, progress=False, callback=record, **how)
    return points


def _by_name(engines: Any) -> Mapping[str, Engine]:
    if not isinstance(engines, Mapping):
        listed = list(engines) if isinstance(engines, Iterable) else [engines]
        kinds = [type(engine).__name__ for engine in listed]
        names = kinds if len(set(kinds)) == len(kinds) else map(repr, listed)
        engines = dict(zip(names, listed, strict=True))
        if len(engines) < len(listed):
            raise ValueError("Two of the engines have the same name and settings. Pass a dict that names each.")
    if not engines or not all(isinstance(engine, Engine) for engine in engines.values()):
        raise TypeError("engines must hold one or more engines, such as [SVI(), Gibbs()].")
    return engines
