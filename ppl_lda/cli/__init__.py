"""The commands: a thin shell over the Python API. Each imports what it needs, so that --help is quick."""

import atexit
import gc
import sys
import warnings
from typing import Any

import typer

from ppl_lda.cli import converting, effects, fitting, interpreting, plotting, reporting, studying, using
from ppl_lda.cli.groups import spread
from ppl_lda.cli.starting import after_importing

app = typer.Typer(
    help="Fit topic models to text, in English, Chinese or another language.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_USING = (using.topics, using.infer, using.evaluate, reporting.report, effects.share_effects, effects.prevalence)
_INTERPRETING = (
    interpreting.name,
    interpreting.merge,
    interpreting.quotes,
    interpreting.correlations,
    interpreting.methods,
)
_STUDYING = (studying.explain, studying.compare, studying.select_k)
_WITHOUT_TORCH: dict[Any, str] = {
    using.topics: "ppl_lda.fitting.result",
    reporting.report: "ppl_lda.fitting.result",
    **dict.fromkeys(_INTERPRETING, "ppl_lda.fitting.result"),
    converting.convert: "ppl_lda.corpus",
    converting.filters: "ppl_lda.corpus",
}
for command in (fitting.demo, fitting.fit, *_USING, *_INTERPRETING, *_STUDYING, converting.convert, converting.filters):
    needed = _WITHOUT_TORCH.get(command, "ppl_lda.fitting.loop")
    app.command()(spread(after_importing(needed, command)))
app.add_typer(plotting.app, name="plot")


def main() -> None:
    atexit.register(gc.freeze)  # or the collector would walk every object several times on the way out
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    warnings.showwarning = _show_warning
    try:
        app(prog_name="ppl-lda")
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"Error: {error}")


def _show_warning(message: Any, *where: Any, **options: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
