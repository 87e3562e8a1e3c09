"""fit(): the loop around every engine."""

from collections.abc import Callable
from os import PathLike
from time import perf_counter
from typing import Any

import torch
from tqdm.auto import tqdm

from ppl_lda.checks import number
from ppl_lda.corpus import Corpus
from ppl_lda.engines import SVI, Engine, Problem, State
from ppl_lda.fitting.checkpoint import Checkpoint
from ppl_lda.fitting.interruption import Interrupted, deferring_interrupt
from ppl_lda.fitting.progress import Progress
from ppl_lda.fitting.readout import check_model
from ppl_lda.fitting.result import Result
from ppl_lda.limits import check_memory
from ppl_lda.models import TopicModel
from ppl_lda.ppl.guides import BYTES_PER_CELL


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
) -> Result:
    """Fit a model to a corpus. Ctrl-C raises `Interrupted`, whose `result` has what was learned.

    Args:
        engine: the inference method; `SVI()` by default.
        seed: the same seed gives the same result, on any number of threads.
        threads: by default, as many as Torch uses.
        backend: "numba", "torch", or "auto", which takes numba for float32 on a CPU.
        progress: show a bar on standard error; by default, only on a terminal.
        callback: called after each pass. Its time is not counted in the history.
        checkpoint: a file to write every `checkpoint_seconds` and at the end. If it exists, the fit resumes.
    """
    engine = SVI() if engine is None else engine
    if not isinstance(engine, Engine):
        raise TypeError(f"engine must be an Engine, such as SVI(), not {engine!r:.60}.")
    problem = Problem(model, corpus, seed, threads, backend, device, dtype)
    if model.known:  # it comes from another fit, whose corpus may have had other authors or words
        problem.model = model.prepared(corpus)
    problem.model = problem.model.suited_to(corpus)
    if not corpus.counts.nnz:
        raise ValueError("The documents hold no words: every one is empty.")
    interval = number("checkpoint_seconds", checkpoint_seconds)
    store = None if checkpoint is None else Checkpoint(checkpoint, problem, engine)
    saved = store and store.read()
    with problem.isolated("check"):
        check_model(problem)
    needed = BYTES_PER_CELL * problem.n_cells + engine.memory(problem)
    check_memory(f"This fit by {type(engine).__name__}", needed, "Use fewer topics, words or draws, or SVI.")

    hidden, run = None if progress is None else not progress, None
    with tqdm(total=engine.passes, desc=type(engine).__name__, unit="pass", disable=hidden, leave=False) as bar:
        try:
            run = Progress.resume(problem, engine, saved) if saved else Progress.begin(problem, engine)
            _train(run, bar, callback, store, interval)
            return run.result()
        except KeyboardInterrupt:
            if not (run and run.passes):
                if problem.started is None:
                    raise
                run = Progress(problem, engine, State(problem.started), 0.0)
            raise Interrupted(run.result(at_once=True)) from None


def _train(run: Progress, bar: tqdm, callback: Callable | None, store: Checkpoint | None, interval: float) -> None:
    bar.update(run.passes)
    written, pressed = perf_counter() - interval, list[bool]()
    while True:
        if store and (run.done or pressed or perf_counter() - written >= interval):
            store.write(run.snapshot())
            written = perf_counter()
        if pressed:
            raise KeyboardInterrupt
        if run.done:
            return
        with deferring_interrupt() as pressed:
            run.advance()
        bar.set_postfix_str(f"{run.engine.objective} per token {run.state.objective / run.problem.n_tokens:.4f}", False)
        bar.update()
        if callback is not None:
            callback(run)
