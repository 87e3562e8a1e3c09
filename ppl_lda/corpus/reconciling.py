"""Where new documents were prepared in another way than a model's: from other material, or by other steps."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from string import punctuation
from typing import Any

from ppl_lda.corpus.corpus import Corpus
from ppl_lda.corpus.pipeline import Pipeline
from ppl_lda.corpus.text.tokenising import BREAK

# For a model that was fitted to counts. Its file names no rules, so these can never change.
NO_PIPELINE = Pipeline(text_rules=1)


def for_text(vocabulary: tuple[str, ...], pipeline: Pipeline | None) -> Pipeline:
    """The model's pipeline, with a tokenizer if it was fitted to tokens or counts."""
    if pipeline is not None and pipeline.splitter != "pretokenized":
        return pipeline
    pipeline = pipeline or NO_PIPELINE
    known = set(vocabulary).union(pipeline.lexicon.shown, *pipeline.lexicon.phrases)
    builtin = Pipeline(text_rules=pipeline.text_rules, language=pipeline.language)

    def split(text: str) -> Iterable[str]:
        """The user's own words may be such as "Paris", "b2b" or "new_york", which the built-in rules would lose."""
        for piece in text.split():
            bare = piece.strip(punctuation)
            spellings = [word for word in (piece, bare, bare.lower()) if word in known]
            words = spellings[:1] or builtin.split(piece)
            if pipeline.phrases:  # punctuation parts them, as does a piece that is dropped
                words = [BREAK] * (piece[0] in punctuation) + words + [BREAK] * (piece[-1] in punctuation or not words)
            yield from words

    return replace(pipeline, tokenizer=split, keep_whole=frozenset())


def must_read_again(documents: Any, vocabulary: tuple[str, ...], pipeline: Pipeline) -> bool:
    """Whether it is a Corpus that has its texts, and may have another language, other stems or other phrases."""
    if not isinstance(documents, Corpus) or documents.originals is None or documents.pipeline is None:
        return False
    own = documents.pipeline
    if not len(documents) or documents.vocabulary == vocabulary or not (own.is_linguistic or pipeline.is_linguistic):
        return False
    has_every_field = not own.fields or documents.originals[0].keys() == set(own.field_names)
    return has_every_field and _can_read(pipeline, own)


def _can_read(model_s: Pipeline | None, own: Pipeline | None) -> bool:
    """A model of the user's own tokens has no better way to cut a text, unless it has stems or phrases."""
    if model_s is None or own is None or bool(model_s.fields) != bool(own.fields):
        return False
    if own.fields:
        return all(_can_read(dict(model_s.fields).get(name), field) for name, field in own.fields)
    if model_s.splitter == "builtin" or own.splitter == "pretokenized":
        return True
    return bool(model_s.tokenizer or own.tokenizer) if model_s.splitter == "custom" else model_s.learns


def with_tokenizer(pipeline: Pipeline, own: Pipeline | None) -> Pipeline:
    """A model file cannot store a custom tokenizer, so a Corpus brings its own."""
    if own is not None and own.fields:
        fields = [(name, part and with_tokenizer(part, dict(own.fields).get(name))) for name, part in pipeline.fields]
        return replace(pipeline, fields=tuple(fields))
    if own is None or own.tokenizer is None:
        return pipeline
    return replace(pipeline, tokenizer=own.tokenizer, keep_whole=frozenset())


def warn_of_other_rules(own: Pipeline | None, model_s: Pipeline | None) -> None:
    if own is None or model_s is None:
        return
    for name, field in own.fields:
        warn_of_other_rules(field, dict(model_s.fields).get(name))
    if own.splitter == model_s.splitter == "builtin" and own.text_rules != model_s.text_rules:
        warnings.warn(
            f"The documents were cut by version {own.text_rules} of the text rules, and the model's by version "
            f"{model_s.text_rules}, so some words may not match. "
            f"Make the corpus with text_rules={model_s.text_rules} (--text-rules), or pass the texts themselves.",
            stacklevel=3,
        )


def warn_of_other_steps(own: Pipeline | None, model_s: Pipeline | None) -> None:
    """Counts can be matched by stem, but phrases cannot be joined in them, nor stems taken apart."""
    if own is None or model_s is None:
        return
    for name, field in own.fields:
        warn_of_other_steps(field, dict(model_s.fields).get(name))
    if model_s.splitter != "builtin" and not model_s.learns:
        return
    has_other_phrases = set(own.lexicon.phrases) != set(model_s.lexicon.phrases)
    if has_other_phrases or own.stem > model_s.stem or (own.language or "en") != (model_s.language or "en"):
        warnings.warn(
            "The documents were counted with another language, other stems or other phrases than the model's, "
            "so some words may not match. Pass the texts, or their file, instead.",
            stacklevel=3,
        )
