"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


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

Device = Annotated[str | None, Option(help="Such as cuda; by default, the CPU.")]
Backend = Annotated[str, Option(help="The kernels: auto, numba, torch or triton.")]
Scan = Annotated[str | None, Option(help="For gibbs: auto, sequential, parallel or partial.")]
Method = Annotated[Methods, Option(case_sensitive=False, help="The inference method; vem is variational EM.")]
Passes = Annotated[int | None, Option(min=1, help="The most passes over the corpus; for gibbs, the sweeps.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Starts = Annotated[int | None, Option(min=1, help="Short runs to pool for the start; by default, by corpus size.")]
Threads = Annotated[int | None, Option(min=1, help="By default, one per core.")]
Words = Annotated[int, Option("--words", "-n", min=1, help="Words to show for each topic.")]
Csv = Annotated[Path | None, Option(help="Write the table to this file, in place of printing it.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of a table.")]


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
