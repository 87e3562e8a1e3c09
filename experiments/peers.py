"""Other libraries, with the same priors. A function yields (seconds, topics x words); a class trains in steps.

Building a library's corpus and exporting its topics are not timed.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from experiments.common import ALPHA, ETA, THREADS, timed
from ppl_lda import Corpus

Run = Iterator[tuple[float, np.ndarray]]


def token_lists(corpus: Corpus) -> list[list[str]]:
    return [np.repeat(row.indices, row.data).astype(str).tolist() for row in corpus.counts]


def in_our_columns(topics: np.ndarray, words: list[str], n_words: int) -> np.ndarray:
    """Undo a library's reordering of the vocabulary."""
    table = np.zeros((len(topics), n_words))
    table[:, np.array(words, dtype=int)] = topics
    return table


def scikit_learn(corpus: Corpus, k: int, passes: int, method: str, jobs: int, seed: int = 0) -> Run:
    from sklearn.decomposition import LatentDirichletAllocation

    priors = {"doc_topic_prior": ALPHA, "topic_word_prior": ETA}
    model = LatentDirichletAllocation(
        k, **priors, learning_method=method, max_iter=passes, batch_size=256, n_jobs=jobs, random_state=seed
    )
    yield timed(model.fit, corpus.counts)[1], model.components_


def topica(corpus: Corpus, k: int, sweeps: int, seed: int = 0) -> Run:
    import topica

    model = topica.LDA(k, alpha_sum=k * ALPHA, beta=ETA, optimize_interval=0, seed=seed, num_threads=THREADS)
    documents = topica.Corpus.from_documents([tokens for tokens in token_lists(corpus) if tokens])
    quickest = {"num_samples": 1, "sample_interval": 1, "keep_theta_draws": False, "progress": False}
    seconds = timed(model.fit, documents, iters=sweeps, check_every=sweeps, **quickest)[1]
    yield seconds, in_our_columns(np.array(model.topic_word), list(model.vocabulary), len(corpus.vocabulary))


def tomotopy(corpus: Corpus, k: int, sweeps: int, seed: int = 0) -> Run:
    learner = Tomotopy(corpus, k, seed, learn=False)
    yield timed(learner.model.train, sweeps, workers=THREADS)[1], learner.topics()


def topica_keyatm(corpus: Corpus, k: int, sweeps: int, keywords: list[list[int]], seed: int = 0) -> Run:
    """On one thread, with every token weighed alike."""
    import topica

    named = {str(topic): list(map(str, words)) for topic, words in enumerate(keywords)}
    model = topica.KeyATM(named, num_topics=k, alpha=ALPHA, beta=ETA, estimate_alpha=False, seed=seed, num_threads=1)
    yield from _fit_topica(model, corpus, sweeps, weights="none")


def topica_pachinko(corpus: Corpus, k: int, sweeps: int, n_groups: int, seed: int = 0) -> Run:
    """On one thread. It learns the groups' priors in the last quarter of the sweeps, and cannot be told not to."""
    import topica

    model = topica.PA(n_groups, k, alpha=ALPHA, beta=ETA, seed=seed, num_threads=1)
    yield from _fit_topica(model, corpus, sweeps, check_every=sweeps)


def _fit_topica(model: Any, corpus: Corpus, sweeps: int, **options: Any) -> Run:
    import topica

    documents = topica.Corpus.from_documents([tokens for tokens in token_lists(corpus) if tokens])
    seconds = timed(model.fit, documents, iters=sweeps, keep_theta_draws=False, progress=False, **options)[1]
    yield seconds, in_our_columns(np.array(model.topic_word), list(model.vocabulary), len(corpus.vocabulary))


def tomotopy_pachinko(corpus: Corpus, k: int, sweeps: int, n_groups: int, seed: int = 0) -> Run:
    """On one thread."""
    from tomotopy import PAModel

    model = PAModel(k1=n_groups, k2=k, alpha=ALPHA, subalpha=ALPHA, eta=ETA, seed=seed + 1)
    model.optim_interval = 0
    add_documents(model, corpus)
    seconds = timed(model.train, sweeps, workers=1)[1]
    topics = np.array([model.get_topic_word_dist(topic) for topic in range(k)])
    yield seconds, in_our_columns(topics, list(model.used_vocabs), len(corpus.vocabulary))


class Tomotopy:
    """`step` trains a little more. With `learn`, it learns alpha; it cannot learn eta."""

    def __init__(self, corpus: Corpus, k: int, seed: int, learn: bool) -> None:
        from tomotopy import LDAModel

        self.model, self.n_words = LDAModel(k=k, alpha=ALPHA, eta=ETA, seed=seed + 1), len(corpus.vocabulary)
        self.model.optim_interval = 10 * learn
        add_documents(self.model, corpus)

    def step(self) -> None:
        self.model.train(10, workers=THREADS)

    def topics(self) -> np.ndarray:
        return tomotopy_topics(self.model, self.n_words)

    def alpha(self) -> Any:
        return np.array(self.model.alpha)


def add_documents(model: Any, corpus: Corpus, **columns: Any) -> None:
    """Give a tomotopy model each document that has words, with its entry of each column."""
    warnings.filterwarnings("ignore", "The training result may differ even with fixed seed")
    for row, tokens in enumerate(token_lists(corpus)):
        if tokens:
            model.add_doc(tokens, **{name: values[row] for name, values in columns.items()})


def tomotopy_topics(model: Any, n_words: int) -> np.ndarray:
    topics = np.array([model.get_topic_word_dist(topic) for topic in range(model.k)])
    return in_our_columns(topics, list(model.used_vocabs), n_words)


class ScikitLearn:
    """Online LDA, a minibatch at a time. It cannot learn its priors."""

    def __init__(self, corpus: Corpus, k: int, seed: int, learn: bool) -> None:
        from sklearn.decomposition import LatentDirichletAllocation

        options = {"doc_topic_prior": ALPHA, "topic_word_prior": ETA, "batch_size": 256, "total_samples": len(corpus)}
        self.model, self.batches = LatentDirichletAllocation(k, **options, random_state=seed), minibatches(corpus, seed)

    def step(self) -> None:
        self.model.partial_fit(next(self.batches))

    def topics(self) -> np.ndarray:
        return self.model.components_

    def alpha(self) -> Any:
        return ALPHA


class Gensim:
    """Online LDA, a pass at a time, with our step sizes and E-step limits."""

    def __init__(self, corpus: Corpus, k: int, seed: int, learn: bool) -> None:
        from gensim.models import LdaModel

        priors = {"alpha": "auto", "eta": "auto"} if learn else {"alpha": ALPHA, "eta": ETA}
        schedule = {"chunksize": 256, "decay": 0.7, "offset": 10, "iterations": 100, "eval_every": None}
        words = {word: str(word) for word in range(len(corpus.vocabulary))}
        self.model = LdaModel(num_topics=k, id2word=words, random_state=seed, **priors, **schedule)
        self.documents = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in corpus.counts]

    def step(self) -> None:
        self.model.state.numdocs = 0  # or it takes each pass for new documents
        self.model.update(self.documents)

    def topics(self) -> np.ndarray:
        return self.model.get_topics()

    def alpha(self) -> Any:
        return self.model.alpha


def minibatches(corpus: Corpus, seed: int) -> Iterator[Any]:
    random = np.random.default_rng(seed)
    while True:
        for rows in np.array_split(random.permutation(len(corpus)), -(-len(corpus) // 256)):
            yield corpus.counts[rows]
