"""The `plot` command: a subcommand for each figure."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from ppl_lda.cli import options
from ppl_lda.cli.effects import DropMissing, Level, Training
from ppl_lda.cli.groups import spread
from ppl_lda.cli.interpreting import topic_number
from ppl_lda.cli.output import note
from ppl_lda.cli.reading import Metadata, Reading, read_for
from ppl_lda.cli.saving import check_out
from ppl_lda.cli.starting import after_importing

if TYPE_CHECKING:
    from ppl_lda import Result

Topics = Annotated[list[str] | None, Option("--topic", help="A number or a name. Repeat it to choose several.")]
Groups = Annotated[list[str] | None, Option("--group", help="A level of the column. Repeat it to choose several.")]
SideWords = Annotated[int, Option("--words", "-n", min=1, help="Words to show on each side.")]


@dataclass(frozen=True)
class Image:
    """Where a figure goes, and its size."""

    out: Annotated[Path, Option(metavar="IMAGE", help="The file to write: .pdf, .svg or .png.")]
    width: Annotated[float | None, Option(min=2, help="In inches; by default 3.4, a journal's column.")] = None
    dpi: Annotated[int, Option(min=1, help="A PNG's dots per inch.")] = 300

    @property
    def size(self) -> dict[str, Any]:
        return {} if self.width is None else {"width": self.width}

    def check(self, *inputs: Path | None) -> None:
        from ppl_lda import plots

        check_out(self.out, *inputs)
        plots.check_image(self.out)

    def write(self, figure: Any) -> None:
        from ppl_lda import plots

        plots.save(figure, self.out, self.dpi)
        note(f"Wrote {self.out}.")


def shares(
    model: options.Model,
    *,
    image: Image,
    words: options.Words = 5,
    topic: Topics = None,
    largest: Annotated[int | None, Option(min=1, help="Draw only this many topics.")] = None,
    by: Annotated[str, Option(help="Rank the words by probability, relevance or frex.")] = "probability",
    field: Annotated[str | None, Option(help="Show the words of this field alone.")] = None,
) -> None:
    """The topics by their share of the tokens, with their words."""
    from ppl_lda import load, plots

    image.check(model)
    result = load(model)
    chosen = _numbers(result, topic)
    image.write(plots.shares(result, words, topics=chosen, largest=largest, by=by, field=field, **image.size))


def topics(model: options.Model, *, image: Image, words: options.Words = 10, topic: Topics = None) -> None:
    """A bar chart of each topic's top words. By default, five of them make a row across a page."""
    from ppl_lda import load, plots

    image.check(model)
    result = load(model)
    image.write(plots.topics(result, words, _numbers(result, topic), **image.size))


def effects(
    model: options.Model,
    file: Training,
    *,
    formula: Annotated[str, Option(help="The covariates, such as 'party * year'.")],
    image: Image,
    term: Annotated[list[str] | None, Option(help="A term to draw. Repeat it to choose several.")] = None,
    topic: Topics = None,
    level: Level = 0.95,
    drop_missing: DropMissing = False,
    threads: options.Threads = None,
    reading: Reading,
    metadata: Metadata = None,
) -> None:
    """The change in each topic's share per unit of each term, with intervals."""
    from ppl_lda import load, plots

    image.check(model, file, reading.vocabulary, metadata)
    result = load(model)
    chosen = _numbers(result, topic)
    reading = reading.as_fitted(result, file)
    corpus, _ = read_for(result, file, reading, metadata=metadata)
    how = {"level": level, "drop_missing": drop_missing, "corpus": corpus, "threads": threads, **image.size}
    image.write(plots.effects(result, formula, term or None, topics=chosen, **how))


