"""What a command costs beside importing Torch and Pyro: compiling, starting up, and peak memory on a large corpus."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from experiments.common import parser, run_python, show

TINY = "cats chase mice\ndogs chase cats\nbanks lend money\nmoney buys shares\n"
BASELINE = 'python -c "import torch, pyro"'
ROUNDS = 3


def command(*words: Any) -> list[Any]:
    return ["-m", "ppl_lda", *words]


def main() -> None:
    options = parser(__doc__).parse_args()
    with TemporaryDirectory() as folder:

        def cost(arguments: list[Any]) -> tuple[float, float]:
            _, seconds, peak = run_python(*arguments, NUMBA_CACHE_DIR=folder)
            return seconds, peak

        tiny = Path(folder, "tiny.txt")
        tiny.write_text(TINY)
        model = Path(folder, "tiny.lda")
        first_run = cost(command("fit", tiny, "-k", 2, "--out", model))
        quick = {
            BASELINE: ["-c", "import torch, pyro"],
            "--help": command("--help"),
            "topics": command("topics", model),
            "load(path).topics_table()": ["-c", "import ppl_lda, sys; ppl_lda.load(sys.argv[1]).topics_table()", model],
            "four documents, later runs": command("fit", tiny, "-k", 2),
        }
        # They take turns, so that a slow spell of the machine falls on all alike.
        rounds = [[cost(arguments) for arguments in quick.values()] for _ in range(1 if options.small else ROUNDS)]
        costs = dict(zip(quick, np.median(rounds, axis=0), strict=True))
        costs["four documents, first run (compiles)"] = first_run
        for path in options.corpora:
            costs[f"{path.parent.name}, K=100"] = cost(command("fit", path, "-k", 100))
    baseline, _ = costs[BASELINE]
    rows = [
        {"Command": name, "Seconds": seconds, "Times the import": seconds / baseline, "Peak MB": peak}
        for name, (seconds, peak) in costs.items()
    ]
    show(f"Whole commands; the quick ones' medians of {len(rounds)}", rows)


if __name__ == "__main__":
    main()
