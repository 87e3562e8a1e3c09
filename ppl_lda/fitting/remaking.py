"""A saved result's model and engine, made again from their keys and settings. They need Torch, so that is put off."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ppl_lda.corpus.metadata.formulas import check_formula

if TYPE_CHECKING:
    from ppl_lda.engines import Engine
    from ppl_lda.models import TopicModel

T = TypeVar("T")

# The keys of `BUILT_IN` and `METHODS`. Any other is looked up at once, so that it is `load` that refuses it.
ENGINE_KEYS = {"svi", "vem", "gibbs", "cvb0"}
MODEL_KEYS = {
    "AuthorTopic",
    "CTM",
    "DMR",
    "DynamicTopics",
    "HDP",
    "KeyATM",
    "LDA",
    "LabeledLDA",
    "MixtureOfUnigrams",
    "Pachinko",
    "Polylingual",
    "ProdLDA",
    "STM",
    "SeededLDA",
    "SentenceLDA",
    "SupervisedLDA",
    "TopicsOverTime",
}
# Those that declare no readout and no column, so that a report need not make them to find out.
PLAIN_MODEL_KEYS = {"LDA", "MixtureOfUnigrams", "Polylingual", "ProdLDA", "SeededLDA", "SentenceLDA"}


class Deferred(Generic[T]):
    """A dataclass's field that takes a value, or a `partial` that makes the value when the field is first read."""

    def __set_name__(self, kind: type, name: str) -> None:
        self.name = name

    def __set__(self, owner: object, value: T | partial[T]) -> None:
        vars(owner)[self.name] = value

    def __get__(self, owner: object, kind: type | None = None) -> T:
        if owner is None:  # this tells `dataclass` that the field has no default
            raise AttributeError(self.name)
        values = vars(owner)
        if isinstance(make := values[self.name], partial):
            values[self.name] = make()
        return values[self.name]


def saved_model(
    path: str | PathLike, run: dict[str, Any], given: TopicModel | None
) -> TopicModel | partial[TopicModel | None] | None:
    """The `given` model or else the built-in one, with the facts of the training corpus; None if there is neither."""
    with _refusing_unknown(path):
        saved = run["model"]
        if given is not None:
            return given.knowing(saved.get("facts", {}))
        if (formula := saved["settings"].get("formula")) is not None:  # one that holds code is refused at once
            check_formula(formula)
        make = partial(_model, path, saved)
        return make if saved["key"] in MODEL_KEYS else make()


def saved_engine(path: str | PathLike, run: dict[str, Any]) -> Engine | partial[Engine]:
    """SVI stands in for a user's own engine, which has no key."""
    with _refusing_unknown(path):
        saved = run["engine"]
        make = partial(_engine, path, saved)
        return make if not saved["key"] or saved["key"] in ENGINE_KEYS else make()


def _model(path: str | PathLike, saved: dict[str, Any]) -> TopicModel | None:
    if not saved["key"]:
        return None
    from ppl_lda.models import BUILT_IN

    with _refusing_unknown(path):
        model = BUILT_IN[saved["key"]](**saved["settings"])
        return model.knowing(saved.get("facts", {}))


def _engine(path: str | PathLike, saved: dict[str, Any]) -> Engine:
    from ppl_lda.engines import METHODS, SVI

    with _refusing_unknown(path):
        return METHODS[saved["key"]](**saved["settings"]) if saved["key"] else SVI()


@contextmanager
def _refusing_unknown(path: str | PathLike) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} needs a model or engine that this ppl_lda lacks ({error}). Upgrade it.") from None
