"""Any kind of count matrix, checked and copied into one canonical form."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_lda.corpus.frames import matrix_of_frame
from ppl_lda.limits import MAX_TOKENS, MAX_WORDS, check_count, check_memory

MAX_COUNT = 10**12  # far inside what float64 holds exactly, and what int64 can sum


def as_counts(matrix: Any) -> sparse.csr_matrix:
    """A new int64 CSR matrix with sorted indices, no duplicates and no stored zeros."""
    table = _as_numeric_table(matrix)
    check_count("columns", table.shape[1], MAX_WORDS)
    check_memory(f"A corpus of {table.shape[0]:,} documents", 8 * table.shape[0], "Use fewer.")
    entries = sparse.coo_matrix(table)
    if fault := first_bad_count(entries.data):
        at, cause = fault
        row = entries.row[at]
        column = entries.col[at]
        if isinstance(matrix, pd.DataFrame):
            row = matrix.index[row]
            column = matrix.columns[column]
        raise ValueError(f"Row {row}, column {column} of the matrix: {cause}")
    check_count("tokens", entries.data.sum(dtype=float), MAX_TOKENS)
    # Widened before duplicates are summed, which could overflow a narrow type.
    values = entries.data.astype(np.int64)
    counts = sparse.csr_matrix((values, (entries.row, entries.col)), shape=entries.shape)
    counts.eliminate_zeros()
    return counts


def from_bags(bags: Any, n_words: int | None) -> sparse.coo_matrix:
    """A gensim-style corpus: for each document, its (word id, count) pairs."""
    pairs = []
    limit = n_words or MAX_WORDS
    for at, bag in enumerate(bags):
        try:
            entries = np.array([(word, count) for word, count in bag], dtype=float).reshape(-1, 2)
        except (TypeError, ValueError):
            raise TypeError(f"Document {at} is {bag!r:.40}, not a list of (word id, count) pairs.") from None
        ids = entries[:, 0]
        wrong = ids[~is_among(ids, range(limit))]
        if len(wrong):
            raise ValueError(f"Document {at} has the word id {wrong[0]:g}, which is not among 0 to {limit - 1}.")
        pairs.append(entries)
    words, counts = np.concatenate([np.empty((0, 2)), *pairs]).T
    documents = np.repeat(np.arange(len(pairs)), list(map(len, pairs)) or 0)
    shape = len(pairs), n_words or int(words.max(initial=0)) + 1
    return sparse.coo_matrix((counts, (documents, words.astype(int))), shape=shape)


def is_among(ids: np.ndarray, allowed: range) -> np.ndarray:
    """A mask of the ids, which may be floats, that are whole and in the range."""
    return (ids >= allowed.start) & (ids < allowed.stop) & (ids == np.floor(ids))


def first_bad_count(values: np.ndarray) -> tuple[int, str] | None:
    """The position of the first value that is no count, and why."""
    good = (values >= 0) & (values <= MAX_COUNT)
    if values.dtype.kind == "f":
        good &= values == np.floor(values)
    if good.all():
        return None
    at = int(good.argmin())
    value = values[at]
    if np.isnan(value):
        return at, "the count is NaN. Write 0 for a word that is absent."
    if value < 0:
        return at, f"the count {value:g} is negative. Give the number of times that each word occurs."
    if value > MAX_COUNT:
        return at, f"the count {value:g} is too large. Counts must be finite, and at most {MAX_COUNT:g}."
    return at, f"the count {value} is fractional. Topic models need raw integer counts, not weights such as tf-idf."


def is_tensor(value: Any) -> bool:
    """Asked of the type, since a pandas object has its labels as attributes. Torch need not be imported."""
    return hasattr(type(value), "detach")


def _as_numeric_table(matrix: Any) -> Any:
    if isinstance(matrix, pd.DataFrame):
        matrix = matrix_of_frame(matrix)
    elif is_tensor(matrix):
        matrix = _from_torch(matrix.detach().cpu())
    if not sparse.issparse(matrix):
        try:
            matrix = np.asarray(matrix)
            if matrix.dtype in (object, np.float16):
                matrix = matrix.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"A count matrix needs rows of numbers, all of one length: {error}") from None
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"Counts must be numbers, not {matrix.dtype}. For words, use Corpus.from_texts or from_tokens.")
    if matrix.shape[:1] == (0,):
        raise ValueError("There are no documents: the count matrix is empty.")
    if matrix.ndim != 2:
        raise ValueError(f"A count matrix has two axes, documents by words, but this one has shape {matrix.shape}.")
    return matrix.astype(np.int8) if matrix.dtype == bool else matrix


def _from_torch(tensor: Any) -> Any:
    if tensor.is_floating_point():
        tensor = tensor.double()  # NumPy has no bfloat16
    if tensor.ndim != 2:
        return tensor.to_dense().numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sparse.coo_matrix((entries.values().numpy(), entries.indices().numpy()), shape=tuple(tensor.shape))
