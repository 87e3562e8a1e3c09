"""The command that prepares a corpus larger than memory."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ppl_lda.cli import options
from ppl_lda.cli.output import note
from ppl_lda.cli.reading import Reading, WordChoice, read_corpus


def convert(
    file: options.File,
    out: Annotated[Path, Option(metavar="FOLDER", help="Write the corpus here.")],
    reading: Reading,
    word_choice: WordChoice,
) -> None:
    """Stream a file into an on-disk corpus, which fit and infer read without loading it whole."""
    read_corpus(file, reading, word_choice, columns=[], into=out)
    note(f"Saved {out}.")
