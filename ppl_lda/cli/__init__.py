"""The commands: a thin shell over the Python API. Each imports what it needs, so that --help is quick."""

import sys
import warnings
from typing import Any

import typer

from ppl_lda.cli import converting, effects, fitting, studying, using
from ppl_lda.cli.groups import spread

app = typer.Typer(
    help="Fit topic models to English or Chinese text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_USING = (using.topics, using.infer, using.evaluate, using.report, effects.share_effects, effects.prevalence)
_STUDYING = (studying.explain, studying.compare, studying.select_k)
for command in (fitting.demo, fitting.fit, *_USING, *_STUDYING, converting.convert):
    app.command()(spread(command))


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    warnings.showwarning = _show_warning
    try:
        app(prog_name="ppl-lda")
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"Error: {error}")


def _show_warning(message: Any, *where: Any, **options: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
