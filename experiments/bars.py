"""The bars of Griffiths and Steyvers (2004): how often does each engine find all ten?"""

import numpy as np

from experiments.common import parser, show
from ppl_lda import CVB0, LDA, SVI, Gibbs, VariationalEM, align_topics, fit

BARS = np.vstack([np.kron(np.eye(5), np.ones(5)), np.tile(np.eye(5), 5)]) / 5
ENGINES = {
    "SVI": SVI(),
    "SVI, random start": SVI(init="random"),
    "EM": VariationalEM(),
    "EM, random start": VariationalEM(init="random"),
    "Gibbs": Gibbs(500),
    "CVB0": CVB0(),
}


def main() -> None:
    seeds = range(1 if parser(__doc__, corpora=False).parse_args().small else 10)
    model, rows = LDA(10, 1.0, 1.0), []
    corpora = [model.simulate(500, 25, 100, seed=seed, given={"beta": BARS}).corpus for seed in seeds]
    for name, engine in ENGINES.items():
        found, distances = [], []
        for seed, corpus in zip(seeds, corpora, strict=True):
            topics = fit(model, corpus, engine, seed=seed).topic_word
            alignment = align_topics(BARS, topics)
            top_five = np.argsort(-topics[alignment.second])[:, :5]
            found.append(np.take_along_axis(BARS, top_five, 1).all(1).sum())
            distances.append(alignment.distances.mean())
        counts = {"All ten found": f"{found.count(10)} of {len(found)}", "Mean bars found": np.mean(found)}
        rows.append({"Engine": name, **counts, "Mean Hellinger distance": np.mean(distances)})
    show("A bar is found if it is a topic's five top words", rows)


if __name__ == "__main__":
    main()
