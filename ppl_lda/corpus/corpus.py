"""The Corpus: a count matrix, its words, and what is known about its documents."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from ppl_lda.corpus.arguments import Words, as_metadata, as_texts, as_token_lists, as_words
from ppl_lda.corpus.counting import WordCounts
from ppl_lda.corpus.fields import FieldChoice, Options, columns_of, field_mask, field_options, in_field, joined
from ppl_lda.corpus.formats.count_files import read_counts
from ppl_lda.corpus.formats.field_tables import as_metadata_of, numbered_fields, read_table, split_fields
from ppl_lda.corpus.formats.files import COUNT_FORMATS, DEFAULT_ENCODING, FilePath, format_by_name
from ppl_lda.corpus.formats.records import split_frame
from ppl_lda.corpus.formats.source import Source
from ppl_lda.corpus.formats.surveys import answers_in_frame
from ppl_lda.corpus.formats.tables import read_metadata
from ppl_lda.corpus.formats.text_files import read_texts
from ppl_lda.corpus.formats.token_cells import token_lists, warn_if_token_lists
from ppl_lda.corpus.formats.writing import write_counts, write_words
from ppl_lda.corpus.frames import has_index, in_order_of, in_order_of_names, metadata_of, names_of_frame, words_of_frame
from ppl_lda.corpus.matrices import as_counts, from_bags
from ppl_lda.corpus.metadata.cells import with_types
from ppl_lda.corpus.metadata.columns import require_column, without_columns
from ppl_lda.corpus.originals import as_text, originals_of
from ppl_lda.corpus.pipeline import LATEST_RULES, Pipeline, Tokenizer, check_field_names
from ppl_lda.corpus.segments import Segments, is_nested
from ppl_lda.corpus.store.converted import Columns, open_converted
from ppl_lda.corpus.store.converting import convert_counts, convert_texts
from ppl_lda.corpus.store.mapped import is_mapped
from ppl_lda.corpus.text.choosing import NO_TEXT, CountOptions, LanguageOptions, TextOptions, given_words
from ppl_lda.corpus.text.filters import FrequencyFilter
from ppl_lda.corpus.text.summary import Step, up_to_date
from ppl_lda.wording import counted, tally

if TYPE_CHECKING:
    from ppl_lda.ppl import Batch

_EXCERPT = 280


@dataclass(eq=False, repr=False)
class Corpus:
    """Documents as word counts. Make one with `read`, `from_texts`, `from_tokens` or `from_counts`.

    Attributes:
        counts: documents by words; int64, with sorted indices, no duplicates and no stored zeros.
        vocabulary: the word of each column.
        metadata: one row per document, indexed by the documents' ids.
        pipeline: how text became tokens, or None for a corpus given as counts.
        named_words: False if the vocabulary is only the column numbers.
        unfiltered: the counts before any word was dropped, since a fitted model may know such words.
        excerpts: the start of each document's text, if it came as text.
        segments: the counts of each document's sentences or other pieces, if it was cut into any.
        originals: each document's text or tokens as they came, unless it came as counts or stays on disk.
        filters: what each step of reading removed, which `filter_summary` shows.
    """

    counts: csr_matrix
    vocabulary: tuple[str, ...]
    metadata: pd.DataFrame
    pipeline: Pipeline | None = None
    named_words: bool = True
    unfiltered: WordCounts | None = None
    excerpts: np.ndarray | None = None
    segments: Segments | None = None
    originals: np.ndarray | None = None
    filters: tuple[Step, ...] = ()

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[Any],
        *,
        stopwords: Words | None = None,
        min_df: float | None = None,
        max_df: float | None = None,
        tokenizer: Tokenizer | None = None,
        metadata: Any = None,
        vocabulary: Words | None = None,
        keep_whole: Words = (),
        text_rules: int = LATEST_RULES,
        fields: FieldChoice | None = None,
        segments: str | None = None,
        language: str | None = None,
        extra_stopwords: Words = (),
        stem: bool = False,
        phrases: bool = False,
    ) -> Self:
        """One document per string. The index of a Series gives the ids.

        Args:
            stopwords: a list of words, or a file with one a line, to replace the default list; `()` for none.
            min_df, max_df: keep the words found in at least, and at most, this many documents (an int) or this
                share of them (a float). By default they are chosen from the corpus's size.
            tokenizer: a function from a raw string to its tokens, to replace the built-in one.
            metadata: a DataFrame with one row per document. Its index gives their ids.
            vocabulary: a list of words, or a file, that fixes the columns in place of the filters.
            keep_whole: a list of words, or a file, that the tokeniser must not cut, such as Chinese names.
            text_rules: the version of the built-in rules that cut text into words.
            fields: the names of several texts that a document has, or a dict from each name to options of its own.
                `texts` is then a dict of columns, a DataFrame, or a dict for each document.
            segments: "sentences" or "lines", to keep the counts of each as well.
            language: an ISO 639-1 code, such as "de" or "ja", for its stop words, stemmer and word breaking.
            extra_stopwords: a list of words, or a file, to drop as well as the stop words.
            stem: count the inflections of a word as one, shown as the commonest. With no `language`, as English.
            phrases: count words that keep coming together as one, such as "interest_rates".
        """
        in_language = LanguageOptions.of(language, extra_stopwords, stem, phrases)
        if fields is not None:
            filters = {"stopwords": stopwords, "min_df": min_df, "max_df": max_df, "vocabulary": vocabulary}
            rules = {"tokenizer": tokenizer, "keep_whole": keep_whole, "text_rules": text_rules, "segments": segments}
            return cls._of_columns(texts, field_options(fields, filters | rules | vars(in_language)), metadata)
        frequency = FrequencyFilter(min_df, max_df)
        options = TextOptions.for_texts(
            vocabulary, stopwords, frequency, tokenizer, keep_whole, text_rules, in_language
        )
        documents = as_texts(texts)
        return cls._of_texts(documents, metadata_of(texts, len(documents), metadata), options.with_segments(segments))

    @classmethod
    def from_tokens(
        cls,
        lists: Iterable[Any],
        *,
        stopwords: Words | None = None,
        min_df: float | None = None,
        max_df: float | None = None,
        metadata: Any = None,
        vocabulary: Words | None = None,
        fields: FieldChoice | None = None,
        segments: str | None = None,
        language: str | None = None,
        extra_stopwords: Words = (),
        stem: bool = False,
        phrases: bool = False,
    ) -> Self:
        """One document per list of tokens, kept as given. The options are those of `from_texts`, all off by default.

        With `segments="given"`, a document is a list of segments, each a list of tokens.
        """
        in_language = LanguageOptions.of(language, extra_stopwords, stem, phrases)
        if fields is not None:
            filters = {"stopwords": stopwords, "min_df": min_df, "max_df": max_df, "vocabulary": vocabulary}
            rules = {"pretokenized": True, "segments": segments}
            return cls._of_columns(lists, field_options(fields, filters | rules | vars(in_language)), metadata)
        options = TextOptions.for_tokens(vocabulary, stopwords, FrequencyFilter(min_df, max_df), in_language)
        documents = as_token_lists(lists)
        return cls._of_tokens(documents, metadata_of(lists, len(documents), metadata), options.with_segments(segments))

    @classmethod
    def from_fields(cls, fields: Mapping[str, "Corpus"]) -> Self:
        """Corpora of the same documents, in the same order, as the fields of one. Their metadata is pooled."""
        if not (isinstance(fields, Mapping) and all(isinstance(part, Corpus) for part in fields.values())):
            raise TypeError("from_fields takes a dict from each field's name to its Corpus.")
        check_field_names(list(fields))
        for name, part in fields.items():
            if part.fields:
                raise ValueError(f"The field {name!r} has fields of its own. Join all of them in one call.")
            if part.on_disk:
                raise ValueError(f"The field {name!r} is a converted corpus, and fields are held in memory.")
        return cls(**joined(fields))

    @classmethod
    def from_counts(cls, matrix: Any, vocabulary: Words | None = None, metadata: Any = None) -> Self:
        """A copy of a SciPy, NumPy or Torch matrix, or of a DataFrame, documents by words. No column is dropped.

        A DataFrame's index gives the ids, and its columns' names give the words. A `vocabulary` renames them, or
        puts them in its order if it has the same words.
        """
        counts = as_counts(matrix)
        words = given_words(vocabulary)
        if isinstance(matrix, pd.DataFrame):
            names = names_of_frame(matrix)
            if words is None:
                words = words_of_frame(matrix)
            elif sorted(words) == sorted(names):
                counts = WordCounts(counts, names).in_vocabulary(words)
        metadata = metadata_of(matrix, counts.shape[0], metadata)
        return cls(metadata=metadata, **CountOptions(words).choose(counts))

    @classmethod
    def from_dataframe(
        cls, table: pd.DataFrame, text_column: str | int | None = None, *, pretokenized: bool = False, **options: Any
    ) -> Self:
        """A document per row. The other columns become `metadata`, and the index gives the ids.

        The options are those of `from_texts` or, if the cells are `pretokenized` lists, of `from_tokens`.
        """
        if not isinstance(table, pd.DataFrame):
            raise TypeError(f"table must be a pandas DataFrame, not {type(table).__name__}.")
        answers = answers_in_frame("The DataFrame", table)
        if (fields := options.pop("fields", None)) is not None:
            _check_no_text_column(text_column)
            by_field = field_options(fields, options | {"pretokenized": pretokenized})
            columns, metadata = split_fields(answers, by_field, "The DataFrame")
            return cls._of_columns(columns, by_field, metadata if answers is table else with_types(metadata))
        cells, metadata = split_frame(answers, text_column, "the DataFrame", pretokenized)
        if answers is not table:  # a survey's labels made text of its numbers
            metadata = with_types(metadata)
        if pretokenized:
            lists = token_lists("The DataFrame", cells, metadata.index, nested=bool(options.get("segments")))
            return cls.from_tokens(lists, metadata=metadata, **options)
        warn_if_token_lists("The DataFrame", cells)
        return cls.from_texts(cells, metadata=metadata, **options)

    @classmethod
    def from_gensim(cls, bags: Iterable, id2word: Any = None, metadata: Any = None) -> Self:
        """For each document, its (word id, count) pairs. `id2word` is a gensim Dictionary, a dict or a list."""
        if isinstance(id2word, Mapping):
            if sorted(id2word.keys()) != list(range(len(id2word))):
                raise ValueError("id2word must have a word for each id from 0 on, with no gaps.")
            id2word = [id2word[id] for id in range(len(id2word))]
        words = given_words(id2word)
        counts = from_bags(bags, len(words) if words else None)
        return cls.from_counts(counts, words, metadata_of(bags, counts.shape[0], metadata))

    @classmethod
    def read(
        cls,
        path: FilePath,
        vocabulary: Words | None = None,
        text_column: str | int | None = None,
        encoding: str = DEFAULT_ENCODING,
        *,
        format: str | None = None,
        stopwords: Words | None = None,
        min_df: float | None = None,
        max_df: float | None = None,
        tokenizer: Tokenizer | None = None,
        keep_whole: Words = (),
        into: FilePath | None = None,
        columns: Sequence[str] | None = None,
        header: bool = True,
        pretokenized: bool = False,
        text_rules: int | None = None,
        fields: FieldChoice | None = None,
        segments: str | None = None,
        language: str | None = None,
        extra_stopwords: Words = (),
        stem: bool = False,
        phrases: bool = False,
    ) -> Self:
        """Read a file, gzipped or not, a folder of text files, or a converted corpus, which stays on disk.

        Args:
            vocabulary: the word file, or list, of a count format. For text it fixes the columns.
            text_column: the column of a table that holds the text. The other columns become `metadata`.
            format: one of `ppl_lda.corpus.FORMATS`, such as "lines", "csv" or "ldac"; by default, by name.
            into: a folder to convert the file into, a block at a time.
            columns: those of a converted corpus's metadata to load into memory; by default, all.
            header: False for a CSV, TSV or Excel table with none. `text_column` is then a number from 0, and the
                other columns are named "column_0", "column_1" and so on.
            pretokenized: each document is a list of tokens, such as `['new_york', 'co2']`, read as by `from_tokens`.
            text_rules: by default, the latest.
            fields: several columns of text, in place of `text_column`.

        The other options are those of `from_texts`. A count file is filtered only on request.
        """
        frequency = FrequencyFilter(min_df, max_df)
        words = given_words(vocabulary)
        stopwords = None if stopwords is None else as_words(stopwords, "stopwords")
        in_language = LanguageOptions.of(language, extra_stopwords, stem, phrases)
        layout: Options = {"header": header, "pretokenized": pretokenized, "nested": pretokenized and bool(segments)}
        source = Source.of(path, format=format, encoding=encoding, text_column=text_column, **layout)
        if fields is not None or segments is not None:
            _check_can_divide(source, "segments" if fields is None else "fields", into)
        cuts_text = tokenizer is not None or bool(keep_whole) or text_rules is not None
        if columns is not None and into is None and source.format != "converted":
            raise ValueError(f"columns chooses what to load from a converted corpus, and {path} is not one.")
        if source.format == "converted":
            if words or stopwords or frequency.given or cuts_text or into or in_language != LanguageOptions():
                raise ValueError(f"{path} is already converted. Its words are chosen when a file is converted.")
            return cls(**open_converted(source.path, columns))
        if cuts_text and (pretokenized or source.format in COUNT_FORMATS):
            raise ValueError(
                f"{path} holds {'tokens' if pretokenized else 'counts'}, so there is no text for a tokenizer to split. "
                "Leave out tokenizer, keep_whole (--keep-whole) and text_rules (--text-rules)."
            )
        if in_language.needs_text and source.format in COUNT_FORMATS:
            given = " and ".join(f"{name} (--{name})" for name, value in in_language.steps.items() if value)
            raise ValueError(f"{path} holds counts, whose words are already chosen. Leave out {given}.")
        if fields is not None:
            _check_no_text_column(text_column)
            filters = {"stopwords": stopwords, "min_df": min_df, "max_df": max_df, "vocabulary": words}
            rules = {"tokenizer": tokenizer, "keep_whole": keep_whole or None, "text_rules": text_rules}
            shared = filters | rules | vars(in_language) | {"pretokenized": pretokenized, "segments": segments}
            return cls._read_fields(source, field_options(numbered_fields(fields, header), shared))
        if source.format in COUNT_FORMATS:
            count_options = CountOptions(words, stopwords or (), frequency, in_language.extra_stopwords)
            return cls._read_counts(source, count_options, into, columns)

        if pretokenized:
            options = TextOptions.for_tokens(words, stopwords, frequency, in_language)
        else:
            text_rules = LATEST_RULES if text_rules is None else text_rules
            options = TextOptions.for_texts(words, stopwords, frequency, tokenizer, keep_whole, text_rules, in_language)
        source = replace(source, first_rules=options.pipeline.has_first_rules)
        if into is not None:
            return cls(**convert_texts(source, options, Path(into), columns))
        options = options.with_segments(segments)
        documents, metadata = read_texts(source)
        return (cls._of_tokens if pretokenized else cls._of_texts)(documents, metadata, options)

    @classmethod
    def _read_counts(cls, source: Source, options: CountOptions, into: FilePath | None, columns: Columns) -> Self:
        if options.filters and options.words is None:
            raise ValueError(f"To filter the words of {source.path}, give its word file as vocabulary= (--vocabulary).")
        if into is not None:
            return cls(**convert_counts(source, options, Path(into), columns))
        counts, metadata = read_counts(source, options.n_words)
        return cls(metadata=metadata, **options.choose(counts))

    @classmethod
    def _read_fields(cls, source: Source, options: dict[str, Options]) -> Self:
        columns, others = split_fields(read_table(source, list(options)[:1]), options, source.path)
        return cls._of_columns(columns, options, as_metadata_of(source, others))

    @classmethod
    def _of_columns(cls, documents: Any, options: dict[str, Options], metadata: Any) -> Self:
        columns = columns_of(documents, list(options))
        parts = {}
        for name, own in options.items():
            if name not in columns:
                raise ValueError(f"No document has the field {name!r}.")
            make: Any = cls.from_tokens if own["pretokenized"] else cls.from_texts
            with in_field(name):
                parts[name] = make(columns[name], **{key: own[key] for key in own.keys() - {"pretokenized"}})
        corpus = cls.from_fields(parts)
        return replace(corpus, metadata=metadata_of(corpus.metadata, len(corpus), metadata))

    @classmethod
    def _of_texts(cls, texts: list[str], metadata: pd.DataFrame, options: TextOptions) -> Self:
        if not any(map(str.strip, texts)):
            raise ValueError(NO_TEXT)
        return cls(
            metadata=metadata, excerpts=excerpts_of(texts), originals=originals_of(texts), **options.count(texts)
        )

    @classmethod
    def _of_tokens(cls, lists: list[Any], metadata: pd.DataFrame, options: TextOptions) -> Self:
        if not options.pipeline.segments and any(is_nested(tokens) and isinstance(tokens[0], list) for tokens in lists):
            raise TypeError("Tokens must be strings, not lists. If those are sentences, pass segments='given'.")
        return cls(metadata=metadata, originals=originals_of(lists), **options.count(lists))

    @property
    def ids(self) -> pd.Index:
        """What names each document, in results and in messages."""
        return self.metadata.index

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields' names, if it has any. The vocabulary has their words end to end, each spelled "field:word"."""
        return self.pipeline.field_names if self.pipeline else ()

    @cached_property
    def field_words(self) -> np.ndarray | None:
        """Fields x words: whether the word is the field's."""
        return field_mask(self.vocabulary, self.fields) if self.fields else None

    @property
    def n_tokens(self) -> int:
        """The number of tokens in all the documents."""
        return int(self.counts.data.sum())

    @property
    def on_disk(self) -> bool:
        """Whether the counts are mapped from a converted corpus. A selection of its rows is in memory."""
        return is_mapped(self.counts)

    def __len__(self) -> int:
        return self.counts.shape[0]

    def __repr__(self) -> str:
        sizes = tally(document=len(self), word=len(self.vocabulary), token=self.n_tokens)
        segments = "" if self.segments is None else f", {counted(len(self.segments), 'segment')}"
        fields = f", fields {list(self.fields)}" if self.fields else ""
        return f"Corpus({sizes}{segments}{fields})"

    def __getitem__(self, rows: Any) -> Self:
        """The documents at a slice, at positions or under a mask, with the same vocabulary."""
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        else:
            rows = np.atleast_1d(np.arange(len(self))[rows])
        unfiltered = self.unfiltered and replace(self.unfiltered, counts=self.unfiltered.counts[rows])
        excerpts = None if self.excerpts is None else self.excerpts[rows]
        counts = self.counts[rows]
        metadata = self.metadata.iloc[rows]
        selected = replace(self, counts=counts, metadata=metadata, unfiltered=unfiltered, excerpts=excerpts)
        if self.originals is not None:
            selected = replace(selected, originals=self.originals[rows])
        return selected if self.segments is None else replace(selected, segments=self.segments.of_documents(rows))

    @property
    def has_unrecorded_filters(self) -> bool:
        """Whether it lost words without a record of how, as a converted corpus before version 3 did."""
        return self.unfiltered is not None and not self.filters

    def filter_summary(self) -> pd.DataFrame:
        """A row for each step of reading, with its setting, what it removed, what was left, and some examples.

        Words are distinct, and tokens are their occurrences. A document that is emptied keeps its row in the corpus,
        but is not among `documents_left`. Phrases add words, so their `words_removed` may be below 0.
        """
        if self.has_unrecorded_filters:
            warnings.warn("Words were dropped by filters that were not recorded. Convert the file again.", stacklevel=2)
        return pd.DataFrame(up_to_date(self.filters, self.counts))

    def with_metadata(self, metadata: Any, encoding: str = DEFAULT_ENCODING) -> Self:
        """The corpus with more columns, from a table or a CSV file that has a row for each document.

        The rows are taken in order, unless a table's index, or a file's column of names, has the ids in another order.
        """
        if isinstance(metadata, str | PathLike):
            stamps = not (self.pipeline and self.pipeline.has_first_rules)
            table = in_order_of_names(self.ids, read_metadata(Path(metadata), len(self), encoding, stamps))
        else:
            table = as_metadata(metadata, len(self))
        if has_index(metadata):
            table = in_order_of(self.ids, table, may_be_lines=True)
        kept = without_columns(self.metadata, table.columns)
        return replace(self, metadata=pd.concat([kept, table.set_axis(self.ids)], axis="columns"))

    def with_ids(self, column: str) -> Self:
        """The corpus with a column of its metadata as its ids, so that results join back to the user's table."""
        ids = require_column(self.metadata, column)
        wrong = ids[(ids.duplicated() | ids.isna()).to_numpy()]
        if len(wrong):
            raise ValueError(
                f"The column {column!r} cannot give the ids: "
                f"document {wrong.index[0]} has {wrong.tolist()[0]!r}, a gap or a repeat."
            )
        return replace(self, metadata=self.metadata.set_axis(pd.Index(ids)))

    def write(self, path: FilePath, format: str | None = None, vocabulary: FilePath | None = None) -> None:
        """Write the counts as "ldac", "uci" or "mm", and any words to `vocabulary`, by default `path` + ".vocab"."""
        format = format or format_by_name(Path(path))
        if format not in COUNT_FORMATS:
            raise ValueError(f"Counts can be written as {', '.join(COUNT_FORMATS)}. Pass one as format=.")
        if self.named_words or vocabulary:
            write_words(self.vocabulary, Path(vocabulary or f"{path}.vocab"))
        write_counts(self.counts, Path(path), str(format))

    def excerpt(self, row: int) -> str:
        """The start of a document's text or, if it came as counts, its commonest words."""
        if self.excerpts is not None:
            return self.excerpts[row]
        counts = self.counts[row]
        commonest = counts.indices[np.argsort(-counts.data, kind="stable")[:30]]
        return " ".join(self.vocabulary[word] for word in commonest)

    def text(self, row: int) -> str:
        """A document's whole text, or its tokens with spaces between. Of counts, there is only the `excerpt`."""
        return self.excerpt(row) if self.originals is None else as_text(self.originals[row])

    def batch(self, rows: Any = None, device: Any = None, *, distinct: bool = False, segments: bool = True) -> "Batch":
        """What a model's `model` and `guide` take: the documents at `rows`, or the whole corpus.

        Args:
            distinct: give each word of a document once, with its count, as the engines take it. That is smaller,
                and right for an ELBO that sums z out in the guide, but not for NUTS or `Predictive`.
            segments: False to ignore the corpus's segments. Otherwise a word is distinct within its segment.
        """
        import torch  # reading text need not wait for it

        from ppl_lda.kernels import Pairs
        from ppl_lda.ppl import Batch

        if segments and self.segments is not None:
            ids = Batch.sorted_rows(len(self), rows)
            own = replace(self.segments, unfiltered=None).of_documents(ids)
            pairs = Pairs.from_segments(own.counts, own.starts, device)
            batch = Batch(torch.as_tensor(ids, device=device), pairs, self.metadata)
        else:
            batch = Batch.of(self.counts, self.metadata, rows, device)
        batch = replace(batch, vocabulary=self.vocabulary)
        if self.field_words is not None:
            batch = batch.with_fields(self.field_words)
        return batch if distinct else batch.by_token()

    def split(self, test_fraction: float = 0.1, seed: int = 0) -> tuple[Self, Self]:
        """Random (train, test) parts. Each has at least one document, and keeps the order and the vocabulary."""
        if not isinstance(test_fraction, Real) or not 0 < test_fraction < 1:
            raise ValueError(f"test_fraction must be a number between 0 and 1, not {test_fraction!r}.")
        if len(self) < 2:
            raise ValueError(f"A split needs at least 2 documents, but the corpus has {len(self)}.")
        n_test = min(max(round(test_fraction * len(self)), 1), len(self) - 1)
        is_test = np.random.default_rng(seed).permutation(len(self)) < n_test
        return self[~is_test], self[is_test]


def _check_no_text_column(text_column: Any) -> None:
    if text_column is not None:
        raise ValueError("fields (--fields) names the columns of text, so leave out text_column (--text-column).")


def _check_can_divide(source: Source, option: str, into: FilePath | None) -> None:
    if into is not None or source.format == "converted":
        raise ValueError(f"A converted corpus cannot have {option}. Read the text into memory, or leave them out.")
    if source.format in COUNT_FORMATS:
        raise ValueError(f"{source.path} holds counts, which have no {option}. Leave out {option} (--{option}).")


def excerpts_of(texts: list[str]) -> np.ndarray:
    excerpts = [text[:_EXCERPT] + "…" if len(text) > _EXCERPT else text for text in texts]
    return np.array(excerpts, dtype=object)
