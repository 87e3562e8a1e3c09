"""What each figure draws, against the table that it is drawn from."""

import warnings
from dataclasses import replace
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import font_manager
from matplotlib.figure import Figure

from ppl_lda import LDA, STM, SVI, DynamicTopics, fit, plots, readout
from ppl_lda.report.plots import lettering

YEARS = np.repeat(np.arange(1900, 2020, 2), 2)
COLUMNS = {
    "year": YEARS,
    "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(YEARS - 1900, "D"),
    "side": ["_left", "$right$"] * 60,
    "late": np.where((YEARS >= 1930) & (np.arange(120) % 2 == 0), "new", "old"),
    "ward": [f"ward {at % 10}" for at in range(120)],
}
LONG = "The financial crisis, the bailout of the banks, and what came after it"
SCORES = pd.DataFrame(
    {
        "k": [5, 10, 20, 40, 41],
        "perplexity": [900.0, 800, 750, 740, 741],
        "npmi": [0.1, 0.2, 0.15, 0.1, 0.1],
        "reliability": [1, 0.9, 0.6, 0.3, 0.3],
        "best": [False, False, False, True, False],
        "suggested": [False, True, True, False, False],
    }
)
QUICK = {"backend": "torch", "threads": 1}


@pytest.fixture(scope="module")
def corpus():
    return LDA(3, 0.5, 0.1).simulate(120, 40, 30, metadata=COLUMNS).corpus


@pytest.fixture(scope="module")
def result(corpus):
    named = fit(LDA(3, 0.5, 0.1), corpus, SVI(5, init="random"), **QUICK).named({1: r"$\broken{$", 2: LONG})
    named._shares = named.doc_topic  # in place of the slow refit, which has its own tests
    return named


def texts(labels):
    return [label.get_text() for label in labels]


def topics_down(axes):
    return [int(label.partition(":")[0]) for label in texts(axes.get_yticklabels())]


def intervals(lines):
    return np.array([segment[:, 0] for segment in lines.get_segments()])


def bars(axes):
    return dict(zip(texts(axes.get_yticklabels()), (bar.get_width() for bar in axes.patches), strict=True))


def assert_contrast(axes, vocabulary, p, q, n_words=3):
    difference = pd.Series(p - q, vocabulary)
    score = difference / np.sqrt(p + q + 1e-300)
    chosen = [*score.nlargest(n_words).index, *score.nsmallest(n_words).index]
    expected = difference[chosen].sort_values(ascending=False)
    assert list(bars(axes)) == list(expected.index)
    np.testing.assert_allclose(list(bars(axes).values()), expected, rtol=1e-4)


def assert_legible(drawn):
    """Every label is on the page, at 7 points or more, and no two run into each other."""
    figure = drawn.figure
    figure.draw_without_rendering()
    labels = [text for legend in figure.legends for text in (legend.get_title(), *legend.get_texts())]
    for axes in figure.axes:
        labels += [axes.title, *axes.texts, axes.xaxis.label, axes.yaxis.label]
        for at, axis in enumerate((axes.xaxis, axes.yaxis)):
            low, high = sorted(axis.get_view_interval())
            labels += [label for label in axis.get_ticklabels() if low <= label.get_position()[at] <= high]
    boxes = {label: label.get_window_extent().padded(-2) for label in labels if label.get_text()}
    assert figure.get_figwidth() == 3.4
    for label, box in boxes.items():
        assert label.get_fontsize() >= 7
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), label
    assert not [(one, other) for one, other in combinations(boxes, 2) if boxes[one].overlaps(boxes[other])]


def test_shares_are_drawn_largest_first_with_their_words(result):
    axes = plots.shares(result, 2)
    order = np.argsort(-result.topic_sizes).tolist()
    assert topics_down(axes) == order and axes.yaxis_inverted()
    assert [bar.get_width() for bar in axes.patches] == result.topic_sizes[order].tolist()
    assert texts(axes.texts) == [", ".join(result.top_words(2)[k]) for k in order]
    assert r"1: $\broken{$" in texts(axes.get_yticklabels())
    assert topics_down(plots.shares(result, topics=LONG)) == [2]
    assert plots.shares(result, largest=2).get_ylabel() == "Topic (2 of 3)"


