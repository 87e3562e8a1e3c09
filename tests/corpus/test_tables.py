import gzip
import json
import unicodedata
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ppl_lda import LDA, SVI, Corpus, fit, limits, load
from ppl_lda.corpus.metadata.formulas import covariates_of

TABLE = pd.DataFrame({"id": ["a", "b", "c"], "Text": ["Café, mice", "None", None], "score": [1.5, 2.0, 1234.25]})


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)


WRITERS = {
    "a.csv": lambda path: TABLE.to_csv(path, index=False),
    "german.csv": lambda path: TABLE.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-8-sig"),
    "a.tsv.gz": lambda path: TABLE.to_csv(path, index=False, sep="\t"),
    "a.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "a.json": lambda path: TABLE.to_json(path, orient="records", indent=2),
    "decomposed.jsonl": lambda path: path.write_text(
        "\ufeff" + unicodedata.normalize("NFD", TABLE.to_json(orient="records", lines=True, force_ascii=False)) + "\r\n"
    ),
    "a.parquet": lambda path: TABLE.to_parquet(path),
    "a.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "untidy.xlsx": lambda path: workbook(
        path,
        [["About this file"]],
        [
            ["Survey"],
            [],
            [None, "id", " ＴＥＸＴ ", "score"],
            *([None, *row] for row in TABLE.fillna("").values),
            [],
            [" "],
        ],
    ),
}


@pytest.mark.parametrize("name", [*WRITERS, "DataFrame"])
def test_every_kind_of_table_gives_the_same_corpus(tmp_path, name):
    if name in WRITERS:
        WRITERS[name](tmp_path / name)
    corpus = (
        Corpus.read(tmp_path / name, stopwords=()) if name in WRITERS else Corpus.from_dataframe(TABLE, stopwords=())
    )
    assert corpus.vocabulary == ("café", "mice", "none")
    assert corpus.counts.toarray().tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert corpus.with_ids("ID").metadata["score"].to_dict() == {"a": 1.5, "b": 2, "c": 1234.25}


def test_a_workbook_s_rows_keep_their_numbers_and_other_sheets_are_reported(tmp_path):
    rows = [["text", "day"], [], ["cats", datetime(2024, 3, 1)], [2024, datetime(2024, 3, 2)]]
    workbook(tmp_path / "a.xlsx", rows, rows)
    with pytest.warns(UserWarning, match="Only the sheet"):
        corpus = Corpus.read(tmp_path / "a.xlsx")
    assert corpus.metadata["day"].to_dict() == {3: datetime(2024, 3, 1), 4: datetime(2024, 3, 2)}


def test_ids_must_be_distinct():
    with pytest.raises(ValueError, match="'n' cannot give the ids: document 1"):
        Corpus.from_counts([[1], [1]], metadata={"n": [7, 7]}).with_ids("n")


def covariate(tmp_path, cells):
    pd.DataFrame({"text": "cats", "x": cells}).to_csv(tmp_path / "a.csv", index=False)
    return covariates_of("x", Corpus.read(tmp_path / "a.csv").metadata)["x"]


@pytest.mark.parametrize(
    "cells", [["-1,5", "1234,25"], ["−1,5", "1.234,25"], ["-1.5", "1,234.25"], ["-１.５", "1 234.25"]]
)
def test_numbers_in_any_spelling_give_the_same_covariate(tmp_path, cells):
    assert covariate(tmp_path, cells) == [-1.5, 1234.25]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d.%m.%y",
        "%d %B %Y",
        "%b %d, %Y",
        "%d-%b-%y",
        "%Y年%m月%d日",
        "%Y-%m-%dT%H:%M:%SZ",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_dates_in_any_spelling_give_the_same_covariate(tmp_path, spelling):
    assert covariate(tmp_path, [datetime(1999, 2, day).strftime(spelling) for day in (1, 28)]) == [10623, 10650]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "ambiguous: '01/02/2024', in document 2"),
        (["1,234", "5,678"], "ambiguous: '1,234'"),
        (["1", "2", "two"], "document 4 has 'two'"),
    ],
)
def test_a_doubtful_covariate_is_reported(tmp_path, cells, message):
    with pytest.raises(ValueError, match=message):
        covariate(tmp_path, cells)


def test_words_to_keep_whole_are_saved_with_the_model(tmp_path):
    corpus = Corpus.from_texts(
        ["我喜欢机器学习和COVID-19, C++ in abc++"], keep_whole=["机器学习", "机器", "covid-19", "c++"]
    )
    assert set(corpus.vocabulary) == {"喜欢", "机器学习", "covid-19", "c++", "abc"}
    fit(LDA(1), corpus, SVI(1)).save(tmp_path / "m.lda")
    assert load(tmp_path / "m.lda").pipeline.tokens("用机器学习") == ["机器学习"]


def test_a_file_that_decompresses_past_the_limit_is_refused(tmp_path, monkeypatch):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"cats " * 10**6))
    workbook(tmp_path / "a.xlsx", [["text"], *[["cats " * 5000 + str(n)] for n in range(100)]])
    pd.DataFrame({"text": ["cats " * 10**6]}).to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(limits, "memory", lambda: 4e6)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=f"{path.name} holds at least.*limit"):
            Corpus.read(path)


def test_a_gensim_corpus_keeps_its_words_and_its_empty_documents():
    from gensim.corpora import Dictionary

    lists = [["b", "a", "b"], [], ["c"]]
    words = Dictionary(lists)
    corpus = Corpus.from_gensim(map(words.doc2bow, lists), words)
    assert corpus.vocabulary == ("a", "b", "c")
    np.testing.assert_array_equal(corpus.counts.toarray(), Corpus.from_tokens(lists).counts.toarray())
    for bags, message in (
        ([[(3, 1)]], "word id 3"),
        ([[(0, 0.5)]], "fractional"),
        ([["cats"]], "pairs"),
        ([], "no documents"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            Corpus.from_gensim(bags, words)


def test_a_json_record_may_be_a_bare_string_with_half_an_emoji(tmp_path):
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, ["cats", {}, "dogs \ud83d"])))
    assert Corpus.read(tmp_path / "a.jsonl").ids.tolist() == [1, 3]


@pytest.mark.parametrize(("above", "below"), [(",kg,\n", ""), ("", "Total,6,\n")])
def test_a_row_of_units_or_totals_is_no_document(tmp_path, above, below):
    (tmp_path / "a.csv").write_text(f"id,weight,text\n{above}a,NA,\nb,2,cats\nc,4,dogs\n{below}")
    with pytest.warns(UserWarning, match="units or totals"):
        assert Corpus.read(tmp_path / "a.csv").metadata["weight"].fillna(0).tolist() == [0, 2, 4]


def test_levels_that_differ_in_letter_case_alone_are_reported(tmp_path):
    with pytest.warns(UserWarning, match="'LEFT' and 'left'"):
        covariate(tmp_path, ["left", "LEFT", "right"])
