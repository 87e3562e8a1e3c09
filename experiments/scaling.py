"""How time and memory grow with ten times the documents or the topics. Each fit has its own process."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from scipy.sparse import save_npz, vstack

from experiments.common import ALPHA, ETA, THREADS, parser, run_python, show, splits

ENGINES = ["SVI(20, tol=0, init='random')", "VariationalEM(20, tol=0, init='random')", "Gibbs(100)", "CVB0(20, tol=0)"]
FIT = """
import time, scipy.sparse
from ppl_lda import *
corpus, model, engine = Corpus.from_counts(scipy.sparse.load_npz({path!r})), LDA({k}, {alpha}, {eta}), {engine}
fit(LDA(2), corpus[:2], type(engine)(1))
began = time.perf_counter()
fit(model, corpus, engine, threads={threads})
print(time.perf_counter() - began)
"""


def cost(path: Path, k: int, engine: str) -> str:
    code = FIT.format(path=str(path), k=k, alpha=ALPHA, eta=ETA, engine=engine, threads=THREADS)
    output, _, megabytes = run_python("-c", code)
    return f"{json.loads(output):.1f} / {megabytes:,.0f}"


def main() -> None:
    options = parser(__doc__).parse_args()
    k, engines = (2, ENGINES[2:3]) if options.small else (50, ENGINES)
    for split in splits(options):
        with TemporaryDirectory() as folder:
            save_npz(once := Path(folder, "once.npz"), split.train.counts)
            save_npz(tenfold := Path(folder, "tenfold.npz"), vstack([split.train.counts] * 10))
            cases = {f"K={k}": (once, k), "10 x documents": (tenfold, k), "10 x topics": (once, 10 * k)}
            rows = [{"Engine": each, **{name: cost(*case, each) for name, case in cases.items()}} for each in engines]
        show(f"Seconds / peak MB of the process, on {split.name}", rows)


if __name__ == "__main__":
    main()
