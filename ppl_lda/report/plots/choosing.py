"""Which topics, groups and documents a figure shows, and what it calls them."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.corpus import Corpus
from ppl_lda.corpus.metadata.columns import positions_of
from ppl_lda.posterior import Posterior
from ppl_lda.report.plots import lettering

_WORDS_IN_A_LABEL = 3
_MOST_LISTED = 20


def chosen_topics(result: Posterior, topics: Any, most: int | None = None) -> list[int]:
    """The numbers of one topic or several, given by number or name. By default, the `most` largest."""
    if not isinstance(result, Posterior):
        raise TypeError(f"The first argument must be what fit or load returned, not a {type(result).__name__}.")
    if topics is None:
        return np.argsort(-result.topic_sizes, kind="stable")[:most].tolist()
    numbers = list(dict.fromkeys(result.topic_number(topic) for topic in as_list(topics)))
    if not numbers:
        raise ValueError("topics must hold at least one topic.")
    return numbers


def topic_label(result: Posterior, topic: int, width: float, n_lines: int = 1) -> str:
    """Its number, and its name or else its first words."""
    if name := result.topic_names[topic]:
        return lettering.wrapped(f"{topic}: {name}", width, n_lines)
    first = np.argsort(-result.topic_word[topic], kind="stable")[:_WORDS_IN_A_LABEL]
    return lettering.listed([result.vocabulary[word] for word in first], width, f"{topic}: ")


def training_documents(result: Any, corpus: Any, metadata: Any) -> Corpus:
    training = result._training(corpus)
    return training if metadata is None else training.with_metadata(metadata)


def level_names(values: Any) -> pd.Series:
    """As text, in which 1 and 1.0 are one level. An empty cell stays missing."""
    values = pd.Series(values).astype(object)
    return values.map(level_name).mask(values.isna()).where(lambda names: names != "")


def level_name(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:.15g}"
    return str(value).strip().removesuffix(" 00:00:00")


def chosen_among(options: list[str], wanted: Any, kind: str, where: str) -> list[str]:
    """One of the options or several, in any letter case."""
    chosen = []
    for name in map(level_name, as_list(wanted)):
        found = positions_of(name, options)
        if not found:
            raise ValueError(f"{where} has no {kind} {name!r}. Its {kind}s are {listed(options)}.")
        if options[found[0]] in chosen:
            raise ValueError(f"The {kind} {name!r} is given twice.")
        chosen.append(options[found[0]])
    if not chosen:
        raise ValueError(f"Give at least one {kind}.")
    return chosen


def listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:_MOST_LISTED])) + (" and others" if len(names) > _MOST_LISTED else "")


def as_list(values: Any) -> list:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
