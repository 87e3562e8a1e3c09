"""The generated kernels, through `fit`: against hand-written samplers, against LDA, on two threads, and to compile.

The mixture of unigrams and author-topic meet their peers on their own corpora, in `experiments.variants`.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyro
import torch
from pyro.distributions import Dirichlet

from experiments import peers
from experiments.common import ALPHA, ETA, Split, parser, run_python, show, splits, timed
from ppl_lda import (
    CVB0,
    LDA,
    SVI,
    Choice,
    Corpus,
    Engine,
    Gibbs,
    KeyATM,
    Pachinko,
    Polylingual,
    SentenceLDA,
    TopicModel,
    TopicsOverTime,
    VariationalEM,
    explain,
    fit,
)
from ppl_lda.ppl import Batch

PRIORS: dict[str, Any] = {"alpha": ALPHA, "eta": ETA}
KEYWORDS_A_TOPIC = 5
N_YEARS = 50
N_DOCUMENT_GROUPS = 4
SENTENCE_LENGTH = 12

# Each engine for so many passes, with no early stop. A collapsed start would be timed by CVB0 already.
ENGINES: dict[str, Callable[[int], Engine]] = {
    "SVI": partial(SVI, tol=0, init="random"),
    "EM": partial(VariationalEM, tol=0, init="random"),
    "Gibbs": Gibbs,
    "CVB0": partial(CVB0, tol=0),
}


class Background(LDA):
    """Each token tosses a coin, and may then come from one more row of the topics, which all documents share."""

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        with pyro.plate("rows", self.n_topics + 1):
            beta = pyro.sample("beta", Dirichlet(eta))
        coin = pyro.sample("coin", Dirichlet(eta.new_ones(2)))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.tokens():
            s = pyro.sample("s", Choice(coin))
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, torch.where(s == 1, self.n_topics, z)), obs=batch.word)

    def topic_word(self, means: Any) -> torch.Tensor:
        return means["beta"][:-1]


class TopicsByGroup(LDA):
    """Each group of documents has its own version of every topic."""

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        group = batch.per_document(lambda metadata: metadata["group"])
        with pyro.plate("rows", N_DOCUMENT_GROUPS * self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, self.n_topics * group[batch.document] + z), obs=batch.word)

    def topic_word(self, means: Any) -> torch.Tensor:
        return means["beta"].unflatten(0, (N_DOCUMENT_GROUPS, -1)).mean(0)


class GeneratedLDA(LDA):
    """Adding zero to z hides LDA's shape, so its kernels are generated."""

    def model(self, batch: Batch) -> None:
        alpha, eta = self.priors(batch)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, z + 0), obs=batch.word)


@dataclass(frozen=True)
class Sizes:
    """Attributes:
    sweeps: of the samplers that are scored.
    passes: for each engine whose passes are timed.
    models: those whose passes are timed.
    """

    k: int
    n_keyword_topics: int
    n_groups: int
    sweeps: int
    passes: dict[str, int]
    models: tuple[str, ...]


MODELS = ("lda", "keyatm", "pachinko", "polylingual", "sentence", "topics-over-time", "background", "by-group")
FULL = Sizes(50, 10, 5, 200, {"SVI": 4, "EM": 4, "Gibbs": 30, "CVB0": 8}, MODELS)
SMALL = Sizes(3, 2, 2, 4, {"Gibbs": 2, "CVB0": 2}, MODELS)


def keywords_of(corpus: Corpus, sizes: Sizes) -> list[list[int]]:
    """The columns of the most relevant words of some of LDA's topics, so that each list belongs together."""
    result = fit(LDA(sizes.k, **PRIORS), corpus, CVB0(20))
    columns = {word: at for at, word in enumerate(corpus.vocabulary)}
    lists = result.top_words(KEYWORDS_A_TOPIC, by="relevance")[: sizes.n_keyword_topics]
    return [[columns[word] for word in words] for words in lists]


