"""One process beside two ranks on loopback, each with one thread. The traffic is read from Linux's /proc."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from experiments.common import ALPHA, ETA, parser, show, splits
from ppl_lda import LDA, SVI, Gibbs, VariationalEM, fit

RANKS, BATCH = 2, 256


def loopback_bytes() -> int:
    return int(re.search(r"lo:\s*(\d+)", Path("/proc/net/dev").read_text())[1])


def fits(options: object, distributed: bool) -> list[dict]:
    k, passes = (5, 3) if options.small else (50, 10)
    engines = {
        "SVI": SVI(passes, BATCH, tol=0, init="random"),
        "EM": VariationalEM(passes, tol=0, init="random"),
        "Gibbs, partial": Gibbs(10 * passes, scan="partial"),
    }
    rows = []
    for split in splits(options):
        for name, engine in engines.items():
            traffic: list[int] = []
            how = {"threads": 1, "callback": lambda _, seen=traffic: seen.append(loopback_bytes())}
            result = fit(LDA(k, ALPHA, ETA), split.train, engine, distributed=distributed, **how)
            steps = -(-len(split.train) // BATCH) if name == "SVI" else 1
            rows.append(
                {
                    "Corpus": split.name,
                    "Engine": name,
                    "seconds": result.history["seconds"].diff().median(),
                    "perplexity": split.perplexity(result.topic_word),
                    "MB a rank sends in a step": np.median(np.diff(traffic)) / steps / RANKS / 1e6,
                    "4 K V, in MB": 4 * result.topic_word.size / 1e6,
                }
            )
    return rows


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rank", action="store_true", help="for the processes that this command starts")
    options = arguments.parse_args()
    if options.rank:
        print(json.dumps(fits(options, distributed=True)) + "\n", end="", flush=True)
        return
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={RANKS}", "--master-addr=127.0.0.1"]
    output = subprocess.check_output([*torchrun, "-m", "experiments.ranks", *sys.argv[1:], "--rank"], text=True)
    rows = []
    for one, two in zip(fits(options, distributed=False), json.loads(output.splitlines()[0]), strict=True):
        names = {name: two.pop(name) for name in ("Corpus", "Engine")}
        cells = [f"{row.pop('seconds'):.3g} / {row.pop('perplexity'):,.1f}" for row in (one, two)]
        rows.append({**names, "One process": cells[0], "Two ranks": cells[1], **two})
    show("Seconds a pass / perplexity", rows)


if __name__ == "__main__":
    main()
