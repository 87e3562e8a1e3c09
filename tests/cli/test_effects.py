import json

import pandas as pd
import pytest

import ppl_lda as p


@pytest.fixture
def result(cli):
    days = pd.date_range("2024-01-01", periods=30).astype(str)
    pd.DataFrame({"kind": list("abc") * 10, "day": days}).to_csv("meta.csv", index=False)
    corpus = p.Corpus.read("texts.txt").with_metadata("meta.csv")
    fitted = p.fit(p.SeededLDA(3, {"pets": ["cat"]}), corpus)
    fitted.save("m.lda")
    return fitted


def test_share_effects_gives_the_library_s_table(cli, result):
    command = "share-effects m.lda texts.txt --metadata meta.csv --formula kind --level 0.9"
    status, out, _ = cli(f"{command} --json --csv effects.csv")
    rows = pd.DataFrame(json.loads(out)["rows"])
    assert status == 0 and rows["topic_name"][0] == "pets" and len(pd.read_csv("effects.csv")) == 6
    assert rows["low"].tolist() == pytest.approx(result.share_effects("kind", 0.9)["low"].tolist(), abs=1e-8)
    assert "kind[T.b]" in cli(command)[1]


def test_prevalence_spells_its_dates_and_names_a_missing_column(cli, result):
    status, out, _ = cli("prevalence m.lda texts.txt --metadata meta.csv --column day --by kind --json")
    first = json.loads(out)["rows"][0]
    assert status == 0 and (first["kind"], first["day"], first["topic"]) == ("a", "2024-01-01", 0)
    status, _, errors = cli("prevalence m.lda texts.txt --column day")
    assert status == 1 and "no column 'day'" in errors


@pytest.mark.parametrize(
    "command",
    [
        "share-effects m.lda texts.txt --formula age",
        "prevalence m.lda texts.txt --column age",
        "plot effects m.lda texts.txt --formula age --out effects.svg",
        "plot prevalence m.lda texts.txt --column age --topic 0 --out curves.svg",
        "report m.lda --corpus texts.txt --formula age --prevalence age",
    ],
)
def test_a_blank_covariate_names_the_flag_that_leaves_its_document_out(cli, result, command):
    pd.DataFrame({"kind": "a", "age": [None, *range(20, 49)]}).to_csv("gaps.csv", index=False)
    status, _, errors = cli(f"{command} --metadata gaps.csv")
    assert status == 1 and "--drop-missing" in errors
    status, _, errors = cli(f"{command} --metadata gaps.csv --drop-missing")
    assert status == 0 and "Left out 1 of 30 documents" in errors
