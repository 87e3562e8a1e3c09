"""Tables as other programs leave them: survey exports, tables with no header, and saved lists of tokens."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppl_lda import Corpus
from ppl_lda.corpus import Pipeline, read_aligned
from ppl_lda.corpus.formats.token_cells import token_lists

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMES = ["ResponseId", "Q1", "Q2"]
WORDINGS = ["Response ID", "What do you think,\nin a few words?", "Your age"]
IMPORT_IDS = ['{"ImportId":"_recordId"}', '{"ImportId":"QID1_TEXT"}', '{"ImportId":"QID2","timeZone":"UTC"}']
ANSWERS = [["R_1", "cats purr", 31], ["R_2", "banks lend", 47]]
ROWS = [["sport", "cup final, again", 1.5], ["money", "bank rates", 2.5], ["sport", "cup final, again", 1.5]]
LISTS = [["new_york", "co2", "The"], [], ["it's", "co2", "a b"]]


def save(table, name, header=True):
    match Path(name).suffix:
        case ".xlsx":
            table.to_excel(name, index=False, header=header)
        case ".parquet":
            table.to_parquet(name)
        case ".jsonl" | ".json" as suffix:
            table.to_json(name, orient="records", lines=suffix == ".jsonl")
        case suffix:
            table.to_csv(name, sep="\t" if suffix == ".tsv" else ",", index=False, header=header)
    return name


def bags(corpus):
    return [[corpus.vocabulary[word] for word in row.indices] for row in corpus.counts]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx", "a.jsonl"])
@pytest.mark.parametrize("labels", [[WORDINGS, IMPORT_IDS], [["Who?", "Why?", "Age?"], IMPORT_IDS], [WORDINGS]])
def test_a_survey_s_labels_are_no_documents(read_file, name, labels):
    save(pd.DataFrame(labels + ANSWERS, columns=NAMES), name)
    with pytest.warns(UserWarning, match="survey export.*left out: (line|row) [12]"):
        corpus = read_file(name, text_column="Q1")
    assert bags(corpus) == [["cats", "purr"], ["banks", "lend"]]
    assert (corpus.metadata["Q2"].tolist(), corpus.metadata["Q2"].dtype.kind) == ([31, 47], "i")


def test_a_survey_may_come_joined_or_through_pandas_or_as_metadata(tmp_path):
    table = pd.DataFrame([WORDINGS, IMPORT_IDS, *ANSWERS], columns=NAMES)
    (tmp_path / "twice.csv").write_text(table.to_csv(index=False) * 2)
    path = save(table, tmp_path / "a.csv")
    for make, ages in (
        (lambda: Corpus.read(tmp_path / "twice.csv", text_column="Q1"), [31, 47, 31, 47]),
        (lambda: Corpus.from_dataframe(pd.read_csv(path), "Q1"), [31, 47]),
        (lambda: Corpus.from_texts(["cats", "banks"]).with_metadata(path), [31, 47]),
    ):
        with pytest.warns(UserWarning, match="survey export"):
            assert make().metadata["Q2"].tolist() == ages


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx", "a.txt"])
@pytest.mark.parametrize("text_column", [1, "1", "column_1", np.int64(1)])
def test_a_table_may_have_no_header(read_file, name, text_column):
    corpus = read_file(save(pd.DataFrame(ROWS), name, header=False), header=False, text_column=text_column)
    assert bags(corpus) == [["cup", "final"], ["bank", "rates"], ["cup", "final"]]
    assert corpus.metadata.to_dict("list") == {"column_0": ["sport", "money", "sport"], "column_2": [1.5, 2.5, 1.5]}
    assert corpus.ids.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "content",
    [
        "cup final\tsport\nbank rates\tmoney",
        "cup, final\tsport\nbank, rates\tmoney\n",
        '"cup final\tsport\nbank rates\tmoney\n',
        '"cup;\nfinal",sport\n\n"bank; rates",money\n',
        "sep=;\ncup, final;sport\nbank rates;money\n",
        "cup final|sport\nbank, rates|money\n",
    ],
)
def test_the_delimiter_is_found_with_no_header(read_file, content):
    corpus = read_file("a.csv", content, header=False, text_column=0)
    assert bags(corpus) == [["cup", "final"], ["bank", "rates"]]
    assert corpus.metadata.to_dict("list") == {"column_1": ["sport", "money"]}


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "cats, mice\ndogs\nowls"), ("a.tsv", "cats, mice\ndogs,\nowls,")]
)
def test_the_only_column_needs_no_number(read_file, name, content):
    assert bags(read_file(name, content, header=False)) == [["cats", "mice"], ["dogs"], ["owls"]]


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        ("1,5;cats\n2,5;dogs", "cut into cells at ';', though ','"),
        ("Report,\n1,cats\n2,dogs", "line 1 fills one cell"),
        (",cats,1\n,dogs,2", "still counts as column 0"),
    ],
)
def test_a_doubt_about_a_table_with_no_header_is_said(read_file, content, doubt):
    with pytest.warns(UserWarning, match=doubt):
        assert read_file("a.csv", content, header=False, text_column=1).vocabulary == ("cats", "dogs")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.csv", {"header": False, "text_column": 2}, "from 0 to 1"),
        ("a.csv", {"header": False, "text_column": -1}, "its number from 0, not -1"),
        ("a.csv", {"header": False, "text_column": True}, "not True"),
        ("a.csv", {"header": 0}, "True or False"),
        ("a.jsonl", {"header": False}, "for CSV, TSV and Excel"),
        ("a.ldac", {"pretokenized": True}, "for lists of tokens"),
    ],
)
def test_options_that_cannot_apply_are_refused(read_file, name, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        read_file(name, "cats,pets\nbanks,money", **options)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx", "a.jsonl", "a.json", "a.parquet"])
def test_saved_lists_are_read_as_tokens(read_file, name):
    table = pd.DataFrame({"text": [*LISTS, None], "n": range(4)})
    corpus = read_file(save(table, name), pretokenized=True)
    assert bags(corpus) == [sorted(tokens) for tokens in [*LISTS, []]]
    assert corpus.pipeline == Corpus.from_tokens(LISTS).pipeline
    assert corpus.metadata["n"].tolist() == [0, 1, 2, 3]
    assert read_file(name, pretokenized=True, min_df=2).vocabulary == ("co2",)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(LISTS)),
        ("a.json", json.dumps(LISTS, indent=1)),
        ("a.jsonl", "\n".join(map(json.dumps, LISTS))),
        ("a.txt", "\n".join(map(str, LISTS))),
    ],
)
def test_a_file_may_hold_the_lists_alone(read_file, name, content):
    assert bags(read_file(name, content, pretokenized=True)) == list(map(sorted, LISTS))


@pytest.mark.parametrize("form", [list, tuple, np.array, str])
def test_a_dataframe_may_hold_lists(form):
    table = pd.DataFrame({"words": pd.Series(map(form, LISTS), [7, 3, 5], object)})
    corpus = Corpus.from_dataframe(table, pretokenized=True, stopwords=["the"])
    assert (corpus.ids.tolist(), corpus.vocabulary) == ([7, 3, 5], ("a b", "co2", "it's", "new_york"))


@given(st.lists(st.text(st.characters(exclude_characters="\0", codec="utf-8"))))
def test_any_tokens_come_back_from_their_printed_list(tokens):
    scalars = list(map(np.str_, tokens))
    cells = [str(tokens), str(tuple(tokens)), json.dumps(tokens), str(np.array(tokens, object)), str(scalars)]
    assert token_lists("a", cells, range(5)) == [tokens] * 5


@pytest.mark.parametrize(
    "cell",
    [
        "[open('ran', 'w')]",
        '[f\'{open("ran", "w")}\']',
        "['a'] * 9",
        "['a' ... 'z']",
        "['a', 'b",
        "[1]",
        "[" * 9999,
        "a b",
    ],
    ids=lambda cell: cell[:12],
)
def test_any_other_cell_is_refused_and_never_run(read_file, cell):
    save(pd.DataFrame({"text": ["['a']", cell]}), "a.csv")
    with pytest.raises(ValueError, match="a.csv, document 3: .* is not a whole list"):
        read_file("a.csv", pretokenized=True)
    assert not Path("ran").exists()


def test_new_documents_are_read_with_the_same_options(tmp_path):
    path = save(pd.DataFrame({"label": ["a", "b", "c"], "text": LISTS}), tmp_path / "a.csv", header=False)
    corpus, n_unknown = read_aligned(path, ["co2", "The"], Pipeline(), header=False, text_column=1, pretokenized=True)
    assert (corpus.counts.toarray().tolist(), n_unknown) == ([[1, 1], [0, 0], [1, 0]], 3)
    assert corpus.metadata["column_0"].to_dict() == {1: "a", 2: "b", 3: "c"}
