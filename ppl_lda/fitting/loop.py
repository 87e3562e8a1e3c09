"""fit(): the loop around every engine."""

import warnings
from collections.abc import Callable
from os import PathLike
from time import perf_counter
from typing import Any

import torch
from tqdm.auto import tqdm

from ppl_lda.checks import number, whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.engines import SVI, Engine, Problem, State
from ppl_lda.fitting.checkpoint import Checkpoint
from ppl_lda.fitting.identity import identity
from ppl_lda.fitting.interruption import Interrupted, deferring_interrupt
from ppl_lda.fitting.progress import Progress
from ppl_lda.fitting.readout import check_model
from ppl_lda.fitting.result import Result
from ppl_lda.limits import check_memory
from ppl_lda.models import TopicModel
from ppl_lda.ppl.allocation import BYTES_PER_CELL
from ppl_lda.storage import uninterrupted
from ppl_lda.updates.pooling.runs import pooling_bytes


def fit(
    model: TopicModel,
    corpus: Corpus,
    engine: Engine | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
    backend: str = "auto",
    device: Any = None,
    progress: bool | None = None,
    dtype: torch.dtype = torch.float32,
    callback: Callable[[Progress], object] | None = None,
    checkpoint: str | PathLike | None = None,
    checkpoint_seconds: float = 60,
    distributed: bool = False,
    starts: int | None = None,
) -> Result:
    """Fit a model to a corpus. Ctrl-C raises `Interrupted`, whose `result` has what was learned.

    Args:
        engine: the inference method; `SVI()` by default.
        seed: the same seed gives the same result, on any number of threads.
        threads: by default, as many as Torch uses.
        backend: "numba", "torch", "triton", or "auto", which takes numba for float32 on a CPU and else Torch.
        device: such as "cuda".
        progress: show a bar on standard error; by default, only on a terminal.
        callback: called after each pass. Its time is not counted in the history.
        checkpoint: a file to write every `checkpoint_seconds` and at the end. If it exists, the fit resumes.
        distributed: share the documents among the ranks that torchrun started. All get the whole result.
        starts: how many short runs the start pools, so that every seed finds the same topics. They also give each
            topic its `reliability`. By default, small corpora get 16 and large ones 1.
    """
    engine = SVI() if engine is None else engine
    if not isinstance(engine, Engine):
        raise TypeError(f"engine must be an Engine, such as SVI(), not {engine!r:.60}.")
    problem = Problem(model, corpus, seed, threads, backend, device, dtype, distributed)
    problem.starts = None if starts is None else whole_number("starts", starts)
    if model.known:  # it comes from another fit, whose corpus may have had other authors or words
        problem.model = model.prepared(corpus)
    problem.model = problem.model.suited_to(corpus)
    if not corpus.counts.nnz:
        raise ValueError("The documents hold no words: every one is empty.")
    if problem.ranks.size > 1:
        _check_ranks(problem, engine)
    interval = number("checkpoint_seconds", checkpoint_seconds)
    with problem.isolated("check"):
        check_model(problem)
        _check_memory(problem, engine)
        store = None if checkpoint is None else Checkpoint(checkpoint, problem, engine)
        saved = store and store.read()

    hidden = not problem.ranks.is_first or (None if progress is None else not progress)
    run = None
    with tqdm(total=engine.passes, desc=type(engine).__name__, unit="pass", disable=hidden, leave=False) as bar:
        try:
            run = Progress.resume(problem, engine, saved) if saved else Progress.begin(problem, engine)
            if not saved:
                _check_pooled(problem)
            _train(run, bar, callback, store, interval)
            return run.result()
        except KeyboardInterrupt:
            if problem.ranks.size > 1:  # they stop at different points, and could not gather a result
                raise
            if not (run and run.passes):
                if problem.started is None:
                    raise
                run = Progress(problem, engine, State(problem.started), 0.0)
            raise Interrupted(run.result(at_once=True)) from None


def _check_ranks(problem: Problem, engine: Engine) -> None:
    if not engine.distributes:
        raise ValueError(f"{type(engine).__name__} runs in one process. On several, use SVI, VariationalEM or Gibbs.")
    for name, own in ({"number of passes": engine.passes} | identity(problem, engine)).items():
        if not problem.ranks.agree(own):
            what = name.replace("_", " ")
            raise ValueError(f"The ranks must all run the same fit, but they differ in the {what}.")


def _check_pooled(problem: Problem) -> None:
    if (problem.starts or 1) > 1 and not problem.short_runs:
        reason = "its engine starts at random, or LDA's topics cannot start its model"
        warnings.warn(f"starts={problem.starts} has no effect on this fit: {reason}.", stacklevel=3)


def _check_memory(problem: Problem, engine: Engine) -> None:
    """A GPU reports for itself when it is full."""
    cells = 0
    for name, value in problem.outline.params.items():
        if name not in problem.local_params:
            cells += value.numel()
        elif not problem.corpus.on_disk:
            cells += len(problem.corpus) * value[0].numel()
    needed = BYTES_PER_CELL * cells + engine.memory(problem) + pooling_bytes(problem)
    if problem.device.type == "cpu":
        remedy = "Use fewer topics, words or draws, or SVI on a converted corpus."
        remedy += " Fewer starts need less too." if pooling_bytes(problem) else ""
        check_memory(f"This fit by {type(engine).__name__}", needed, remedy)


def _train(run: Progress, bar: tqdm, callback: Callable | None, store: Checkpoint | None, interval: float) -> None:
    bar.update(run.passes)
    written = perf_counter() - interval
    pressed: list[bool] = []
    ranks = run.problem.ranks
    while True:
        # Each rank has its own clock, signals and callback, but all must take the same turn.
        is_done = ranks.any(run.done)
        is_pressed = ranks.any(pressed)
        if store and (is_done or is_pressed or ranks.any(perf_counter() - written >= interval)):
            with uninterrupted():
                store.write(run.snapshot())
            written = perf_counter()
        if is_pressed:
            raise KeyboardInterrupt
        if is_done:
            return
        with deferring_interrupt() as pressed:
            run.advance()
        per_token = run.state.objective / run.problem.n_tokens
        bar.set_postfix_str(f"{run.engine.objective} per token {per_token:.4f}", refresh=False)
        bar.update()
        if callback is not None:
            callback(run)
            if not run.is_only_watched:
                run.problem.reader.forget()
