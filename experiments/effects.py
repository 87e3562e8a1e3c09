"""Are the intervals of `share_effects` honest? False alarms under a shuffled covariate, and coverage of a true effect.

The shuffles use simulated documents or, given a corpus, random words of its own. "Mixes" is the same regression on
`doc_topic`, for comparison.
"""

from itertools import product

import numpy as np
import pandas as pd

import ppl_lda as p
from experiments.common import parser, read, show
from ppl_lda.effects.regression import regress

N_TOPICS = 4
N_WORDS = 300
# Documents, and words in each.
SHAPES = {"short": (300, 15), "long": (150, 200)}
# From the control group to the treated one. Each group's mixes are Dirichlet, with a total concentration of 2.
CHANGE = np.array([0.15, -0.15, 0, 0])
MEANS = 1 / N_TOPICS + np.outer([-0.5, 0.5], CHANGE)
# The prior then weighs most against a short document's words. On long ones this case adds nothing.
STRONG_PRIOR = "DMR, alpha 1"
MODELS = {
    "LDA": lambda: p.LDA(N_TOPICS),
    "DMR": lambda: p.DMR(N_TOPICS, "treated"),
    STRONG_PRIOR: lambda: p.DMR(N_TOPICS, "treated", alpha=1.0),
    "STM": lambda: p.STM(N_TOPICS, "treated"),
}


def simulated(n_documents: int, length: int, seed: int) -> tuple[p.Corpus, np.ndarray]:
    """A corpus in which every other document is treated, and its topics."""
    random = np.random.default_rng(seed)
    topics = random.dirichlet(np.full(N_WORDS, 0.05), N_TOPICS)
    treated = np.arange(n_documents) % 2
    mixes = np.array([random.dirichlet(2 * mean) for mean in MEANS[treated]])
    return p.Corpus.from_counts(random.multinomial(length, mixes @ topics), metadata={"treated": treated}), topics


def excerpted(corpus: p.Corpus, n_documents: int, length: int) -> p.Corpus:
    """Random tokens of random documents."""
    random = np.random.default_rng(0)
    rows = corpus.counts[random.permutation(len(corpus))[:n_documents]].toarray()
    counts = np.array([random.multivariate_hypergeometric(row, min(length, row.sum())) for row in rows])
    return p.Corpus.from_counts(counts[:, counts.any(0)])


def intervals(result: p.Result, treated: np.ndarray) -> dict[str, np.ndarray]:
    """Each method's low and high ends, by topic."""
    effects = result.share_effects("treated", metadata={"treated": treated}, threads=1)
    plain = regress(np.c_[np.ones(len(treated)), treated], result.doc_topic, np.array([[0, 1]]), 0.95)
    return {"share_effects": effects[["low", "high"]].to_numpy().T, "Mixes": np.r_[plain.low, plain.high]}


def false_alarms(model: p.TopicModel, corpus: p.Corpus, n_shuffles: int) -> dict[str, float]:
    """A model that reads the covariate is fitted anew to each shuffle."""
    result = None
    rates = []
    for seed in range(n_shuffles):
        treated = np.random.default_rng(seed).permutation(len(corpus)) % 2
        if result is None or model.columns():
            result = p.fit(model, corpus.with_metadata({"treated": treated}), seed=seed, threads=1)
        rates.append(
            {name: ((low > 0) | (high < 0)).mean() for name, (low, high) in intervals(result, treated).items()}
        )
    table = pd.DataFrame(rates)
    return {**table.mean(), "Standard error": table["share_effects"].sem()}


def coverage(model: p.TopicModel, shape: tuple[int, int], n_corpora: int) -> dict[str, float]:
    is_changed = CHANGE != 0
    rates = []
    for seed in range(n_corpora):
        corpus, topics = simulated(*shape, seed)
        result = p.fit(model, corpus, seed=seed, threads=1)
        order = p.align_topics(topics, result).second
        found = intervals(result, corpus.metadata["treated"].to_numpy())
        low, high = found["share_effects"][:, order]
        plain_low, plain_high = found["Mixes"][:, order]
        is_covered = (low <= CHANGE) & (high >= CHANGE)
        band = result.prevalence("treated", threads=1)
        band_low, band_high = (band[end].unstack().to_numpy()[:, order] for end in ("low", "high"))
        rates.append(
            {
                "Covered": is_covered.mean(),
                "Covered, if changed": is_covered[is_changed].mean(),
                "Detected": np.where(CHANGE > 0, low > 0, high < 0)[is_changed].mean(),
                "Estimate / truth": ((low + high)[is_changed] / 2 / CHANGE[is_changed]).mean(),
                "Prevalence covered": ((band_low <= MEANS) & (band_high >= MEANS)).mean(),
                "Mixes: covered, if changed": ((plain_low <= CHANGE) & (plain_high >= CHANGE))[is_changed].mean(),
            }
        )
    return dict(pd.DataFrame(rates).mean())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments.add_argument("--documents", nargs="+", choices=SHAPES, default=list(SHAPES))
    options = arguments.parse_args()
    n_shuffles, n_corpora = (2, 2) if options.small else (200, 50)
    pairs = product(options.documents, options.models)
    cases = [{"Documents": size, "Model": name} for size, name in pairs if (size, name) != ("long", STRONG_PRIOR)]

    for path in options.corpora or [None]:
        shapes = SHAPES.items()
        corpora = {size: excerpted(read(path), *shape) if path else simulated(*shape, 0)[0] for size, shape in shapes}
        rows = [case | false_alarms(MODELS[case["Model"]](), corpora[case["Documents"]], n_shuffles) for case in cases]
        show(f"95% intervals that exclude zero, in {n_shuffles} shuffles of {path or 'simulated documents'}", rows)
    rows = [case | coverage(MODELS[case["Model"]](), SHAPES[case["Documents"]], n_corpora) for case in cases]
    show(f"95% intervals of a true change in share, in {n_corpora} simulated corpora", rows)


if __name__ == "__main__":
    main()
