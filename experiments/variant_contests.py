"""For each variant: our model, a hand-written peer's version with the same priors, and one score for both."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tomotopy
import topica
from scipy.special import logsumexp

import ppl_lda as ours
from experiments.common import ALPHA, ETA, THREADS, timed
from experiments.peers import add_documents, in_our_columns, token_lists, tomotopy_topics
from ppl_lda import Corpus, Result

PRIORS = {"alpha": ALPHA, "eta": ETA}


class Task(NamedTuple):
    train: Corpus
    test: Corpus
    k: int
    sweeps: int

    @property
    def n_words(self) -> int:
        return len(self.train.vocabulary)

    def perplexity(self, topics: np.ndarray) -> float:
        return ours.held_out(topics, self.test, ALPHA).perplexity

    def topics_of(self, peer: Any) -> np.ndarray:
        return in_our_columns(np.array(peer.topic_word), list(peer.vocabulary), self.n_words)

    def train_tomotopy(self, peer: Any) -> float:
        return timed(peer.train, self.sweeps, workers=THREADS)[1]


class Contest(NamedTuple):
    """`peer` takes a seed, and gives its seconds and its score."""

    model: ours.TopicModel
    measure: str
    score: Callable[[Result], float]
    peer_name: str
    peer: Callable[[int], tuple[float, float]]


def label_numbers(task: Task, corpus: Corpus) -> np.ndarray:
    return np.searchsorted(np.unique(task.train.metadata["label"]), corpus.metadata["label"])


def accuracy(task: Task, mixes: Any) -> float:
    return float((np.argmax(mixes, 1) == label_numbers(task, task.test)).mean())


def infer(peer: Any, corpus: Corpus) -> list:
    documents = [peer.make_doc(tokens) for tokens in token_lists(corpus)]
    peer.infer(documents, workers=THREADS)
    return documents


def seeded(task: Task) -> Contest:
    """A label's seeds are the three words whose counts in its documents most exceed their counts in the others."""
    labels, totals = label_numbers(task, task.train), task.train.counts.sum(0).A1
    seeds = [np.argsort(totals - 2 * task.train.counts[labels == k].sum(0).A1)[:3] for k in range(labels.max() + 1)]

    def peer(seed: int) -> tuple[float, float]:
        model = tomotopy.LDAModel(k=len(seeds), **PRIORS, seed=seed + 1)
        model.optim_interval = 0
        add_documents(model, task.train)
        for k, words in enumerate(seeds):
            for word in words:
                model.set_word_prior(str(word), ETA + totals[word] * np.eye(len(seeds))[k])
        return task.train_tomotopy(model), accuracy(task, [own.get_topic_dist() for own in infer(model, task.test)])

    model = ours.SeededLDA(len(seeds), [[task.train.vocabulary[word] for word in own] for own in seeds], **PRIORS)
    return Contest(model, "accuracy", lambda result: accuracy(task, result.transform(task.test)), "tomotopy", peer)


def labeled(task: Task) -> Contest:
    def peer(seed: int) -> tuple[float, float]:
        model, labels = topica.LabeledLDA(alpha=ALPHA, beta=ETA, seed=seed), task.train.metadata["label"]
        documents = token_lists(task.train), [[label] for label in labels]
        options = {"label_names": sorted(set(labels)), "keep_theta_draws": False, "num_threads": THREADS}
        seconds = timed(model.fit, *documents, iters=task.sweeps, num_samples=1, sample_interval=1, **options)[1]
        return seconds, accuracy(task, model.transform(token_lists(task.test)))

    return Contest(
        ours.LabeledLDA(**PRIORS), "accuracy", lambda r: accuracy(task, r.transform(task.test)), "topica", peer
    )


