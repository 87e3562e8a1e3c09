"""New documents in the vocabulary of a fitted model."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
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
from ppl_lda.corpus.fields import columns_of, in_field, joined, words_of_field
from ppl_lda.corpus.formats.count_files import read_counts
from ppl_lda.corpus.formats.field_tables import as_metadata_of, numbered_fields, read_table, split_fields
from ppl_lda.corpus.formats.files import COUNT_FORMATS, DEFAULT_ENCODING, TABLE_FORMATS, FilePath
from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.formats.text_files import read_texts
from ppl_lda.corpus.frames import metadata_of, names_of_frame, words_of_frame
from ppl_lda.corpus.matrices import as_counts, is_tensor
from ppl_lda.corpus.metadata.columns import find_column, without_columns
from ppl_lda.corpus.originals import originals_of
from ppl_lda.corpus.pipeline import Pipeline
from ppl_lda.corpus.segments import Segments, count_segments, is_nested
from ppl_lda.corpus.text.filters import FrequencyFilter, choose_words
from ppl_lda.corpus.text.sentences import GIVEN, cut_segments

# For a model that was fitted to counts. Its file names no rules, so these can never change.
_NO_PIPELINE = Pipeline(text_rules=1)


def align(
    documents: Any, vocabulary: Sequence[str], pipeline: Pipeline | None, named_words: bool = True
) -> tuple[Corpus, int]:
    """Texts, token lists, a Corpus or a count matrix in a model's vocabulary, and the number of unknown tokens.

    Words are matched by name, or by column where either side has no names. Every document keeps its row, and no
    frequency filter applies. The model's stop words are dropped without being counted as unknown. The index of a
    Series or a DataFrame gives the ids.

    A model with fields takes a dict of any of those by field, a dict for each document, or a DataFrame. Text is cut
    into segments if the model's was.
    """
    vocabulary = tuple(vocabulary)
    if pipeline and pipeline.fields and _is_by_field(documents, pipeline):
        return _align_fields(documents, vocabulary, pipeline)
    _check_same_fields(documents, vocabulary, pipeline)
    listed = documents if _is_counted(documents) else as_documents(documents)
    found, segments = _count_with_segments(listed, vocabulary, pipeline, named_words)
    if isinstance(found, WordCounts):
        counts = found.in_vocabulary(vocabulary)
        segments = None if segments is None else segments.in_vocabulary(found.words, vocabulary)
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
        originals = documents.originals
    else:
        metadata = metadata_of(documents, counts.shape[0])
        is_text = isinstance(listed, list) and isinstance(listed[0], str)
        excerpts = excerpts_of(listed) if is_text else None
        originals = originals_of(listed) if isinstance(listed, list) and isinstance(found, WordCounts) else None
    corpus = Corpus(counts, vocabulary, metadata, pipeline, named_words, excerpts=excerpts, segments=segments)
    return replace(corpus, originals=originals), n_unknown


def unknown_words(documents: Any, vocabulary: Sequence[str], pipeline: Pipeline | None, named_words: bool) -> list[str]:
    """The documents' words that a model lacks: all of those counted already, or those that the default filters keep."""
    if pipeline and pipeline.fields:
        raise ValueError("Words cannot be added to a model with fields. Use new_words='ignore'.")
    own_words = _own_words(documents)
    if not named_words or (_is_counted(documents) and own_words is None):
        raise ValueError("Words can be added only if both the model and the new documents have a vocabulary.")
    if own_words is not None:
        counts = documents.counts if isinstance(documents, Corpus) else as_counts(documents)
        words = list(compress(own_words, counts.getnnz(0)))
    else:
        found, _ = _count_with_segments(as_documents(documents), tuple(vocabulary), pipeline, named_words)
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
    fields: Sequence[Any] | None = None,
) -> tuple[Corpus, int]:
    """`align` for a file. Text goes through the model's pipeline; counts with no `word_file` use its word ids.

    Of a model's fields, it reads those named in `fields`, or else all that the table has. If just one is named, the
    file need not be a table, and `text_column` may say where it is. The other options are those of `Corpus.read`.
    """
    is_nested = pretokenized and pipeline is not None and pipeline.segments is not None
    layout: dict[str, Any] = {"header": header, "pretokenized": pretokenized, "nested": is_nested}
    source = Source.of(path, format=format, encoding=encoding, text_column=text_column, **layout)
    is_counted = source.format in (*COUNT_FORMATS, "converted")
    if fields is not None and is_counted:
        raise ValueError(f"{path} holds counts, which have no fields. Leave out fields (--fields).")
    if fields is not None and not (pipeline and pipeline.fields):
        raise ValueError("The model has no fields. Leave out fields (--fields).")
    if source.format == "converted":
        return align(Corpus.read(path, word_file, columns=columns), vocabulary, pipeline, named_words)
    if source.format in COUNT_FORMATS:
        words = tuple(vocabulary) if word_file is None else as_vocabulary(word_file)
        counts, metadata = read_counts(source, len(words))
        return align(Corpus(counts, words, metadata), vocabulary, pipeline, named_words)
    if word_file is not None:
        raise ValueError(f"{path} holds text, which needs no word file. Leave out the vocabulary (--vocabulary).")
    documents: Any
    if pipeline and pipeline.fields:
        documents, metadata = _read_fields(source, pipeline, numbered_fields(fields, header))
    else:
        documents, metadata = read_texts(source)
    corpus, n_unknown = align(documents, vocabulary, pipeline, named_words)
    return replace(corpus, metadata=metadata), n_unknown


