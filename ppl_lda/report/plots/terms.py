"""The figure of each term's effect on the topics' shares."""

import warnings
from typing import Any

import pandas as pd
import regex

from ppl_lda.corpus.metadata.columns import find_column, with_meaning
from ppl_lda.corpus.metadata.formulas import Design, covariates_of
from ppl_lda.corpus.metadata.missing import complete_rows
from ppl_lda.report.plots import lettering, marks
from ppl_lda.report.plots.canvas import COLUMN, GREY, Canvas, height_of_rows, is_one, number_ticks
from ppl_lda.report.plots.choosing import chosen_among, chosen_topics, level_names, topic_label, training_documents

# One level of a column, in a term such as "party[T.Whig]" or "C(party, levels=...)[T.Whig]:year".
_COLUMN = r"C\(`?(?P<column>[^,)`]+).*?\)|`?(?P<column>[^:\[`]+)`?"
_LEVEL = regex.compile(rf"(?:{_COLUMN})\[T\.(?P<level>.*?)(?:\.0)?\](?=:|$)")


def effects(
    result: Any,
    formula: str | pd.DataFrame,
    terms: Any = None,
    *,
    topics: Any = None,
    level: float = 0.95,
    corpus: Any = None,
    metadata: Any = None,
    drop_missing: bool = False,
    threads: int | None = None,
    width: float = COLUMN,
    axes: Any = None,
) -> Any:
    """A dot and an interval for each topic's effect, in a panel for each term. Given one axes, the terms share it.

    Args:
        formula: as for `Result.share_effects`, or the table that it returned.
        terms: one or several of that table's terms; by default, all.
        topics: the numbers or names of those to draw, in order; by default all, by the first term's effect.
        level: the intervals' confidence. It and the arguments up to `threads` are passed to `Result.share_effects`.
    """
    shown = chosen_topics(result, topics)
    if is_table := isinstance(formula, pd.DataFrame):
        marks.check_table(result, formula, "share_effects")
        described = pd.DataFrame() if result.corpus is None else result.corpus.metadata
        known = formula.index.unique("term").tolist()
    else:
        described = training_documents(result, corpus, metadata).metadata[result.doc_lengths > 0]
        described = described[complete_rows(described, formula, drop_missing=drop_missing)]
        known = _terms_of(formula, described)
    terms = known if terms is None else chosen_among(known, terms, "term", "The formula")
    is_shared = is_one(axes) and len(terms) > 1
    marks.check_room(len(terms), is_shared, "terms")
    canvas = Canvas(axes, width, 1 if is_shared else len(terms), least_width=0.9 * COLUMN)
    how = {"corpus": corpus, "metadata": metadata, "drop_missing": drop_missing, "threads": threads}
    table: Any = formula if is_table else result.share_effects(formula, level, **how)

    if topics is None:
        shown = table.loc[terms[0], "estimate"].sort_values(ascending=False, kind="stable").index.tolist()
    labels = [topic_label(result, k, 0.42 * canvas.width, 2) for k in shown]
    titles = [_in_words(term, known, described) for term in terms]
    headings = [lettering.wrapped(title, 0.48 * canvas.width, 3) for title in titles]
    own_scale = table.columns.name  # a model's own effects are not on the shares, and their table says so
    for at, panel in enumerate(canvas.panels):
        own = terms if is_shared else [terms[at]]
        handles = [marks.dots(panel, table.loc[term].loc[shown], place, len(own)) for place, term in enumerate(own)]
        panel.axvline(0, color=GREY, linewidth=0.6, zorder=1)
        canvas.rows(panel, labels)
        number_ticks(panel.xaxis, 1 if own_scale else 100, width=0.45 * canvas.width)
        if not is_shared:
            canvas.title(panel, headings[at])
    scale = f"Effect {own_scale}" if own_scale else "Change in share (percentage points)"
    interval = "" if is_table else f", with {100 * level:g}% intervals"
    x_label = lettering.wrapped(scale + interval, 0.43 * canvas.width, 3)
    canvas.label(x_label, "Topic")
    n_breaks = x_label.count("\n") + max(heading.count("\n") for heading in headings)
    canvas.set_height(height_of_rows(labels) + 2.5 + 1.3 * n_breaks)
    if is_shared:
        canvas.legend(handles, titles)
    return canvas.finish()


def _terms_of(formula: str, described: pd.DataFrame) -> list[str]:
    with warnings.catch_warnings(action="ignore"):  # the regression will give them
        design = Design(formula, covariates_of(formula, described), strict=True)
    return [term for term in design.terms if term not in design.redundant]


def _in_words(term: str, all_terms: list[str], described: pd.DataFrame) -> str:
    """Such as "party: Whig, against Democratic". The level that has no term is the one that the others are against."""
    if match := _LEVEL.fullmatch(term):
        name = match["column"]
        column = find_column(described, name)
        compared = [other["level"] for other in map(_LEVEL.fullmatch, all_terms) if other and other["column"] == name]
        left = set() if column is None else set(level_names(column).dropna()) - set(compared)
        if "]:" not in term:
            return f"{name}: {match['level']}" + (f", against {left.pop()}" if len(left) == 1 else "")
    column = find_column(described, term)
    if column is not None and with_meaning(column).dtype.kind == "M":
        return f"{term}, per day"
    return _LEVEL.sub(r"\g<column> = \g<level>", term).replace(":", " × ")
