"""Quotes in CSV and TSV files: those that enclose a cell, and those that belong to its text."""

import warnings

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.formats.text_files import read_texts

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CELLS = st.text('ab"\t\n, ', max_size=8).map(lambda text: f"{text}c".strip())


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def write_and_read(name, content, **options):
        (folder / name).write_bytes(content.encode())
        return read_texts(Source.of(folder / name, **options))

    return write_and_read


@pytest.mark.parametrize(
    "texts",
    [
        ['"Smart" cities grow', "farms shrink"],
        ['"so it goes', "farms shrink"],
        ["farms shrink", '"so it goes'],
        ['"so it goes', "farms shrink", 'a "smart" city', '"and so on', '"Yes", he said'],
    ],
)
@pytest.mark.parametrize("row", ["{n}\t{text}", "{text}\t{n}", '"x"\t{text}\t{n}'])
def test_a_tsv_file_may_have_quotes_that_are_text(read, texts, row):
    rows = [row.format(n=n, text=text) for n, text in [("n", "text"), *enumerate(texts)]]
    found, metadata = read("a.tsv", "\n".join(rows))
    assert found == texts
    assert metadata["n"].to_dict() == {n + 2: n for n in range(len(texts))}
    assert set(metadata.get("x", ["x"])) == {"x"}


def test_a_tsv_file_of_one_column_may_too(read):
    assert read("a.tsv", 'text\n"Smart" cities\nfarms')[0] == ['"Smart" cities', "farms"]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('id\ttext\tsize\n1\t"so it goes\t3\n2\tfarms\t15"', ['"so it goes', "farms"]),
        ('id\ttext\tsize\n1\t"so it goes\t15"\n2\tfarms\t3', ['"so it goes', "farms"]),
    ],
)
def test_quotes_that_would_cost_a_row_its_cells_are_text(read, content, texts):
    assert read("a.tsv", content)[0] == texts


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
@pytest.mark.parametrize(
    "content",
    [
        'id|text\n1|"so it goes\n2|farms shrink\n3|a screen of 15"',
        'label|text\nbooks|"so it goes\n\nreal estate|farms shrink"\ntech|screens',
        'id| text| day\n1| "so it goes| 2024-01-01\n\n2| a screen of 15"| 2024-01-03',
        'text|day\n"so it goes|2024-01-01\nfarms shrink|2024-01-02\na screen of 15"|2024-01-03',
    ],
)
def test_rows_that_two_stray_quotes_swallow_are_reported(read, content, delimiter):
    with pytest.warns(UserWarning, match="line 2: a quote opens here and closes on line 4"):
        read("a.csv", content.replace("|", delimiter))


def test_swallowed_rows_of_a_tsv_file_are_reported_though_some_are_short(read):
    with pytest.warns(UserWarning, match="line 2: a quote opens here and closes on line 5"):
        read("a.tsv", 'id\ttext\n1\t"so it goes\n2\n3\n4\ta screen of 15"')


@pytest.mark.parametrize(
    "text",
    ["Dear Bob,\nThanks, Al", "Trial starts\n\nMr Lee, 63, denies it", "We paid $1,000\nand then $2,000", "a,\nb,\nc"],
)
@pytest.mark.parametrize("columns", [["id", "text"], ["text", "label"], ["label", "id", "text"]])
def test_prose_in_a_quoted_cell_is_not_taken_for_rows(read, text, columns):
    table = pd.DataFrame({"id": [1, 2], "text": [text, "cats"], "label": "news"})[columns]
    assert read("a.csv", table.to_csv(index=False))[0] == [text, "cats"]


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(["\t", ","]), st.booleans())
def test_whatever_pandas_writes_is_read_back(read, rows, delimiter, text_is_first):
    table = pd.DataFrame(rows, columns=["text", "note"] if text_is_first else ["note", "text"])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*a quote opens here")
        texts, metadata = read("a.csv", table.to_csv(sep=delimiter, index=False, lineterminator="\r\n"))
    assert (texts, metadata["note"].tolist()) == (table["text"].tolist(), table["note"].tolist())


@given(st.lists(CELLS.map(lambda text: " ".join(text.split())), min_size=1, max_size=6))
def test_no_row_of_an_unquoted_tsv_file_is_lost_unsaid(read, texts):
    content = "id\ttext\n" + "".join(f"{n}\t{text}{chr(34) * (n % 2)}\n" for n, text in enumerate(texts))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        _, metadata = read("a.tsv", content)
    assert caught or metadata["id"].tolist() == list(range(len(texts)))
    assert read("a.tsv", content, format="plain-tsv")[0] == [text + '"' * (n % 2) for n, text in enumerate(texts)]


def test_a_quoted_tsv_file_that_is_cut_short_is_refused(read):
    with pytest.raises(ValueError, match="line 2: a quoted cell does not close"):
        read("a.tsv", 'id\ttext\n1\t"first paragraph\n\nsecond para')
