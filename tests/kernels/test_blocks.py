import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import csr_matrix

from ppl_lda.kernels import Blocks, Pairs
from tests.kernels.problems import make_problem

COUNTS = arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=20), elements=st.sampled_from([0, 0, 1, 2, 70_000]))


@settings(derandomize=True, database=None, deadline=None)
@given(COUNTS)
def test_pairs_hold_the_matrix(counts):
    pairs = Pairs.from_counts(csr_matrix(counts))
    assert (pairs.n_documents, pairs.n_words) == counts.shape
    assert np.array_equal([pairs.document, pairs.word, pairs.count], [*counts.nonzero(), counts[counts > 0]])
    assert pairs.lengths.tolist() == counts.sum(1).tolist()


@settings(derandomize=True, database=None, deadline=None)
@given(COUNTS, st.integers(1, 9))
def test_cells_cover_each_pair_once_and_share_nothing_in_a_diagonal(counts, size):
    pairs = Pairs.from_counts(csr_matrix(counts))
    blocks, visited = Blocks.cut(pairs, size), []
    for diagonal in range(size):
        in_cells, documents, words = [], [], []
        for first, last, owned in blocks.cells(diagonal):
            cell = blocks.order[first:last].tolist()
            assert cell == sorted(cell)
            assert set(pairs.word[cell].tolist()) <= set(owned.tolist())
            in_cells += cell
            documents += set(pairs.document[cell].tolist())
            words += owned.tolist()
        assert len(documents) == len(set(documents))
        assert sorted(words) == list(range(pairs.n_words))
        assert in_cells == blocks.order[blocks.diagonal(diagonal)].tolist()
        visited += in_cells
    assert sorted(visited) == list(range(len(pairs.word)))


def test_cells_hold_about_as_many_tokens_each():
    pairs = make_problem(1, n_documents=500, n_words=400).pairs
    blocks = Blocks.cut(pairs, 4)
    tokens = np.add.reduceat(pairs.count.numpy()[blocks.order], blocks.cell_starts[:-1])
    assert tokens.max() < 1.1 * tokens.min()
