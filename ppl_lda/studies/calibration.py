"""calibrate(): does an engine give the right posterior for a model? The model's own simulator knows the answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import entr, xlogy
from scipy.stats import chisquare, ttest_1samp
from tqdm.auto import tqdm

from ppl_lda.checks import number, whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.engines import Engine, Problem
from ppl_lda.fitting import Progress, fit
from ppl_lda.graph.means import Means
from ppl_lda.graph.simulation import draw_from_guide
from ppl_lda.models import TopicModel
from ppl_lda.runtime.problem import Params

Values = dict[str, torch.Tensor]

# The truth takes one of 20 ranks among these draws, so the 18 inner ones are a 90% interval.
_DRAWS = 19
_BINS = 5


@dataclass(frozen=True, repr=False)
class Calibration:
    """Attributes:
    table: for each statistic, the `coverage` of its 90% interval, and the p-values of the two tests.
    ranks: for each replicate, the truth's rank among 19 posterior draws.
    passed: whether no p-value is too small, allowing for their number.
    """

    table: pd.DataFrame
    ranks: pd.DataFrame
    passed: bool

    def __repr__(self) -> str:
        verdict = "no sign of a wrong posterior" if self.passed else "the engine's posterior is not the model's"
        return f"Calibration on {len(self.ranks)} corpora: {verdict}.\n{self.table.to_string(float_format='%.3g')}"


def calibrate(
    model: TopicModel,
    engine: Engine,
    *,
    replicates: int = 100,
    n_documents: int = 6,
    n_words: int = 8,
    length: Any = 10,
    metadata: Any = None,
    fields: Sequence[str] | None = None,
    segment_length: int | None = None,
    rounds: int = 2,
    false_alarm: float = 0.01,
    seed: int = 0,
    progress: bool | None = None,
    **how: Any,
) -> Calibration:
    """Fit many small simulated corpora, and run two tests on statistics that ignore topic numbers.

    Simulation-based calibration: the truth must rank uniformly among the posterior's draws. The joint-distribution
    test: drawing the latents by the engine and then the words by the model, `rounds` times, must change no mean.
    Both assume fixed priors. A sampler's draws should be nearly independent, so thin them.

    Args:
        replicates: how many corpora; at least 25, so that each of the rank test's five bins expects five.
        n_documents, n_words, length, metadata, fields, segment_length: the shape of each corpus, as for `simulate`.
        false_alarm: how often a correct engine may fail.
        how: for `fit`.
    """
    random = np.random.default_rng(whole_number("seed", seed, 0))
    ranks = []
    changes = []
    shape = whole_number("n_documents", n_documents, 2), n_words, length
    layout: dict[str, Any] = {"metadata": metadata, "fields": fields, "segment_length": segment_length}
    replicates = whole_number("replicates", replicates, 5 * _BINS)
    rounds = whole_number("rounds", rounds)
    false_alarm = number("false_alarm", false_alarm, 0, 1, above=True)
    hidden = None if progress is None else not progress
    for _ in tqdm(range(replicates), "calibrate", leave=False, disable=hidden):
        draws: list[Values] = [{}]
        for turn, own_seed in enumerate(random.integers(2**62, size=rounds).tolist()):
            corpus, truth = model.simulate(*shape, seed=own_seed, given=draws[-1], **layout)
            read, draws = _posterior_draws(model, corpus, engine, 1 if turn else _DRAWS, seed=own_seed, **how)
            statistics = pd.DataFrame(map(read, draws))
            drawn = statistics.to_numpy()
            if not turn:
                true = np.array([*read({name: torch.from_numpy(truth[name]) for name in draws[0]}).values()])
                ranks.append((drawn < true).sum(0) + random.integers((drawn == true).sum(0) + 1))
        changes.append(drawn[-1] - true)

    bins = np.equal.outer(np.arange(_BINS), np.array(ranks) * _BINS // (_DRAWS + 1)).sum(1)
    p_values = {
        "rank_p_value": chisquare(bins).pvalue,
        "joint_p_value": [ttest_1samp(column, 0).pvalue if column.any() else 1.0 for column in np.transpose(changes)],
    }
    by_replicate = pd.DataFrame(ranks, columns=statistics.columns)
    table = pd.DataFrame({"coverage": by_replicate.isin(range(1, _DRAWS)).mean(), **p_values})
    threshold = false_alarm / (2 * len(table))
    passed = bool(np.min(list(p_values.values())) > threshold)
    return Calibration(table, by_replicate, passed)


def _posterior_draws(
    model: TopicModel, corpus: Corpus, engine: Engine, n: int, **how: Any
) -> tuple[Callable[[Values], dict[str, float]], list[Values]]:
    """What gives the statistics of a draw, and `n` draws."""
    kept = []
    draws = []
    readers = []

    def collect(run: Progress) -> None:
        run.is_only_watched = True
        with run.problem.isolated("draw"):
            if (params := engine.current_draw(run.problem, run.state)) is not None:
                kept.append(params)
            if run.done:
                readers.append(partial(_statistics, run.problem, run.state.params))
                if 0 < len(kept) < n:
                    raise ValueError(f"calibrate needs {n} draws from a sampler, but {engine!r} keeps {len(kept)}.")
                every = kept or [engine.finish(run.problem, run.state).params]
                for at in np.linspace(len(every) - 1, 0, n).round().astype(int):
                    draws.append(draw_from_guide(run.problem.model.guide, every[at], run.problem.batch()))

    fit(model, corpus, engine, progress=False, callback=collect, **how)
    return readers[0], draws


def _statistics(problem: Problem, params: Params, values: Values) -> dict[str, float]:
    """With the length of each shared site that is not conjugate, such as a hyperprior's."""
    values = {name: value.to(problem.device) for name, value in values.items()}
    with problem.isolated("statistics"), problem.reading(params, problem.batch()) as structure:
        means = Means(structure)
        means |= {name: value.double() for name, value in values.items()}
        mixes = problem.model.doc_topic(means, structure.batch).cpu().numpy()
        topics = problem.model.topic_word(means).cpu().numpy()
    shared = [name for name, site in structure.sampled.items() if not site.local]
    words = (mixes @ topics).clip(np.finfo(float).tiny)
    return {
        "log likelihood": xlogy(problem.corpus.counts.toarray(), words).sum(),
        "word probability": words[0, 0],
        "largest share": mixes[0].max(),
        "mix overlap": mixes[0] @ mixes[1],
        "topic entropy": entr(topics).sum(1).mean(),
        **{f"norm of {name}": float(values[name].norm()) for name in shared},
    }
