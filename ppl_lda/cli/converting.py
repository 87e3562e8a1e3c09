"""The command that prepares a corpus larger than memory."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ppl_lda.cli import options
from ppl_lda.cli.fitting import read_corpus
from ppl_lda.cli.output import note


def convert(
    file: options.File,
    out: Annotated[Path, Option(metavar="FOLDER", help="Write the corpus here.")],
    vocabulary: options.Vocabulary = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = options.UTF8,
    format: options.Format = None,
    stopwords: options.Stopwords = None,
    min_df: options.MinDf = None,
    max_df: options.MaxDf = None,
    keep_whole: options.KeepWhole = None,
) -> None:
    """Stream a file into an on-disk corpus, which fit and infer read without loading it whole."""
    reading = file, vocabulary, text_column, encoding, format, stopwords, min_df, max_df
    read_corpus(*reading, metadata=None, keep_whole=keep_whole, columns=[], into=out)
    note(f"Saved {out}.")
