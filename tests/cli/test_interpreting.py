"""Naming, merging, quoting and correlating topics from the command line."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ppl_lda import LDA, SVI, Corpus, fit, load
from ppl_lda.cli.output import print_topics
from tests.released.cases import FOLDER, TEXTS


@pytest.fixture(scope="module")
def fitted(texts):
    table = pd.DataFrame({"key": [f"d{at}" for at in range(30)], "topic": "=old", "text": texts})
    table["day"] = pd.date_range("2020-01-01", periods=30)
    return table, fit(LDA(3), Corpus.from_dataframe(table, "text").with_ids("key"), starts=1)


@pytest.fixture(autouse=True)
def files(cli, fitted):
    fitted[0].to_csv("news.csv", index=False)
    fitted[1].save("m.lda")


def test_names_are_saved_and_shown_by_every_command(cli):
    assert "2 a=b" in cli("name m.lda 0=Fires 2=a=b")[1]
    assert cli("name m.lda Fires=Floods --out other.lda")[0] == 0
    assert (load("m.lda").topic_names, load("other.lda").topic_names) == (["Fires", "", "a=b"], ["Floods", "", "a=b"])
    on_file = [f"{name} m.lda news.csv" for name in ("infer", "quotes", "share-effects --formula day")]
    for command in ("topics m.lda", "correlations m.lda", *on_file):
        assert "Fires" in cli(command)[1] and "Fires" in cli(f"{command} --json")[1], command
        assert cli(f"{command} --csv out.csv")[0] == 0 and "Fires" in Path("out.csv").read_text("utf-8"), command


def test_a_merge_takes_numbers_and_names(cli, fitted):
    cli("name m.lda 2=a,b")
    printed = json.loads(cli('merge m.lda "a,b",0 --out merged.lda --json')[1])
    assert (printed["groups"], printed["names"]) == ([[1], [2, 0]], ["", "a,b"])
    np.testing.assert_array_equal(load("merged.lda").topic_word, fitted[1].merged([[2, 0]]).topic_word)


def test_a_merged_model_s_predictions_and_topics_are_printed(cli):
    Path("new.txt").write_text("\n".join(TEXTS), "utf-8")
    for name in ("supervised.lda", "dmr.lda"):
        shutil.copy(FOLDER / name, name)
        assert cli(f"merge {name} 0,1 --out merged-{name}")[0] == 0
    before, after = (json.loads(cli(f"infer {name}supervised.lda new.txt --json")[1]) for name in ("", "merged-"))
    assert before["prediction"] == after["prediction"]
    np.testing.assert_allclose(after["doc_topic"], 1, rtol=1e-6)


def test_quotes_come_under_the_fitted_ids_with_their_metadata(cli, fitted):
    rows = pd.DataFrame(json.loads(cli("quotes m.lda news.csv --topic 2 --topic 0 -n 2 --json")[1])["rows"])
    assert list(rows) == ["topic", "id", "share", "text", "key", "topic_", "day"]
    expected = pd.concat([fitted[1].quotes(topic, 2) for topic in (2, 0)])
    assert rows["id"].tolist() == expected["id"].tolist() and rows["text"].tolist() == expected["text"].tolist()
    assert rows["day"].tolist() == expected["day"].astype(str).tolist()
    cli("quotes m.lda news.csv --csv quotes.csv")
    assert pd.read_csv("quotes.csv")["topic_"].tolist() == ["'=old"] * 15


def test_counts_have_no_texts_and_no_c_v(cli, fitted, texts):
    fitted[1].corpus.write("news.ldac")
    assert "commonest words" in cli("quotes m.lda news.ldac")[2]
    _, out, err = cli("evaluate m.lda news.ldac --json")
    assert "c_v" not in json.loads(out) and "order of the words" in err
    assert json.loads(cli("evaluate m.lda news.csv --json")[1])["c_v"] == fitted[1].coherence(texts, "c_v").mean()


def test_correlations_are_the_result_s(cli):
    for path in ("m.lda", shutil.copy(FOLDER / "ctm.lda", "ctm.lda")):
        printed = json.loads(cli(f"correlations {path} --json")[1])
        np.testing.assert_array_equal(printed["correlations"], load(path).correlations())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("name m.lda 3=a", "no topic 3"),
        ("name m.lda Fires", "not TOPIC=NAME"),
        ("name m.lda 0=a 0=b", "0 is given two names"),
        ("merge m.lda 0,1 1,2 --out m.lda", "topic 1 twice"),
        ("merge m.lda 0 1 --out m.lda", "two or more topics"),
        ("merge m.lda 0,Fires --out m.lda", "no topic named 'Fires'"),
        ("quotes m.lda news.csv --topic 9", "no topic 9"),
        ("quotes m.lda news.csv --id-column nope", "no column 'nope'"),
        ("quotes m.lda news.csv --csv news.csv", "overwrite an input"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(cli, command, cause):
    before = Path("m.lda").read_bytes()
    status, _, err = cli(command)
    assert status == 1 and cause in err and Path("m.lda").read_bytes() == before


def test_the_methods_are_printed_or_written_as_text_or_json(cli, fitted):
    methods = fitted[1].methods()
    assert cli("methods m.lda")[1] == f"{methods}\n"
    assert json.loads(cli("methods m.lda --json")[1]) == methods.to_dict()
    cli("methods m.lda --out methods.txt")
    cli("methods m.lda --out methods.json")
    assert Path("methods.txt").read_text("utf-8") == f"{methods}\n"
    assert json.loads(Path("methods.json").read_text("utf-8")) == methods.to_dict()


@pytest.mark.parametrize("declared", [(), ("topics_in_use",)])
def test_a_model_declares_what_topics_prints(declared, tiny, capsys):
    model = type("Sparse", (LDA,), {"printed": declared})(2, [100, 1e-3])
    print_topics(fit(model, tiny, SVI(2, init="random")), 3, as_json=False)
    assert capsys.readouterr().out.count("(not in use)") == len(declared)


def test_the_training_file_is_read_as_the_fit_read_it(cli, texts):
    pd.DataFrame({"side": ["a", "b"] * 15, "body": texts}).to_csv("bare.csv", index=False, header=False)
    assert cli("fit bare.csv --no-header --text-column 1 -k 2 --passes 2 --starts 1 --out bare.lda")[0] == 0
    for command in (
        "quotes",
        "share-effects --formula column_0",
        "prevalence --column 0",
        "plot effects --formula column_0 --out a.svg",
        "plot prevalence --column 0 --out a.svg",
        "plot group-contrast --topic 0 --column 0 --out a.svg",
    ):
        assert cli(f"{command} bare.lda bare.csv")[0] == 0, command
