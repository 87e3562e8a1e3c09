import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from ppl_lda import LDA, Corpus, fit
from ppl_lda.metrics.matching import hellinger
from ppl_lda.report.page import topic_map
from tests.conftest import THEMES

HOSTILE = "</script><img/src=x/onerror=document.title='hacked'>{{7*7}}"
PROBE = """<script>
const texts = (selector) => [...document.querySelectorAll(selector)].map((element) => element.textContent);
const seen = { title: document.title, images: document.images.length, list: texts("#topics b"), topics: [] };
seen.marks = [...document.querySelectorAll("#map circle")].map((circle) => circle.getBoundingClientRect().width);
seen.reliability = texts("#topics .reliability");
seen.curve = document.querySelector("#curve polyline").points.length;
for (const k of data.topics.keys()) {
  document.querySelector(`#map [data-topic="${k}"]`).dispatchEvent(new Event("click"));
  const words = [1, 0].map((weight) => {
    byId("weight").value = weight;
    byId("weight").dispatchEvent(new Event("input"));
    return texts("#words span");
  });
  seen.topics.push({ number: texts(".number")[0], words, documents: texts("#documents span") });
}
document.body.textContent = "SEEN" + JSON.stringify(seen) + "SEEN";
</script></body>"""


@pytest.fixture(scope="module")
def result(texts):
    return fit(LDA(3, 0.1, 0.1), Corpus.from_texts([text + f" {HOSTILE}" * 8 for text in texts], tokenizer=str.split))


@pytest.fixture
def browse(tmp_path):
    """What headless Chromium shows for a result, topic by topic, at each end of the slider."""
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")

    def run(result):
        result.report(page := tmp_path / "page.html")
        page.write_text(page.read_text("utf-8").replace("</body>", PROBE), "utf-8")
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = [browser, "--headless", *as_root, f"--user-data-dir={tmp_path}", "--disable-background-networking"]
        shown = subprocess.run([*command, "--dump-dom", page.as_uri()], capture_output=True, check=True, timeout=120)
        return json.loads(html.unescape(shown.stdout.decode().split("SEEN")[1]))

    return run


def test_the_page_shows_each_topic_under_its_own_number_and_text_stays_text(result, browse):
    seen = browse(result)
    assert (seen["title"], seen["images"], seen["curve"]) == ("3 topics", 0, len(result.history))
    assert seen["list"] == [str(k) for k in np.argsort(-result.topic_sizes, kind="stable")]
    assert seen["reliability"] == []
    for k, topic in enumerate(seen["topics"]):
        frequent, distinctive = topic["words"]
        assert topic["number"] == str(k) and frequent[0] == HOSTILE and set(frequent[:9]) == set(result.top_words(9)[k])
        assert set(distinctive[:8]) in [set(words.split()) for words in THEMES.values()]
        assert topic["documents"] == [result.corpus.excerpt(row) for row in result.top_documents(k).index]


def test_each_topic_has_its_reliability_if_the_fit_has_any(result, browse):
    seen = browse(replace(result, run=result.run | {"reliability": [0.25, 1.0, 0.0]}))
    assert dict(zip(seen["list"], seen["reliability"], strict=True)) == {
        "0": "recurs 25%",
        "1": "recurs 100%",
        "2": "recurs 0%",
    }


def test_identical_and_unused_topics_render(result, browse):
    mixes = np.c_[np.zeros(30), result.doc_topic]
    seen = browse(replace(result, topic_word=result.topic_word[[0, 1, 1, 2]], doc_topic=mixes))
    assert seen["list"][-1] == "0" and len(seen["marks"]) == 4 and min(seen["marks"]) > 0
    assert seen["topics"][1]["words"] == seen["topics"][2]["words"]


def test_the_page_loads_nothing(tiny, tmp_path):
    fit(LDA(1), tiny).report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "default-src 'none'" in page and not re.search(r"https?:|\bsrc=|href=|NaN", page)


def test_the_map_keeps_the_distances_of_three_topics(result):
    points, distances = topic_map(result.topic_word), hellinger(result.topic_word, result.topic_word)
    found = np.linalg.norm(points[:, None] - points, axis=-1)
    np.testing.assert_allclose(found / found.max(), distances / distances.max(), atol=1e-6)


def test_a_notebook_gets_a_table_in_which_text_stays_text(result):
    shown = result._repr_html_()
    assert shown.count("<tr>") == 4 and html.escape(HOSTILE) in shown and "<img" not in shown


def test_pyldavis_gets_consistent_inputs(result):
    inputs = result.to_pyldavis()
    assert inputs["topic_term_dists"].shape == (3, len(inputs["vocab"])) and not inputs["sort_topics"]
    assert inputs["doc_lengths"].sum() == inputs["term_frequency"].sum() == result.corpus.n_tokens
