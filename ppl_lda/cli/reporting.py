"""The command that writes the report."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ppl_lda.cli import options
from ppl_lda.cli.effects import DropMissing
from ppl_lda.cli.output import note
from ppl_lda.cli.reading import IdColumn, Metadata, Reading, read_for
from ppl_lda.cli.saving import check_out


def _effect(help: str) -> Any:
    return Option(help=help, rich_help_panel="Effects, which need the training documents as --corpus")


def report(
    model: options.Model,
    *,
    out: Annotated[Path, Option(metavar="PAGE", help="The HTML file to write.")] = Path("report.html"),
    corpus: Annotated[Path | None, Option(metavar="FILE", help="Show each topic's top documents from this.")] = None,
    n_documents: Annotated[int, Option(min=0, help="Documents to show for each topic.")] = 10,
    text_megabytes: Annotated[float, Option(min=0, help="The room for their texts; longer ones are cut.")] = 5,
    formula: Annotated[str | None, _effect("Covariates, such as 'party * year'; by default, the model's.")] = None,
    prevalence: Annotated[list[str] | None, _effect("A column to show the shares along. May be repeated.")] = None,
    by: Annotated[str | None, _effect("A column, each of whose levels gets its own curve.")] = None,
    drop_missing: DropMissing = False,
    threads: options.Threads = None,
    reading: Reading,
    metadata: Metadata = None,
    id_column: IdColumn = None,
) -> None:
    """Write a page for exploring a fit, which works offline."""
    from ppl_lda import load
    from ppl_lda.fitting.reporting import Questions, write_report
    from ppl_lda.report.page import Limits

    check_out(out, model, corpus, reading.vocabulary, metadata)
    result = load(model)
    documents = None
    n_unknown = 0
    if corpus:
        reading = reading.as_fitted(result, corpus)
        documents, n_unknown = read_for(result, corpus, reading, metadata=metadata, id_column=id_column)
    columns = prevalence and [str(reading.column_name(column)) for column in prevalence]
    questions = Questions(formula, columns, reading.column_name(by), drop_missing, threads)
    extras = write_report(result, out, documents, n_unknown, questions, Limits(n_documents, text_megabytes))
    note(f"Wrote {out}. {extras.source}".strip())
