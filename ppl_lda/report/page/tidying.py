"""Whatever a readout returns, as a table with a row for each topic and label. Only its shape and names are read."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.posterior import Posterior, naming

TOPIC = "topic"
OTHER_TOPIC = "other topic"
VALUE = "value"

_WORDS = 10


def tidy(value: Any, result: Posterior, first_names: Sequence[str] = ()) -> pd.DataFrame:
    """The index has the labels. If the value is about topics, their numbers are in its level `TOPIC`.

    Args:
        first_names: the names that the model gave its topics, which the user may since have changed.
    """
    table = _without_names(_as_table(value, result.n_topics))
    if _is_over_words(table.columns, result):
        table = _top_words(table)
    if TOPIC in table.columns:
        table = table.set_index(TOPIC, append=not _is_bare(table.index))
    if _counts_topics(table.index, result) and table.columns.name != TOPIC:
        table = table.rename_axis(TOPIC)
    if table.columns.name == TOPIC or _counts_topics(table.columns, result):
        name = OTHER_TOPIC if TOPIC in table.index.names else TOPIC
        table = table.rename_axis(columns=name).stack(future_stack=True).to_frame(VALUE)
    for level in {TOPIC, OTHER_TOPIC} & set(table.index.names):
        table = _with_topic_numbers(table, level, result, first_names)
    return table


def _without_names(table: pd.DataFrame) -> pd.DataFrame:
    """A named result adds them to its tables, and the page has them already."""
    table = table.droplevel("topic_name") if "topic_name" in table.index.names else table
    return table.loc[:, [name != "topic_name" for name in table]]


def _as_table(value: Any, n_topics: int) -> pd.DataFrame:
    if isinstance(value, Mapping):
        value = pd.Series(value)
    if isinstance(value, pd.Series):
        value = value.to_frame(VALUE if value.name is None else value.name)
    if isinstance(value, pd.DataFrame):
        return value
    if getattr(value, "ndim", 0) > 2:
        raise ValueError("It has more than two axes. Return a DataFrame with a level of its index named topic.")
    value = value.tolist() if hasattr(value, "tolist") else value  # an array or a tensor
    if isinstance(value, str | Real):
        return pd.DataFrame({VALUE: [value]}, [""])
    if not isinstance(value, list | tuple):
        raise TypeError(f"It gives a {type(value).__name__}, and the page shows tables, arrays, numbers and text.")
    if all(isinstance(entry, list) and all(isinstance(x, int | float) for x in entry) for entry in value):
        return pd.DataFrame(value)
    column = pd.Series(value)
    if column.dtype.kind == "i" and column.is_unique and column.between(0, n_topics - 1).all():  # a list of topics
        return pd.DataFrame({TOPIC: column, "place in the list": column.index + 1})
    return column.to_frame(VALUE)


def _is_bare(labels: pd.Index) -> bool:
    """Whether they only count from 0."""
    return labels.names == [None] and labels.equals(pd.RangeIndex(len(labels)))


def _counts_topics(labels: pd.Index, result: Posterior) -> bool:
    return len(labels) == result.n_topics and _is_bare(labels)


def _is_over_words(labels: pd.Index, result: Posterior) -> bool:
    return len(labels) == len(result.vocabulary) and tuple(labels) == result.vocabulary


def _top_words(table: pd.DataFrame) -> pd.DataFrame:
    order = np.argsort(-table.to_numpy(), axis=1, kind="stable")[:, :_WORDS]
    return pd.DataFrame({"top words": [list(table.columns[row]) for row in order]}, table.index)


def _with_topic_numbers(table: pd.DataFrame, level: str, result: Posterior, first_names: Sequence[str]) -> pd.DataFrame:
    spellings = range(result.n_topics), first_names, naming.labels(result.topic_names), result.topic_names
    numbers: dict[Any, int] = {spelling: k for own in spellings for k, spelling in enumerate(own)}
    if not all(numbers.get(topic, result.n_topics) < result.n_topics for topic in table.index.unique(level)):
        raise ValueError("Its topics are not this result's.")
    return table.rename(index=numbers, level=level)
