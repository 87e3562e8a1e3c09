"""What goes into the report. test_page_in_browser.py has what its reader sees."""

import html
import json
import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from ppl_lda import LDA, Corpus, TopicModel, fit, load
from ppl_lda.fitting.remaking import PLAIN_MODEL_KEYS
from ppl_lda.metrics.matching import hellinger
from ppl_lda.models import BUILT_IN
from ppl_lda.report.page import Finding, Limits, topic_map
from ppl_lda.report.page.documents import top_documents
from ppl_lda.report.page.map import circles
from ppl_lda.report.page.panels import panels
from ppl_lda.report.page.values import as_json, as_text, encoded
from tests.pages import ROOT

HOSTILE = "</script><img/src=x/onerror=document.title='hacked'>{{7*7}}"


@pytest.fixture(scope="module")
def result(texts):
    metadata = pd.DataFrame({"key": [f"d{at}" for at in range(30)], "n": range(30)})
    corpus = Corpus.from_texts([text + f" {HOSTILE}" * 8 for text in texts], tokenizer=str.split, metadata=metadata)
    return fit(LDA(3, 0.1, 0.1), corpus.with_ids("key"), starts=1)


@pytest.fixture
def report(tmp_path):
    """A report's data, with the whole page as "html"."""

    def write(result, *documents, **options):
        result.report(tmp_path / "page.html", *documents, **options)
        page = (tmp_path / "page.html").read_text("utf-8")
        return json.loads(re.search('type="application/json">(.*?)</script>', page)[1]) | {"html": page}

    return write


def test_the_page_loads_nothing(tiny, report):
    page = report(fit(LDA(1), tiny))["html"]
    assert "default-src 'none'" in page and not re.search(r"https?:|\bsrc=|href=|NaN", page)


def test_the_map_keeps_the_distances_of_three_topics(result):
    points, distances = topic_map(result.topic_word), hellinger(result.topic_word, result.topic_word)
    found = np.linalg.norm(points[:, None] - points, axis=-1)
    np.testing.assert_allclose(found / found.max(), distances / distances.max(), atol=1e-6)


@pytest.mark.parametrize(("n_topics", "evenness"), [(2, 1), (12, 100), (40, 0.05), (150, 100), (400, 0.3)])
def test_no_two_circles_of_the_map_overlap(n_topics, evenness):
    random = np.random.default_rng(0)
    topics = random.dirichlet(np.ones(5), 3)[random.integers(3, size=n_topics)]
    found = np.array(circles(topics, random.dirichlet(np.full(n_topics, evenness))))
    assert (pdist(found[:, :2]) > pdist(found[:, 2:], lambda a, b: a[0] + b[0])).all()


@pytest.mark.parametrize("most_uses", [10**6, 5])
def test_every_word_leads_to_the_topic_that_has_most_of_it(result, report, monkeypatch, most_uses):
    monkeypatch.setattr("ppl_lda.report.page.words._MOST_USES", most_uses)
    tokens = result.topic_sizes[:, None] * result.topic_word
    for uses, parts in zip(report(result)["uses"], (tokens / tokens.sum(0)).T, strict=True):
        np.testing.assert_allclose(uses[1::2], 1000 * parts[uses[::2]], atol=0.51)
        assert parts.argmax() in uses[::2]


@settings(max_examples=40)
@given(st.lists(st.text('a<"\n足\ud800', max_size=60), min_size=1, max_size=6), st.integers(0, 600))
def test_texts_stay_within_their_room_and_are_whole_if_they_can_be(texts, room):
    corpus = replace(Corpus.from_counts(np.eye(len(texts), dtype=int)), originals=np.array(texts, dtype=object))
    documents, left_out = top_documents(corpus, np.ones((len(texts), 1)), Limits(9, (room + 0.5) / 10**6))
    kept = [item["text"] for item in documents["items"]]
    size = sum(len(encoded(as_json(text))) - 2 for text in texts)
    assert sum(len(encoded(as_json(text))) - 2 for text in kept) <= room
    assert all(map(str.startswith, texts, kept))
    assert (kept == texts) == (size <= room) == (not left_out)


