"""The commands: a thin shell over the Python API. Each imports what it needs, so that --help is quick."""

import atexit
import gc
import sys
import warnings
from typing import Any

import typer

from ppl_lda.cli import converting, effects, fitting, studying, using
from ppl_lda.cli.groups import spread

# Python's own number is 10. With this one, a command's imports end before the first.
_COLLECTIONS_PER_FULL_ONE = 100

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
    _spare_the_imports()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    warnings.showwarning = _show_warning
    try:
        app(prog_name="ppl-lda")
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"Error: {error}")


def _spare_the_imports() -> None:
    """Imports make hundreds of thousands of lasting objects, and a full collection of garbage walks them all."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, _COLLECTIONS_PER_FULL_ONE)
    atexit.register(gc.freeze)  # or Python would walk them several times more on its way out


def _show_warning(message: Any, *where: Any, **options: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
