import pyro
import pytest
import torch

from ppl_lda import Corpus
from tests.oracles import TINY


def test_a_batch_holds_its_documents_pairs_and_metadata():
    batch = Corpus.from_counts(TINY, metadata={"year": [10, 11, 12, 13]}).batch([3, 0], distinct=True)
    assert (batch.ids.tolist(), batch.corpus_size, batch.n_words) == ([0, 3], 4, 5)
    assert batch.document.tolist() == [0, 0, 0, 1, 1, 1]
    assert batch.word.tolist() == [0, 2, 4, 1, 2, 3]
    assert batch.count.tolist() == [2, 1, 3, 1, 1, 2]
    assert batch.metadata["year"].tolist() == [10, 13]


def test_the_token_plate_scales_by_count_and_by_share_of_the_corpus(tiny):
    with pyro.poutine.trace() as tracer, tiny.batch([0], distinct=True).tokens():
        pyro.factor("f", torch.ones(3))
    assert tracer.trace.log_prob_sum() == 4 * 6


@pytest.mark.parametrize("rows", [[], [1, 1], [4], [-1], [0.5]])
def test_rows_must_be_distinct_documents(tiny, rows):
    with pytest.raises(ValueError, match="distinct rows"):
        tiny.batch(rows)
