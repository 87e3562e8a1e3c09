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

if TYPE_CHECKING:
    from ppl_lda import Corpus, Result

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
    segments = "" if corpus.segments is None else f" in {len(corpus.segments):,} segments"
    note(f"{len(corpus):,} documents, {len(corpus.vocabulary):,} words, {corpus.n_tokens:,} tokens{segments}.")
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
    return Text("".join(c if c.isprintable() else " " for c in str(cell)))


def print_topics(result: "Result", n_words: int, as_json: bool) -> None:
    words = result.top_words(n_words)
    by_field = {name: result.top_words(n_words, field=name) for name in result.fields}
    sizes = result.topic_sizes
    names = result.topic_names
    has_effects = hasattr(result, "effects") and not result.run.get("updated")
    effects = {"effects": result.effects().reset_index()} if has_effects else {}
    if as_json:
        summary = {"sizes": sizes.tolist(), "names": names, "elbo": result.elbo, "route": result.route}
        scales = {f"{name}_scale": table.columns.name for name, table in effects.items()}
        fields = {"fields": by_field} if by_field else {}
        print_json({"topics": words, **fields, **summary, **effects, **scales})
        return
    labels = [f"{k} {names[k]}".strip() for k in range(result.n_topics)]
    columns = by_field or {"Words": words}
    in_use = result.topics_in_use() if hasattr(result, "topics_in_use") else range(result.n_topics)
    rows = (
        (label, f"{sizes[k]:.1%}", *(" ".join(own[k]) if k in in_use else "(not in use)" for own in columns.values()))
        for k, label in enumerate(labels)
    )
    print_table(("Topic", "Share", *columns), rows)
    for table in effects.values():
        print(f"\nEffects {table.columns.name}:")
        print_frame(table)
        print("For the change in each topic's share, run `ppl-lda share-effects`.")
