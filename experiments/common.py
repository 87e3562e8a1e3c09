"""What the experiments share: their corpora, the split, timing and tables."""

import argparse
import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ppl_lda import LDA, Corpus, held_out

T = TypeVar("T")

ALPHA, ETA, THREADS = 0.1, 0.01, 2


@dataclass
class Split:
    """A tenth of the documents held out, and only the words seen in training."""

    name: str
    train: Corpus
    test: Corpus

    @classmethod
    def of(cls, name: str, corpus: Corpus) -> "Split":
        train, test = corpus.split(0.1, seed=0)
        seen = np.flatnonzero(train.counts.getnnz(0))
        return cls(name, *(Corpus.from_counts(part.counts[:, seen]) for part in (train, test)))

    def perplexity(self, topic_word: np.ndarray, alpha: Any = ALPHA) -> float:
        """One estimator for every library."""
        return held_out(topic_word, self.test, alpha).perplexity


def parser(description: str | None, corpora: bool = True) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    if corpora:
        arguments.add_argument(
            "corpora", nargs="*", type=Path, help="files that Corpus.read takes; a CSV needs a column named text"
        )
    arguments.add_argument("--small", action="store_true", help="a quick run on simulated data, to check the code")
    return arguments


def corpora(options: argparse.Namespace) -> Iterator[tuple[str, Corpus]]:
    if not (options.small or options.corpora):
        sys.exit("Give the paths of some corpora, or --small.")
    if options.small:
        yield "simulated", small_corpus()
    for path in options.corpora:
        yield path.parent.name, read(path)


def splits(options: argparse.Namespace) -> Iterator[Split]:
    return (Split.of(*named) for named in corpora(options))


def read(path: Path) -> Corpus:
    return Corpus.read(path, text_column="text" if ".csv" in path.suffixes else None)


def small_corpus() -> Corpus:
    return LDA(5, 0.2, 0.05).simulate(120, 200, 40).corpus


def timed(function: Callable[..., T], *arguments: Any, **options: Any) -> tuple[T, float]:
    began = perf_counter()
    return function(*arguments, **options), perf_counter() - began


def run_python(*arguments: Any, **environment: str) -> tuple[str, float, float]:
    """A fresh Python process's output, seconds and peak memory in MB.

    A small process starts it, because a child's peak counts that of the process it was forked from.
    """
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    output, seconds = timed(subprocess.check_output, command, text=True, env=os.environ | environment)
    output, _, peak = output.rstrip().rpartition("\n")
    return output, seconds, int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def show(title: str, rows: Any) -> None:
    """Print a Markdown table."""
    table = pd.DataFrame(rows)
    lines = [table.columns, ["---"] * table.shape[1], *table.map(_cell).to_numpy()]
    print(f"\n{title} ({platform.machine()}, {os.cpu_count()} cores)\n")
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), flush=True)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
