"""A result as the inputs of pyLDAvis."""

from typing import Any

import numpy as np

from ppl_lda.posterior import Posterior


def arguments(result: Posterior) -> dict[str, Any]:
    """For `pyLDAvis.prepare`. Each topic keeps its number, but for topic 0, which is shown as K.

    The viewer's script needs the numbers 1 to K: it takes 0 for "no topic", and finds circle k at place k - 1.
    """
    order = np.roll(np.arange(result.n_topics), -1)
    return {
        "topic_term_dists": result.topic_word[order],
        "doc_topic_dists": result.doc_topic[:, order],
        "doc_lengths": result.doc_lengths,
        "term_frequency": result.word_counts,
        "vocab": list(result.vocabulary),
        "sort_topics": False,
        "start_index": 1,
        "plot_opts": {"xlab": "PC1", "ylab": f"PC2 (topic {result.n_topics} is the model's topic 0)"},
    }