def author_topic(task: Task) -> Contest:
    def perplexity(authors: list[str], mixes: Any, topics: np.ndarray) -> float:
        words = np.log(np.asarray(mixes) @ topics)[[authors.index(name) for name in task.test.metadata["author"]]]
        return float(np.exp(-task.test.counts.multiply(words).sum() / task.test.n_tokens))

    def peer(seed: int) -> tuple[float, float]:
        model = topica.AuthorTopic(task.k, alpha=ALPHA, beta=ETA, seed=seed)
        documents = token_lists(task.train), [[name] for name in task.train.metadata["author"]]
        seconds = timed(model.fit, *documents, iters=task.sweeps)[1]
        return seconds, perplexity(list(model.authors), model.author_topic, task.topics_of(model))

    def score(result: Result) -> float:
        return perplexity(list(result.author_topic().index), result.author_topic(), result.topic_word)

    return Contest(ours.AuthorTopic(task.k, **PRIORS), "perplexity", score, "topica", peer)


def unigrams(task: Task) -> Contest:
    def perplexity(mixes: Any, topics: np.ndarray) -> float:
        by_topic = task.test.counts @ np.log(topics).T
        return float(np.exp(-logsumexp(by_topic, 1, np.mean(mixes, 0)).sum() / task.test.n_tokens))

    def peer(seed: int) -> tuple[float, float]:
        warnings.filterwarnings("ignore", "GSDMM used")
        model = topica.GSDMM(task.k, alpha=1.0, beta=0.1, seed=seed)
        seconds = timed(model.fit, token_lists(task.train), iters=task.sweeps)[1]
        return seconds, perplexity(model.doc_topic, task.topics_of(model))

    return Contest(
        ours.MixtureOfUnigrams(task.k), "perplexity", lambda r: perplexity(r.doc_topic, r.topic_word), "topica", peer
    )


def dmr(task: Task) -> Contest:
    def peer(seed: int) -> tuple[float, float]:
        model = tomotopy.DMRModel(k=task.k, **PRIORS, seed=seed + 1)
        add_documents(model, task.train, metadata=task.train.metadata["blog"].tolist())
        return task.train_tomotopy(model), task.perplexity(tomotopy_topics(model, task.n_words))

    model = ours.DMR(task.k, "blog", eta=ETA)
    return Contest(model, "perplexity", lambda result: task.perplexity(result.topic_word), "tomotopy", peer)


def correlated(task: Task) -> Contest:
    def peer(seed: int) -> tuple[float, float]:
        model = topica.CTM(task.k, seed=seed)
        seconds = timed(model.fit, token_lists(task.train), iters=task.sweeps, num_threads=THREADS)[1]
        return seconds, task.perplexity(task.topics_of(model))

    return Contest(
        ours.CTM(task.k, ETA), "perplexity", lambda result: task.perplexity(result.topic_word), "topica", peer
    )


def supervised(task: Task, regress_on: str = "theta") -> Contest:
    y, truth = (corpus.metadata["rating"].to_numpy() for corpus in (task.train, task.test))

    def error(predicted: Any) -> float:
        return float(np.sqrt(np.mean((truth - predicted) ** 2)))

    def peer(seed: int) -> tuple[float, float]:
        model = tomotopy.SLDAModel(k=task.k, vars="l", **PRIORS, seed=seed + 1)
        model.optim_interval = 0
        add_documents(model, task.train, y=((y - y.mean()) / y.std())[:, None].tolist())
        seconds = task.train_tomotopy(model)
        return seconds, error(y.mean() + y.std() * np.ravel([model.estimate(own) for own in infer(model, task.test)]))

    model = ours.SupervisedLDA(task.k, regress_on=regress_on, **PRIORS)
    return Contest(model, "RMS error", lambda result: error(result.predict(task.test)), "tomotopy", peer)


def prodlda(task: Task) -> Contest:
    """Words are ranked by their logits on both sides, as in the paper."""

    def npmi(logits: np.ndarray) -> float:
        words = [[task.train.vocabulary[word] for word in row[:10]] for row in np.argsort(-logits)]
        return float(ours.coherence(words, task.train).mean())

    def peer(seed: int) -> tuple[float, float]:
        model = topica.ProdLDA(task.k, seed=seed)
        return timed(model.fit, token_lists(task.train), iters=task.sweeps // 3)[1], npmi(task.topics_of(model))

    return Contest(ours.ProdLDA(task.k), "NPMI", lambda result: npmi(result.params["logits"]), "topica", peer)
