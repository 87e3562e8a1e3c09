"""The commands that study a model: how it is fitted, and how its fits compare."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ppl_lda.cli import options
from ppl_lda.cli.models import ModelChoice
from ppl_lda.cli.output import note, print_frame, print_json
from ppl_lda.cli.reading import Metadata, Reading, WordChoice, files_in, read_corpus
from ppl_lda.cli.saving import check_out

Seeds = Annotated[int, Option(min=1, help="How many seeds to fit each with.")]


def explain(
    file: options.File,
    *,
    topics: options.OptionalTopics = None,
    source: Annotated[bool, Option(help="Print the generated kernels too.")] = True,
    model_choice: ModelChoice,
    as_json: options.Json = False,
    reading: Reading,
    word_choice: WordChoice,
    metadata: Metadata = None,
) -> None:
    """Show a model's sites, the engines that can fit it, and the kernels that are compiled from it."""
    from ppl_lda import studies

    chosen = model_choice.build(topics, reading)
    found = studies.explain(chosen, read_corpus(file, reading, word_choice, metadata=metadata))
    if as_json:
        parts = ("route", "engines", "refusals", "kernels", "names", "source")
        return print_json({"sites": found.sites.reset_index(), **{part: getattr(found, part) for part in parts}})
    print(found)
    if source and found.source:
        names = ", ".join(f"{name} is {site!r}" for site, name in found.names.items())
        print(f"\nIn the source, {names}.\n\n{found.source}")
    return None


def compare(
    file: options.File,
    *,
    topics: options.OptionalTopics = None,
    method: Annotated[
        list[options.Methods] | None,
        Option(case_sensitive=False, help="Repeat it to choose some; by default, all that apply."),
    ] = None,
    seeds: Seeds = 3,
    seconds: Annotated[float | None, Option(help="Stop each fit after about this long.")] = None,
    plot: Annotated[Path | None, Option(help="Draw score against time in this image file.")] = None,
    model_choice: ModelChoice,
    threads: options.Threads = None,
    as_json: options.Json = False,
    reading: Reading,
    word_choice: WordChoice,
    metadata: Metadata = None,
) -> None:
    """Compare the inference methods by held-out perplexity and time."""
    from ppl_lda import studies
    from ppl_lda.engines import METHODS
    from ppl_lda.studies.explanation import serving

    chosen = model_choice.build(topics, reading)
    check_out(plot, file, metadata, *files_in(reading, word_choice, model_choice))
    corpus = read_corpus(file, reading, word_choice, metadata=metadata)
    engines = {str(name): METHODS[name]() for name in method} if method else serving(chosen, corpus)
    table = studies.compare(chosen, corpus, engines, seeds=seeds, seconds=seconds, plot=plot, threads=threads)
    if as_json:
        return print_json({"rows": table})
    columns = {"perplexity": "median", "best": "min", "worst": "max"}
    runs = table[table["final"]].groupby(["engine", "start"], sort=False)
    summary = runs["perplexity"].agg(**columns).join(runs[["seconds", "pass"]].median())
    note(f"Medians over {seeds} seeds, with a tenth of the documents held out. Lower perplexity is better.")
    return print_frame(summary.rename(columns={"pass": "passes"}).reset_index())


def select_k(
    file: options.File,
    *,
    grid: Annotated[str, Option(help="The numbers of topics to try.")] = "5,10,20,40,80",
    method: options.Method = options.Methods.svi,
    seeds: Seeds = 3,
    starts: options.Starts = None,
    plot: Annotated[Path | None, Option(help="Draw the scores against K in this image file.")] = None,
    model_choice: ModelChoice,
    threads: options.Threads = None,
    as_json: options.Json = False,
    reading: Reading,
    word_choice: WordChoice,
    metadata: Metadata = None,
) -> None:
    """Suggest a range for the number of topics, by held-out score and by how often the topics recur."""
    from ppl_lda import plots, studies
    from ppl_lda.engines import METHODS

    sizes = grid.replace(",", " ").split()
    if not all(size.isdecimal() for size in sizes):
        raise ValueError(f"--grid must list whole numbers, such as 5,10,20, not {grid!r}.")
    check_out(plot, file, metadata, *files_in(reading, word_choice, model_choice))
    if plot:
        plots.check_image(plot)
    corpus = read_corpus(file, reading, word_choice, metadata=metadata)
    table = studies.select_k(
        corpus,
        map(int, sizes),
        model=lambda k: model_choice.build(k, reading),
        engine=METHODS[method](),
        seeds=seeds,
        starts=starts,
        plot=plot,
        threads=threads,
    )
    suggested = table["k"][table["suggested"]].tolist()
    if as_json:
        return print_json({"best": int(table["k"][table["best"]].item()), "suggested": suggested, "rows": table})
    marks = {name: table[name].map({True: "*", False: ""}) for name in ("best", "suggested")}
    print_frame(table.assign(**marks).drop(columns="reason"))
    for k, reason in zip(table["k"], table["reason"], strict=True):
        note(f"K={k}: {reason}.")
    span = f"K from {suggested[0]} to {suggested[-1]}" if len(suggested) > 1 else f"K={suggested[0]}"
    return note(f"Suggested: {span}.")
