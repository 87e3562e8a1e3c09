"""c_v coherence beside gensim's, on the same tokens and topics: the largest difference, and the time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel

from experiments.common import parser, read, show, timed
from ppl_lda import LDA, Corpus, coherence, fit
from ppl_lda.corpus.order import tokens_in_order


def gensim_s(topics: list[list[str]], tokens: list[list[str]], dictionary: Dictionary) -> list[float]:
    model = CoherenceModel(topics=topics, texts=tokens, dictionary=dictionary, coherence="c_v", processes=1)
    return model.get_coherence_per_topic()


def measure(name: str, corpus: Corpus) -> Iterator[dict[str, Any]]:
    tokens = list(tokens_in_order(corpus))
    result = fit(LDA(20), corpus, starts=1)
    for n_words in (10, 20):
        topics = result.top_words(n_words)
        ours, our_seconds = timed(coherence, topics, tokens, "c_v")
        theirs, their_seconds = timed(gensim_s, topics, tokens, Dictionary(tokens))
        agreement = {"Mean c_v": ours.mean(), "Largest difference": np.abs(ours - theirs).max()}
        yield {"Corpus": name, "Words": n_words, **agreement, "Seconds": our_seconds, "gensim's": their_seconds}


def main() -> None:
    options = parser(__doc__).parse_args()
    corpora = {path.parent.name: read(path) for path in options.corpora}
    if options.small:
        corpora["random"] = Corpus.from_tokens(np.random.default_rng(0).integers(200, size=(20, 120)).astype(str))
    show("c_v at K=20, in one process", [row for named in corpora.items() for row in measure(*named)])


if __name__ == "__main__":
    main()
