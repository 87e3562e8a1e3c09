"""New documents in the vocabulary of a fitted model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from numbers import Number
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
from ppl_lda.corpus.reconciling import (
    NO_PIPELINE,
    for_text,
    must_read_again,
    warn_of_other_rules,
    warn_of_other_steps,
    with_tokenizer,
)
from ppl_lda.corpus.segments import Segments, as_segments, count_segments, is_nested
from ppl_lda.corpus.text.filters import FrequencyFilter, choose_words, vocabulary_filters
from ppl_lda.corpus.text.lexicon import JOINER
from ppl_lda.corpus.text.sentences import GIVEN
from ppl_lda.corpus.text.summary import summarise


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
    if pipeline and must_read_again(documents, vocabulary, pipeline):
        return _read_again(documents, vocabulary, pipeline)
    listed = documents if _is_counted(documents) else as_documents(documents)
    found, segments = _count_with_segments(listed, vocabulary, pipeline, named_words)
    if isinstance(found, WordCounts):
        counts = found.in_vocabulary(vocabulary)
        segments = None if segments is None else segments.in_vocabulary(found.words, vocabulary)
        stop, unknown = vocabulary_filters(found, vocabulary, pipeline or NO_PIPELINE)
        filters = summarise(found, [stop, unknown])
        n_unknown = filters[-1]["tokens_removed"]
    elif found.shape[1] == len(vocabulary):
        counts = found
        filters = documents.filters if isinstance(documents, Corpus) else ()
        n_unknown = 0
    else:
        raise ValueError(
            f"The documents have {found.shape[1]} columns, but the model has {len(vocabulary)} words. "
            "Use the model's columns, or give both corpora a vocabulary so that they are matched by word."
        )
    if isinstance(documents, Corpus):
        warn_of_other_rules(documents.pipeline, pipeline)
        if isinstance(found, WordCounts):
            warn_of_other_steps(documents.pipeline, pipeline)
        metadata = documents.metadata.copy()
        excerpts = documents.excerpts
        originals = documents.originals
    else:
        metadata = metadata_of(documents, counts.shape[0])
        is_text = isinstance(listed, list) and isinstance(listed[0], str)
        excerpts = excerpts_of(listed) if is_text else None
        originals = originals_of(listed) if isinstance(listed, list) and isinstance(found, WordCounts) else None
    corpus = Corpus(counts, vocabulary, metadata, pipeline, named_words, excerpts=excerpts, segments=segments)
    return replace(corpus, originals=originals, filters=filters), n_unknown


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
        if pipeline and pipeline.learns:
            # Their own stems and phrases are not the model's. Only what it would count in them can be added.
            found = _as_found(documents, tuple(vocabulary), pipeline)
            parts = set(words).union(*(word.split(JOINER) for word in words))
            words = list(set(map(pipeline.word_for, parts)).intersection(compress(found.words, found.totals())))
    else:
        found, _ = _count_with_segments(as_documents(documents), tuple(vocabulary), pipeline, named_words)
        if not isinstance(found, WordCounts):
            return []
        words, _, _ = choose_words(found, pipeline or NO_PIPELINE, FrequencyFilter(automatic=True))
    unknown = set(words).difference(vocabulary)
    return sorted(word for word in unknown if not (pipeline and pipeline.is_stopword(word)))


def with_new_stems(documents: Any, vocabulary: Sequence[str], pipeline: Pipeline) -> Pipeline:
    """The pipeline that also knows the documents' other stems, each by its commonest spelling in them."""
    if not pipeline.stem or (_is_counted(documents) and _own_words(documents) is None):
        return pipeline
    found = _as_found(documents, tuple(vocabulary), pipeline)
    known = set(vocabulary)
    commonest = sorted(zip((-found.totals()).tolist(), found.words, strict=True))
    return pipeline.with_stems_of([word for _, word in commonest if word not in known])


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


def _read_again(corpus: Corpus, vocabulary: tuple[str, ...], pipeline: Pipeline) -> tuple[Corpus, int]:
    aligned, n_unknown = align(corpus.originals, vocabulary, with_tokenizer(pipeline, corpus.pipeline))
    return replace(aligned, metadata=corpus.metadata.copy(), pipeline=pipeline), n_unknown


def _as_found(documents: Any, vocabulary: tuple[str, ...], pipeline: Pipeline) -> WordCounts:
    """The documents' words as the model would count them, known or not."""
    if must_read_again(documents, vocabulary, pipeline):
        pipeline = with_tokenizer(pipeline, documents.pipeline)
        documents = documents.originals
    listed = documents if _is_counted(documents) else as_documents(documents)
    found, _ = _count_with_segments(listed, vocabulary, pipeline, named_words=True)
    return found if isinstance(found, WordCounts) else WordCounts(found, vocabulary)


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
    model_s = pipeline or NO_PIPELINE
    if isinstance(documents, list) and named_words:
        if any(map(is_nested, documents)):
            nested = (as_segments(*numbered) for numbered in enumerate(as_token_lists(documents)))
            return count_segments(map(model_s.apply_lexicon, segments) for segments in nested)
        if pipeline and pipeline.segments and isinstance(documents[0], str):
            rule = "sentences" if pipeline.segments == GIVEN else pipeline.segments
            segmenting = replace(for_text(vocabulary, pipeline), segments=rule)
            return count_segments(map(segmenting.split_segments, as_texts(documents)))
    found = _count(documents, vocabulary, pipeline, named_words)
    segments = documents.segments if isinstance(documents, Corpus) else None
    if segments is not None and found is documents.unfiltered:
        segments = segments.unfiltered
    if model_s.learns and isinstance(found, WordCounts) and _is_counted(documents):
        known = set(vocabulary)
        found = replace(found, words=tuple(word if word in known else model_s.word_for(word) for word in found.words))
    return found, segments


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
        return WordCounts.of(map(for_text(vocabulary, pipeline).split, as_texts(documents)))
    return WordCounts.of(map((pipeline or NO_PIPELINE).apply_lexicon, as_token_lists(documents)))


def _own_words(documents: Any) -> tuple[str, ...] | None:
    if isinstance(documents, Corpus):
        return documents.vocabulary if documents.named_words else None
    return words_of_frame(documents) if isinstance(documents, pd.DataFrame) else None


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
