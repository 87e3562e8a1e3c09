"""New documents in the vocabulary of a fitted model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from numbers import Number
from pathlib import Path
from string import punctuation
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, issparse

from ppl_lda.corpus.arguments import Words, as_documents, as_metadata, as_texts, as_token_lists, as_vocabulary
from ppl_lda.corpus.corpus import Corpus, excerpts_of
from ppl_lda.corpus.count_files import read_counts
from ppl_lda.corpus.counting import WordCounts
from ppl_lda.corpus.files import COUNT_FORMATS, DEFAULT_ENCODING, FilePath, choose_format
from ppl_lda.corpus.filters import FrequencyFilter, choose_words
from ppl_lda.corpus.matrices import as_counts
from ppl_lda.corpus.pipeline import Pipeline
from ppl_lda.corpus.text_files import read_texts


def align(
    documents: Any, vocabulary: Sequence[str], pipeline: Pipeline | None, named_words: bool = True
) -> tuple[Corpus, int]:
    """Texts, token lists, a Corpus or a count matrix in a model's vocabulary, and the number of unknown tokens.

    Words are matched by name, or by column where either side has no names. Every document keeps its row, and no
    frequency filter applies. The model's stop words are dropped without being counted as unknown.
    """
    vocabulary = tuple(vocabulary)
    if not (isinstance(documents, Corpus) or _is_numeric_array(documents)):
        documents = as_documents(documents)
    found, metadata = _count(documents, vocabulary, pipeline, named_words)
    if isinstance(found, WordCounts):
        counts, n_unknown = found.in_vocabulary(vocabulary), _count_unknown(found, vocabulary, pipeline)
    elif found.shape[1] == len(vocabulary):
        counts, n_unknown = found, 0
    else:
        raise ValueError(
            f"The documents have {found.shape[1]} columns, but the model has {len(vocabulary)} words. "
            "Use the model's columns, or give both corpora a vocabulary so that they are matched by word."
        )
    is_text = isinstance(documents, list) and isinstance(documents[0], str)
    excerpts = excerpts_of(documents) if is_text else getattr(documents, "excerpts", None)
    metadata = as_metadata(metadata, counts.shape[0])
    return Corpus(counts, vocabulary, metadata, pipeline, named_words, excerpts=excerpts), n_unknown


def unknown_words(documents: Any, vocabulary: Sequence[str], pipeline: Pipeline | None, named_words: bool) -> list[str]:
    """The documents' words that a model lacks: all of a Corpus's, or those that the default filters keep."""
    if not named_words or _is_numeric_array(documents) or not getattr(documents, "named_words", True):
        raise ValueError("Words can be added only if both the model and the new documents have a vocabulary.")
    if isinstance(documents, Corpus):
        words = list(compress(documents.vocabulary, documents.counts.getnnz(0)))
    else:
        found, _ = _count(as_documents(documents), tuple(vocabulary), pipeline, named_words)
        is_named = isinstance(found, WordCounts)
        words = choose_words(found, pipeline or Pipeline(), FrequencyFilter(automatic=True)) if is_named else []
    return sorted(word for word in set(words).difference(vocabulary) if not (pipeline and pipeline.is_stopword(word)))


def read_aligned(
    path: FilePath,
    vocabulary: Sequence[str],
    pipeline: Pipeline | None,
    named_words: bool = True,
    *,
    word_file: Words | None = None,
    text_column: str | None = None,
    encoding: str = DEFAULT_ENCODING,
    format: str | None = None,
    columns: Sequence[str] | None = None,
) -> tuple[Corpus, int]:
    """`align` for a file. Text goes through the model's pipeline; counts with no `word_file` use its word ids.

    Of a converted corpus's metadata, only `columns` are loaded, if they are given.
    """
    format = choose_format(Path(path), format, text_column, encoding)
    if format == "converted":
        return align(Corpus.read(path, word_file, columns=columns), vocabulary, pipeline, named_words)
    if format in COUNT_FORMATS:
        words = tuple(vocabulary) if word_file is None else as_vocabulary(word_file)
        counts, metadata = read_counts(Path(path), format, len(words), encoding)
        return align(Corpus(counts, words, metadata), vocabulary, pipeline, named_words)
    if word_file is not None:
        raise ValueError(f"{path} holds text, which needs no word file. Leave out the vocabulary (--vocabulary).")
    texts, metadata = read_texts(Path(path), format, text_column, encoding)
    corpus, n_unknown = align(texts, vocabulary, pipeline, named_words)
    return replace(corpus, metadata=metadata), n_unknown


def _count(
    documents: Any, vocabulary: tuple[str, ...], pipeline: Pipeline | None, named_words: bool
) -> tuple[WordCounts | csr_matrix, pd.DataFrame | None]:
    """The counts, with their words if they are to be matched by word, and the metadata if there is any."""
    if isinstance(documents, Corpus):
        if not (named_words and documents.named_words) or documents.vocabulary == vocabulary:
            return documents.counts, documents.metadata
        return documents.unfiltered or WordCounts(documents.counts, documents.vocabulary), documents.metadata
    if _is_numeric_array(documents) or _is_row_of_numbers(documents[0]):
        return as_counts(documents), None
    if not named_words:
        raise ValueError(
            "This model was fitted to counts with no vocabulary, so it cannot match words. "
            "Pass a count matrix, or fit it again with a vocabulary."
        )
    if any(isinstance(document, str) for document in documents):
        return WordCounts.of(map(_text_splitter(vocabulary, pipeline), as_texts(documents))), None
    return WordCounts.of(as_token_lists(documents)), None


def _is_numeric_array(documents: Any) -> bool:
    if isinstance(documents, np.ndarray):
        return documents.dtype.kind in "biuf"
    return issparse(documents) or hasattr(documents, "detach")


def _is_row_of_numbers(document: Any) -> bool:
    if isinstance(document, list | tuple):
        return bool(document) and isinstance(document[0], Number)
    return isinstance(document, np.ndarray) and document.size > 0 and _is_numeric_array(document)


def _text_splitter(vocabulary: tuple[str, ...], pipeline: Pipeline | None) -> Callable[[str], Iterable[str]]:
    if pipeline is not None and pipeline.splitter != "pretokenized":
        return pipeline.split
    known, builtin = set(vocabulary), Pipeline()

    def split(text: str) -> Iterable[str]:
        """The user's own words may be such as "Paris", "b2b" or "new_york", which the built-in rules would lose."""
        for piece in text.split():
            bare = piece.strip(punctuation)
            spellings = [word for word in (piece, bare, bare.lower()) if word in known]
            yield from spellings[:1] or builtin.split(piece)

    return split


def _count_unknown(found: WordCounts, vocabulary: tuple[str, ...], pipeline: Pipeline | None) -> int:
    known, is_stopword = set(vocabulary), (pipeline or Pipeline()).is_stopword
    totals = zip(found.words, found.totals().tolist(), strict=True)
    return sum(total for word, total in totals if word not in known and not is_stopword(word))
