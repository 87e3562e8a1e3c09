"""Which priors should be the default? Held-out perplexity for fixed and learned ones, under each one's own alpha."""

import pandas as pd

from experiments.common import parser, show, splits
from ppl_lda import LDA, SVI, Gibbs, fit

# alpha, eta, and whether each is learned
CHOICES = {
    "alpha 0.1, eta 0.01": (0.1, 0.01, False, False),
    "alpha 0.1, eta 0.1": (0.1, 0.1, False, False),
    "alpha 0.5, eta 0.05": (0.5, 0.05, False, False),
    "alpha learned, eta 0.01": (0.1, 0.01, True, False),
    "alpha 0.1, eta learned": (0.1, 0.1, False, True),
    "symmetric alpha and eta learned": (0.1, 0.1, "symmetric", True),
    "both learned": (0.1, 0.1, True, True),
}


def main() -> None:
    options = parser(__doc__).parse_args()
    grid, sweeps = ([3], 20) if options.small else ([10, 50], 300)
    scores = {}
    for split in splits(options):
        for k in grid:
            for engine in (SVI(), Gibbs(sweeps)):
                for name, priors in CHOICES.items():
                    result = fit(LDA(k, *priors), split.train, engine)
                    scores[type(engine).__name__, name, split.name, k] = result.perplexity(split.test)
    table = pd.Series(scores).rename_axis(["Engine", "Priors", "Corpus", "K"])
    excess = 100 * (table / table.groupby(["Engine", "Corpus", "K"]).transform("min") - 1)
    rows = excess.groupby(["Engine", "Priors", "Corpus"], sort=False).mean().unstack(sort=False)
    show(
        f"Percent above the best choice's perplexity, mean over K in {grid}",
        rows.assign(Mean=rows.mean(axis=1)).round(1).reset_index(),
    )


if __name__ == "__main__":
    main()
