"""The commands for reading a saved model's topics: naming, merging, quoting, correlating and describing them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ppl_lda.cli import options
from ppl_lda.cli.output import note, print_json, print_table, print_topics, printable, with_plain_dates
from ppl_lda.cli.reading import IdColumn, Metadata, Reading, read_for
from ppl_lda.cli.saving import check_out

if TYPE_CHECKING:
    from pandas import DataFrame

    from ppl_lda import Result

Changed = Annotated[Path | None, Option(metavar="MODEL", help="Save the model here; by default, in its own file.")]
Chosen = Annotated[list[str] | None, Option(help="A topic's number or name. Repeat it for more; by default, all.")]

_CHARACTERS_SHOWN = 300


def name(
    model: options.Model,
    names: Annotated[list[str], Argument(metavar="TOPIC=NAME...", help="Such as 0=Fires '3=Foreign policy'.")],
    out: Changed = None,
    words: options.Words = 10,
    as_json: options.Json = False,
) -> None:
    """Name topics, and save the names in the model."""
    from ppl_lda import load

    check_out(out)
    result = load(model)
    changes: dict[Any, str] = {}
    for pair in names:
        topic, has_name, new_name = pair.partition("=")
        if not has_name:
            raise ValueError(f"{pair!r} is not TOPIC=NAME. Write 0=Fires, and put a name with spaces in quotes.")
        number = topic_number(result, topic)
        if number in changes:
            raise ValueError(f"Topic {number} is given two names, {changes[number]!r} and {new_name!r}.")
        changes[number] = new_name
    _save(result.named(changes), out or model, words, as_json)


def merge(
    model: options.Model,
    groups: Annotated[list[str], Argument(metavar="GROUP...", help="Numbers or names with commas between: 1,4 2,5,7.")],
    out: Annotated[Path, Option(metavar="MODEL", help="Save the merged model here. It may be the same file.")],
    words: options.Words = 10,
    as_json: options.Json = False,
) -> None:
    """Make each group one topic, at the place of its first member. The topics are then numbered from 0 again."""
    from csv import reader

    from ppl_lda import load

    check_out(out)
    result = load(model)
    members = [[topic_number(result, topic) for topic in group] for group in reader(groups, skipinitialspace=True)]
    for text, group in zip(groups, members, strict=True):
        if len(group) < 2:
            raise ValueError(f"The group {text!r} needs two or more topics, with commas and no spaces between: 1,4.")
    _save(result.merged(members), out, words, as_json)


def quotes(
    model: options.Model,
    file: Annotated[Path, Argument(metavar="FILE", help="The documents that the model was fitted to, or others.")],
    *,
    topic: Chosen = None,
    n: Annotated[int, Option("--documents", "-n", min=1, help="Documents to quote for each topic.")] = 5,
    csv: options.Csv = None,
    as_json: options.Json = False,
    reading: Reading,
    metadata: Metadata = None,
    id_column: IdColumn = None,
) -> None:
    """Print the documents that have most of each topic. --csv and --json give them whole, with their metadata."""
    from ppl_lda import load, write_csv
    from ppl_lda.metrics.likeness import warn_if_unrelated
    from ppl_lda.report.quotes import quotes_by_topic

    check_out(csv, model, file, reading.vocabulary, metadata)
    result = load(model)
    topics = list(dict.fromkeys(topic_number(result, one) for one in topic) if topic else range(result.n_topics))
    reading = reading.as_fitted(result, file)
    corpus, n_unknown = read_for(result, file, reading, metadata=metadata, id_column=id_column)
    corpus, mixes = result.documents_and_mixes(corpus)
    if mixes is not result.doc_topic:
        note("These are not the documents that the model was fitted to, so their shares are inferred.")
        warn_if_unrelated(result, corpus, mixes, n_unknown)
    if corpus.originals is None:
        note(f"{file} holds counts, so each text is the document's commonest words.")
    table = quotes_by_topic(result, corpus, mixes, topics, n)
    if csv:
        write_csv(table, csv)
    if as_json:
        print_json({"rows": with_plain_dates(table)})
    if not (as_json or csv):
        _print_quotes(result, table)


def correlations(model: options.Model, csv: options.Csv = None, as_json: options.Json = False) -> None:
    """Print the correlations between topics: of their shares, or those that the model itself has learned."""
    from ppl_lda import load, write_csv
    from ppl_lda.report.sheets import topics_by_topics

    check_out(csv, model)
    result = load(model)
    found = result.correlations()
    is_own = not hasattr(found, "columns")
    note("The correlations that the model has learned." if is_own else "Correlations between the topics' shares.")
    table = topics_by_topics(result, found) if is_own else found
    if csv:
        write_csv(table, csv)
    if as_json:
        print_json({"names": result.topic_names, "correlations": table.to_numpy()})
    if not (as_json or csv):
        rows = ((label, *(f"{value:5.2f}" for value in row)) for label, *row in table.itertuples())
        print_table(["Topic", *(f"{topic:5}" for topic in range(result.n_topics))], rows)


def methods(
    model: options.Model,
    out: Annotated[Path | None, Option(help="Write it to this file: as JSON if its name ends in .json.")] = None,
    as_json: options.Json = False,
) -> None:
    """Print a methods section: the corpus, model, priors, engine, convergence and versions, with the papers to cite."""
    import json

    from ppl_lda import load
    from ppl_lda.storage import write_atomically

    check_out(out, model)
    summary = load(model).methods()
    is_json = as_json or (out is not None and out.suffix.lower() == ".json")
    text = json.dumps(summary.to_dict(), ensure_ascii=False, indent=2) if is_json else str(summary)
    if out:
        write_atomically(out, f"{text}\n".encode())
        note(f"Wrote {out}.")
    else:
        print(text if is_json else "\n".join(map(printable, text.splitlines())))


def topic_number(result: "Result", topic: str) -> int:
    """On a command line, a topic's number wins over another's name that spells it."""
    topic = topic.strip()
    is_number = topic.isdecimal() and int(topic) < result.n_topics
    return int(topic) if is_number else result.topic_number(topic)


def _save(result: "Result", out: Path, n_words: int, as_json: bool) -> None:
    result.save(out)
    note(f"Saved {out}.")
    print_topics(result, n_words, as_json)


def _print_quotes(result: "Result", table: "DataFrame") -> None:
    texts = (" ".join(text.split()) for text in table["text"])
    shown = {
        "topic": [result.topic_labels[topic] for topic in table["topic"]],
        "id": table["id"].astype(str).tolist(),
        "share": [f"{share:.0%}" for share in table["share"]],
        "text": [text[:_CHARACTERS_SHOWN] + "…" * (len(text) > _CHARACTERS_SHOWN) for text in texts],
    }
    print_table([heading.capitalize() for heading in shown], zip(*shown.values(), strict=True))
