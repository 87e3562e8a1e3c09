"""Fitting for a command, so that what was learned reaches its file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

from ppl_lda.cli.output import note

if TYPE_CHECKING:
    from ppl_lda import Corpus, Result, TopicModel

_INTERRUPTED = 130


def check_out(out: Path | None, *inputs: Path | None) -> None:
    from ppl_lda.corpus.converted import FILES, MANIFEST
    from ppl_lda.storage import check_writable

    if out is not None:
        check_writable(out)
        given = [path.resolve() for path in inputs if path]
        if out.resolve() in given or (out.resolve().parent in given and out.name in (MANIFEST, *FILES)):
            raise ValueError(f"Writing {out} would overwrite an input file. Choose another name.")


def fit_and_save(model: "TopicModel", corpus: "Corpus", engine: Any, out: Path | None, **how: Any) -> "Result":
    from ppl_lda import Interrupted, fit

    try:
        result = fit(model, corpus, engine, **how)
    except Interrupted as stop:
        note(f"Stopped after {len(stop.result.history)} passes.")
        _save(stop.result, out)
        raise Exit(_INTERRUPTED) from None
    ending = "converged after" if result.run["converged"] else "ran for"
    seconds = result.history["seconds"].iloc[-1]
    note(f"{result.run['engine']['name']} {ending} {len(result.history)} passes, in {seconds:.1f} s.")
    _save(result, out)
    return result


def _save(result: "Result", out: Path | None) -> None:
    if out is not None:
        result.save(out)
        note(f"Saved {out}.")
