"""Topics and mixes as tables, and tables as files that are safe to open in a spreadsheet."""

from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from ppl_lda.posterior import Posterior
from ppl_lda.posterior.naming import labels
from ppl_lda.report.workbook import write_workbook
from ppl_lda.storage import replacing

_CELLS_AT_ONCE = 2**18
_STARTS_A_FORMULA = tuple("=+-@＝＋－＠")


def topics_table(result: Posterior, n: int) -> pd.DataFrame:
    columns = np.argsort(-result.topic_word, axis=1, kind="stable")[:, :n]
    topic, rank = np.indices(columns.shape).reshape(2, -1)
    table: dict[str, Any] = {"topic": topic}
    if any(result.topic_names):
        table["name"] = np.array(result.topic_names, dtype=object)[topic]
    table["rank"] = rank + 1
    table["word"] = [result.vocabulary[word] for word in columns.flat]
    table["probability"] = result.topic_word[topic, columns.ravel()]
    if result.reliability is not None:
        table["reliability"] = result.reliability[topic]
    return pd.DataFrame(table)


def mixes_table(mixes: np.ndarray, ids: pd.Index, result: Posterior | None = None) -> pd.DataFrame:
    named = ids.rename("id") if ids.names == [None] else ids
    topics = labels(result.topic_names) if result and result.is_named else range(mixes.shape[1])
    return pd.DataFrame(mixes, named, [f"topic_{topic}" for topic in topics], copy=False)


def topics_by_topics(result: Posterior, matrix: np.ndarray) -> pd.DataFrame:
    topics = pd.Index(labels(result.topic_names) if any(result.topic_names) else range(result.n_topics), name="topic")
    return pd.DataFrame(matrix, topics, topics)


def with_names(result: Posterior, table: Any) -> Any:
    """The user's names in a table that has topics' numbers along an axis called "topic". Anything else is as it was.

    Columns get them in their labels. Rows get a column `topic_name`, or a level of the index if that is the only room.
    """
    if not (result.is_named and isinstance(table, pd.DataFrame | pd.Series)):
        return table
    if isinstance(table, pd.DataFrame) and table.columns.name == "topic":
        return table.rename(columns=dict(enumerate(labels(result.topic_names))))
    if "topic" not in table.index.names:
        return table
    topics = table.index.get_level_values("topic")
    if not topics.isin(range(result.n_topics)).all():
        return table
    names = pd.Index(result.topic_names, name="topic_name")[topics]
    if isinstance(table, pd.Series):
        return table.set_axis(table.to_frame().set_index(names, append=True).index)
    if tuple(table.columns) == result.vocabulary:
        return table.set_index(names, append=True)
    return table.assign(topic_name=names)


def write_csv(table: pd.DataFrame, path: str | PathLike) -> None:
    """Write CSV or, if `path` ends in .xlsx, a workbook, in which ids such as 007 stay text.

    CSV is UTF-8 with the mark that Excel needs. Text that a spreadsheet would take for a formula gets a leading `'`.
    """
    with replacing(Path(path)) as file:
        if Path(path).suffix.lower() == ".xlsx":
            write_workbook(_with_ids(table), file)
        else:
            _write_text(table, file)


def _write_text(table: pd.DataFrame, file: BinaryIO) -> None:
    size = _CELLS_AT_ONCE // (table.shape[1] + 1) + 1
    for first in range(0, max(len(table), 1), size):
        block = _with_ids(table.iloc[first : first + size])
        safe = block.apply(_without_formulas).rename(columns=_as_text)
        text = safe.to_csv(index=False, header=not first, lineterminator="\r\n")
        file.write(text.encode("utf-8" if first else "utf-8-sig"))


def _with_ids(table: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name becomes the first column."""
    return table.reset_index(drop=table.index.names == [None], allow_duplicates=True)


def _without_formulas(column: pd.Series) -> pd.Series:
    return column if column.dtype.kind in "biufM" else column.map(_as_text)


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_STARTS_A_FORMULA)
    return f"'{cell}" if is_formula else cell
