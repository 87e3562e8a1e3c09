"""Fitting for a command, so that what was learned reaches its file."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any

from typer import Exit

from ppl_lda.cli.output import note
from ppl_lda.wording import counted

if TYPE_CHECKING:
    from ppl_lda import Corpus, Result, TopicModel

_INTERRUPTED = 130


def check_out(out: Path | None, *inputs: Path | None) -> None:
    from ppl_lda.corpus.store.converted import FILES, MANIFEST
    from ppl_lda.storage import check_writable

    if out is None:
        return
    check_writable(out)
    given = [path.resolve() for path in inputs if path]
    is_part_of_corpus = out.resolve().parent in given and out.name in (MANIFEST, *FILES)
    if out.resolve() in given or is_part_of_corpus:
        raise ValueError(f"Writing {out} would overwrite an input file. Choose another name.")


def fit_and_save(
    model: "TopicModel", corpus: "Corpus", engine: Any, out: Path | None, notes: dict | None = None, **how: Any
) -> "Result":
    """`notes` are added to the result's `run`."""
    from ppl_lda import Interrupted, fit
    from ppl_lda.storage import uninterrupted

    with ExitStack() as until_saved:

        def after_pass(run: Any) -> None:
            """From the last pass on, Ctrl-C waits for the save. The other ranks wait too, as they hold parts of it."""
            if run.done and (out or how.get("distributed")):
                until_saved.enter_context(uninterrupted())

        try:
            result = fit(model, corpus, engine, callback=after_pass, **how)
        except Interrupted as stop:
            until_saved.enter_context(uninterrupted())
            note(f"Stopped after {counted(len(stop.result.history), 'pass', 'passes')}.")
            stop.result.run.update(notes or {})
            _save(stop.result, out)
            raise Exit(_INTERRUPTED) from None
        until_saved.enter_context(uninterrupted())  # a fit that resumed at its end ran no pass
        ending = "converged after" if result.run["converged"] else "ran for"
        seconds = result.history["seconds"].iloc[-1]
        method = result.run["engine"]["name"]
        note(f"{method} {ending} {counted(len(result.history), 'pass', 'passes')}, in {seconds:.1f} s.")
        result.run.update(notes or {})
        _save(result, out)
    return result


def _save(result: "Result", out: Path | None) -> None:
    if out is None:
        return
    try:
        result.save(out)
    except (OSError, ValueError) as error:
        raise OSError(f"{error}\n{_rescue(result)}") from error
    note(f"Saved {out}.")


def _rescue(result: "Result") -> str:
    """Try the temporary folder, which is often on another disk, and say what became of the fit."""
    with ExitStack() as on_failure:
        try:
            with NamedTemporaryFile(prefix="rescued-", suffix=".lda", delete=False) as file:
                spare = Path(file.name)
            on_failure.callback(spare.unlink)
            result.save(spare)
        except (OSError, ValueError):
            return "The fit was NOT saved. Run the command again: it resumes if it had a --checkpoint."
        on_failure.pop_all()
    return f"The fit was saved to {spare} instead. Move it to a lasting place."
