"""Checks on what the user passes, made before any counting starts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from os import PathLike
from typing import Any

import pandas as pd

from ppl_lda.corpus.formats.files import FilePath, read_words
from ppl_lda.wording import counted

Words = FilePath | Iterable[str]


def as_documents(documents: Any) -> list[Any]:
    if isinstance(documents, str | bytes | PathLike):
        raise TypeError(
            "Expected a list of documents, not a single string or path. "
            "Write [text] for one document, or Corpus.read(path) for a file."
        )
    if isinstance(documents, pd.DataFrame | Mapping | Set) or not isinstance(documents, Iterable):
        raise TypeError(
            f"Expected a list of documents, not {type(documents).__name__}. Pass a list, or one column of a table."
        )
    # A corpus keeps its documents, so a generator of tokens must outlast their counting.
    documents = [list(one) if isinstance(one, Iterator) else one for one in documents]
    if not documents:
        raise ValueError("There are no documents: the corpus is empty.")
    return documents


def as_texts(texts: Any) -> list[str]:
    texts = as_documents(texts)
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(
                f"Document {position} is {text!r:.40}, not a string. "
                'Write "" for a missing text; for lists of tokens, use Corpus.from_tokens.'
            )
    return texts


def as_token_lists(lists: Any) -> list[Iterable[str]]:
    lists = as_documents(lists)
    for position, tokens in enumerate(lists):
        if isinstance(tokens, str | Mapping) or not isinstance(tokens, Iterable):
            raise TypeError(
                f"Document {position} is {tokens!r:.40}, not a list of tokens. For strings, use Corpus.from_texts."
            )
    return lists


def as_words(words: Words, name: str) -> tuple[str, ...]:
    """A list of words, or those of a file with one a line."""
    if isinstance(words, str | PathLike):
        try:
            return read_words(words)
        except FileNotFoundError:
            raise FileNotFoundError(f"There is no file {words}. Give {name} as a file or a list of words.") from None
    if not isinstance(words, Iterable):
        raise TypeError(f"{name} must be a list of words or the path of a file, not {words!r}.")
    words = tuple(words)
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"{name} must hold strings, but it holds {word!r}.")
    return tuple(map(str, words))


def as_vocabulary(words: Words) -> tuple[str, ...]:
    if isinstance(words, Mapping | Set):
        raise TypeError(f"vocabulary must be a list of words in column order, not a {type(words).__name__}.")
    vocabulary = as_words(words, "vocabulary")
    source = f"The vocabulary {words}" if isinstance(words, str | PathLike) else "The vocabulary"
    if not vocabulary:
        raise ValueError(f"{source} is empty.")
    [(word, uses)] = Counter(vocabulary).most_common(1)
    if uses > 1:
        raise ValueError(f"{source} has duplicates: {word!r} appears {uses} times. Each column needs its own word.")
    return vocabulary


def as_metadata(metadata: Any, n_documents: int) -> pd.DataFrame:
    if metadata is None:
        return pd.DataFrame(index=pd.RangeIndex(n_documents))
    if isinstance(metadata, str) or not isinstance(metadata, Iterable):
        raise TypeError(f"metadata must be a DataFrame or a dict of columns, not {metadata!r}.")
    table = pd.DataFrame(metadata).copy()
    if len(table) != n_documents:
        rows = counted(len(table), "row")
        raise ValueError(f"metadata has {rows} for {counted(n_documents, 'document')}. It needs one row for each.")
    return table
