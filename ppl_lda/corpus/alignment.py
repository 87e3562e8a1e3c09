"""New documents in the vocabulary of a fitted model."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from numbers import Number
from string import punctuation
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, issparse

from ppl_lda.corpus.arguments import Words, as_documents, as_texts, as_token_lists, as_vocabulary
from ppl_lda.corpus.corpus import Corpus, excerpts_of
from ppl_lda.corpus.counting import WordCounts
from ppl_lda.corpus.formats.count_files import read_counts
from ppl_lda.corpus.formats.files import COUNT_FORMATS, DEFAULT_ENCODING, FilePath
from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.formats.text_files import read_texts
from ppl_lda.corpus.frames import metadata_of, names_of_frame, words_of_frame
from ppl_lda.corpus.matrices import as_counts, is_tensor
from ppl_lda.corpus.pipeline import Pipeline
from ppl_lda.corpus.text.filters import FrequencyFilter, choose_words

# For a model that was fitted to counts. Its file names no rules, so these can never change.
_NO_PIPELINE = Pipeline(text_rules=1)


def align(
    documents: Any, vocabulary: Sequence[str], pipeline: Pipeline | None, named_words: bool = True
) -> tuple[Corpus, int]:
    """Texts, token lists, a Corpus or a count matrix in a model's vocabulary, and the number of unknown tokens.

    Words are matched by name, or by column where either side has no names. Every document keeps its row, and no
    frequency filter applies. The model's stop words are dropped without being counted as unknown. The index of a
    Series or a DataFrame gives the ids.
    """
    vocabulary = tuple(vocabulary)
    listed = documents if _is_counted(documents) else as_documents(documents)
    found = _count(listed, vocabulary, pipeline, named_words)
    if isinstance(found, WordCounts):
        counts = found.in_vocabulary(vocabulary)
        n_unknown = _count_unknown(found, vocabulary, pipeline)
    elif found.shape[1] == len(vocabulary):
        counts = found
        n_unknown = 0
    else:
        raise ValueError(
            f"The documents have {found.shape[1]} columns, but the model has {len(vocabulary)} words. "
            "Use the model's columns, or give both corpora a vocabulary so that they are matched by word."
        )
    if isinstance(documents, Corpus):
        _warn_of_other_rules(documents.pipeline, pipeline)
        metadata = documents.metadata.copy()
        excerpts = documents.excerpts
    else:
        metadata = metadata_of(documents, counts.shape[0])
        is_text = isinstance(listed, list) and isinstance(listed[0], str)
        excerpts = excerpts_of(listed) if is_text else None
    return Corpus(counts, vocabulary, metadata, pipeline, named_words, excerpts=excerpts), n_unknown


def unknown_words(documents: Any, vocabulary: Sequence[str], pipeline: Pipeline | None, named_words: bool) -> list[str]:
    """The documents' words that a model lacks: all of those counted already, or those that the default filters keep."""
    own_words = _own_words(documents)
    if not named_words or (_is_counted(documents) and own_words is None):
        raise ValueError("Words can be added only if both the model and the new documents have a vocabulary.")
    if own_words is not None:
        counts = documents.counts if isinstance(documents, Corpus) else as_counts(documents)
        words = list(compress(own_words, counts.getnnz(0)))
    else:
        found = _count(as_documents(documents), tuple(vocabulary), pipeline, named_words)
        if not isinstance(found, WordCounts):
            return []
        words = choose_words(found, pipeline or _NO_PIPELINE, FrequencyFilter(automatic=True))
    unknown = set(words).difference(vocabulary)
    return sorted(word for word in unknown if not (pipeline and pipeline.is_stopword(word)))


def read_aligned(
    path: FilePath,
    vocabulary: Sequence[str],
    pipeline: Pipeline | None,
    named_words: bool = True,
    *,
    word_file: Words | None = None,
    text_column: str | int | None = None,
    encoding: str = DEFAULT_ENCODING,
    format: str | None = None,
    columns: Sequence[str] | None = None,
    header: bool = True,
    pretokenized: bool = False,
) -> tuple[Corpus, int]:
    """`align` for a file. Text goes through the model's pipeline; counts with no `word_file` use its word ids.

    The other options are those of `Corpus.read`.
    """
    source = Source.of(
        path, format=format, encoding=encoding, text_column=text_column, header=header, pretokenized=pretokenized
    )
    if source.format == "converted":
        return align(Corpus.read(path, word_file, columns=columns), vocabulary, pipeline, named_words)
    if source.format in COUNT_FORMATS:
        words = tuple(vocabulary) if word_file is None else as_vocabulary(word_file)
        counts, metadata = read_counts(source, len(words))
        return align(Corpus(counts, words, metadata), vocabulary, pipeline, named_words)
    if word_file is not None:
        raise ValueError(f"{path} holds text, which needs no word file. Leave out the vocabulary (--vocabulary).")
    documents, metadata = read_texts(source)
    corpus, n_unknown = align(documents, vocabulary, pipeline, named_words)
    return replace(corpus, metadata=metadata), n_unknown


