"""Choosing a model on the command line."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from ppl_lda import TopicModel

_PANEL = "The model"

# Each model's class, and the option that it alone takes.
_MODELS = {
    "lda": ("LDA", None),
    "seeded": ("SeededLDA", "seed_words"),
    "labeled": ("LabeledLDA", "column"),
    "author-topic": ("AuthorTopic", "column"),
    "unigrams": ("MixtureOfUnigrams", None),
    "dmr": ("DMR", "formula"),
    "ctm": ("CTM", None),
    "supervised": ("SupervisedLDA", "column"),
    "prodlda": ("ProdLDA", None),
}
Names = StrEnum("Names", {name: name for name in _MODELS})  # type: ignore[misc]
DEFAULT = Names("lda")

Name = Annotated[Names, Option("--model", case_sensitive=False, help="LDA, or a variant.", rich_help_panel=_PANEL)]
SeedWords = Annotated[
    Path | None, Option(help="For seeded: a file with a line like 'sport: match goal' a topic.", rich_help_panel=_PANEL)
]
Column = Annotated[
    str | None,
    Option(
        help="The column of labels, authors or responses; by default label, author, rating.", rich_help_panel=_PANEL
    ),
]
Formula = Annotated[str | None, Option(help="For dmr: the covariates, such as 'party + year'.", rich_help_panel=_PANEL)]


def reads_metadata(model: "TopicModel | None") -> bool:
    return any(kind == type(model).__name__ and own in ("column", "formula") for kind, own in _MODELS.values())


def build(name: str, topics: int | None, alpha: float | None, eta: float | None, **options: Any) -> "TopicModel":
    """`options` has `seed_words`, `column` and `formula`, each None unless it was given."""
    from ppl_lda.corpus.files import read_word_groups
    from ppl_lda.models import BUILT_IN

    kind, own = _MODELS[name]
    priors = {prior: value for prior, value in (("alpha", alpha), ("eta", eta)) if value is not None}
    takes = {own, *{"ctm": ["eta"], "prodlda": []}.get(name, ["alpha", "eta"])}
    given = {option: value for option, value in options.items() if value is not None}
    for option in sorted({*given, *priors} - takes):
        raise ValueError(f"--model {name} takes no --{option.replace('_', '-')}.")
    if own not in (None, "column", *given):
        raise ValueError(f"--model {name} needs --{str(own).replace('_', '-')}.")
    if (topics is None) != (name == "labeled"):
        raise ValueError("Give the number of topics, such as -k 20." if topics is None else "The labels set -k.")
    arguments = [read_word_groups(value) if option == "seed_words" else value for option, value in given.items()]
    return BUILT_IN[kind](*([topics] if topics else []), *arguments, **priors)