def test_effects_have_a_panel_for_each_term(result):
    table = result.share_effects("side + date", 0.8)
    panels = plots.effects(result, "side + date", level=0.8)
    titles = [axes.get_title().replace("\n", " ") for axes in panels]
    assert titles == ["side: _left, against $right$", "date, per day"]
    for axes, term in zip(panels, table.index.unique("term"), strict=True):
        rows = table.loc[term].loc[topics_down(axes)]
        np.testing.assert_array_equal(axes.lines[0].get_xdata(), rows["estimate"])
        np.testing.assert_array_equal(intervals(axes.collections[0]), rows[["low", "high"]])
    assert (np.diff(panels[0].lines[0].get_xdata()) < 0).all()
    assert "80%" in panels[-1].get_xlabel()
    assert panels[0].xaxis.get_major_formatter()(-0.05) == "−5"

    axes = Figure().add_subplot()
    assert plots.effects(result, table, topics=[LONG, 0], axes=axes) is axes
    assert texts(axes.get_legend().get_texts()) == titles
    np.testing.assert_array_equal(axes.lines[1].get_xdata(), table.loc["date", "estimate"][[2, 0]])


def test_a_level_that_is_a_number_is_titled_as_it_was_written(result):
    assert plots.effects(result, "C(wave)", metadata={"wave": [1, 2] * 60}).get_title() == "wave: 2, against 1"


@pytest.mark.parametrize("column", ["year", "date"])
def test_prevalence_has_each_group_s_curve_and_band(result, column):
    table = result.prevalence(column, by="side")
    panels = plots.prevalence(result, column, [LONG, 0], by="side")
    assert texts(panels.figure.legends[0].get_texts()) == ["$right$", "_left"]
    assert (panels[0].get_xlabel(), panels[0].get_ylabel()) == (column, "Expected share (%)")
    for axes, topic in zip(panels, (2, 0), strict=True):
        assert axes.get_title().startswith(f"{topic}: ")
        assert axes.lines[0].get_linestyle() != axes.lines[1].get_linestyle()
        for line, band, group in zip(axes.lines, axes.collections, ("$right$", "_left"), strict=True):
            rows = table.loc[group].xs(topic, level="topic")
            np.testing.assert_array_equal(line.get_xdata(), rows.index)
            np.testing.assert_array_equal(line.get_ydata(), rows["estimate"])
            assert set(band.get_paths()[0].vertices[:, 1]) == {*rows["low"], *rows["high"]}
            assert axes.get_ylim()[0] == 0 and axes.get_ylim()[1] > rows["high"].max()


def test_a_group_s_curve_covers_only_its_own_documents(result):
    new, old = plots.prevalence(result, "year", 0, by="late").lines
    assert 1930 <= new.get_xdata()[0] < 1933 and old.get_xdata()[0] == 1900


def test_levels_are_dots_and_many_groups_get_a_panel_each(result):
    table = result.prevalence("ward")
    axes = plots.prevalence(result, table, overlay=True, topics=[1, 0])
    for dots, lines, topic in zip(axes.lines, axes.collections, (1, 0), strict=True):
        rows = table.xs(topic, level="topic").loc[texts(axes.get_yticklabels())]
        np.testing.assert_array_equal(dots.get_xdata(), rows["estimate"])
        np.testing.assert_array_equal(intervals(lines), rows[["low", "high"]])
    panels = plots.prevalence(result, "year", by="ward")
    assert [axes.get_title().split("\n")[-1] for axes in panels] == [f"ward: ward {at}" for at in range(10)]
    assert len({axes.get_ylim() for axes in panels}) == 1


