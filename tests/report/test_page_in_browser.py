"""The report as its reader meets it: in Chromium, by clicks and keys."""

import shutil
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from ppl_lda import DMR, LDA, SVI, AuthorTopic, Corpus, Gibbs, Polylingual, SupervisedLDA, fit, load, readout
from ppl_lda.cli import main
from tests.conftest import THEMES

pytestmark = pytest.mark.xdist_group("browser")

HOSTILE = "</script><img/src=x/onerror=document.title='hacked'>{{7*7}}<!--"
WIDE = {"width": 1300, "height": 800}
NARROW = {"width": 380, "height": 700}


@pytest.fixture(scope="module")
def tab():
    """One tab serves every test, since starting another takes longer than most of them."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        tab = browser.new_page()
        tab.set_default_timeout(20_000)
        yield tab
        browser.close()


@pytest.fixture
def visit(tab, tmp_path):
    """Open a result's report, or a file. The test fails if the page raises an error or asks for anything."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "request": lambda request: request.is_navigation_request() or faults.append(request.url),
    }

    def open_page(source, window=WIDE, address="", **options):
        path = source
        if hasattr(source, "report"):
            source.report(path := tmp_path / "page.html", **options)
        tab.goto("about:blank")
        tab.set_viewport_size(window)
        tab.goto(path.as_uri() + address)
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


@pytest.fixture(scope="module")
def table(texts):
    columns = {"key": [f"doc-{at:02}" for at in range(30)], "theme": list(THEMES) * 10, "year": range(1990, 2020)}
    return pd.DataFrame(columns | {"body": [".\n".join([text] * 4) for text in texts]})


@pytest.fixture(scope="module")
def corpus(table):
    return Corpus.from_dataframe(table, "body").with_ids("key")


@pytest.fixture(scope="module")
def result(corpus):
    return fit(LDA(3, 0.1, 0.1), corpus, starts=1)


@pytest.fixture(scope="module")
def many(result):
    """150 topics, of which most are small and nearly alike, so that they all want one place on the map."""
    random = np.random.default_rng(0)
    topics = np.r_[result.topic_word, random.dirichlet(np.full(len(result.vocabulary), 50), 147)]
    mixes = random.dirichlet(np.r_[5, 3, 2, np.full(147, 0.1)], 30)
    return replace(result, topic_word=topics, doc_topic=mixes)


def texts_of(page, selector):
    return page.locator(selector).all_text_contents()


def card(page, parent, title):
    return page.locator(f"{parent} section").filter(has=page.get_by_role("heading", name=title, exact=True))


def bars_of(card):
    """Each row's label, and the first number that is printed beside it."""
    figures = card.locator(".figure").evaluate_all("all => all.map((one) => one.firstChild.textContent)")
    numbers = [float(figure.replace("−", "-").rstrip("%")) for figure in figures]
    return dict(zip(texts_of(card, ".label"), numbers, strict=True))