def _read_fields(source: Source, pipeline: Pipeline, named: Sequence[str] | None) -> tuple[dict, pd.DataFrame]:
    _check_known(named or (), pipeline)
    names = list(named or pipeline.field_names)
    options: dict[str, dict[str, Any]] = {}
    for name, own in pipeline.fields:
        # Tags beside a text were lists in training too.
        is_tokens = source.pretokenized or (_is_tokens(own) and not all(_is_tokens(x) for _, x in pipeline.fields))
        options[name] = {"pretokenized": is_tokens, "segments": own and own.segments}
    if source.format not in TABLE_FORMATS or source.text_column is not None:
        if len(names) > 1:
            raise ValueError(f"Say which of the fields {names} is in {source.path}, as fields= (--fields {names[0]}).")
        is_nested = source.pretokenized and bool(options[names[0]]["segments"])
        documents, metadata = read_texts(replace(source, nested=is_nested))
        return {names[0]: documents}, metadata
    table = read_table(source, names)
    present = {name: options[name] for name in names if named or find_column(table, name) is not None}
    columns, others = split_fields(table, present, source.path)
    return columns, as_metadata_of(source, without_columns(others, pipeline.field_names))


def _is_tokens(pipeline: Pipeline | None) -> bool:
    return pipeline is not None and pipeline.splitter == "pretokenized"


def _is_by_field(documents: Any, pipeline: Pipeline) -> bool:
    """The alternative is counts, which have the words of all fields."""
    if isinstance(documents, pd.DataFrame):
        return any(find_column(documents, name) is not None for name in pipeline.field_names)
    is_matrix = isinstance(documents, list | tuple) and bool(documents) and _is_row_of_numbers(documents[0])
    return not (is_matrix or _is_counted(documents))


def _align_fields(documents: Any, vocabulary: tuple[str, ...], pipeline: Pipeline) -> tuple[Corpus, int]:
    if isinstance(documents, Mapping):
        _check_known(documents, pipeline)
    elif not isinstance(documents, pd.DataFrame):
        documents = documents if isinstance(documents, pd.Series) else as_documents(documents)
        _check_known((name for record in documents if isinstance(record, Mapping) for name in record), pipeline)
    columns = columns_of(documents, pipeline.field_names)
    if not columns:
        raise ValueError(f"The documents have none of the fields {list(pipeline.field_names)}.")
    words = {name: tuple(words_of_field(vocabulary, name)) for name in pipeline.field_names}
    parts = {}
    n_unknown = 0
    for name, column in columns.items():
        with in_field(name):
            parts[name], own_unknown = align(column, words[name], dict(pipeline.fields)[name])
        n_unknown += own_unknown
    first = next(iter(parts.values()))
    for name in words.keys() - parts.keys():
        parts[name] = Corpus(csr_matrix((len(first), len(words[name])), dtype=np.int64), words[name], first.metadata)
    corpus = replace(Corpus(**joined({name: parts[name] for name in words})), pipeline=pipeline)
    if isinstance(documents, pd.DataFrame):
        corpus = replace(corpus, metadata=without_columns(documents, words).copy())
    return corpus, n_unknown


def _check_known(names: Iterable[Any], pipeline: Pipeline) -> None:
    for name in names:
        if name not in pipeline.field_names:
            raise ValueError(f"The model has no field {name!r}. Its fields are {list(pipeline.field_names)}.")


def _check_same_fields(documents: Any, vocabulary: tuple[str, ...], pipeline: Pipeline | None) -> None:
    """Otherwise no word would match, since a field's words carry its name."""
    if pipeline is None or not (pipeline.fields or (isinstance(documents, Corpus) and documents.fields)):
        return
    own_words = _own_words(documents)
    if own_words is None or not set(own_words).isdisjoint(vocabulary):
        return
    own_fields = list(documents.fields) if isinstance(documents, Corpus) else []
    if not pipeline.fields:
        raise ValueError(f"The documents have the fields {own_fields}, and the model has none. Pass one field's texts.")
    if set(own_fields).isdisjoint(pipeline.field_names):
        names = list(pipeline.field_names)
        raise ValueError(f"The documents have none of the model's fields, {names}. Pass {{{names[0]!r}: documents}}.")


def _count_with_segments(
    documents: Any, vocabulary: tuple[str, ...], pipeline: Pipeline | None, named_words: bool
) -> tuple[WordCounts | csr_matrix, Segments | None]:
    """`_count`, and any segments, in the same columns."""
    if isinstance(documents, list) and named_words:
        if any(map(is_nested, documents)):
            return count_segments(as_token_lists(documents))
        if pipeline and pipeline.segments and isinstance(documents[0], str):
            split = text_splitter(vocabulary, pipeline)
            rule = "sentences" if pipeline.segments == GIVEN else pipeline.segments
            texts = as_texts(documents)
            return count_segments(cut_segments(text, rule, lambda piece: list(split(piece))) for text in texts)
    found = _count(documents, vocabulary, pipeline, named_words)
    if not isinstance(documents, Corpus) or documents.segments is None:
        return found, None
    return found, documents.segments.unfiltered if found is documents.unfiltered else documents.segments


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
        return WordCounts.of(map(text_splitter(vocabulary, pipeline), as_texts(documents)))
    return WordCounts.of(as_token_lists(documents))


def _own_words(documents: Any) -> tuple[str, ...] | None:
    if isinstance(documents, Corpus):
        return documents.vocabulary if documents.named_words else None
    return words_of_frame(documents) if isinstance(documents, pd.DataFrame) else None


def _warn_of_other_rules(own: Pipeline | None, model_s: Pipeline | None) -> None:
    if own is None or model_s is None:
        return
    for name, field in own.fields:
        _warn_of_other_rules(field, dict(model_s.fields).get(name))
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


def text_splitter(vocabulary: tuple[str, ...], pipeline: Pipeline | None) -> Callable[[str], Iterable[str]]:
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
