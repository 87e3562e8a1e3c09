"""Tables for people and JSON for programs, on standard output. Notes go to standard error."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from ppl_lda.fitting import Result


def note(message: str) -> None:
    print(message, file=sys.stderr)


def print_json(content: dict[str, Any]) -> None:
    """A DataFrame becomes a list of rows, and NaN, which JSON lacks, becomes null."""

    def plain(value: Any) -> Any:
        if hasattr(value, "to_json"):
            return json.loads(value.to_json(orient="records"))
        return None if isinstance(value, float) and math.isnan(value) else value

    print(json.dumps({name: plain(value) for name, value in content.items()}, ensure_ascii=False, default=str))


def print_frame(frame: Any) -> None:
    def cell(value: Any) -> Any:
        return value if not isinstance(value, float) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"

    print_table([name.replace("_", " ").capitalize() for name in frame], frame.map(cell).to_numpy())


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        # Users' words are text, never Rich markup or terminal codes.
        table.add_row(*(Text("".join(c if c.isprintable() else " " for c in str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def print_topics(result: "Result", n_words: int, as_json: bool) -> None:
    words, sizes, names = result.top_words(n_words), result.topic_sizes, result.topic_names
    has_effects = hasattr(result, "effects") and not result.run.get("updated")
    effects = {"effects": result.effects().reset_index()} if has_effects else {}
    if as_json:
        facts = {"sizes": sizes.tolist(), "names": names, "elbo": result.elbo, "route": result.route}
        print_json({"topics": words, **facts, **effects})
        return
    rows = ((f"{k} {names[k]}".strip(), f"{sizes[k]:.1%}", " ".join(words[k])) for k in range(result.n_topics))
    print_table(("Topic", "Share", "Words"), rows)
    for table in effects.values():
        print()
        print_frame(table)
