"""Fields: several texts for each document, each with its own words. The vocabulary spells a word "field:word"."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import hstack

from ppl_lda.corpus.arguments import as_documents
from ppl_lda.corpus.counting import WordCounts
from ppl_lda.corpus.metadata.columns import find_column, without_columns
from ppl_lda.corpus.originals import by_field
from ppl_lda.corpus.pipeline import FIELD_MARK, Pipeline, check_field_names
from ppl_lda.corpus.segments import Segments
from ppl_lda.corpus.text.summary import of_fields, up_to_date
from ppl_lda.wording import counted

if TYPE_CHECKING:
    from ppl_lda.corpus.corpus import Corpus

# The fields' names, or a dict from each name to the options that it has of its own.
FieldChoice = Iterable[Any] | Mapping[Any, Mapping[str, Any]]
Options = dict[str, Any]

_FOR_TOKENS = ("stopwords", "extra_stopwords", "min_df", "max_df", "vocabulary", "segments", "pretokenized")
_FOR_TEXT = ("tokenizer", "keep_whole", "text_rules")
_FOR_LANGUAGE = ("language", "stem", "phrases")


def field_options(fields: FieldChoice, shared: Options) -> dict[str, Options]:
    """Each field's options: its own, and then the `shared` ones that are given."""
    if isinstance(fields, str) or not isinstance(fields, Iterable):
        raise TypeError(f"fields must be a list of names, such as ['en', 'de'], or a dict of options, not {fields!r}.")
    if shared.get("vocabulary") is not None:
        raise ValueError("Each field has its own vocabulary. Give it as fields={'en': {'vocabulary': ...}, ...}.")
    names = list(fields)
    check_field_names(names)
    given = {option: value for option, value in shared.items() if value is not None}
    return {name: _options(name, fields[name] if isinstance(fields, Mapping) else {}, given) for name in names}


def _options(name: str, own: Any, shared: Options) -> Options:
    if not isinstance(own, Mapping):
        raise TypeError(f"The options of the field {name!r} must be a dict, such as {{'min_df': 2}}, not {own!r:.40}.")
    is_tokens = own.get("pretokenized", shared.get("pretokenized"))
    allowed = _FOR_TOKENS + _FOR_LANGUAGE + (() if is_tokens else _FOR_TEXT)
    unknown = [option for option in own if option not in allowed]
    if unknown:
        raise TypeError(f"The field {name!r} has no option {unknown[0]!r}. It takes {', '.join(allowed)}.")
    if is_tokens and not shared.get("pretokenized"):  # such as tags beside a text, whose rules are not for them
        of_text = *_FOR_TEXT, *_FOR_LANGUAGE, "segments"
        shared = {option: value for option, value in shared.items() if option not in of_text}
    return {"pretokenized": False, **shared, **own}


def columns_of(documents: Any, names: Sequence[str]) -> dict[str, Any]:
    """The documents of each of these fields that there is, from a dict of columns, a DataFrame or a list of dicts."""
    if isinstance(documents, pd.DataFrame):
        columns: Mapping[str, Any] = {name: find_column(documents, name) for name in names}
    elif isinstance(documents, Mapping):
        columns = documents
    else:
        records = _as_records(documents, names)
        present = set().union(*records)
        columns = {name: [record.get(name) for record in records] for name in names if name in present}
        if isinstance(documents, pd.Series):
            columns = {name: pd.Series(cells, documents.index, object) for name, cells in columns.items()}
    return {name: _without_gaps(columns[name]) for name in names if columns.get(name) is not None}


def _as_records(documents: Any, names: Sequence[str]) -> list[Mapping]:
    records = as_documents(documents)
    for position, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TypeError(
                f"Document {position} is {record!r:.40}, which does not say which of the fields {list(names)} it is. "
                f"Pass {{{names[0]!r}: documents}}, a dict for each document, or a DataFrame with those columns."
            )
    return records


