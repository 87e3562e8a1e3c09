import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ppl_lda import load
from ppl_lda.corpus.store import converted as folder


@pytest.fixture(autouse=True)
def converted(cli, monkeypatch):
    for module in ("output", "using"):
        monkeypatch.setattr(f"ppl_lda.cli.{module}.ROWS_AT_ONCE", 7)
    monkeypatch.setattr("ppl_lda.report.sheets._CELLS_AT_ONCE", 30)
    status, out, err = cli("convert texts.csv --text-column body --out corpus")
    assert (status, out) == (0, "") and "30 documents, 24 words, 600 tokens" in err


def test_every_command_gives_the_same_from_the_folder_as_from_the_file(cli):
    for command in ("fit {} -k 3 --json --out m.lda", "infer m.lda {} --json", "infer m.lda {}"):
        status, out, _ = cli(command.format("corpus"))
        assert status == 0 and out == cli(command.format("texts.csv --text-column body"))[1]
    _, out, err = cli("evaluate m.lda corpus --json")
    from_text = json.loads(cli("evaluate m.lda texts.csv --text-column body --json")[1])
    del from_text["c_v"]
    assert json.loads(out) == from_text and "There is no c_v: it needs the order of the words" in err
    assert cli("report m.lda --corpus corpus")[0] == 0


def test_infer_prints_and_writes_every_document_once(cli, texts):
    cli("fit corpus -k 3 --out m.lda")
    printed = json.loads(cli("infer m.lda corpus --json --id-column n --csv mixes.csv")[1])
    written, expected = pd.read_csv("mixes.csv", index_col="n"), load("m.lda").transform(texts)
    assert printed["ids"] == written.index.tolist() == list(range(30))
    assert printed["doc_topic"] == expected.tolist() and Path("mixes.csv").read_text("utf-8").count("\ufeff") == 1
    np.testing.assert_allclose(written, expected)
    assert [line.split()[0] for line in cli("infer m.lda corpus")[1].splitlines()[2:]] == list(map(str, range(2, 32)))


@pytest.mark.parametrize(
    ("model", "reading", "loaded"),
    [
        ("-k 3", "", []),
        ("-k 3", "--id-column N", ["n"]),
        ("-k 3", "--metadata more.csv --id-column name", ["n", "label"]),
        ("--model labeled", "", ["label"]),
        ("-k 3 --model dmr --formula n", "", ["n"]),
        ("-k 3 --model author-topic --column label", "", ["label"]),
    ],
)
def test_columns_are_loaded_only_if_they_may_be_used(cli, monkeypatch, model, reading, loaded):
    pd.read_csv("texts.csv").assign(label=["a", "b"] * 15).to_csv("texts.csv", index=False)
    pd.DataFrame({"name": [f"d{at}" for at in range(30)]}).to_csv("more.csv", index=False)
    read, tables = folder._metadata, []
    monkeypatch.setattr(folder, "_metadata", lambda *how: tables.append(read(*how)) or tables[-1])
    assert cli("convert texts.csv --text-column body --out corpus")[0] == 0 and tables[-1].columns.empty
    for command in (f"fit {{}} {model} --passes 2 --out m.lda", "infer m.lda {}"):
        status, out, _ = cli(f"{command} {reading} --json".format("corpus"))
        assert status == 0 and tables[-1].columns.tolist() == loaded
        assert out == cli(f"{command} {reading} --json".format("texts.csv --text-column body"))[1]


def test_the_engine_takes_its_own_options(cli):
    cli("fit corpus -k 3 --method gibbs --passes 2 --scan partial --backend torch --out m.lda")
    assert (load("m.lda").run["scan"], load("m.lda").run["backend"]) == ("partial", "torch")
    cli("fit corpus -k 3 --batch-size 7 --out m.lda")
    assert load("m.lda").engine.batch_size == 7


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("convert absent.txt --out new", "absent.txt"),
        ("convert texts.txt --out texts.csv", "holds something else"),
        ("convert texts.txt --out absent/new", "no folder absent"),
        ("fit corpus -k 3 --id-column year", "no column 'year'. Its columns are 'n'"),
        ("fit corpus -k 3 --min-df 2", "already converted"),
        ("fit corpus -k 3 --out corpus/ids", "overwrite an input"),
        ("fit corpus -k 3 --scan partial", "svi takes no --scan"),
        ("fit corpus -k 3 --device cuda:99", "'cuda:99' cannot be used"),
    ],
)
def test_a_mistake_is_named(cli, command, message):
    status, _, err = cli(command)
    assert status == 1 and message in err and not Path("new").exists()
