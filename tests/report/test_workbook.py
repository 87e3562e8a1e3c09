"""`write_csv` to a name that ends in .xlsx."""

import subprocess
import sys
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.escape import unescape

import ppl_lda as p

TEXTS = ["007", "1e5", "12345678901234567890", "1/2", "SEPT2", "TRUE", " padded ", "two\nlines", "足球"]
TEXTS += ["=1+1", "+1", "-x", "@a", "#N/A", "#DIV/0!"]


def cells(path):
    return list(openpyxl.load_workbook(path).active.iter_rows())


@pytest.fixture
def written(tmp_path):
    def write(table):
        p.write_csv(table, tmp_path / "t.XLSX")
        return cells(tmp_path / "t.XLSX")

    return write


def test_text_stays_text_in_ids_cells_and_names(written):
    rows = written(pd.DataFrame({"=name": pd.Categorical(TEXTS)}, pd.Index(TEXTS, name="007")))
    assert [[cell.value for cell in row] for row in rows] == [["007", "=name"], *([text, text] for text in TEXTS)]
    assert {(cell.data_type, cell.number_format) for row in rows for cell in row} == {("s", "@")}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (10**15 - 1, 10**15 - 1),
        (10**15 + 1, "1000000000000001"),
        (-(2**63), str(-(2**63))),
        (np.uint64(2**64 - 1), str(2**64 - 1)),
        (10**30, str(10**30)),
        (Decimal("12345678901234567890"), "12345678901234567890"),
        (np.float32(0.25), 0.25),
        (np.True_, True),
        (-np.inf, "-inf"),
        (np.nan, None),
        (pd.NA, None),
        (pd.NaT, None),
        (pd.Timestamp("2024-12-31 10:30"), datetime(2024, 12, 31, 10, 30)),
        (pd.Timestamp("1790-01-08"), "1790-01-08 00:00:00"),
        (pd.Timestamp("2024-12-31", tz="UTC"), "2024-12-31 00:00:00+00:00"),
        (["a", "b"], "['a', 'b']"),
    ],
    ids=repr,
)
def test_a_value_that_a_cell_would_change_becomes_text(written, value, expected):
    found = written(pd.DataFrame({"value": [value], "last": [0]}))[1][0].value
    assert found == expected and type(found) is type(expected)


def test_long_ids_keep_their_digits_beside_gaps_and_shares(written):
    rows = written(pd.DataFrame({"id": pd.array([2**53 + 1, None], "Int64"), "share": [0.5, 0.25]}))
    assert [[cell.value for cell in row] for row in rows[1:]] == [[str(2**53 + 1), 0.5], [None, 0.25]]


def test_characters_that_xml_lacks_are_escaped_as_excel_does(written):
    texts = ["bell\x07", "nul\x00", "a\r\nb", "_x0041_", "\uffff", "half\ud800"]
    rows = written(pd.DataFrame({"text": pd.Series(texts, dtype=object)}))
    assert [unescape(row[0].value) for row in rows[1:]] == texts


@pytest.mark.parametrize(
    ("table", "limit"),
    [
        (lambda: pd.DataFrame({"n": range(2**20)}), "1,048,576"),
        (lambda: pd.DataFrame(np.zeros((1, 2**14 + 1))), "16,384"),
        (lambda: pd.DataFrame({"text": ["x" * 2**15]}), "32,767"),
    ],
    ids=["rows", "columns", "characters"],
)
def test_what_a_sheet_cannot_hold_is_refused_and_fits_the_advised_csv(tmp_path, table, limit):
    with pytest.raises(ValueError, match=f"a sheet holds {limit}. Write a .csv"):
        p.write_csv(table(), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())
    p.write_csv(table(), tmp_path / "t.csv")
    assert np.array_equal(pd.read_csv(tmp_path / "t.csv"), table())


def test_the_command_writes_workbooks(tiny, tmp_path):
    ids = ["007", "1e5", "12345678901234567890", "=A1"]
    result = p.fit(p.LDA(2), p.Corpus.from_counts(tiny.counts, metadata=pd.DataFrame(index=ids)))
    result.save(tmp_path / "m.lda")
    command = [sys.executable, "-m", "ppl_lda", "topics", "m.lda", "--csv", "topics.xlsx", "--mixes", "mixes.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    mixes = pd.read_excel(tmp_path / "mixes.xlsx", dtype={"id": object}).set_index("id")
    assert mixes.index.tolist() == ids
    np.testing.assert_allclose(mixes, result.doc_topic, rtol=1e-14)
    assert [row[2].value for row in cells(tmp_path / "topics.xlsx")] == ["word", *result.topics_table()["word"]]
