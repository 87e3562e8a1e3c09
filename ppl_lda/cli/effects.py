"""The commands that relate a saved model's topics to the columns of its training documents."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ppl_lda.cli import options
from ppl_lda.cli.output import print_frame, print_json, with_plain_dates
from ppl_lda.cli.reading import Metadata, Reading, read_for
from ppl_lda.cli.saving import check_out

if TYPE_CHECKING:
    from pandas import DataFrame

    from ppl_lda import Result

Training = Annotated[Path, Argument(metavar="FILE", help="The documents that the model was fitted to.")]
Level = Annotated[float, Option(help="The intervals' confidence level.")]
DropMissing = Annotated[bool, Option("--drop-missing", help="Leave out the documents that lack a covariate.")]


def share_effects(
    model: options.Model,
    file: Training,
    *,
    formula: Annotated[str, Option(help="The covariates, such as 'party * year'.")],
    level: Level = 0.95,
    drop_missing: DropMissing = False,
    csv: options.Csv = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    reading: Reading,
    metadata: Metadata = None,
) -> None:
    """Print the change in each topic's expected share per unit of each term, with intervals."""
    from ppl_lda import load

    check_out(csv, model, file, reading.vocabulary, metadata)
    result = load(model)
    reading = reading.as_fitted(result, file)
    corpus, _ = read_for(result, file, reading, metadata=metadata)
    table = result.share_effects(formula, level, corpus=corpus, drop_missing=drop_missing, threads=threads)
    _show(result, table, csv, as_json)


def prevalence(
    model: options.Model,
    file: Training,
    *,
    column: Annotated[str, Option(help="A column of levels, numbers or dates.")],
    formula: Annotated[str | None, Option(help="By default, a mean for each level, or a spline.")] = None,
    by: Annotated[str | None, Option(help="A column, each of whose levels gets its own curve.")] = None,
    level: Level = 0.95,
    drop_missing: DropMissing = False,
    csv: options.Csv = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    reading: Reading,
    metadata: Metadata = None,
) -> None:
    """Print each topic's expected share along a column, with a band."""
    from ppl_lda import load

    check_out(csv, model, file, reading.vocabulary, metadata)
    result = load(model)
    reading = reading.as_fitted(result, file)
    corpus, _ = read_for(result, file, reading, metadata=metadata)
    column = str(reading.column_name(column))
    by = reading.column_name(by)
    table = result.prevalence(column, formula, level, by=by, corpus=corpus, drop_missing=drop_missing, threads=threads)
    _show(result, table, csv, as_json)


def _show(result: "Result", table: "DataFrame", csv: Path | None, as_json: bool) -> None:
    from ppl_lda import write_csv

    rows = with_plain_dates(table.drop(columns="topic_name", errors="ignore").reset_index())
    if any(result.topic_names):
        names = [result.topic_names[topic] for topic in rows["topic"]]
        rows.insert(table.index.nlevels, "topic_name", names, allow_duplicates=True)
    if csv:
        write_csv(rows, csv)
    if as_json:
        print_json({"rows": rows})
    if not (as_json or csv):
        print_frame(rows)
