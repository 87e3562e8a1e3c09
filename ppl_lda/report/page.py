"""One HTML page that works offline. Users' text reaches it as JSON, and its script writes that only as text."""

from typing import Any

import numpy as np

from ppl_lda.corpus import Corpus
from ppl_lda.extras import require
from ppl_lda.metrics.matching import hellinger
from ppl_lda.metrics.topics import word_scores
from ppl_lda.posterior import Posterior

_WORDS = 20
_DOCUMENTS = 5
_CURVE_POINTS = 300
# The slider's stops. A topic brings along every word that is on top at any of them.
_WEIGHTS = np.linspace(0, 1, 11)


def render(result: Posterior, corpus: Corpus | None, mixes: np.ndarray | None) -> str:
    """`mixes` has a row for each document of `corpus`."""
    jinja = require("jinja2", "report")
    environment = jinja.Environment(loader=jinja.PackageLoader(__package__, "."), autoescape=True)
    template = environment.get_template("page.html")
    sizes = result.topic_sizes
    objective = result.history.columns[-1]
    overall = sizes @ result.topic_word
    places = topic_map(result.topic_word)
    shown = _shown_words(result)
    topics = [
        {
            "name": result.topic_names[k],
            "size": sizes[k],
            "reliability": None if result.reliability is None else result.reliability[k],
            "place": places[k].tolist(),
            "words": [[result.vocabulary[w], result.topic_word[k, w], overall[w]] for w in shown[k]],
            "documents": [] if corpus is None or mixes is None else _top_documents(corpus, mixes[:, k]),
        }
        for k in range(result.n_topics)
    ]
    history = result.history.dropna()
    evenly = np.linspace(0, len(history) - 1, min(len(history), _CURVE_POINTS))
    history = history.iloc[np.unique(evenly.astype(int))]
    curve = np.c_[history["pass"], history[objective] / result.doc_lengths.sum()].tolist()
    data = {"topics": topics, "curve": curve, "shown": _WORDS}
    return template.render(result=result, objective=objective, has_documents=corpus is not None, data=data)


def topic_map(topics: np.ndarray) -> np.ndarray:
    """Points from -1 to 1 whose distances follow the topics' Hellinger distances, by classical scaling."""
    centring = np.eye(len(topics)) - 1 / len(topics)
    values, vectors = np.linalg.eigh(-centring @ hellinger(topics, topics) ** 2 @ centring)
    points = np.pad(vectors * np.sqrt(values.clip(0)), ((0, 0), (1, 0)))[:, :-3:-1]
    return points / max(np.abs(points).max(), 1e-3)


def _shown_words(result: Posterior) -> list[np.ndarray]:
    rankings = (word_scores(result.topic_word, result.topic_sizes, "relevance", weight) for weight in _WEIGHTS)
    n = min(_WORDS, len(result.vocabulary))
    on_top = np.hstack([np.argpartition(-scores, n - 1)[:, :n] for scores in rankings])
    return [np.unique(words) for words in on_top]


def _top_documents(corpus: Corpus, shares: np.ndarray) -> list[list[Any]]:
    has_words = corpus.counts.getnnz(1) > 0
    rows = np.argsort(-shares * has_words, kind="stable")[:_DOCUMENTS]
    return [[str(corpus.ids[row]), shares[row], corpus.excerpt(row)] for row in rows if has_words[row]]
