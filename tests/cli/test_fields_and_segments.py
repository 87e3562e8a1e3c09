import json
from pathlib import Path

import pandas as pd

PAIRS = {"en": ["dog cat", "bank loan"] * 5, "de": ["Hund Katze", "Bank Kredit"] * 5}


def test_fields_are_shown_apart_and_one_alone_can_be_inferred(cli):
    pd.DataFrame(PAIRS).to_csv("pairs.csv", index=False)
    Path("de.txt").write_text("Katze\nKredit")
    status, out, err = cli("fit pairs.csv --fields en,de --model polylingual -k 2 --method gibbs --passes 30 --out m")
    assert status == 0 and out.split()[:4] == ["Topic", "Share", "en", "de"], err
    german = json.loads(cli("topics m --words 2 --json")[1])["fields"]["de"]
    [mix, _] = json.loads(cli("infer m de.txt --fields de --json")[1])["doc_topic"]
    assert set(german[mix.index(max(mix))]) == {"hund", "katze"}
    assert "(--fields en)" in cli("infer m de.txt")[2]
    assert "no field 'fr'" in cli("infer m pairs.csv --fields fr")[2]


def test_a_missing_or_impossible_option_is_named(cli):
    assert "(--fields en,de)" in cli("fit texts.txt --model polylingual -k 2")[2]
    assert "(--segments sentences)" in cli("fit texts.txt --model sentence -k 2")[2]
    assert "columns of a table" in cli("fit texts.txt --fields en,de -k 2")[2]
    assert "cannot have segments" in cli("convert texts.txt --segments sentences --out folder")[2]
