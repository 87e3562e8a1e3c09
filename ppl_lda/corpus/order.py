"""A corpus's words in the order in which they were written, which its counts do not keep."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from ppl_lda.corpus.corpus import Corpus
from ppl_lda.corpus.fields import words_of_field
from ppl_lda.corpus.pipeline import FIELD_MARK, Pipeline
from ppl_lda.corpus.reconciling import for_text
from ppl_lda.corpus.segments import is_nested

Reader = Callable[[Any], list[str]]


def tokens_in_order(corpus: Corpus) -> Iterator[list[str]]:
    """Each document's tokens as they were given or, of a text, all its words but the stop words."""
    if corpus.originals is None:
        kind = "a converted corpus keeps" if corpus.on_disk else "these documents are"
        raise ValueError(f"c_v needs the order of the words, and {kind} only counts. Use the texts, or measure='npmi'.")
    return map(_reader(corpus.vocabulary, corpus.pipeline), corpus.originals)


def _reader(vocabulary: tuple[str, ...], pipeline: Pipeline | None) -> Reader:
    if pipeline and pipeline.fields:
        return _fields_reader(vocabulary, pipeline)
    split = for_text(vocabulary, pipeline).split
    is_stopword = cache(pipeline.is_stopword) if pipeline else lambda word: False

    def read(original: Any) -> list[str]:
        if isinstance(original, str):
            return [word for word in split(original) if not is_stopword(word)]
        segments = original if is_nested(original) else [original]
        return [word for segment in segments for word in (pipeline or Pipeline()).apply_lexicon(segment)]

    return read


def _fields_reader(vocabulary: tuple[str, ...], pipeline: Pipeline) -> Reader:
    """A document's fields follow one another."""
    readers = {name: _reader(tuple(words_of_field(vocabulary, name)), own) for name, own in pipeline.fields}

    def read(original: Mapping[str, Any]) -> list[str]:
        return [name + FIELD_MARK + word for name in readers for word in readers[name](original.get(name, ()))]

    return read