@pytest.mark.parametrize(
    ("groups", "second"), [(["Ward 3", "ward 1"], ["ward 1"]), ("ward 3", [f"ward {at}" for at in "012456789"])]
)
def test_two_groups_words_come_from_their_tokens_of_the_topic(result, corpus, groups, second, monkeypatch):
    monkeypatch.setattr("ppl_lda.report.plots.contrasts.row_blocks", lambda counts: [counts[:50], counts[50:]])
    joint = result.doc_topic[:, :, None] * result.topic_word
    tokens = corpus.counts.toarray() * joint[:, 1] / joint.sum(1)
    p, q = (tokens[np.isin(COLUMNS["ward"], wards)].sum(0) for wards in (["ward 3"], second))
    axes = plots.group_contrast(replace(result, corpus=None), 1, "ward", groups, 3, corpus=corpus)
    assert_contrast(axes, result.vocabulary, p / p.sum(), q / q.sum())
    assert texts(axes.figure.legends[0].get_texts()) == ["ward 3", "the others" if second[1:] else "ward 1"]


def test_a_model_s_own_wordings_need_no_documents(corpus):
    stm = fit(STM(2, content="side"), corpus, SVI(1, init="random"), **QUICK)
    p, q = stm.content_topics().xs(1, level="topic").to_numpy()
    saved = replace(stm, corpus=None).named({1: "One"})
    assert_contrast(plots.group_contrast(saved, "One", n_words=3), stm.vocabulary, p, q)
    assert_contrast(plots.group_contrast(saved, 1, "side", "_left", 3), stm.vocabulary, q, p)
    with pytest.raises(ValueError, match="Pass them as corpus="):
        plots.group_contrast(saved, 1, "late")
    assert bars(plots.group_contrast(stm.merged([[0, 1]]), 0, "side"))


@pytest.mark.long
@pytest.mark.parametrize(("column", "groups"), [("year", [1960, "1900"]), ("date", ["2020-03-01", "2020-01-01"])])
def test_a_dynamic_topic_is_contrasted_between_periods(corpus, column, groups):
    dynamic = fit(DynamicTopics(2, column, 3), corpus, SVI(1, init="random"), **QUICK)
    first, middle, last = dynamic.topics_by_period().xs(0, level="topic").to_numpy()
    assert_contrast(plots.group_contrast(dynamic, 0, n_words=3), dynamic.vocabulary, first, last)
    assert_contrast(plots.group_contrast(dynamic, 0, column, groups, 3), dynamic.vocabulary, middle, first)


def test_two_topics_words(result):
    assert_contrast(plots.topic_contrast(result, LONG, 0, 3), result.vocabulary, *result.topic_word[[2, 0]])


def test_correlations_are_the_result_s_and_positive_ones_are_marked(result):
    rising = np.linspace(0.1, 0.4, 120)
    related = replace(result, doc_topic=np.c_[rising, 1 - rising - rising**2, rising**2])
    axes = plots.correlations(related)
    order = topics_down(axes)
    expected = np.corrcoef(related.doc_topic.T)[np.ix_(order, order)] + np.diag([np.nan] * 3)
    np.testing.assert_allclose(axes.images[0].get_array().filled(np.nan), expected)
    assert order[1] != 1 and texts(axes.get_xticklabels()) == list(map(str, order))
    assert {(order[int(x)], order[int(y)]) for x, y in axes.collections[0].get_offsets()} == {(0, 2), (2, 0)}


def test_the_choice_of_k_marks_the_best_and_the_range():
    for axes, measure in zip(plots.choice_of_k(SCORES), ("perplexity", "reliability", "npmi"), strict=True):
        np.testing.assert_array_equal(axes.lines[0].get_xydata(), SCORES[["k", measure]])
        assert axes.lines[1].get_xydata().tolist() == [[40, SCORES[measure][3]]]
        corners = (axes.patches[0].get_transform() - axes.transData).transform(axes.patches[0].get_path().vertices)
        assert (corners[:, 0].min(), corners[:, 0].max()) == pytest.approx((10, 20))
    assert len(plots.choice_of_k(SCORES.assign(reliability=np.nan))) == 2