def is_in_view(page, selector):
    """Whether a click on its middle would reach it, with no scrolling."""
    return page.locator(selector).first.evaluate(
        """(element) => {
            const { x, y, width, height } = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
    )


def choose(page, topic):
    page.click(f'#topics [data-topic="{topic}"]')


def topic_of(result, word):
    return int(result.topic_word[:, result.vocabulary.index(word)].argmax())


def test_documents_stand_under_their_ids_with_metadata_in_full_and_once(visit, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.concat([table, table.assign(key=table["key"] + "-copy")]).to_csv("news.csv", index=False)
    for command in (
        "fit news.csv --text-column body --id-column key -k 3 --starts 1 --out m",
        "report m --corpus news.csv",
    ):
        monkeypatch.setattr(sys, "argv", ["ppl-lda", *command.split()])
        with pytest.raises(SystemExit, match="0"):
            main()
    page = visit(tmp_path / "report.html")
    choose(page, topic := topic_of(load("m"), "cat"))

    ids = texts_of(page, ".document .id")
    assert ids == load("m").quotes(topic, 10, Corpus.read("news.csv", text_column="body"))["id"].tolist()
    assert sorted(id.removesuffix("-copy") for id in ids) == table["key"][::3].tolist()
    row = table.set_index("key").loc[ids[2].removesuffix("-copy")]
    third = page.locator(".document").nth(2)
    assert texts_of(third, ".cell") == ["theme pets", f"year {row['year']}"]
    third.locator("summary").click()
    assert len(row["body"]) > 280 and third.locator(".text").inner_text() == row["body"]
    assert set(texts_of(third, "mark")) == set(row["body"].replace(".", "").split())
    third.locator("summary").click()
    assert not third.locator(".text").count()


def test_an_unrelated_corpus_is_flagged_on_the_page(visit, result):
    with pytest.warns(UserWarning, match="unrelated"):
        page = visit(result, documents=["Volcanoes erupt lava near the bank.", "Glaciers carve valleys, cat."])
    assert "look unrelated" in page.inner_text(".alert") and "2 new documents" in page.inner_text("#documents")


def test_a_search_finds_the_topics_of_any_word(visit, many, result):
    page = visit(result.named({1: "Café life"}))
    for word in result.vocabulary[::8]:
        page.fill("#search", word.upper())
        assert texts_of(page, "#topics b") == [str(topic_of(result, word))]
    page.fill("#search", "kitt")
    assert page.inner_text("#found").startswith("The model has no word “kitt”. 1 topic uses “kitten”")
    page.keyboard.press("Enter")
    assert page.inner_text("#title").startswith(f"Topic {topic_of(result, 'kitten')}")
    assert texts_of(page, "#words .found .label") == ["kitten"]
    for query, topics in {
        "cafe": {1},
        "2": {2},
        "puppies": {topic_of(result, "puppy")},
        "(.*": set(),
        "cat loans": {topic_of(result, "cat"), topic_of(result, "loan")},
    }.items():
        page.fill("#search", query)
        assert set(map(int, texts_of(page, "#topics b"))) == topics

    page.click(".chip.clear")
    assert len(texts_of(page, "#topics b")) == 3

    page = visit(many)
    word = page.locator("#words .label").last.text_content()
    page.locator("#words .label").last.click()
    tokens = many.topic_sizes * many.topic_word[:, many.vocabulary.index(word)]
    assert texts_of(page, "#topics b")[0] == str(tokens.argmax())
    assert texts_of(page, "#topics .share")[0] == f"{tokens.max() / tokens.sum():.1%}"


def test_the_word_bars_can_be_read_off_their_axis(visit, result):
    page = visit(result, address="#topic=1&weight=1")
    assert texts_of(page, "#words .label")[:8] == result.top_words(8)[1]
    assert page.inner_text("#words .axis-title") == "Probability of the word (%)"
    last_tick = page.locator("#words .ticks span").last
    bar = page.locator("#words .bar").first.bounding_box()
    tick = last_tick.bounding_box()
    read = float(last_tick.text_content()) * bar["width"] / (tick["x"] + tick["width"] / 2 - bar["x"])
    assert read == pytest.approx(100 * result.topic_word[1].max(), rel=0.01)


def test_the_training_curve_has_titles_a_scale_and_a_verdict(visit, result, corpus):
    page = visit(result)
    assert result.run["converged"] and page.inner_text(".verdict") == f"Converged after {len(result.history)} passes"
    assert texts_of(page, "#training .axis-title") == ["Pass over the corpus", "ELBO per token (nats)"]
    ticks = [float(text.replace("−", "-")) for text in texts_of(page, "#training .y-tick")]
    heights = [float(tick.get_attribute("y")) for tick in page.locator("#training .y-tick").all()]
    points = [point.split(",") for point in page.get_attribute("#training polyline", "points").split()]
    read = np.interp([float(y) for _, y in points], heights[::-1], ticks[::-1])
    np.testing.assert_allclose(read, result.history["elbo"] / corpus.n_tokens, rtol=1e-5)

    page = visit(fit(LDA(3), corpus, SVI(1), starts=1))
    assert page.inner_text(".verdict") == "Not converged after 1 pass"
    page = visit(fit(LDA(3), corpus, Gibbs(20), starts=1))
    assert page.inner_text(".verdict") == "Ran for 20 passes, with no test of convergence"
    assert texts_of(page, "#training .axis-title")[1] == "Log joint per token (nats)"


def test_each_of_150_topics_can_be_read_and_chosen(visit, many):
    page = visit(many)
    assert texts_of(page, "#topics b") == [str(k) for k in np.argsort(-many.topic_sizes, kind="stable")]
    page.locator("#map").scroll_into_view_if_needed()
    labels = page.locator("#map text").evaluate_all(
        """(all) => all.map((label) => {
            const { x, y, width, height } = label.getBoundingClientRect();
            const hit = document.elementFromPoint(x + width / 2, y + height / 2).closest("[data-topic]");
            return { x, y, width, height, text: label.textContent, hit: hit?.dataset.topic };
        })"""
    )
    assert [label["hit"] for label in labels] == [label["text"] for label in labels] == list(map(str, range(150)))
    assert min(label["height"] for label in labels) >= 10
    for a, b in combinations(labels, 2):
        assert any(
            a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in (("x", "width"), ("y", "height"))
        )
    for label in labels[::60]:
        page.mouse.click(label["x"] + label["width"] / 2, label["y"] + label["height"] / 2)
        assert page.inner_text("#title") == f"Topic {label['text']}"
        assert is_in_view(page, "#topics .chosen")


def test_reloading_going_back_and_a_link_keep_the_topic_and_settings(visit, result, tmp_path):
    def shown(page):
        controls = [page.input_value(control) for control in ("#weight", "#order", "#search")]
        return page.inner_text("#title"), controls, texts_of(page, "#words .label"), texts_of(page, ".document .text")

    page = visit(result)
    first = shown(page)
    others = [int(k) for k in texts_of(page, "#topics b")[1:]]
    choose(page, others[0])
    page.select_option("#order", "number")
    page.focus("#weight")
    page.keyboard.press("Home")
    page.locator(".document summary").nth(1).click()
    page.fill("#search", "足球 & a=b")
    second = shown(page)
    assert second[:2] == (f"Topic {others[0]}", ["0", "number", "足球 & a=b"]) and len(second[3]) == 1
    link = page.url
    page.reload()
    assert shown(page) == second
    page.click(f'#map [data-topic="{others[1]}"]')
    assert page.inner_text("#title") == f"Topic {others[1]}"
    page.go_back()
    assert shown(page) == second
    page.go_back()
    assert shown(page) == first
    assert shown(visit(tmp_path / "page.html", address=link[link.index("#") :])) == second
    assert shown(visit(tmp_path / "page.html", address="#topic=3&weight=x&order=constructor&open=99")) == first


def test_in_a_narrow_window_the_chosen_topic_comes_into_view(visit, many):
    page = visit(many, NARROW)
    choose(page, 77)
    assert page.inner_text("#title") == "Topic 77"
    assert is_in_view(page, "#title") and is_in_view(page, "#words .row") and is_in_view(page, "#words .axis")
    page.locator("#comparisons [data-topic]").nth(40).click()
    assert is_in_view(page, "#title") and is_in_view(page, "#words .row")
    page.click("#to-list")
    assert is_in_view(page, "#topics .chosen")
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]


@pytest.mark.parametrize("window", [NARROW, WIDE])
@pytest.mark.quick_cases(1)
def test_the_keyboard_reaches_every_topic_and_keeps_it_in_view(visit, many, window):
    page = visit(many, window)
    order = texts_of(page, "#topics b")
    for key in ("/", "Tab", "Tab"):
        page.keyboard.press(key)
    for key, place in (("ArrowDown", 1), ("End", 149), ("ArrowUp", 148), ("Home", 0)):
        page.evaluate("scrollTo(0, 1500)")
        page.keyboard.press(key)
        assert page.inner_text("#title") == f"Topic {order[place]}"
        assert is_in_view(page, "#topics .chosen:focus") and is_in_view(page, "#words .row")
    page.keyboard.press("Tab")
    assert not page.locator("#topics :focus").count()
    page.focus(".document summary")
    page.keyboard.press("Enter")
    assert page.locator(".document .text").count() == 1


def test_one_of_anything_is_singular(visit):
    page = visit(fit(LDA(1), Corpus.from_tokens([["cat"]]), SVI(1)))
    assert page.title() == page.inner_text("h1") == "1 topic"
    page.fill("#search", "cat")
    page.click(".document summary")
    text = " ".join(page.inner_text("body").split())
    assert "to 1 document of 1 token, with 1 word." in text and "1 topic uses" in text and "1 token counted" in text
    assert not any(fault in text for fault in ("1 topics", "1 passes", "1 documents", "1 words", "NaN", "undefined"))


def test_names_merges_and_reliability_are_shown(visit, result):
    rated = replace(result, run=result.run | {"reliability": [0.25, 1.0, 0.5]})
    page = visit(rated.merged([[0, 2]]).named({0: "Both"}), address="#topic=0&order=reliability")
    assert page.inner_text("h1") == "2 topics" and page.inner_text("#title") == "Topic 0: Both"
    assert page.inner_text("#facts").startswith(f"{result.topic_sizes[[0, 2]].sum():.1%} of the tokens")
    assert page.inner_text("#facts").endswith("merges the fitted topics 0, 2")
    assert texts_of(page, "#topics .name") == ["Both"]
    assert texts_of(page, "#topics .reliability") == ["recurs 100%", "recurs 25%"]


@pytest.mark.long
def test_identical_and_unused_topics_are_drawn(visit, result):
    mixes = np.c_[np.zeros(30), result.doc_topic]
    page = visit(replace(result, topic_word=result.topic_word[[0, 1, 1, 2]], doc_topic=mixes))
    assert texts_of(page, "#topics b")[-1] == "0"
    words = []
    for topic in range(3):
        page.click(f'#map [data-topic="{topic}"]')
        words.append(texts_of(page, "#words .label"))
    assert words[0] != words[1] == words[2]


def test_a_model_with_covariates_shows_its_effects(visit, corpus):
    result = fit(DMR(3, "theme + year"), corpus, SVI(2), starts=1).named({2: "Named"})
    page = visit(result, address="#topic=2")
    titles = ["Effects on the share", "Share by theme", "Share by year", "Effects"]
    assert texts_of(page, "#panels h3") == titles
    effects = 100 * result.share_effects("theme + year")["estimate"]
    assert bars_of(card(page, "#panels", titles[0])) == pytest.approx(effects[:, 2].to_dict(), rel=0.01)
    assert bars_of(card(page, "#panels", "Effects")) == pytest.approx(
        result.effects()["estimate"][:, 2].to_dict(), rel=0.01
    )
    assert texts_of(card(page, "#panels", "Share by year"), ".axis-title") == ["year", "Expected share (%)"]

    card(page, "#comparisons", titles[0]).locator("select").select_option(label="year")
    page.reload()
    across = bars_of(card(page, "#comparisons", titles[0]))
    yearly = sorted(effects["year"], reverse=True)
    assert list(across.values()) == pytest.approx(yearly, abs=np.abs(yearly).max() / 50)
    assert "2 Named" in across


def test_any_model_shows_a_prevalence_on_request(visit, result, corpus):
    dated = corpus.with_metadata({"day": pd.date_range("2001-03-01", periods=30, freq="70D"), "side": ["a", "b"] * 15})
    page = visit(result, documents=dated, prevalence="day", by="side")
    chart = card(page, "#panels", "Share by day and side")
    assert texts_of(chart, ".legend span") == ["a", "b"] and chart.locator("polygon").count() == 2
    assert texts_of(chart, ".x-tick") == ["2002", "2004", "2006"]


@pytest.mark.long
def test_authors_a_response_and_fields_are_shown(visit, corpus, texts):
    authors = fit(AuthorTopic(3, "theme"), corpus, SVI(2), starts=1)
    page = visit(authors, address="#topic=1", formula="", prevalence="")
    assert bars_of(card(page, "#panels", "Author topic")) == pytest.approx(
        authors.author_topic()[1].to_dict(), rel=0.01
    )

    supervised = fit(SupervisedLDA(3, "year"), corpus, SVI(2), starts=1)
    across = bars_of(card(visit(supervised), "#comparisons", "Coefficients"))
    assert list(across.values()) == pytest.approx(sorted(supervised.coefficients(), reverse=True), abs=0.5)

    pairs = Corpus.from_texts({"a": texts, "b": [text.replace("cat", "katze") for text in texts]}, fields=["a", "b"])
    both = fit(Polylingual(3), pairs, SVI(2), starts=1)
    page = visit(both, address="#weight=1&search=katze")
    page.press("#search", "Enter")
    topic = topic_of(both, "b:katze")
    assert texts_of(page, "#words h4") == ["a", "b"]
    assert texts_of(page.locator("#words .bars").last, ".label")[:4] == both.top_words(4, field="b")[topic]


def test_a_user_s_readouts_are_shown_and_text_stays_text(visit, texts):
    class Mine(LDA):
        @readout
        def by_reader(self, result):
            """</p><img src=x>"""
            return pd.DataFrame([[0.25, 0.5, 0.75]], [HOSTILE])

        @readout
        def remarks(self, result):
            return pd.DataFrame({HOSTILE: [HOSTILE] * 3})

        @readout
        def broken(self, result):
            raise KeyError(HOSTILE)

    metadata = pd.DataFrame({HOSTILE: HOSTILE}, [f"{HOSTILE}{at}" for at in range(30)])
    corpus = Corpus.from_texts([text + f" {HOSTILE}" * 8 for text in texts], tokenizer=str.split, metadata=metadata)
    result = fit(Mine(3, 0.1, 0.1), corpus, SVI(2), starts=1).named({1: HOSTILE})
    page = visit(result, address="#topic=1&weight=1&open=0")
    assert bars_of(card(page, "#panels", "By reader")) == {HOSTILE: 0.5}
    assert texts_of(card(page, "#panels", "Remarks"), "th, td") == [HOSTILE] * 2
    page.click("#words .label")
    assert page.input_value("#search") == HOSTILE
    for selector in ("#title", "#topics .name", "#found", ".document .id", ".cell", "mark.found", "#left-out"):
        assert HOSTILE in texts_of(page, selector)[0]
    assert page.title() == "3 topics" and not page.locator("img").count()


@pytest.mark.long
def test_the_page_says_where_a_text_was_cut(visit, result, table):
    page = visit(result, address="#open=9", text_megabytes=0.003)
    kept = page.text_content(".document .text")
    whole = table.set_index("key")["body"][texts_of(page, ".document .id")[9]]
    assert kept and whole.startswith(kept)
    assert f"{len(whole) - len(kept)} more characters" in page.inner_text(".document .alert")
    assert "--text-megabytes" in page.inner_text("#left-out")
