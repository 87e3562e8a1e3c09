import json
import re
from pathlib import Path

import pandas as pd
import pytest

from ppl_lda import Corpus, load, update
from ppl_lda.cli.models import Names
from tests.conftest import THEMES

OPTIONS = {
    "seeded": "-k 3 --seed-words seeds.txt",
    "labeled": "--column theme",
    "author-topic": "-k 3 --column theme",
    "dmr": "-k 3 --formula theme",
    "supervised": "-k 3 --column score --regress-on z",
    "keyatm": "-k 3 --keywords seeds.txt",
    "pachinko": "-k 3 --groups 2",
    "topics-over-time": "-k 3 --column score",
    "stm": "-k 3 --formula score --content theme",
    "dynamic": "-k 3 --column score --periods 2",
    "sentence": "-k 3 --segments sentences",
}


@pytest.fixture(autouse=True)
def side_files(cli):
    pd.DataFrame({"theme": list(THEMES) * 10, "score": [1, 2, 4] * 10}).to_csv("meta.csv", index=False)
    Path("seeds.txt").write_text("pets: cat\nbank\n")


@pytest.mark.parametrize("name", Names)
@pytest.mark.quick_cases(6)
def test_every_model_works_with_every_command(cli, name):
    source = "texts.csv --fields body" if name == "polylingual" else "texts.txt --metadata meta.csv"
    status, out, err = cli(f"fit {source} --model {name} {OPTIONS.get(name, '-k 3')} --passes 2 --out m.lda --json")
    assert status == 0, err
    assert json.loads(out)["topics"] == load("m.lda").top_words() and ("effects" in out) == (name == "dmr")
    assert cli("topics m.lda")[0] == 0 and cli(f"report m.lda --corpus {source}")[0] == 0
    left_out = re.findall("<li>(.*?)</li>", Path("report.html").read_text("utf-8"))
    assert all("has no content column" in line for line in left_out), left_out
    inferred = json.loads(cli(f"infer m.lda {source} --json")[1])
    assert len(inferred["doc_topic"]) == 30 and ("prediction" in inferred) == (name == "supervised")
    assert 7 < json.loads(cli(f"evaluate m.lda {source} --json")[1])["perplexity"] < 25


def test_named_topics_and_predictions_are_shown(cli):
    assert "0 pets" in cli("fit texts.txt -k 3 --model seeded --seed-words seeds.txt")[1]
    cli("fit texts.txt -k 3 --metadata meta.csv --model supervised --column score --passes 1 --out m.lda")
    assert "Prediction" in cli("infer m.lda texts.txt")[1]


def test_an_updated_model_s_topics_are_shown_without_its_effects(cli):
    cli("fit texts.txt -k 3 --metadata meta.csv --model dmr --formula theme --passes 1 --out m.lda")
    update(load("m.lda"), Corpus.read("texts.txt").with_metadata("meta.csv")).save("m.lda")
    status, out, _ = cli("topics m.lda --json")
    assert status == 0 and len(json.loads(out)["topics"]) == 3 and "effects" not in out


def test_compare_leaves_out_the_engines_that_cannot_serve(cli):
    rows = json.loads(cli("compare texts.txt -k 3 --model prodlda --seeds 1 --seconds 0.01 --json")[1])["rows"]
    assert {row["engine"] for row in rows} == {"svi"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "-k 20"),
        ("-k 3 --model dmr", "needs --formula"),
        ("-k 3 --model keyatm", "needs --keywords"),
        ("-k 3 --model pachinko", "needs --groups"),
        ("-k 3 --model topics-over-time", "needs --column"),
        ("-k 3 --groups 2", "lda takes no --groups"),
        ("-k 3 --formula theme", "lda takes no --formula"),
        ("-k 3 --model ctm --alpha 1", "ctm takes no --alpha"),
        ("-k 3 --model labeled", "labels set -k"),
        ("--model labeled", "no column 'label'"),
        ("-k 3 --model ctm --method cvb0", "site 'x'"),
    ],
)
def test_a_mistake_in_choosing_a_model_is_named(cli, options, message):
    status, _, err = cli(f"fit texts.txt {options}")
    assert status == 1 and message in err


@pytest.mark.parametrize(
    "options",
    [
        "--model labeled --column 1",
        "--model labeled --column column_1",
        "-k 3 --model dmr --formula column_1+column_3",
        "-k 3 --model supervised --column 3",
    ],
)
def test_the_columns_of_a_table_with_no_header_can_be_named(cli, texts, options):
    ids = [f"d{at}" for at in range(30)]
    table = pd.DataFrame({"id": ids, "theme": list(THEMES) * 10, "text": texts, "score": range(30)})
    table.to_csv("bare.tsv", sep="\t", header=False, index=False)
    source = "bare.tsv --no-header --text-column 2"
    status, _, err = cli(f"fit {source} --id-column 0 {options} --passes 1 --out m.lda")
    assert status == 0, err
    assert load("m.lda").ids.tolist() == ids
    assert json.loads(cli(f"infer m.lda {source} --id-column column_0 --json")[1])["ids"] == ids
    assert cli(f"evaluate m.lda {source}")[0] == cli(f"report m.lda --corpus {source}")[0] == 0


def test_explain_shows_the_engines_and_the_source(cli):
    status, out, _ = cli("explain texts.txt -k 3 --model unigrams")
    assert status == 0 and "Gibbs: yes" in out and "c0 is 'z'" in out and "def sweep(" in out
    assert json.loads(cli("explain texts.txt -k 3 --model unigrams --json")[1])["source"] in out