FIGURES = {
    "shares": lambda r, **how: plots.shares(r, 30, **how),
    "effects": lambda r, **how: plots.effects(r, "side * date", topics=range(min(r.n_topics, 20)), **how),
    "by date": lambda r, **how: plots.prevalence(r, "date", by="side", **how),
    "by year": lambda r, **how: plots.prevalence(r, "year", overlay=True, **how),
    "by level": lambda r, **how: plots.prevalence(r, "ward", 0, by="late", **how),
    "groups": lambda r, **how: plots.group_contrast(r, 0, "side", **how),
    "choice of K": lambda r, **how: plots.choice_of_k(SCORES, **how),
    "two topics": lambda r, **how: plots.topic_contrast(r, 0, 1, **how),
    "correlations": lambda r, **how: plots.correlations(r, **how),
}


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize(
    ("name", "n_topics"), [(name, k) for k in (3, 150, 1) for name in list(FIGURES)[: 7 if k == 1 else None]]
)
def test_a_figure_is_legible_at_a_column_s_width(result, name, n_topics):
    random = np.random.default_rng(0)
    many = replace(
        result,
        topic_word=random.dirichlet([1] * 40, n_topics),
        doc_topic=random.dirichlet([1] * n_topics, 120),
        vocabulary=tuple(f"{word}{'WM' * (at % 15)}" for at, word in enumerate(result.vocabulary)),
        run=result.run | {"topic_names": [f"{LONG} {k}" if k % 3 < 2 else "" for k in range(n_topics)]},
    )
    many._shares = many.doc_topic
    assert_legible(FIGURES[name](many))


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("days", [0.05, 0.9, 1.9, 6, 25, 55, 100, 400, 700, 1000, 3000, 9000, 40_000, 80_000])
@pytest.mark.parametrize("topics", [0, [0, 1]])
def test_dates_of_any_span_are_legible(result, days, topics):
    times = pd.Timestamp("1999-03-03") + pd.to_timedelta(np.linspace(0, days, 120), "D")
    with warnings.catch_warnings(action="error"):
        assert_legible(plots.prevalence(result, "at", topics, metadata={"at": times}))


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_draws_into_the_axes_given_and_saves_without_type_3(result, name, tmp_path):
    before = dict(matplotlib.rcParams.copy())
    axes = Figure((5, 4)).add_subplot()
    assert FIGURES[name](result, axes=axes) is axes
    assert axes.get_xlabel() and axes.get_ylabel() and axes.has_data()
    plots.save(axes, tmp_path / "figure.PDF")
    pdf = (tmp_path / "figure.PDF").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert dict(matplotlib.rcParams.copy()) == before


def test_a_figure_shows_in_a_notebook_and_its_own_savefig_embeds_fonts(result, tmp_path):
    for drawn in (plots.shares(result), plots.choice_of_k(SCORES)):
        assert drawn._repr_png_()[0].startswith(b"\x89PNG")
    plots.shares(result).figure.savefig(tmp_path / "a.pdf")
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()


def test_the_bar_charts_have_names(result):
    [axes] = plots.topics(result, chosen=r"$\broken{$").axes
    assert axes.get_title() == f"Topic 1 ({result.topic_sizes[1]:.1%})\n" + r"$\broken{$"
    assert plots.topics(result, chosen=[-1]).axes[0].get_title().startswith("Topic 2")
    assert_legible(plots.topics(result, width=3.4))


