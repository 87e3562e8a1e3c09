"""LDA in Pyro's own spelling, with no guide and other site names, beside the shipped LDA on every engine."""

from statistics import median

import pyro
import torch
from pyro.distributions import Categorical, Dirichlet

from experiments.common import ALPHA, ETA, THREADS, parser, show, splits, timed
from ppl_lda import CVB0, LDA, SVI, Gibbs, TopicModel, VariationalEM, fit

REPEATS = 3


class Textbook(TopicModel):
    def __init__(self, n_topics: int) -> None:
        self.n_topics = n_topics
        self.runs = 0

    def model(self, batch) -> None:
        self.runs += 1
        with pyro.plate("topics", self.n_topics):
            phi = pyro.sample("phi", Dirichlet(torch.full([batch.n_words], ETA)))
        with batch.documents():
            pi = pyro.sample("pi", Dirichlet(torch.full([self.n_topics], ALPHA)))
        with batch.tokens():
            topic = pyro.sample("topic", Categorical(probs=pi[batch.document]))
            pyro.sample("word", Categorical(phi[topic]), obs=batch.word)


def main() -> None:
    options = parser(__doc__).parse_args()
    k, passes, sweeps = (5, 2, 10) if options.small else (50, 20, 100)
    engines = (
        SVI(passes, tol=0, init="random"),
        VariationalEM(passes, tol=0, init="random"),
        Gibbs(sweeps),
        CVB0(sweeps),
    )
    rows = []
    for split in splits(options):
        for engine in engines:
            fit(LDA(k, ALPHA, ETA), split.train[:50], engine)  # loads the compiled kernels
            runs = {"LDA": [], "Textbook": []}
            for _ in range(REPEATS):
                for model in (LDA(k, ALPHA, ETA), Textbook(k)):
                    runs[type(model).__name__].append(timed(fit, model, split.train, engine, threads=THREADS))
            seconds = {name: median(run[1] for run in own) for name, own in runs.items()}
            row = {"Corpus": split.name, "Engine": type(engine).__name__}
            for name, own in runs.items():
                row[name] = f"{seconds[name]:.2f} / {split.perplexity(own[0][0].topic_word):,.0f}"
            rows.append(row | {"Times LDA's": seconds["Textbook"] / seconds["LDA"], "Runs of its model": model.runs})
    show(f"Seconds / perplexity at K={k} on {THREADS} threads", rows)


if __name__ == "__main__":
    main()
