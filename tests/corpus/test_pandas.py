"""What pandas users pass keeps its index and its columns' names."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from ppl_lda import LDA, SVI, Corpus, coherence, fit, load, update
from ppl_lda.corpus import align

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXTS = ["cats purr", "banks lend", "cats lend"]
COUNTS = pd.DataFrame({"cat": [2, 0, 1], "bank": [0, 3, 1]}, index=[7, 3, 5])
MAKERS = {
    "texts": lambda ids, **options: Corpus.from_texts(pd.Series(TEXTS, ids), **options),
    "tokens": lambda ids, **options: Corpus.from_tokens(pd.Series(TEXTS, ids).str.split(), **options),
    "counts": lambda ids, **options: Corpus.from_counts(COUNTS.set_axis(ids), **options),
    "bags": lambda ids, **options: Corpus.from_gensim(pd.Series([[(0, 1)], [], [(1, 2)]], ids), **options),
}
each_maker = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


@each_maker
@pytest.mark.parametrize(
    "ids",
    [
        pd.Index([7, 3, 7]),
        pd.Index(["detach", "excerpts", "b"], name="key"),
        pd.date_range("2024-01-01", periods=3),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    ],
)
def test_the_index_gives_the_ids(make, ids):
    pd.testing.assert_index_equal(make(ids).ids, ids)
    pd.testing.assert_index_equal(make(ids, metadata={"year": [1, 2, 3]}).ids, ids)


@each_maker
@given(order=st.permutations([7, 3, 5]))
def test_metadata_with_the_same_ids_is_joined_by_id(make, order):
    table = pd.DataFrame({"twice": [2 * id for id in order]}, order)
    for metadata in (table, table["twice"], {"twice": table["twice"]}):
        for corpus in (make([7, 3, 5], metadata=metadata), make([7, 3, 5]).with_metadata(metadata)):
            assert list(corpus.metadata["twice"].items()) == [(7, 14), (3, 6), (5, 10)]


@pytest.mark.parametrize(
    ("ids", "own_ids", "expected"),
    [
        ([7, 3, 5], [0, 1, 2], [7, 3, 5]),
        ([2, 0, 9], [0, 1, 2], [2, 0, 9]),
        ([0, 1, 2], [7, 1, 0], [7, 1, 0]),
        ([7, 3, 5], ["a", "b", "c"], ["a", "b", "c"]),
    ],
)
def test_metadata_with_other_ids_is_taken_in_order(ids, own_ids, expected):
    table = pd.DataFrame({"n": [1, 2, 3]}, own_ids)
    corpus = MAKERS["texts"](ids, metadata=table)
    assert (corpus.ids.tolist(), corpus.metadata["n"].tolist()) == (expected, [1, 2, 3])
    assert MAKERS["texts"](ids).with_metadata(table).metadata["n"].to_dict() == dict(zip(ids, [1, 2, 3], strict=True))


@pytest.mark.parametrize(
    ("ids", "own_ids"),
    [([2, 0, 1], [0, 1, 2]), ([0, 1, 2], [2, 0, 1]), (["a", "a", "b"], ["b", "a", "a"]), ([7, 3, 5], [3, 7, 9])],
)
def test_a_doubtful_join_goes_by_position_and_says_so(ids, own_ids):
    table = pd.DataFrame({"n": [1, 2, 3]}, own_ids)
    for join in (lambda: MAKERS["texts"](ids, metadata=table), lambda: MAKERS["texts"](ids).with_metadata(table)):
        with pytest.warns(UserWarning, match=f"by position.*document {ids[0]} gets the row {own_ids[0]}"):
            assert join().metadata["n"].tolist() == [1, 2, 3]


def test_a_file_s_line_numbers_are_not_taken_for_a_table_s_ids(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(TEXTS))
    corpus = Corpus.read(tmp_path / "a.txt")
    assert corpus.with_metadata(pd.DataFrame({"n": [4, 5, 6]}, [2, 3, 4])).metadata["n"].tolist() == [4, 5, 6]
    with pytest.warns(UserWarning, match="by position"):
        assert corpus.with_metadata(pd.DataFrame({"n": [4, 5, 6]}, [3, 1, 2])).metadata["n"].tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    "table",
    [
        COUNTS,
        COUNTS.astype("Int64"),
        COUNTS.astype(object),
        COUNTS.astype(pd.SparseDtype(int, 0)),
        COUNTS.astype(pd.SparseDtype(int, 1)),
        COUNTS.astype({"cat": pd.SparseDtype(float, 0)}),
        pd.DataFrame.sparse.from_spmatrix(sparse.csr_matrix(COUNTS, dtype=float), COUNTS.index, COUNTS.columns),
        pd.concat({"count": COUNTS}, axis="columns"),
    ],
)
def test_a_table_s_names_are_the_vocabulary(table):
    corpus = Corpus.from_counts(table)
    assert (corpus.vocabulary, corpus.named_words, corpus.ids.tolist()) == (("cat", "bank"), True, [7, 3, 5])
    assert corpus.counts.toarray().tolist() == [[2, 0], [0, 3], [1, 1]]


@pytest.mark.parametrize("names", [pd.RangeIndex(2), [0, 1], ["0", "1"]])
def test_names_that_count_from_0_are_no_vocabulary(names):
    table = COUNTS.set_axis(names, axis="columns")
    assert not Corpus.from_counts(table).named_words
    assert align(table, ["a", "b"], None)[0].counts.toarray().tolist() == COUNTS.to_numpy().tolist()


@pytest.mark.parametrize(("words", "first_row"), [(["bank", "cat"], [0, 2]), (["chat", "banque"], [2, 0])])
def test_a_vocabulary_orders_the_columns_or_renames_them(words, first_row):
    corpus = Corpus.from_counts(COUNTS, words)
    assert (list(corpus.vocabulary), corpus.counts.toarray()[0].tolist()) == (words, first_row)


def test_a_sparse_table_is_never_made_dense():
    """It would take 400 MB."""
    table = pd.DataFrame.sparse.from_spmatrix(sparse.eye(100_000, 500, dtype=int))
    tracemalloc.start()
    try:
        assert Corpus.from_counts(table).n_tokens == 500
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (COUNTS.assign(title="Cats"), "column 'title' holds 'Cats'"),
        (COUNTS.assign(day=pd.Timestamp("2024-01-01")), "column 'day' holds"),
        (COUNTS.assign(dog=[0, None, 1]), "Row 3, column dog.*NaN"),
        (COUNTS.assign(dog=pd.array([0, None, 1], "Int64")), "Row 3, column dog.*NaN"),
        (COUNTS[["cat", "cat"]], "'cat' appears 2 times"),
        (COUNTS[:0], "no documents"),
    ],
)
def test_a_fault_in_a_table_is_named_by_its_labels(table, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        Corpus.from_counts(table)


@given(st.permutations(["cat", "bank", "detach", "excerpts", "named_words"]), st.integers(1, 5))
def test_new_counts_are_matched_by_name_in_any_order(names, n_names):
    table = COUNTS.assign(detach=1, excerpts=1, named_words=1)[names[:n_names]]
    corpus, n_unknown = align(table, ["bank", "dog", "cat"], None)
    expected = table.reindex(columns=["bank", "dog", "cat"], fill_value=0).to_numpy()
    assert corpus.counts.toarray().tolist() == expected.tolist()
    assert (n_unknown, corpus.ids.tolist()) == (table.to_numpy().sum() - expected.sum(), [7, 3, 5])
    assert corpus.excerpts is None


def test_a_model_with_no_vocabulary_takes_columns_by_number_or_else_in_order():
    def first_row(table):
        return align(table, ["0", "1"], None, named_words=False)[0].counts.toarray()[0].tolist()

    assert first_row(COUNTS.set_axis([1, 0], axis="columns")) == [0, 2]
    assert first_row(COUNTS) == [2, 0]


def test_every_use_of_a_result_takes_pandas_objects(tmp_path):
    fit(LDA(2), Corpus.from_counts(COUNTS), SVI(2)).save(tmp_path / "m.lda")
    result = load(tmp_path / "m.lda")
    plain = COUNTS.to_numpy()
    texts = pd.Series(["cat cat", "bank bank bank", "bank cat"], COUNTS.index)
    assert result.ids.tolist() == [7, 3, 5]
    for documents in (COUNTS[["bank", "cat"]], texts, texts.str.split()):
        expected = result.transform(plain)
        np.testing.assert_array_equal(result.transform(documents), expected)
        assert result.mixes_table(documents).index.tolist() == update(result, documents).ids.tolist() == [7, 3, 5]
        assert result.score(documents).perplexity == result.score(plain).perplexity
        assert result.coherence(documents).tolist() == result.coherence(plain).tolist()
        assert coherence(result.top_words(), documents).tolist() == result.coherence(plain).tolist()
    assert update(result, COUNTS.assign(dog=1, owl=0), new_words="add").vocabulary == ("cat", "bank", "dog")


def test_a_table_read_with_no_header_has_its_text_in_column_0():
    corpus = Corpus.from_dataframe(pd.DataFrame([["cats", "pets"]]), 0)
    assert (corpus.vocabulary, corpus.metadata[1].tolist()) == (("cats",), ["pets"])


@pytest.mark.parametrize("name", ["{}", "{}.txt"])
def test_a_metadata_file_that_names_a_folder_s_files_is_matched_by_name(tmp_path, name):
    numbers = range(1, 12)
    for number in numbers:
        (tmp_path / f"{number}.txt").write_text(f"word{number}")
    table = pd.DataFrame({"word": [f"word{number}" for number in numbers], "file": map(name.format, numbers)})
    table.to_csv(tmp_path / "about.csv", index=False)
    corpus = Corpus.read(tmp_path).with_metadata(tmp_path / "about.csv")
    assert corpus.metadata["word"].tolist() == list(map(corpus.text, range(11)))


def test_a_metadata_file_that_is_in_order_may_also_name_other_documents(tmp_path):
    (tmp_path / "about.csv").write_text("reply_to,name\nb,a\na,b\n")
    corpus = MAKERS["texts"](["a", "b", "c"])[:2].with_metadata(tmp_path / "about.csv")
    assert corpus.metadata["reply_to"].to_dict() == {"a": "b", "b": "a"}
