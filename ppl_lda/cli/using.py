"""The commands that use a saved model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ppl_lda.cli import options
from ppl_lda.cli.output import ROWS_AT_ONCE, names_of, note, print_frame, print_json, print_table, print_topics
from ppl_lda.cli.reading import IdColumn, Metadata, Reading, columns_to_load, read_for
from ppl_lda.cli.saving import check_out

if TYPE_CHECKING:
    from ppl_lda import Corpus, Result

_TOPICS_SHOWN = 3


def topics(
    model: options.Model,
    words: options.Words = 10,
    as_json: options.Json = False,
    csv: Annotated[Path | None, Option(help="Also write the topics' words to this file.")] = None,
    mixes: Annotated[Path | None, Option(help="Also write the training documents' mixes to this CSV file.")] = None,
) -> None:
    """Print a saved model's topics."""
    from ppl_lda import load, write_csv
    from ppl_lda.report.sheets import mixes_table

    check_out(csv, model, mixes)
    check_out(mixes, model)
    result = load(model)
    print_topics(result, words, as_json)
    if csv:
        write_csv(result.topics_table(words), csv)
    if mixes:
        write_csv(mixes_table(result.doc_topic, result.ids, result), mixes)


def infer(
    model: options.Model,
    file: options.File,
    *,
    threads: options.Threads = None,
    as_json: options.Json = False,
    reading: Reading,
    metadata: Metadata = None,
    id_column: IdColumn = None,
    csv: Annotated[Path | None, Option(help="Write the mixes to this file, in place of the table.")] = None,
    device: options.Device = None,
    backend: options.Backend = "auto",
) -> None:
    """Print the topic mix of each document in a file."""
    from ppl_lda import load, write_csv
    from ppl_lda.report.sheets import mixes_table

    check_out(csv, model, file, reading.vocabulary, metadata)
    result = load(model)
    columns = columns_to_load(file, result.model, id_column, metadata)
    corpus, n_unknown = read_for(result, file, reading, metadata=metadata, id_column=id_column, columns=columns)
    if n_unknown:
        note(f"Left out {n_unknown:,} of {n_unknown + corpus.n_tokens:,} tokens, which the model does not know.")
    fitted = result.unmerged
    mixes = fitted.transform(corpus, threads=threads, device=device, backend=backend)
    predictions = {"prediction": mixes @ fitted.coefficients()} if hasattr(fitted, "predict") else {}
    mixes = result.sum_by_group(mixes)
    table = mixes_table(mixes, corpus.ids, result)
    if csv:
        write_csv(table.assign(**predictions) if predictions else table, csv)
    if as_json:
        print_json({"ids": corpus.ids, "doc_topic": mixes, **predictions, **names_of(result)})
    if not (as_json or csv):
        _print_mixes(result, corpus, mixes, predictions)


def _print_mixes(result: "Result", corpus: "Corpus", mixes: Any, predictions: dict[str, Any]) -> None:
    words = result.top_words(5)
    labels = result.topic_labels if result.is_named else range(result.n_topics)

    def row(at: int) -> tuple:
        mix = mixes[at]
        is_empty = corpus.counts.indptr[at] == corpus.counts.indptr[at + 1]
        largest = (-mix).argsort(kind="stable")[:_TOPICS_SHOWN]
        shown = [k for k in largest if k == largest[0] or mix[k] >= 0.05]
        shares = "  ".join(f"{labels[k]}: {mix[k]:.0%}" for k in shown)
        about = "(no known words)" if is_empty else " ".join(words[largest[0]])
        predicted = (f"{values[at]:.4g}" for values in predictions.values())
        return corpus.ids[at], shares, about, *predicted

    header = "Document", "Main topics", "Words of the first", *map(str.capitalize, predictions)
    for first in range(0, len(corpus), ROWS_AT_ONCE):
        positions = range(first, min(first + ROWS_AT_ONCE, len(corpus)))
        print_table(header, map(row, positions), show_header=not first)


def evaluate(
    model: options.Model,
    file: options.File,
    *,
    estimator: Annotated[str, Option(help="completion, left-to-right or ais.")] = "completion",
    seed: options.Seed = 0,
    threads: options.Threads = None,
    as_json: options.Json = False,
    reading: Reading,
    metadata: Metadata = None,
) -> None:
    """Score a model on documents that it was not fitted to."""
    import pandas as pd

    from ppl_lda import diversity, load

    result = load(model)
    corpus, n_unknown = read_for(result, file, reading, metadata=metadata)
    score = result.score(corpus, estimator, seed=seed, threads=threads)
    measures = {
        "method": score.method,
        **score.summary(),
        "tokens": score.n_tokens,
        "unknown_tokens": n_unknown,
        "npmi": result.coherence(corpus, "npmi").mean(),
        "umass": result.coherence(corpus, "umass").mean(),
        "diversity": diversity(result.top_words(25)),
    }
    if corpus.originals is None:
        note(f"There is no c_v: it needs the order of the words, and {file} holds only counts.")
    else:
        measures["c_v"] = pd.Series(result.coherence(corpus, "c_v")).mean()
    if as_json:
        print_json(measures)
    else:
        print_frame(pd.DataFrame({"measure": list(measures), "value": list(measures.values())}))
