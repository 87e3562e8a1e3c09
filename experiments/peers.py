"""Other libraries, with the same priors. Each yields (seconds so far, topics x words) after every `every` passes.

Building a library's corpus and exporting its topics are not timed.
"""

import warnings
from collections.abc import Iterator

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


def tomotopy(corpus: Corpus, k: int, sweeps: int, every: int | None = None, seed: int = 0) -> Run:
    from tomotopy import LDAModel

    warnings.filterwarnings("ignore", "The training result may differ even with fixed seed")
    model = LDAModel(k=k, alpha=ALPHA, eta=ETA, seed=seed + 1)
    model.optim_interval = 0  # or it learns alpha
    for tokens in filter(None, token_lists(corpus)):
        model.add_doc(tokens)
    seconds = 0.0
    for _ in range(0, sweeps, every or sweeps):
        seconds += timed(model.train, every or sweeps, workers=THREADS)[1]
        topics = np.array([model.get_topic_word_dist(topic) for topic in range(k)])
        yield seconds, in_our_columns(topics, list(model.used_vocabs), len(corpus.vocabulary))