def test_long_texts_and_wide_metadata_do_not_swell_the_page(result, report):
    books = np.array([f"{text} " * 2500 for text in result.corpus.originals], dtype=object)
    columns = {f"c{at}": "x" * 2000 for at in range(60)}
    large = replace(result.corpus, originals=books, metadata=result.corpus.metadata.assign(**columns))
    data = report(result, large, n_documents=3)
    items = data["documents"]["items"]
    assert len(data["html"].encode()) < 6.1e6 and items[0]["cut"] == 0 < items[-1]["cut"]
    assert min(len(item["text"]) for item in items) > 10**5
    assert "columns after the first 40, of 61" in data["html"]
    assert report(result, n_documents=0)["documents"] is None


def test_a_topic_is_not_filled_up_with_documents_that_lack_it():
    mixes = np.array([[0.999, 0.001], [0.9, 0.1], [0.5, 0.5]])
    documents, _ = top_documents(Corpus.from_tokens([["a"], ["b"], ["c"]]), mixes, Limits())
    assert [[documents["items"][at]["text"] for at, _ in top] for top in documents["topics"]] == [[*"abc"], [*"cb"]]


def test_new_documents_get_the_fit_s_id_column_and_no_warning(result, report, texts):
    new = Corpus.from_tokens([text.split() for text in texts[::3] * 4], metadata={"key": range(100, 140)})
    with warnings.catch_warnings(action="error"):
        data = report(result, new)
    assert {item["id"] for item in data["documents"]["items"]} == set(map(str, range(100, 110)))


