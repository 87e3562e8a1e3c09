"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_INPUT = "Reading the file"


class Methods(StrEnum):
    svi = "svi"
    vem = "vem"
    gibbs = "gibbs"
    cvb0 = "cvb0"


File = Annotated[
    Path,
    Argument(metavar="FILE", help="Text with one document a line, a table, a folder, counts, or a converted corpus."),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model saved by `fit --out`.")]
Topics = Annotated[int, Option("--topics", "-k", min=1, help="The number of topics.")]
OptionalTopics = Annotated[int | None, Option("--topics", "-k", min=1, help="The number of topics.")]

Metadata = Annotated[
    Path | None, Option(help="A CSV of more columns, with a row for each document.", rich_help_panel=_INPUT)
]
Vocabulary = Annotated[Path | None, Option(help="The word file of a count format.", rich_help_panel=_INPUT)]
TextColumn = Annotated[str | None, Option(help="The column that holds the text.", rich_help_panel=_INPUT)]
Encoding = Annotated[str, Option(help="The file's text encoding.", rich_help_panel=_INPUT)]
Format = Annotated[
    str | None,
    Option(
        help="lines, csv, jsonl, parquet, excel, folder, ldac, uci or mm; by default, by name.", rich_help_panel=_INPUT
    ),
]
IdColumn = Annotated[str | None, Option(help="The column that names each document.", rich_help_panel=_INPUT)]
KeepWhole = Annotated[Path | None, Option(help="Words never to cut, one a line.", rich_help_panel=_INPUT)]
Stopwords = Annotated[
    Path | None, Option(help="Words to drop, one a line, in place of the built-in list.", rich_help_panel=_INPUT)
]
MinDf = Annotated[int | None, Option(min=1, help="Drop words in fewer documents than this.", rich_help_panel=_INPUT)]
MaxDf = Annotated[
    float | None, Option(min=0, max=1, help="Drop words in more than this share of documents.", rich_help_panel=_INPUT)
]

Device = Annotated[str | None, Option(help="Such as cuda; by default, the CPU.")]
Backend = Annotated[str, Option(help="The kernels: auto, numba, torch or triton.")]
Scan = Annotated[str | None, Option(help="For gibbs: auto, sequential, parallel or partial.")]
Method = Annotated[Methods, Option(case_sensitive=False, help="The inference method; vem is variational EM.")]
Passes = Annotated[int | None, Option(min=1, help="The most passes over the corpus; for gibbs, the sweeps.")]
_LEARNED = "By default it is learned, or 0.1 below 20,000 tokens."
Alpha = Annotated[float | None, Option(help=f"Fix the prior on topic mixes at this number per topic. {_LEARNED}")]
Eta = Annotated[float | None, Option(help=f"Fix the prior on topics at this number per word. {_LEARNED}")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Threads = Annotated[int | None, Option(min=1, help="By default, one per core.")]
Words = Annotated[int, Option("--words", "-n", min=1, help="Words to show for each topic.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of a table.")]

UTF8 = "utf-8"
