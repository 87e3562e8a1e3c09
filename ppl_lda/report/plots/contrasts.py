"""The words that differ between two groups of documents within a topic, or between two topics."""

from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.checks import whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.metadata.columns import numbers_in, positions_of, require_column
from ppl_lda.corpus.store.mapped import row_blocks
from ppl_lda.posterior import Posterior
from ppl_lda.report.plots import lettering
from ppl_lda.report.plots.canvas import COLUMN, STYLES, Canvas, number_ticks, swatch
from ppl_lda.report.plots.choosing import (
    as_list,
    chosen_among,
    chosen_topics,
    level_name,
    level_names,
    listed,
    topic_label,
    training_documents,
)

# A model whose wording of a topic differs between documents gives it as a table: (level, topic) x words.
_READOUTS = ("content_topics", "topics_by_period")
_OTHERS = "the others"
# One is dark and one is light, so that they differ in grey.
_COLOURS = STYLES[0].colour, STYLES[5].colour
_TINY = np.finfo(float).tiny


def group_contrast(
    result: Any,
    topic: int | str,
    column: str | None = None,
    groups: Any = None,
    n_words: int = 8,
    *,
    corpus: Any = None,
    metadata: Any = None,
    width: float = COLUMN,
    axes: Any = None,
) -> Any:
    """The words that each of two groups uses more than the other, when it writes on one topic.

    A model that words its topics by this column supplies the two wordings. For any other, they come from the tokens
    that the fit gives to the topic in each group's training documents.

    Args:
        column: of the metadata; by default, the one by which the model words its topics.
        groups: two of its levels, or one to set against all the others. A column with two levels needs none.
        n_words: for each side.
        corpus, metadata: as for `Result.share_effects`.
    """
    [k] = chosen_topics(result, [topic])
    n_words = whole_number("n_words", n_words)
    canvas = Canvas(axes, width)
    if not isinstance(column, str | None):
        raise TypeError(f"column must name one column of the metadata, not {column!r:.60}.")
    readout = _content_readout(result, column)
    if readout is not None:
        wordings = _from_readout(readout.xs(k, level=1), groups)
    elif column is None:
        raise ValueError("Name the column that holds the groups. This result has no wording of its own for each group.")
    else:
        wordings = _from_tokens(result, k, training_documents(result, corpus, metadata), column, groups)
    canvas.title(canvas.panels[0], f"Topic {topic_label(result, k, 0.55 * canvas.width, 2)}")
    return _draw(canvas, wordings, n_words, f"Used more where {wordings.index.name} is")


def topic_contrast(
    result: Posterior, first: int | str, second: int | str, n_words: int = 8, *, width: float = COLUMN, axes: Any = None
) -> Any:
    """The `n_words` words that each of two topics uses more than the other."""
    pair = chosen_topics(result, [first, second])
    if len(pair) < 2:
        raise ValueError(f"A contrast needs two different topics, but both are topic {pair[0]}.")
    canvas = Canvas(axes, width)
    labels = [topic_label(result, k, 0.8 * canvas.width) for k in pair]
    wordings = pd.DataFrame(result.topic_word[pair], labels, result.vocabulary)
    return _draw(canvas, wordings, whole_number("n_words", n_words), "Used more in topic")


def _content_readout(result: Any, column: str | None) -> pd.DataFrame | None:
    for name in _READOUTS:
        try:
            table = getattr(result, name)()
        except (AttributeError, ValueError):  # the model has none, was fitted without such a column, or has been merged
            continue
        if column is None or positions_of(column, table.index.names[:1]):
            return table.droplevel(table.index.names[2:])  # a named result adds the topics' names
    return None


def _from_readout(wordings: pd.DataFrame, groups: Any) -> pd.DataFrame:
    """Levels are matched by name. Periods are the first and the last, or those nearest to the times given."""
    levels = wordings.index
    if levels.dtype.kind in "fM":
        pair = wordings.iloc[[0, -1] if groups is None else _nearest_periods(levels, as_list(groups))]
        return pair.rename(lambda time: f"{time:%Y-%m-%d}" if levels.dtype.kind == "M" else f"{time:.6g}")
    wordings = wordings.rename(level_name)
    pair = _two_groups(list(wordings.index), groups, str(levels.name))
    rows = [wordings.loc[pair[0]], wordings.loc[pair[1]] if pair[1:] else wordings.drop(pair[0]).mean()]
    return pd.DataFrame(rows, pd.Index([*pair, _OTHERS][:2], name=levels.name))


