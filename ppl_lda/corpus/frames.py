"""What pandas objects bring with them: an index, which gives the ids, and column names, which give the words."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix

from ppl_lda.corpus.arguments import as_metadata, as_vocabulary


def metadata_of(documents: Any, n_documents: int, metadata: Any = None) -> pd.DataFrame:
    """A row for each document. The ids are the metadata's index or, if that only counts from 0, the documents'."""
    table = as_metadata(metadata, n_documents)
    if not isinstance(documents, pd.Series | pd.DataFrame):
        return table
    if has_index(metadata):
        table = in_order_of(documents.index, table)
    return table.set_axis(documents.index) if _counts_from(0, table.index) else table


def has_index(metadata: Any) -> bool:
    parts = metadata.values() if isinstance(metadata, Mapping) else [metadata]
    return any(isinstance(part, pd.Series | pd.DataFrame) for part in parts)


def in_order_of(ids: pd.Index, table: pd.DataFrame, may_be_lines: bool = False) -> pd.DataFrame:
    """The rows are matched by id if both sides have the same ids, and otherwise by position.

    An index that only numbers the rows may be ids, or may have been reset. Position then wins, with a warning.
    """
    own_ids = table.index
    if own_ids.equals(ids) or own_ids.nlevels != ids.nlevels:
        return table
    is_shared = own_ids.isin(ids)
    has_same_ids = is_shared.all() and ids.isin(own_ids).all()
    is_every_line = may_be_lines and _counts_from(1, ids)
    is_numbering = _counts_from(0, own_ids) or _counts_from(0, ids) or is_every_line
    if has_same_ids and ids.is_unique and not is_numbering:
        return table.iloc[own_ids.get_indexer(ids)]

    # Line numbers meet another table's row numbers by chance.
    looks_like_lines = may_be_lines and ids.dtype.kind == "i" and ids.is_monotonic_increasing
    if (is_numbering or looks_like_lines) and not has_same_ids:
        return table
    at = next((at for at in np.flatnonzero(is_shared) if str(own_ids[at]) != str(ids[at])), None)
    if at is not None:
        by_id = "To match by id, pass metadata.reindex(ids)" if own_ids.is_unique else "Repeated ids cannot be matched"
        warnings.warn(
            "The metadata's rows are matched by position, but its index is in another order than the documents' ids: "
            f"document {ids[at]} gets the row {own_ids[at]}. {by_id}. "
            "If position is right, pass metadata.set_axis(ids).",
            stacklevel=4,
        )
    return table


def in_order_of_names(ids: pd.Index, table: pd.DataFrame) -> pd.DataFrame:
    """The rows by a column that names every document, if any does. A folder lists 10.txt before 2.txt."""
    if ids.inferred_type != "string":
        return table
    names = _bare_names(ids)
    columns = [_bare_names(column) for _, column in table.items()]
    naming = [column for column in columns if column.is_unique and column.isin(names).all()]
    if not naming or any(map(names.equals, naming)):
        return table
    return table.iloc[naming[0].get_indexer(names)]


def _bare_names(names: pd.Index | pd.Series) -> pd.Index:
    return pd.Index(names).astype(str).str.replace(r"\.(txt|md)$", "", regex=True, case=False)


def names_of_frame(table: pd.DataFrame) -> tuple[str, ...]:
    """A pivot table has its words at the columns' last level."""
    return tuple(map(str, table.columns.get_level_values(-1)))


def words_of_frame(table: pd.DataFrame) -> tuple[str, ...] | None:
    """The columns' names, unless they only count from 0."""
    names = names_of_frame(table)
    return None if names == tuple(map(str, range(len(names)))) else as_vocabulary(names)


def matrix_of_frame(table: pd.DataFrame) -> csc_matrix:
    """A column at a time, so that a sparse one is never made dense."""
    columns = [_entries(column) for _, column in table.items()]
    rows = np.concatenate([np.empty(0, int), *(rows for rows, _ in columns)])
    values = np.concatenate([np.empty(0), *(values for _, values in columns)])
    starts = np.cumsum([0, *(len(rows) for rows, _ in columns)])
    return csc_matrix((values, rows, starts), shape=table.shape)


def _entries(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    cells = column.array
    # pandas may mark the gaps of a SciPy matrix of floats as NaN.
    if isinstance(cells, pd.arrays.SparseArray) and (pd.isna(cells.fill_value) or cells.fill_value == 0):
        return cells.sp_index.indices, cells.sp_values
    if column.dtype.kind not in "biuf":
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        others = column[(numbers.isna() & column.notna()).to_numpy()]
        if len(others):
            raise TypeError(
                f"The column {column.name!r} holds {others.iloc[0]!r:.40}, which is no count. "
                "If it names the documents, make it the index; if it holds their text, use Corpus.from_dataframe."
            )
        column = numbers
    values = column.to_numpy(np.float64, na_value=np.nan)
    rows = np.flatnonzero(values)
    return rows, values[rows]


def _counts_from(first: int, index: pd.Index) -> bool:
    return index.name is None and index.equals(pd.RangeIndex(first, first + len(index)))
