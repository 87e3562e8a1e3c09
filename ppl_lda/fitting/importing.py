"""Another library's topics as a Result, for scoring and reports. No other library is imported."""

from typing import Any

import numpy as np
import torch

from ppl_lda.corpus import Corpus, align
from ppl_lda.corpus.arguments import as_vocabulary
from ppl_lda.engines import Problem, State, VariationalEM
from ppl_lda.fitting.progress import Progress
from ppl_lda.fitting.result import Result
from ppl_lda.metrics.topics import as_topics
from ppl_lda.models import LDA


def import_topics(source: Any, vocabulary: Any = None, *, alpha: Any = None, documents: Any = None) -> Result:
    """Topics from a gensim, scikit-learn or tomotopy model, or from a topics x words matrix.

    Args:
        vocabulary: the word of each column, or the vectoriser. gensim's and tomotopy's models bring their own.
        alpha: the prior on a document's mix, per topic; by default, the model's own.
        documents: what the topics' sizes and top documents come from. Without them, all topics have one size.
    """
    topics, words, own_alpha = _parts(source)
    if hasattr(vocabulary, "get_feature_names_out"):
        words = vocabulary.get_feature_names_out()
    elif vocabulary is not None:
        words = vocabulary
    if words is None or (alpha := own_alpha if alpha is None else alpha) is None:
        raise ValueError(f"These topics do not come with their {'vocabulary' if words is None else 'alpha'}. Pass it.")
    topics = as_topics(topics)
    words = as_vocabulary(words)
    if len(words) != topics.shape[1]:
        raise ValueError(f"The vocabulary has {len(words)} words, but the topics have {topics.shape[1]} columns.")
    # A word that no topic has is unknown, and not impossible.
    is_used = topics.any(0)
    topics = topics[:, is_used].clip(np.exp(-100))
    words = tuple(np.array(words, dtype=object)[is_used])
    if documents is None:
        corpus = Corpus.from_counts(np.ones((1, len(words))), words)[:1]
    else:
        corpus, _ = align(documents, words, None)
    problem = Problem(LDA(len(topics), alpha, 1.0), corpus)
    engine = VariationalEM(smoothed=False)
    with problem.isolated():
        params = problem.start({"lambda": torch.tensor(topics)})
        engine.infer(problem, params)
    result = Progress(problem, engine, State(params), 0.0).result()
    result.run["engine"]["name"] = type(source).__module__.partition(".")[0]
    result.run["provenance"]["imported"] = True
    if documents is None:
        result.doc_topic = result.doc_topic[:0]
        result.doc_lengths = result.doc_lengths[:0]
        result.ids = result.ids[:0]
        result.params["gamma"] = result.gamma[:0]
        result.corpus = None
    return result


def _parts(source: Any) -> tuple[Any, Any, Any]:
    """The topics, their words and alpha."""
    if hasattr(source, "get_topics"):
        words = [str(source.id2word[at]) for at in range(source.num_terms)]
        return source.get_topics(), words, source.alpha
    if hasattr(source, "get_topic_word_dist"):
        topics = [source.get_topic_word_dist(topic) for topic in range(source.k)]
        return topics, list(source.used_vocabs), source.alpha if np.ndim(source.alpha) < 2 else None
    if hasattr(source, "components_"):
        names = getattr(source, "feature_names_in_", None)
        return source.components_, names, getattr(source, "doc_topic_prior_", None)
    if not isinstance(source, list) and not hasattr(source, "shape"):
        raise TypeError(f"Expected a fitted gensim, scikit-learn or tomotopy model, or a matrix, not {source!r:.60}.")
    return source, getattr(source, "columns", None), None