def prevalence(
    model: options.Model,
    file: Training,
    *,
    column: Annotated[str, Option(help="A column of levels, numbers or dates.")],
    image: Image,
    topic: Topics = None,
    by: Annotated[str | None, Option(help="A column, each of whose levels gets its own curve.")] = None,
    group: Groups = None,
    formula: Annotated[str | None, Option(help="By default, a mean for each level, or a spline.")] = None,
    level: Level = 0.95,
    drop_missing: DropMissing = False,
    overlay: Annotated[bool, Option("--overlay", help="Draw all the topics in one panel.")] = False,
    threads: options.Threads = None,
    reading: Reading,
    metadata: Metadata = None,
) -> None:
    """Topics' shares along a column, with bands; by default, those of the six largest."""
    from ppl_lda import load, plots

    image.check(model, file, reading.vocabulary, metadata)
    result = load(model)
    chosen = _numbers(result, topic)
    reading = reading.as_fitted(result, file)
    corpus, _ = read_for(result, file, reading, metadata=metadata)
    what: dict[str, Any] = {"by": reading.column_name(by), "groups": group or None, "formula": formula}
    how = {"level": level, "drop_missing": drop_missing, "corpus": corpus, "threads": threads, **image.size}
    image.write(plots.prevalence(result, reading.column_name(column), chosen, overlay=overlay, **what, **how))


def group_contrast(
    model: options.Model,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="The training documents, unless the model words topics by group.")
    ] = None,
    *,
    topic: Annotated[str, Option(help="A number or a name.")],
    image: Image,
    column: Annotated[str | None, Option(help="The column that holds the groups.")] = None,
    group: Annotated[list[str] | None, Option(help="Give two levels, or one to set against the others.")] = None,
    words: SideWords = 8,
    reading: Reading,
    metadata: Metadata = None,
) -> None:
    """The words that differ between two groups of documents, within one topic."""
    from ppl_lda import load, plots

    image.check(model, file, reading.vocabulary, metadata)
    result = load(model)
    k = topic_number(result, topic)
    corpus = None
    if file:
        reading = reading.as_fitted(result, file)
        corpus, _ = read_for(result, file, reading, metadata=metadata)
    column = reading.column_name(column)
    image.write(plots.group_contrast(result, k, column, group or None, words, corpus=corpus, **image.size))


def topic_contrast(
    model: options.Model,
    *,
    topic: Annotated[list[str], Option(help="A number or a name. Give it twice.")],
    image: Image,
    words: SideWords = 8,
) -> None:
    """The words that differ between two topics."""
    from ppl_lda import load, plots

    if len(topic) != 2:
        raise ValueError("Give --topic twice, once for each topic of the contrast.")
    image.check(model)
    result = load(model)
    first, second = (topic_number(result, one) for one in topic)
    image.write(plots.topic_contrast(result, first, second, words, **image.size))


def correlations(model: options.Model, *, image: Image, topic: Topics = None) -> None:
    """A map of the correlations between topics."""
    from ppl_lda import load, plots

    image.check(model)
    result = load(model)
    image.write(plots.correlations(result, _numbers(result, topic), **image.size))


def choice_of_k(
    scores: Annotated[Path, Argument(metavar="JSON", help="A file that holds what `select-k --json` printed.")],
    *,
    image: Image,
    measure: Annotated[list[str] | None, Option(help="By default perplexity, reliability and npmi.")] = None,
) -> None:
    """Each measure against the number of topics, with the suggested range."""
    import pandas as pd

    from ppl_lda import plots

    image.check(scores)
    try:
        table = pd.DataFrame(json.loads(scores.read_bytes())["rows"])
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{scores} must hold what `ppl-lda select-k --json` printed.") from None
    image.write(plots.choice_of_k(table, measure or None, **image.size))


def training(model: options.Model, *, image: Image) -> None:
    """The objective against the pass. By default it is 6 inches wide."""
    from ppl_lda import load, plots

    image.check(model)
    image.write(plots.training(load(model), **image.size))


def _numbers(result: "Result", topics: list[str] | None) -> list[int] | None:
    return [topic_number(result, topic) for topic in topics] if topics else None


app = Typer(help="Draw a figure as PDF, SVG or PNG.", no_args_is_help=True)
for command in (
    shares,
    topics,
    effects,
    prevalence,
    group_contrast,
    topic_contrast,
    correlations,
    choice_of_k,
    training,
):
    app.command()(spread(after_importing("ppl_lda.fitting.result", command)))