def test_a_missing_font_is_named_once_and_found_when_installed(result, tmp_path, monkeypatch):
    manager = font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", [font for font in manager.ttflist if "mpl-data" in font.fname])
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: list(map(str, tmp_path.glob("*.ttf"))))
    named = result.named({0: "中文 ก", 1: "क"})
    with pytest.warns(UserWarning) as caught:
        plots.save(plots.shares(named), tmp_path / "a.png")
    [message] = [str(warning.message) for warning in caught if "Install Noto" in str(warning.message)]
    assert all(name in message for name in ("Sans CJK", "fonts-noto-cjk", "Sans Thai", "Sans Devanagari"))
    assert not [warning for warning in caught if "Glyph" in str(warning.message)]

    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "blank"])
    font.setupCharacterMap(dict.fromkeys(map(ord, "中文กक"), "blank"))
    font.setupGlyf(dict.fromkeys([".notdef", "blank"], TTGlyphPen(None).glyph()))
    font.setupHorizontalMetrics(dict.fromkeys([".notdef", "blank"], (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Blank", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(tmp_path / "blank.ttf")
    (tmp_path / "damaged.ttf").write_text("not a font")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph|No installed font")
        axes = plots.shares(named)
        axes.figure.draw_without_rendering()
    assert axes.get_yticklabels()[0].get_fontfamily() == ["sans-serif", "Blank"]


@settings(max_examples=40)
@given(st.text(" -\n\tiW中e\u0301$", max_size=60), st.floats(0.3, 3), st.integers(1, 3))
def test_wrapped_text_fits_and_keeps_its_start(text, width, n_lines):
    lines = lettering.wrapped(text, width, n_lines)
    assert lettering.width_of(lines) <= width + 1e-9 and lines.count("\n") < n_lines
    kept, whole = ("".join(one.split()) for one in (lines, text))
    assert kept == whole or (kept.endswith("…") and whole.startswith(kept[:-1]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: plots.shares(r, topics=3), "no topic 3"),
        (lambda r: plots.shares(r, topics=[]), "at least one topic"),
        (lambda r: plots.shares(r, width=0.5), "width must be a number of at least 2"),
        (lambda r: plots.shares(r, axes=Figure()), "axes must be Matplotlib axes"),
        (lambda r: plots.effects(r, "side", topics="Fires"), "no topic named 'Fires'"),
        (lambda r: plots.effects(r, "side", "sides"), r"no term 'sides'. Its terms are 'side\[T._left\]'"),
        (lambda r: plots.effects(r, "colour"), "no column 'colour'"),
        (lambda r: plots.effects(r, SCORES), "one that result.share_effects returned"),
        (lambda r: plots.effects(SCORES, "side"), "what fit or load returned, not a DataFrame"),
        (lambda r: plots.effects(r, "side", axes=Figure().subplots(2)), "1 panels, but axes has 2"),
        (lambda r: plots.prevalence(r, "yeer"), "no column 'yeer'"),
        (lambda r: plots.prevalence(r, "year", by="side", groups="up"), "no group 'up'. Its groups are '.right"),
        (lambda r: plots.prevalence(r, "year", groups="_left"), "Name that column with by"),
        (lambda r: plots.prevalence(r, "year", by="ward", overlay=True), "10 sets .* only 7 apart"),
        (lambda r: plots.group_contrast(r, 0), "Name the column"),
        (lambda r: plots.group_contrast(r, 0, "ward"), "Choose two groups of 'ward'"),
        (lambda r: plots.group_contrast(r, 0, "side", ["_left", "_LEFT"]), "given twice"),
        (lambda r: plots.group_contrast(r, 0, "one", metadata={"one": [1] * 120}), "needs two groups"),
        (lambda r: plots.topic_contrast(r, 2, LONG), "two different topics"),
        (lambda r: plots.topic_contrast(replace(r, topic_word=r.topic_word[[0] * 3]), 0, 1), "No word differs"),
        (lambda r: plots.topics(r, chosen=[]), "at least one topic"),
        (lambda r: plots.correlations(r, 0), "at least two topics"),
        (lambda r: plots.choice_of_k(SCORES, "speed"), "no measure 'speed'"),
        (lambda r: plots.save(Figure(), "figure.docx"), "extension of figure.docx"),
    ],
)
def test_a_mistake_is_named_before_the_slow_work(result, call, message, monkeypatch):
    monkeypatch.setattr("ppl_lda.fitting.applying.shares", None)
    with pytest.raises((ValueError, TypeError), match=message):
        call(replace(result))


def test_a_long_title_leaves_room_for_the_effects_labels(result):
    panel = plots.effects(result, "side", metadata={"side": [LONG, "A"] * 60})
    panel.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in panel.get_yticklabels()]
    assert panel.get_title().count("\n") == 2
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_a_readout_of_other_correlations_is_not_drawn_as_the_topics(result):
    class Mine(LDA):
        @readout
        def correlations(self, result):
            return pd.Series({"age": 0.1, "year": 0.2})

    [image] = plots.correlations(replace(result, model=Mine(3)), [0, 1]).images
    assert image.get_array()[0, 1] == pytest.approx(np.corrcoef(result.doc_topic.T)[0, 1], abs=1e-5)
