"""Converting, fitting and inferring, as whole commands, at two sizes ten times apart. It needs Linux's /proc."""

import csv
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from experiments.common import corpora, parser, show
from ppl_lda import load

COPIES = 10
TABLE_TOPICS = 10


def command(*arguments: object) -> tuple[float, float, float]:
    """Seconds, and the peak MB without and with mapped files, sampled every 10 ms."""
    began, peaks = time.perf_counter(), [0, 0]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "ppl_lda", *map(str, arguments)], **quiet) as process:
        while process.poll() is None:
            with suppress(OSError, KeyError):  # it has just ended
                sizes = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()))
                peaks = [max(peak, int(sizes[name])) for peak, name in zip(peaks, ("RssAnon", "VmHWM"), strict=True)]
            time.sleep(0.01)
        if process.returncode:
            sys.exit(process.stderr.read().decode())
    return time.perf_counter() - began, peaks[0] / 2**10, peaks[1] / 2**10


def measure(file: Path, k: int, passes: int) -> dict:
    folder, model = file.with_suffix(".corpus"), file.with_suffix(".lda")
    runs = {
        "convert": command("convert", file, "--out", folder),
        "fit": command("fit", folder, "-k", k, "--passes", passes, "--out", model),
        "infer": command("infer", model, folder, "--json"),
    }
    cells = {name: "{:,.0f} / {:,.0f} / {:,.0f}".format(*run) for name, run in runs.items()}
    result, size = load(model), sum(path.stat().st_size for path in folder.iterdir())
    sizes = {"Documents": f"{len(result.ids):,}", "Tokens": f"{result.doc_lengths.sum():,}", "Folder MB": size / 2**20}
    return {**sizes, **cells, "Seconds a pass": result.history["seconds"].diff().median()}


def write_table(file: Path, n_rows: int) -> Path:
    """Texts of 20 made-up words, each on one topic, beside the columns that an export usually has."""
    random = np.random.default_rng(0)
    topics = random.choice(list("abcdefghijklmnop"), (TABLE_TOPICS, 300, 7)).view("U7")[..., 0]
    with file.open("w", newline="") as out:
        table = csv.writer(out)
        table.writerow(["id", "title", "url", "date", "text"])
        for row in range(n_rows):
            words = random.choice(topics[row % TABLE_TOPICS], 20).tolist()
            url, date = f"https://example.org/{row}/{words[0]}", f"2024-01-{row % 28 + 1:02}"
            table.writerow([row, " ".join(words[:6]), url, date, " ".join(words)])
    return file


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--topics", type=int, default=100)
    options = arguments.parse_args()
    k, passes = (5, 2) if options.small else (options.topics, 4)
    for name, corpus in corpora(options):
        with TemporaryDirectory() as folder:
            corpus.write(once := Path(folder, "once.ldac"))
            with (many := Path(folder, "many.ldac")).open("wb") as file:
                file.writelines([once.read_bytes()] * COPIES)
            rows = [measure(file, k, passes) for file in ([many] if options.small else [once, many])]
        show(f"Seconds / peak MB / peak MB with mapped files, on {name} at K={k}", rows)
    with TemporaryDirectory() as folder:
        sizes = [200] if options.small else [100_000, COPIES * 100_000]
        rows = [measure(write_table(Path(folder, f"{size}.csv"), size), TABLE_TOPICS, passes) for size in sizes]
    show(f"The same, on a table of short texts at K={TABLE_TOPICS}", rows)


if __name__ == "__main__":
    main()
