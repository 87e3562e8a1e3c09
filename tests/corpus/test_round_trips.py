"""Count files as we and others write them, and what the parsers make of damaged files."""

import warnings

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import coo_matrix

from ppl_lda import Corpus

COUNTS = arrays(np.int64, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 0, 1, 3, 70_000])).filter(
    np.any
)
SAMPLES = {
    "a.ldac": "2 0:3 2:1\n0\n1 1:2.0\n",
    "a.uci": "3\n3\n3\n1 1 3\n1 3 1\n3 2 2\n",
    "a.mm": "%%MatrixMarket matrix coordinate real general\n% note\n3 3 2\n1 1 3\n3 2 2\n",
    "a.csv": 'Title\nid;text;day;x\n1;"cats; mice";31/12/2024;1,5\n2;dogs;01/01/2025;2\n',
    "a.jsonl": '{"text": "cats", "n": "1,5"}\n{"text": "dogs", "n": null}\n',
}
PIECES = [
    *'0123456789 \n\r\t:;,.-+e"%{}[]\0\ufeff',
    "",
    "nan",
    "inf",
    "1e400",
    "9" * 25,
    "text",
    "symmetric",
    "中",
    "２",
    "\\ud800",
]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3), st.sampled_from(PIECES)), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@given(COUNTS, st.sampled_from(["a.ldac", "docword.a.txt.gz", "a.mtx"]))
def test_what_is_written_reads_back(folder, counts, name):
    words = [f"词 {at}" for at in range(counts.shape[1])]
    Corpus.from_counts(counts, words).write(folder / name)
    corpus = Corpus.read(folder / name, folder / f"{name}.vocab")
    assert corpus.counts.toarray().tolist() == counts.tolist() and list(corpus.vocabulary) == words


@given(COUNTS, st.sampled_from([int, float]))
def test_matrix_market_agrees_with_scipy_both_ways(folder, counts, kind):
    for matrix in (counts, np.minimum(counts @ counts.T, 9)):
        scipy.io.mmwrite(folder / "b.mtx", coo_matrix(matrix.astype(kind)), comment="a note")
        (corpus := Corpus.read(folder / "b.mtx")).write(folder / "c.mtx")
        assert (
            corpus.counts.toarray().tolist() == scipy.io.mmread(folder / "c.mtx").toarray().tolist() == matrix.tolist()
        )


@pytest.mark.parametrize(("format", "kind"), [("ldac", "BleiCorpus"), ("uci", "UciCorpus"), ("mm", "MmCorpus")])
def test_files_that_gensim_writes_are_read(tmp_path, format, kind):
    from gensim import corpora

    getattr(corpora, kind).serialize(str(tmp_path / "any.data"), [[(0, 2.0), (2, 1.0)], [], [(1, 3.0)]])
    assert Corpus.read(tmp_path / "any.data", format=format).counts.toarray().tolist() == [
        [2, 0, 1],
        [0, 0, 0],
        [0, 3, 0],
    ]


@pytest.mark.parametrize(("name", "kind"), [("c.ldac", "BleiCorpus"), ("c.uci", "UciCorpus"), ("c.mm", "MmCorpus")])
@pytest.mark.parametrize("words", [["a", "b", "c"], None])
def test_gensim_reads_what_is_written(tmp_path, name, kind, words):
    from gensim import corpora

    corpus = Corpus.from_counts([[2, 0, 1], [0, 0, 0], [0, 3_000_001, 0], [0, 0, 0]], words)
    corpus.write(tmp_path / name, vocabulary=None if words else tmp_path / f"{name}.vocab")
    assert list(getattr(corpora, kind)(str(tmp_path / name))) == [[(0, 2), (2, 1)], [], [(1, 3_000_001)], []]


def test_a_word_with_a_line_break_is_not_written(tmp_path):
    with pytest.raises(ValueError, match="line of its own"):
        Corpus.from_counts([[1]], ["a\nb"]).write(tmp_path / "a.ldac")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=200)
@given(edits=EDITS)
def test_a_damaged_file_is_read_soundly_or_refused_by_name(folder, name, edits):
    text = SAMPLES[name]
    for place, length, piece in edits:
        text = text[: int(place * len(text))] + piece + text[int(place * len(text)) + length :]
    (folder / name).write_bytes(text.encode())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            corpus = Corpus.read(folder / name)
    except ValueError as error:
        assert name in str(error) or "no words" in str(error) or "filtered out" in str(error)
    else:
        corpus.counts.check_format()
        assert corpus.counts.has_canonical_format and corpus.counts.data.min() > 0 and len(corpus.ids) == len(corpus)
