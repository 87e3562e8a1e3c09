"""Tables for people and JSON for programs, on standard output. Notes go to standard error."""

import json
import math
import os
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ppl_lda.wording import counted, tally

if TYPE_CHECKING:
    from ppl_lda import Corpus, Result

TopWords = list[list[str]]

# A row for each document is printed this many at a time.
ROWS_AT_ONCE = 2**11


def n_ranks() -> int:
    """The processes that torchrun started."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def is_first_rank() -> bool:
    return n_ranks() == 1 or os.environ.get("RANK") == "0"


def note(message: str) -> None:
    if is_first_rank():
        print(message, file=sys.stderr)


def describe(corpus: "Corpus") -> "Corpus":
    segments = "" if corpus.segments is None else f" in {counted(len(corpus.segments), 'segment')}"
    sizes = tally(document=len(corpus), word=len(corpus.vocabulary), token=corpus.n_tokens)
    note(f"{sizes}{segments}.")
    return corpus


def print_json(content: dict[str, Any]) -> None:
    """A DataFrame becomes a list of rows, and NaN, which JSON lacks, becomes null. Long arrays are streamed."""
    dumps = partial(json.dumps, ensure_ascii=False, default=str)
    for at, (name, value) in enumerate(content.items()):
        print(", " if at else "{", dumps(name), ": ", sep="", end="")
        if hasattr(value, "to_json"):
            print(dumps(json.loads(value.to_json(orient="records"))), end="")
        elif getattr(value, "ndim", 0) and len(value):
            for first in range(0, len(value), ROWS_AT_ONCE):
                rows = dumps(value[first : first + ROWS_AT_ONCE].tolist())
                print(", " if first else "[", rows[1:-1], sep="", end="")
            print("]", end="")
        else:
            is_nan = isinstance(value, float) and math.isnan(value)
            print(dumps(None if is_nan else value), end="")
    print("}")


def with_plain_dates(table: Any) -> Any:
    """JSON would have milliseconds."""
    dates = table.select_dtypes(["datetime", "datetimetz", "timedelta"])
    return table.astype(dict.fromkeys(dates, "string"))


def print_frame(frame: Any) -> None:
    def cell(value: Any) -> Any:
        if not isinstance(value, float):
            return value
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"

    header = [name.replace("_", " ").capitalize() for name in frame]
    print_table(header, frame.map(cell).to_numpy())


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], show_header: bool = True) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_header=show_header, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(_plain_text(name), overflow="fold")
    for row in rows:
        table.add_row(*map(_plain_text, row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def _plain_text(cell: Any) -> Text:
    """Users' words are text, never Rich markup or terminal codes."""
    return Text(printable(str(cell)))


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def names_of(result: "Result") -> dict[str, list[str]]:
    """For JSON whose arrays go by the topics' numbers."""
    return {"names": result.topic_names} if result.is_named else {}


def print_topics(result: "Result", n_words: int, as_json: bool) -> None:
    words = result.top_words(n_words)
    by_field = {name: result.top_words(n_words, field=name) for name in result.fields}
    effects = _effects(result)
    if as_json:
        print_json(_topics_as_json(result, words, by_field, effects))
        return
    _print_topic_table(result, by_field or {"Words": words})
    if effects is not None:
        print(f"\nEffects {effects.columns.name}:")
        print_frame(effects)
        print("For the change in each topic's share, run `ppl-lda share-effects`.")


def _effects(result: "Result") -> Any:
    from ppl_lda.report.sheets import with_names
    from ppl_lda.summaries import printed, saved_effects

    if "effects" not in printed(result) or result.run.get("updated") or result.merging:
        return None
    # A new fit's model has its design already, and making another would repeat its warnings.
    is_from_file = result.corpus is None
    return (with_names(result, saved_effects(result)) if is_from_file else result.effects()).reset_index()


def _topics_as_json(result: "Result", words: TopWords, by_field: dict[str, TopWords], effects: Any) -> dict[str, Any]:
    content: dict[str, Any] = {"topics": words}
    if by_field:
        content["fields"] = by_field
    content["sizes"] = result.topic_sizes.tolist()
    content["names"] = result.topic_names
    content["elbo"] = result.elbo
    content["route"] = result.route
    if effects is not None:
        content["effects"] = effects
        content["effects_scale"] = effects.columns.name
    if result.merging:
        content["groups"] = result.groups
    if result.reliability is not None:
        content["reliability"] = result.reliability.tolist()
    return content


def _print_topic_table(result: "Result", words_by_heading: dict[str, TopWords]) -> None:
    from ppl_lda.summaries import printed, topics_in_use

    in_use = topics_in_use(result) if "topics_in_use" in printed(result) else range(result.n_topics)
    columns = [
        ("Topic", result.topic_labels),
        ("Share", [f"{size:.1%}" for size in result.topic_sizes]),
    ]
    for heading, words in words_by_heading.items():
        columns.append((heading, [" ".join(own) if k in in_use else "(not in use)" for k, own in enumerate(words)]))
    if result.reliability is not None:
        columns.append(("Reliability", [f"{share:.0%}" for share in result.reliability]))
    header, cells = zip(*columns, strict=True)
    print_table(header, zip(*cells, strict=True))