def _count(
    documents: Any, vocabulary: tuple[str, ...], pipeline: Pipeline | None, named_words: bool
) -> WordCounts | csr_matrix:
    """The counts, with their words if they are to be matched by word."""
    if isinstance(documents, Corpus):
        if not (named_words and documents.named_words) or documents.vocabulary == vocabulary:
            return documents.counts
        return documents.unfiltered or WordCounts(documents.counts, documents.vocabulary)
    if isinstance(documents, pd.DataFrame):
        counts = as_counts(documents)
        words = words_of_frame(documents)
        # A model with no vocabulary has column numbers for words, and a table may name its columns by those.
        is_named = words is not None and (named_words or set(words) <= set(vocabulary))
        return WordCounts(counts, names_of_frame(documents)) if is_named else counts
    if _is_numeric_array(documents) or _is_row_of_numbers(documents[0]):
        return as_counts(documents)
    if not named_words:
        raise ValueError(
            "This model was fitted to counts with no vocabulary, so it cannot match words. "
            "Pass a count matrix, or fit it again with a vocabulary."
        )
    if any(isinstance(document, str) for document in documents):
        return WordCounts.of(map(_text_splitter(vocabulary, pipeline), as_texts(documents)))
    return WordCounts.of(as_token_lists(documents))


def _own_words(documents: Any) -> tuple[str, ...] | None:
    if isinstance(documents, Corpus):
        return documents.vocabulary if documents.named_words else None
    return words_of_frame(documents) if isinstance(documents, pd.DataFrame) else None


def _warn_of_other_rules(own: Pipeline | None, model_s: Pipeline | None) -> None:
    if own is None or model_s is None:
        return
    if own.splitter == model_s.splitter == "builtin" and own.text_rules != model_s.text_rules:
        warnings.warn(
            f"The documents were cut by version {own.text_rules} of the text rules, and the model's by version "
            f"{model_s.text_rules}, so some words may not match. "
            f"Make the corpus with text_rules={model_s.text_rules} (--text-rules), or pass the texts themselves.",
            stacklevel=3,
        )


def _is_counted(documents: Any) -> bool:
    return isinstance(documents, Corpus | pd.DataFrame) or _is_numeric_array(documents)


def _is_numeric_array(documents: Any) -> bool:
    if isinstance(documents, np.ndarray):
        return documents.dtype.kind in "biuf"
    return issparse(documents) or is_tensor(documents)


def _is_row_of_numbers(document: Any) -> bool:
    if isinstance(document, list | tuple):
        return bool(document) and isinstance(document[0], Number)
    return isinstance(document, np.ndarray) and document.size > 0 and _is_numeric_array(document)


def _text_splitter(vocabulary: tuple[str, ...], pipeline: Pipeline | None) -> Callable[[str], Iterable[str]]:
    if pipeline is not None and pipeline.splitter != "pretokenized":
        return pipeline.split
    known = set(vocabulary)
    builtin = Pipeline(text_rules=(pipeline or _NO_PIPELINE).text_rules)

    def split(text: str) -> Iterable[str]:
        """The user's own words may be such as "Paris", "b2b" or "new_york", which the built-in rules would lose."""
        for piece in text.split():
            bare = piece.strip(punctuation)
            spellings = [word for word in (piece, bare, bare.lower()) if word in known]
            yield from spellings[:1] or builtin.split(piece)

    return split


def _count_unknown(found: WordCounts, vocabulary: tuple[str, ...], pipeline: Pipeline | None) -> int:
    known = set(vocabulary)
    is_stopword = (pipeline or _NO_PIPELINE).is_stopword
    totals = zip(found.words, found.totals().tolist(), strict=True)
    return sum(total for word, total in totals if word not in known and not is_stopword(word))
