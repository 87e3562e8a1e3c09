"""Each view of the topics shows the reliability that the fit recorded, beside the right topic."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ppl_lda import load

SAVED = Path(__file__).parents[1] / "posterior" / "version-3.lda"
SHARES = [0.25, 1.0]


def with_reliability(shares):
    result = load(SAVED)
    result.run["reliability"] = shares
    return result


def test_the_tables_gain_a_last_column():
    result = with_reliability(SHARES)
    np.testing.assert_array_equal(result.reliability, np.array(SHARES), strict=True)
    expected = load(SAVED).topics_table(2).assign(reliability=[0.25, 0.25, 1.0, 1.0])
    pd.testing.assert_frame_equal(result.topics_table(2), expected)
    header, first, second, _ = result._repr_html_().split("</tr>")
    assert header.endswith("<th>Reliability</th>")
    assert first.endswith("<td>25%</td>")
    assert second.endswith("<td>100%</td>")


def test_the_command_adds_it_to_what_it_gives_without(cli):
    load(SAVED).save("plain.lda")
    with_reliability(SHARES).save("m.lda")
    plain = json.loads(cli("topics plain.lda --json")[1])
    assert json.loads(cli("topics m.lda --json")[1]) == plain | {"reliability": SHARES}

    before = cli("topics plain.lda")[1].splitlines()
    after = cli("topics m.lda -n 10 --csv words.xlsx")[1].splitlines()
    for line, cell in [(0, "Reliability"), (2, "25%"), (3, "100%")]:
        assert after[line].split() == [*before[line].split(), cell]
    assert pd.read_excel("words.xlsx").groupby("topic")["reliability"].first().tolist() == SHARES


@pytest.mark.parametrize("result", [load(SAVED), with_reliability(None)], ids=["absent", "None"])
def test_a_fit_from_one_start_shows_none(result, cli):
    result.save("m.lda")
    assert result.reliability is None
    views = [
        result.topics_table().to_csv(),
        result._repr_html_(),
        cli("topics m.lda")[1],
        cli("topics m.lda --json")[1],
    ]
    assert all(view and "reliability" not in view.lower() for view in views)


def test_fit_pools_as_many_starts_as_it_is_asked_to(cli):
    found = json.loads(cli("fit texts.txt -k 3 --starts 4 --out m.lda --json")[1])
    assert load("m.lda").run["starts"] == 4
    assert len(found["reliability"]) == 3 and min(found["reliability"]) > 0.5