def _nearest_periods(middles: pd.Index, times: list) -> list[int]:
    try:
        wanted = pd.Series(
            pd.to_datetime(list(map(str, times)), format="mixed") if middles.dtype.kind == "M" else times
        )
        distances = np.abs(numbers_in(wanted)[:, None] - numbers_in(middles.to_series()))
    except ValueError:
        raise ValueError(f"groups must be two values of {middles.name!r}, such as {middles[0]}, not {times}.") from None
    nearest = distances.argmin(1).tolist()
    if len(times) != 2 or nearest[0] == nearest[1]:
        raise ValueError(f"groups must be two values of {middles.name!r} in different periods, not {times}.")
    return nearest


def _from_tokens(result: Posterior, topic: int, corpus: Corpus, column: str, groups: Any) -> pd.DataFrame:
    values = require_column(corpus.metadata, column)
    names = level_names(values)
    pair = _two_groups(sorted(names.dropna().unique()), groups, column)
    first = names == pair[0]
    second = names == pair[1] if pair[1:] else names.notna() & ~first
    tokens = _topic_tokens(result, topic, corpus, np.array([first, second], float))
    labels = pd.Index([*pair, _OTHERS][:2], name=values.name)
    totals = tokens.sum(1)
    if totals.min() < 1:
        raise ValueError(f"The group {labels[totals.argmin()]!r} has no tokens of topic {topic}, and so no wording.")
    return pd.DataFrame(tokens / totals[:, None], labels, result.vocabulary)


def _topic_tokens(result: Posterior, topic: int, corpus: Corpus, membership: np.ndarray) -> np.ndarray:
    """Groups x words: the expected tokens of the topic. A token is in topic k in proportion to theta[k] beta[k]."""
    tokens = np.zeros((len(membership), len(result.vocabulary)))
    first = 0
    for block in row_blocks(corpus.counts):
        rows = slice(first, first + block.shape[0])
        pairs = block.tocoo()
        mixes = np.asarray(result.doc_topic[rows], float).T
        total = sum(mix[pairs.row] * words[pairs.col] for mix, words in zip(mixes, result.topic_word, strict=True))
        pairs.data = pairs.data * mixes[topic, pairs.row] * result.topic_word[topic, pairs.col] / (total + _TINY)
        tokens += membership[:, rows] @ pairs
        first = rows.stop
    return tokens


def _two_groups(levels: list[str], groups: Any, column: str) -> list[str]:
    """Or one, to be set against the others."""
    if len(levels) < 2:
        raise ValueError(f"A contrast needs two groups, but the column {column!r} has {listed(levels) or 'none'}.")
    pair = levels if groups is None else chosen_among(levels, groups, "group", f"The column {column!r}")
    if len(pair) > 2:
        raise ValueError(f"Choose two groups of {column!r}, or one to set against the others, from {listed(pair)}.")
    return pair + [level for level in levels if len(levels) == 2 and level not in pair]


def _draw(canvas: Canvas, wordings: pd.DataFrame, n_words: int, legend_title: str) -> Any:
    """`wordings` has two rows of word probabilities."""
    [panel] = canvas.panels
    first, second = wordings.to_numpy(float)
    difference = first - second
    # In units of a count's noise, so that the commonest words do not lead by chance alone.
    order = np.argsort(-difference / np.sqrt(first + second + _TINY), kind="stable")
    sides = [word for word in order[:n_words] if difference[word] > 0]
    sides += [word for word in order[-n_words:] if difference[word] < 0]
    if not sides:
        raise ValueError(f"No word differs between {' and '.join(map(repr, wordings.index))}.")
    words = sorted(sides, key=lambda word: -difference[word])

    colours = [_COLOURS[int(difference[word] < 0)] for word in words]
    panel.barh(range(len(words)), difference[words], 0.7, color=colours)
    panel.axvline(0, color="black", linewidth=0.6)
    canvas.rows(panel, [lettering.shortened(wordings.columns[word], 0.35 * canvas.width) for word in words])
    number_ticks(panel.xaxis, 1000, width=0.55 * canvas.width)
    canvas.label("Difference per 1,000 tokens", "Word")
    canvas.set_height(7 + 1.35 * max(len(words), 4))
    canvas.legend(list(map(swatch, _COLOURS)), list(wordings.index), legend_title)
    return canvas.finish()