def _without_gaps(column: Any) -> Any:
    """A document that lacks the field has an empty text, or no tokens."""
    if not isinstance(column, list | tuple | pd.Series):
        return column
    is_text = any(isinstance(cell, str) for cell in column)
    empty = "" if is_text else []
    cells = [empty if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell for cell in column]
    return pd.Series(cells, column.index, object) if isinstance(column, pd.Series) else cells


@contextmanager
def in_field(name: str) -> Iterator[None]:
    """An error says which field it is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In the field {name!r}: {error}") from None


def joined(parts: Mapping[str, "Corpus"]) -> dict[str, Any]:
    """The attributes of the Corpus that has these fields."""
    metadata = _joined_metadata(parts)
    kept = _joined_words({name: WordCounts(part.counts, part.vocabulary) for name, part in parts.items()})
    unfiltered = None
    if any(part.unfiltered for part in parts.values()):
        found = {name: part.unfiltered or WordCounts(part.counts, part.vocabulary) for name, part in parts.items()}
        unfiltered = _joined_words(found)
    texts = [part.excerpts for part in parts.values() if part.excerpts is not None]
    excerpts = [" | ".join(filter(None, own)) for own in zip(*texts, strict=True)]
    return {
        "counts": kept.counts,
        "vocabulary": kept.words,
        "metadata": metadata,
        "pipeline": Pipeline(fields=tuple((name, part.pipeline) for name, part in parts.items())),
        "unfiltered": unfiltered,
        "excerpts": np.array(excerpts, dtype=object) if texts else None,
        "originals": by_field({name: part.originals for name, part in parts.items()}),
        "segments": _joined_segments(list(parts.values())),
        "filters": of_fields({name: up_to_date(part.filters, part.counts) for name, part in parts.items()}),
    }


def _joined_words(parts: Mapping[str, WordCounts]) -> WordCounts:
    counts = hstack([part.counts for part in parts.values()], "csr", np.int64)
    counts.sort_indices()
    return WordCounts(counts, tuple(f"{name}{FIELD_MARK}{word}" for name, part in parts.items() for word in part.words))


def _joined_metadata(parts: Mapping[str, "Corpus"]) -> pd.DataFrame:
    """Ids that only count from 0 go by position. Any others must agree, or a skipped blank line would shift a field."""
    first = next(iter(parts))
    table = parts[first].metadata
    numbered = pd.RangeIndex(len(table))
    for name, part in parts.items():
        if len(part) != len(table):
            raise ValueError(
                f"The field {name!r} has {counted(len(part), 'document')}, and {first!r} has {len(table):,}. "
                'Each needs one for every document; write "" for a missing text.'
            )
        if table.index.equals(numbered):
            table = table.set_axis(part.ids)
        elif not (part.ids.equals(numbered) or part.ids.equals(table.index)):
            raise ValueError(f"The field {name!r} has other ids than those before it, or has them in another order.")
        added = without_columns(part.metadata, table.columns).set_axis(table.index)
        table = pd.concat([table, added], axis="columns")
    return table


def _joined_segments(parts: list["Corpus"]) -> Segments | None:
    """Beside a field that has segments, one that has none is one segment of each document."""
    if all(part.segments is None for part in parts):
        return None
    kept = [Segments.whole(part.counts) if part.segments is None else part.segments for part in parts]
    segments = Segments.side_by_side(kept)
    if not any(part.unfiltered for part in parts):
        return segments
    found = []
    for part, own in zip(parts, kept, strict=True):
        if part.unfiltered is None:
            found.append(own)
        else:
            found.append(Segments.whole(part.unfiltered.counts) if own.unfiltered is None else own.unfiltered)
    return replace(segments, unfiltered=Segments.side_by_side(found))


def field_mask(vocabulary: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """Fields x words: whether the word is the field's."""
    owners = np.array([word.partition(FIELD_MARK)[0] for word in vocabulary], dtype=object)
    return np.array([owners == name for name in names])


def words_of_field(vocabulary: Sequence[str], name: str) -> dict[str, int]:
    """A field's words without its name, each with its column."""
    prefix = name + FIELD_MARK
    return {word.removeprefix(prefix): column for column, word in enumerate(vocabulary) if word.startswith(prefix)}
