"""This checkout's times beside another's, such as the last release's. The two take turns, each in its own process."""

import json
from pathlib import Path
from statistics import median

from experiments.common import parser, run_python, show

ROOT = Path(__file__).parents[1]
ROUNDS = 2
WORK = """
import inspect, json, sys, time
sys.path.insert(0, sys.argv[1])
import numpy as np
import ppl_lda as p

corpus = p.Corpus.read(sys.argv[2]) if sys.argv[2] else p.LDA(5).simulate(40, 30, 20).corpus
k, n = (50, 20) if sys.argv[2] else (3, 2)
rows = np.arange(len(corpus))
corpus = corpus.with_metadata({"author": rows % 4, "label": rows % 5, "rating": rows % 7})
lda, part, svi = p.LDA(k, 0.1, 0.01), corpus[:500], p.SVI(2, tol=0)
fits = {
    "SVI, 20 passes": (lda, corpus, p.SVI(n, tol=0, init="random")),
    "SVI, default from one start": (p.LDA(k), corpus, p.SVI()),
    "EM, 20 passes": (lda, corpus, p.VariationalEM(n, tol=0, init="random")),
    "Gibbs, 100 sweeps": (lda, corpus, p.Gibbs(5 * n)),
    "CVB0, 20 sweeps": (lda, corpus, p.CVB0(n, tol=0)),
    "seeded": (p.SeededLDA(10, [["1"]]), corpus, svi),
    "labeled": (p.LabeledLDA(), corpus, svi),
    "dmr": (p.DMR(10, "rating"), corpus, svi),
    "unigrams": (p.MixtureOfUnigrams(10), part, svi),
    "author-topic": (p.AuthorTopic(10), part, svi),
    "ctm": (p.CTM(10), part, svi),
    "supervised": (p.SupervisedLDA(10), part, svi),
    "prodlda": (p.ProdLDA(10), part, svi),
}
one_start = {"starts": 1} if "starts" in inspect.signature(p.fit).parameters else {}
seconds = {}
for name, (model, documents, engine) in list(fits.items())[: None if sys.argv[2] else 1]:
    if model is lda or name in ("unigrams", "author-topic"):  # loads the compiled kernels
        p.fit(model, documents[:400], engine, callback=lambda run: run.stop(), **one_start)
    began = time.perf_counter()
    result = p.fit(model, documents, engine, **one_start)
    seconds[name] = time.perf_counter() - began
    if name == "SVI, 20 passes":
        began = time.perf_counter()
        for row in range(n):
            result.transform(corpus[row])
        seconds["transform, 20 single documents"] = time.perf_counter() - began
print(json.dumps(seconds))
"""


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--other", type=Path, default=ROOT, help="the other checkout")
    options = arguments.parse_args()
    corpus = "" if options.small else options.corpora[0]
    runs = {"This": [], "The other": []}
    for _ in range(1 if options.small else ROUNDS):
        for own, checkout in zip(runs.values(), (ROOT, options.other), strict=True):
            own.append(json.loads(run_python("-c", WORK, checkout, corpus)[0]))
    rows = []
    for work in runs["This"][0]:
        seconds = {name: median(run[work] for run in own) for name, own in runs.items()}
        rows.append({"Work": work, **seconds, "Ratio": seconds["This"] / seconds["The other"]})
    show("Seconds", rows)


if __name__ == "__main__":
    main()
