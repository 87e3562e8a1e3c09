"""How much too narrow are mean-field intervals? Their width and coverage beside Gibbs's, on simulated corpora."""

import numpy as np
import pandas as pd

from experiments.common import parser, show
from ppl_lda import LDA, SVI, Gibbs, align_topics, fit

# Topics that share few words leave little doubt about the assignments, which is the doubt that mean-field ignores.
OVERLAPS = {"little (eta 0.05)": 0.05, "much (eta 0.5)": 0.5}


def measure(eta: float, seed: int, sweeps: int) -> list[dict]:
    model, rows = LDA(5, 0.5, eta), []
    corpus, truth = model.simulate(300, 200, 100, seed=seed)
    for name, engine in (("SVI", SVI()), ("Gibbs", Gibbs(sweeps, thin=5))):
        result = fit(model, corpus, engine, seed=seed)
        order = align_topics(truth["beta"], result).second
        for site, index in (("theta", np.s_[:, order]), ("beta", order)):
            low, high = (end[index] for end in result.intervals(site, 0.9))
            covered = ((low <= truth[site]) & (truth[site] <= high)).mean()
            rows.append({"Site": site, "Engine": name, "coverage": covered, "width": (high - low).mean()})
    return rows


def main() -> None:
    seeds, sweeps = (1, 20) if parser(__doc__, corpora=False).parse_args().small else (5, 2000)
    table = pd.DataFrame(
        {"Overlap": overlap, **row}
        for overlap, eta in OVERLAPS.items()
        for seed in range(seeds)
        for row in measure(eta, seed, sweeps)
    )
    means = table.groupby(["Overlap", "Site", "Engine"], sort=False).mean().unstack()
    columns = {f"{engine} coverage": means["coverage", engine] for engine in ("SVI", "Gibbs")}
    columns["SVI width / Gibbs width"] = means["width", "SVI"] / means["width", "Gibbs"]
    show(f"90% intervals, mean of {seeds} corpora", pd.DataFrame(columns).reset_index())


if __name__ == "__main__":
    main()
