"""The commands that compare many fits."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ppl_lda.cli import models, options
from ppl_lda.cli.fitting import read_corpus
from ppl_lda.cli.output import note, print_frame, print_json
from ppl_lda.cli.saving import check_out

Seeds = Annotated[int, Option(min=1, help="How many seeds to fit each with.")]


def compare(
    file: options.File,
    topics: options.OptionalTopics = None,
    method: Annotated[
        list[options.Methods] | None,
        Option(case_sensitive=False, help="Repeat it to choose some; by default, all that apply."),
    ] = None,
    seeds: Seeds = 3,
    seconds: Annotated[float | None, Option(help="Stop each fit after about this long.")] = None,
    plot: Annotated[Path | None, Option(help="Draw score against time in this image file.")] = None,
    alpha: options.Alpha = None,
    eta: options.Eta = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    vocabulary: options.Vocabulary = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = options.UTF8,
    format: options.Format = None,
    stopwords: options.Stopwords = None,
    min_df: options.MinDf = None,
    max_df: options.MaxDf = None,
    model: models.Name = models.DEFAULT,
    seed_words: models.SeedWords = None,
    column: models.Column = None,
    formula: models.Formula = None,
    metadata: options.Metadata = None,
    keep_whole: options.KeepWhole = None,
) -> None:
    """Compare the inference methods by held-out perplexity and time."""
    from ppl_lda import studies
    from ppl_lda.engines import METHODS
    from ppl_lda.studies.explanation import serving

    chosen = models.build(model, topics, alpha, eta, seed_words=seed_words, column=column, formula=formula)
    check_out(plot, file, vocabulary, stopwords, seed_words, metadata, keep_whole)
    corpus = read_corpus(
        file, vocabulary, text_column, encoding, format, stopwords, min_df, max_df, metadata, keep_whole
    )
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
    grid: Annotated[str, Option(help="The numbers of topics to try.")] = "5,10,20,40,80",
    method: options.Method = options.Methods.svi,
    seeds: Seeds = 3,
    alpha: options.Alpha = None,
    eta: options.Eta = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    vocabulary: options.Vocabulary = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = options.UTF8,
    format: options.Format = None,
    stopwords: options.Stopwords = None,
    min_df: options.MinDf = None,
    max_df: options.MaxDf = None,
    model: models.Name = models.DEFAULT,
    seed_words: models.SeedWords = None,
    column: models.Column = None,
    formula: models.Formula = None,
    metadata: options.Metadata = None,
    keep_whole: options.KeepWhole = None,
) -> None:
    """Choose the number of topics by held-out score, with coherence and stability beside it."""
    from ppl_lda import studies
    from ppl_lda.engines import METHODS

    sizes = grid.replace(",", " ").split()
    if not all(size.isdecimal() for size in sizes):
        raise ValueError(f"--grid must list whole numbers, such as 5,10,20, not {grid!r}.")
    corpus = read_corpus(
        file, vocabulary, text_column, encoding, format, stopwords, min_df, max_df, metadata, keep_whole
    )
    table = studies.select_k(
        corpus,
        map(int, sizes),
        model=lambda k: models.build(model, k, alpha, eta, seed_words=seed_words, column=column, formula=formula),
        engine=METHODS[method](),
        seeds=seeds,
        threads=threads,
    )
    if as_json:
        print_json({"best": int(table["k"][table["best"]].item()), "rows": table})
    else:
        print_frame(table.assign(best=table["best"].map({True: "*", False: ""})))
