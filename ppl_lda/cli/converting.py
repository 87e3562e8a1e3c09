"""The commands that read a corpus and fit nothing."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ppl_lda.cli import options
from ppl_lda.cli.output import note, print_frame, print_json
from ppl_lda.cli.reading import Reading, WordChoice, columns_to_load, read_corpus


def convert(
    file: options.File,
    out: Annotated[Path, Option(metavar="FOLDER", help="Write the corpus here.")],
    reading: Reading,
    word_choice: WordChoice,
) -> None:
    """Stream a file into an on-disk corpus, which fit and infer read without loading it whole."""
    read_corpus(file, reading, word_choice, columns=[], into=out)
    note(f"Saved {out}.")


def filters(file: options.File, reading: Reading, word_choice: WordChoice, as_json: options.Json = False) -> None:
    """Read a file as fit would, and print what the stop words, stems, phrases and frequency filters removed."""
    columns = columns_to_load(file, None, None, None)
    summary = read_corpus(file, reading, word_choice, columns=columns).filter_summary()
    if as_json:
        print_json({"rows": summary})
    else:
        print_frame(summary)