def with_columns(corpus: Corpus) -> Corpus:
    """Made up from the documents' places, since they are only timed."""
    places = np.arange(len(corpus))
    return corpus.with_metadata({"year": places * N_YEARS // len(corpus), "group": places % N_DOCUMENT_GROUPS})


def suited(name: str, corpus: Corpus) -> Corpus:
    """With made-up fields, of every second word, or made-up sentences, if the model needs them."""
    if name == "polylingual":
        return Corpus.from_fields({str(half): Corpus.from_counts(corpus.counts[:, half::2]) for half in range(2)})
    if name != "sentence":
        return corpus
    random = np.random.default_rng(0)
    documents = (random.permutation(row.indices.repeat(row.data)).astype(str).tolist() for row in corpus.counts)
    cut = [[own[at : at + SENTENCE_LENGTH] for at in range(0, len(own), SENTENCE_LENGTH)] for own in documents]
    return Corpus.from_tokens(cut, segments="given")


class Bench:
    """The parts of the experiment, on one corpus. Each gives the rows of a table."""

    def __init__(self, split: Split, sizes: Sizes) -> None:
        self.split = split
        self.sizes = sizes
        self.corpus = with_columns(split.train)
        self.keywords = keywords_of(self.corpus, sizes)
        words = [[self.corpus.vocabulary[at] for at in columns] for columns in self.keywords]
        self.models = models_of(sizes, words)
        self.corpora = {name: suited(name, self.corpus) for name in sizes.models}
        self.explanations = {name: explain(self.models[name], self.corpora[name][::20]) for name in sizes.models}
        self._seconds: dict[tuple, float] = {}

    def peers(self) -> list[dict]:
        sizes = self.sizes
        task = self.split.train, sizes.k, sizes.sweeps
        rivals = {
            "keyatm": {"topica": peers.topica_keyatm(*task, self.keywords)},
            "pachinko": {
                "tomotopy": peers.tomotopy_pachinko(*task, sizes.n_groups),
                "topica": peers.topica_pachinko(*task, sizes.n_groups),
            },
        }
        millions = self.corpus.n_tokens * sizes.sweeps / 1e6
        rows = []
        for name, runs in rivals.items():
            fit(self.models[name], self.corpus, Gibbs(1), threads=1)  # loads the compiled kernels
            # The peers export their last draw, so ours is not averaged either.
            engine = Gibbs(sizes.sweeps, burn_in=sizes.sweeps - 1)
            result, own_seconds = timed(fit, self.models[name], self.corpus, engine, threads=1)
            own_perplexity = self.split.perplexity(result.topic_word)
            for peer, run in runs.items():
                seconds, topics = next(run)
                own = {"Model": name, "M tokens/s": millions / own_seconds, "Perplexity": own_perplexity}
                its = {"Its M tokens/s": millions / seconds, "Its perplexity": self.split.perplexity(topics)}
                rows.append({**own, "Peer": peer, **its, "Times faster": seconds / own_seconds})
        return rows

    def passes(self) -> list[dict]:
        rows = []
        for name in self.sizes.models:
            latents = self.explanations[name].graph.nodes.latents
            n_joint_values = math.prod(latent.size for latent in latents)
            ratios = {}
            for engine in self.sizes.passes:
                own = self.seconds_a_pass(name, engine, 1)
                ratios[engine] = f"{1000 * own:,.0f} / {own / self.seconds_a_pass(n_joint_values, engine, 1):.1f}"
            rows.append({"Model": name, "Joint values": n_joint_values, **ratios})
        return rows

    def threads(self) -> list[dict]:
        rows = []
        for name in self.sizes.models:
            seconds = partial(self.seconds_a_pass, name)
            gains = {engine: seconds(engine, 1) / seconds(engine, 2) for engine in self.sizes.passes}
            rows.append({"Model": name, **gains})
        return rows

    def seconds_a_pass(self, name: str | int, engine: str, threads: int) -> float:
        """Of a model, or of LDA with this many topics; NaN if it is refused. The first pass loads the kernels."""
        key = name, engine, threads
        if key not in self._seconds:
            model = LDA(name, **PRIORS) if isinstance(name, int) else self.models[name]
            chosen = ENGINES[engine](self.sizes.passes[engine])
            self._seconds[key] = math.nan
            if isinstance(name, int) or type(chosen).__name__ in self.explanations[name].engines:
                history = fit(model, self.corpora.get(name, self.corpus), chosen, threads=threads).history
                self._seconds[key] = float(median(np.diff(history["seconds"])))
        return self._seconds[key]


def models_of(sizes: Sizes, keywords: list[list[str]]) -> dict[str, TopicModel]:
    return {
        "lda": GeneratedLDA(sizes.k, **PRIORS),
        "polylingual": Polylingual(sizes.k, **PRIORS),
        "sentence": SentenceLDA(sizes.k, **PRIORS),
        "keyatm": KeyATM(sizes.k, keywords, **PRIORS),
        "pachinko": Pachinko(sizes.k, sizes.n_groups, **PRIORS, group_alpha=ALPHA),
        "topics-over-time": TopicsOverTime(sizes.k, "year", **PRIORS),
        "background": Background(sizes.k, **PRIORS),
        "by-group": TopicsByGroup(sizes.k, **PRIORS),
    }


def compiling(cases: list[tuple[str, str]]) -> list[dict]:
    """For each model and engine, a process with an empty cache, and then another with what it left there."""
    rows = []
    for name, engine in cases:
        program = f"from experiments.compiler import first_fit; first_fit({name!r}, {engine!r})"
        with TemporaryDirectory() as cache:
            cold, warm = (float(run_python("-c", program, NUMBA_CACHE_DIR=cache)[0]) for _ in range(2))
        rows.append(
            {"Model": name, "Engine": engine, "Empty cache": cold, "Next process": warm, "Compiling": cold - warm}
        )
    return rows


def first_fit(name: str, engine: str) -> None:
    """Print the seconds of a short fit that is just large enough to be compiled, or NaN if it is refused."""
    corpus = suited(name, with_columns(LDA(5, eta=1.0).simulate(100, 500, 100).corpus))
    model = models_of(FULL, [["0"], ["1"]])[name]
    try:
        print(timed(fit, model, corpus, SVI(1) if engine == "SVI" else ENGINES[engine](1))[1])
    except ValueError as refusal:
        print(refusal, file=sys.stderr)
        print(math.nan)


TITLES = {
    "peers": "Gibbs on one thread, with fixed priors",
    "passes": "Milliseconds a pass on one thread / times those of LDA with as many joint values",
    "threads": "Times faster on two threads than on one",
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=[*TITLES, "compiling"], help="the parts to run")
    arguments.add_argument("--models", nargs="+", choices=MODELS, help="for all parts but the peers")
    arguments.add_argument("--sweeps", type=int, help="against the peers")
    options = arguments.parse_args()
    sizes = SMALL if options.small else FULL
    sizes = replace(sizes, sweeps=options.sweeps or sizes.sweeps, models=tuple(options.models or sizes.models))
    # Compiling takes as long on a small corpus, so a small run does it only if asked.
    parts = options.only or [*TITLES, *([] if options.small else ["compiling"])]
    on_corpora = [part for part in parts if part in TITLES]
    for split in splits(options) if on_corpora else ():
        bench = Bench(split, sizes)
        for part in on_corpora:
            show(f"{TITLES[part]}: {split.name}, K={sizes.k}", getattr(bench, part)())
    if "compiling" in parts:
        cases = [(name, engine) for name in options.models or ["keyatm"] for engine in ("SVI", "Gibbs")]
        show("Seconds for a first fit. SVI's includes its start by CVB0", compiling(cases))


if __name__ == "__main__":
    main()