@pytest.mark.filterwarnings("ignore:.*no word that the model knows")
@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        (["lava glacier"], "none of their words"),
        (["lava glacier ice bank"], "75% of their tokens"),
        (["cat bank 足球 " * 40] * 6, "no mix of its topics"),
    ],
)
def test_unrelated_documents_get_a_warning(result, report, documents, cause):
    with pytest.warns(UserWarning, match=f"unrelated.*{cause}"):
        report(result, documents)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"formula": "party"}, "no column 'party'"),
        ({"prevalence": ["party"]}, "no column 'party'"),
        ({"by": "n"}, "--prevalence"),
        ({"prevalence": "n", "by": "key"}, "30 levels"),
        ({"n_documents": -1}, "n_documents"),
        ({"text_megabytes": "5"}, "text_megabytes"),
    ],
)
def test_a_bad_request_names_its_cause_and_writes_nothing(result, tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        result.report(tmp_path / "page.html", **options)
    assert not list(tmp_path.iterdir())


def test_a_saved_model_shows_its_readouts_and_says_what_it_lacks(report):
    saved = load(ROOT / "tests/released/0.1.0/dmr.lda")
    data = report(saved)
    assert [panel["title"] for panel in data["panels"]] == ["Effects"] and "(--corpus)" in data["html"]
    assert "cannot be given for merged topics" in report(saved.merged([[0, 1]]))["html"]
    assert "Any readouts of your own model" in report(load(ROOT / "tests/released/0.1.0/own.lda"))["html"]
    with pytest.raises(ValueError, match="fitted to.*--corpus"):
        report(saved, formula="year")


def test_the_plain_models_are_those_that_declare_nothing():
    def is_plain(kind):
        has_readouts = any(getattr(getattr(kind, name), "is_readout", False) for name in dir(kind))
        return (
            not has_readouts and kind.columns is TopicModel.columns and "targets" not in kind.__init__.__code__.co_names
        )

    assert {key for key, kind in BUILT_IN.items() if is_plain(kind)} == PLAIN_MODEL_KEYS


YEARS = pd.Index([2001, 2002, 2004], name="year")
SQUARE = np.arange(9.0).reshape(3, 3)


@pytest.mark.parametrize(
    ("value", "kind", "of_topic_1"),
    [
        (np.array([0.5, 1.5, np.nan]), "bars", [[0, 1.5]]),
        (torch.tensor([0.5, 1.5, 2.0], requires_grad=True), "bars", [[0, 1.5]]),
        (pd.Series([0.5, 1.5], pd.Index(["Second", 0], name="topic")), "bars", [[0, 0.5]]),
        (SQUARE, "bars", [[2, 5], [0, 3]]),
        (SQUARE[:2], "bars", [[0, 1], [1, 4]]),
        (pd.DataFrame(SQUARE).rename_axis(index="group", columns="topic"), "bars", [[0, 1], [1, 4], [2, 7]]),
        (pd.DataFrame(SQUARE, YEARS), "curves", [[0, 2001, 1], [0, 2002, 4], [0, 2004, 7]]),
        (pd.Series(pd.date_range("2001-01-01 10:00", periods=3, freq="90D")), "table", [["2001-04-01"]]),
        (np.array([2, 1]), "table", [["2"]]),
        ([["a", "b"], ["c", "d"], ["e"]], "table", [["c, d"]]),
        (
            pd.DataFrame({"topic": [1, 1], "word": ["a", "b"], "p": [1 / 3, 1e6]}),
            "table",
            [["a", "0.3333"], ["b", "1000000"]],
        ),
    ],
)
def test_a_readout_is_drawn_by_its_shape(result, value, kind, of_topic_1):
    [panel], left_out = panels([Finding("Mine", "", value)], result.named({1: "Second"}))
    assert (panel["kind"], panel["topics"][1], left_out) == (kind, of_topic_1, [])


def test_readouts_that_are_not_by_topic_or_are_too_large(result, monkeypatch):
    monkeypatch.setattr("ppl_lda.report.page.panels._MOST_CELLS", 12)
    authors = pd.DataFrame(np.arange(12.0).reshape(4, 3), list("abcd"))
    words = pd.DataFrame(result.topic_word, columns=result.vocabulary)
    values = {
        "One": 0.25,
        "Pairs": {"a": 1},
        "Authors": authors,
        "Words": words,
        "Cube": np.ones((3, 3, 3)),
        "Odd": len,
    }
    shown, left_out = panels([Finding(title, "", value) for title, value in values.items()], result)
    assert [panel["rows"] for panel in shown[:2]] == [[["0.25"]], [["a", "1"]]]
    assert shown[2]["labels"] == ["c", "d"]
    assert shown[3]["topics"][2] == [[", ".join(result.top_words(10)[2])]]
    assert left_out[0] == "Authors: 6 of its 12 rows." and [line[:4] for line in left_out[1:]] == ["Cube", "Odd:"]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (2001.0, "2001"),
        (np.float32(0.1), "0.1"),
        (2**60 + 1, str(2**60 + 1)),
        (pd.NA, ""),
        (pd.NaT, ""),
        (pd.Timestamp("2001-02-03"), "2001-02-03"),
        (pd.Timestamp("2001-02-03 04:05"), "2001-02-03 04:05:00"),
        (("a", 1), "a, 1"),
    ],
)
def test_a_cell_reads_as_it_was_written(cell, text):
    assert as_text(cell) == text


def test_a_notebook_gets_a_table_in_which_text_stays_text(result):
    shown = result._repr_html_()
    assert shown.count("<tr>") == 4 and html.escape(HOSTILE) in shown and "<img" not in shown


def test_one_of_anything_is_singular_in_a_notebook_too():
    corpus = Corpus.from_tokens([["cat"]])
    assert repr(corpus) == "Corpus(1 document, 1 word, 1 token)"
    assert "1 topic, 1 word, 1 document)" in fit(LDA(1), corpus)._repr_html_()


def test_the_methods_summary_is_on_the_page(result, report):
    assert str(result.methods()) in html.unescape(report(result)["html"])


def test_pyldavis_gets_consistent_inputs(result):
    inputs = result.to_pyldavis()
    assert inputs["topic_term_dists"].shape == (3, len(inputs["vocab"])) and not inputs["sort_topics"]
    assert inputs["doc_lengths"].sum() == inputs["term_frequency"].sum() == result.corpus.n_tokens
