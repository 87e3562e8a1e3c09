"""Collapsed Gibbs beside tomotopy and topica, in million tokens a second, from a random start."""

import math
from statistics import median

from experiments import peers
from experiments.common import ALPHA, ETA, THREADS, Split, parser, show, splits, timed
from ppl_lda import LDA, Gibbs, fit

REPEATS = 3


def ours(split: Split, k: int, sweeps: int, backend: str = "numba", scan: str = "parallel") -> peers.Run:
    """The whole of `fit` is timed, the averaging of draws included."""
    engine = Gibbs(sweeps, scan=scan)
    how = {"threads": THREADS, "backend": backend, "starts": 1}
    result, seconds = timed(fit, LDA(k, ALPHA, ETA), split.train, engine, **how)
    yield seconds, result.topic_word


def last_draw(split: Split, k: int, sweeps: int) -> float:
    """The perplexity of the same chain's last sweep alone, which is what the peers give."""
    engine = Gibbs(sweeps, burn_in=sweeps - 1, scan="parallel")
    return split.perplexity(fit(LDA(k, ALPHA, ETA), split.train, engine, threads=THREADS, starts=1).topic_word)


def contest(split: Split, k: int, sweeps: int) -> dict:
    for scan in ("parallel", "partial"):  # loads the compiled kernels
        list(ours(Split(split.name, split.train[:50], split.test), k, 2, scan=scan))
    samplers = {
        "ppl_lda": lambda: ours(split, k, sweeps),
        "Its partial scan": lambda: ours(split, k, sweeps, scan="partial"),
        "tomotopy": lambda: peers.tomotopy(split.train, k, sweeps),
        "topica": lambda: peers.topica(split.train, k, sweeps),
    }
    # The samplers take turns, so that a busy spell on the machine slows them alike.
    rounds = [{name: next(run()) for name, run in samplers.items()} for _ in range(REPEATS)]
    speeds = {name: split.train.n_tokens * sweeps / median(r[name][0] for r in rounds) / 1e6 for name in samplers}
    cells = {name: f"{speeds[name]:.1f} / {split.perplexity(rounds[0][name][1]):,.0f}" for name in samplers}
    cells = {"ppl_lda": cells.pop("ppl_lda"), "Its last draw": f"{last_draw(split, k, sweeps):,.0f}", **cells}
    ratio = speeds["ppl_lda"] / max(speeds["tomotopy"], speeds["topica"])
    few, is_slow = sweeps // 6, k > 50
    plain = (
        math.nan
        if is_slow
        else split.train.n_tokens * few / median(next(ours(split, k, few, "torch"))[0] for _ in rounds) / 1e6
    )
    return {"Corpus": split.name, "K": k, "Sweeps": sweeps, **cells, "Times the faster": ratio, "Plain Torch": plain}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--topics", type=int, nargs="+", default=[50, 100, 500])
    options = arguments.parse_args()
    settings = [(5, 10)] if options.small else [(k, 300 if k < 500 else 100) for k in options.topics]
    rows = [contest(split, k, sweeps) for split in splits(options) for k, sweeps in settings]
    show(f"Million tokens a second / perplexity, on {THREADS} threads", rows)


if __name__ == "__main__":
    main()
