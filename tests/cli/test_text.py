import json
from pathlib import Path

import pandas as pd
import pytest

from ppl_lda import Corpus, load
from tests.corpus.test_stems_and_phrases import scattered

GERMAN = scattered(*["die Europäische Union sagte"] * 6, "Häuser", "Häuser und Haus")
FLAGS = "--language de --extra-stopwords more.txt --stem --phrases"


@pytest.fixture(autouse=True)
def files(cli):
    Path("de.txt").write_text("\n".join(GERMAN), "utf-8")
    Path("more.txt").write_text("w1x\n")


@pytest.mark.parametrize("converts", [False, True])
def test_a_model_takes_its_steps_on_a_new_file(cli, converts):
    if converts:
        assert cli(f"convert de.txt --out de.corpus {FLAGS}")[0] == 0
        assert "already converted" in cli("fit de.corpus -k 2 --stem")[2]
    assert cli(f"fit {'de.corpus' if converts else f'de.txt {FLAGS}'} -k 2 --passes 2 --starts 1 --out de.lda")[0] == 0
    vocabulary = set(load("de.lda").vocabulary)
    assert {"europäische_union", "häuser"} <= vocabulary and vocabulary.isdisjoint({"die", "haus", "w1x"})
    Path("new.txt").write_text("den Häusern der europäischen Union\nHäuser, Europäische Union", "utf-8")
    first, second = json.loads(cli("infer de.lda new.txt --json")[1])["doc_topic"]
    assert first == pytest.approx(second) and load("de.lda").align(["Häusern"])[0].n_tokens == 1


def test_filters_prints_the_summary(cli):
    corpus = Corpus.read("de.txt", language="de", extra_stopwords=["w1x"], stem=True, phrases=True)
    assert json.loads(cli(f"filters de.txt {FLAGS} --json")[1])["rows"] == corpus.filter_summary().to_dict("records")
    out = cli(f"filters de.txt {FLAGS}")[1]
    assert "Tokens removed" in out and "europäische_union" in out


def test_each_field_may_have_a_language(cli):
    pd.DataFrame({"a": ["the die cat"], "b": ["the die Katze"]}).to_csv("two.csv", index=False)
    rows = json.loads(cli("filters two.csv --fields a,b --language en,de --json")[1])["rows"]
    assert [(row["field"], row["examples"]) for row in rows if row["examples"]] == [("a", "the"), ("b", "die")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--language klingon", "Unknown language 'klingon'"),
        ("--language th --stem", "no stemmer for the language 'th'"),
        ("--language en,de", "one for each of --fields"),
        ("--language en,de --fields a,a", "'a'"),
        ("--extra-stopwords said,mr", "There is no file said,mr"),
        ("--extra-stopwords more.txt --out more.txt", "more.txt"),
    ],
)
def test_a_mistake_is_named(cli, flags, message):
    status, _, errors = cli(f"fit de.txt -k 2 {flags}")
    assert status == 1 and message in errors
