import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ppl_lda import load


@pytest.fixture(autouse=True)
def converted(cli, monkeypatch):
    for module in ("output", "using"):
        monkeypatch.setattr(f"ppl_lda.cli.{module}.ROWS_AT_ONCE", 7)
    monkeypatch.setattr("ppl_lda.report.sheets._CELLS_AT_ONCE", 30)
    status, out, err = cli("convert texts.csv --text-column body --out corpus")
    assert (status, out) == (0, "") and "30 documents, 24 words, 600 tokens" in err


def test_every_command_gives_the_same_from_the_folder_as_from_the_file(cli):
    for command in ("fit {} -k 3 --json --out m.lda", "infer m.lda {} --json", "infer m.lda {}", "evaluate m.lda {}"):
        status, out, _ = cli(command.format("corpus"))
        assert status == 0 and out == cli(command.format("texts.csv --text-column body"))[1]
    assert cli("report m.lda --corpus corpus")[0] == 0


def test_infer_prints_and_writes_every_document_once(cli, texts):
    cli("fit corpus -k 3 --out m.lda")
    printed = json.loads(cli("infer m.lda corpus --json --id-column n --csv mixes.csv")[1])
    written, expected = pd.read_csv("mixes.csv", index_col="n"), load("m.lda").transform(texts)
    assert printed["ids"] == written.index.tolist() == list(range(30))
    assert printed["doc_topic"] == expected.tolist() and Path("mixes.csv").read_text("utf-8").count("\ufeff") == 1
    np.testing.assert_allclose(written, expected)
    assert [line.split()[0] for line in cli("infer m.lda corpus")[1].splitlines()[2:]] == list(map(str, range(2, 32)))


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
        ("convert texts.csv --text-column body --columns year --out new", "no column 'year'"),
        ("fit corpus -k 3 --min-df 2", "already converted"),
        ("fit corpus -k 3 --out corpus/ids", "overwrite an input"),
        ("fit corpus -k 3 --scan partial", "svi takes no --scan"),
        ("fit corpus -k 3 --device cuda:99", "'cuda:99' cannot be used"),
    ],
)
def test_a_mistake_is_named(cli, command, message):
    status, _, err = cli(command)
    assert status == 1 and message in err and not Path("new").exists()
