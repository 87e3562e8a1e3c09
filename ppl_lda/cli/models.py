"""Choosing a model on the command line."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ppl_lda.cli.options import flag

if TYPE_CHECKING:
    from ppl_lda import TopicModel
    from ppl_lda.cli.reading import Reading

_PANEL = "The model"

# Each model's class, and the option that it needs.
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
    "keyatm": ("KeyATM", "keywords"),
    "pachinko": ("Pachinko", "groups"),
    "topics-over-time": ("TopicsOverTime", "column"),
    "polylingual": ("Polylingual", None),
    "sentence": ("SentenceLDA", None),
    "stm": ("STM", None),
    "dynamic": ("DynamicTopics", "column"),
    "hdp": ("HDP", None),
}
# The models whose column has a default name.
_DEFAULT_COLUMN = ("labeled", "author-topic", "supervised")
# What a model may be given by name, if that is not just alpha and eta.
_OPTIONAL = {
    "ctm": ["eta"],
    "prodlda": [],
    "stm": ["formula", "content", "eta"],
    "dynamic": ["periods", "alpha"],
    "supervised": ["regress_on", "alpha", "eta"],
}
Names = StrEnum("Names", {name: name for name in _MODELS})  # type: ignore[misc]
DEFAULT = Names("lda")

_LEARNED = "By default it is learned, or 0.1 below 20,000 tokens."

Name = Annotated[Names, Option("--model", case_sensitive=False, help="LDA, or a variant.", rich_help_panel=_PANEL)]
SeedWords = Annotated[
    Path | None, Option(help="For seeded: a file with a line like 'sport: match goal' a topic.", rich_help_panel=_PANEL)
]
Keywords = Annotated[
    Path | None,
    Option(help="For keyatm: a file with a line like 'money: bank econom*' a topic.", rich_help_panel=_PANEL),
]
Groups = Annotated[int | None, Option(min=1, help="For pachinko: the groups of topics.", rich_help_panel=_PANEL)]
Column = Annotated[
    str | None,
    Option(
        help="The column of times, or of labels, authors or responses; for those, by default label, author, rating.",
        rich_help_panel=_PANEL,
    ),
]
Formula = Annotated[
    str | None, Option(help="For dmr and stm: the covariates, such as 'party + year'.", rich_help_panel=_PANEL)
]
Content = Annotated[
    str | None, Option(help="For stm: the column whose levels word the topics differently.", rich_help_panel=_PANEL)
]
Periods = Annotated[int | None, Option(min=2, help="For dynamic: the spans of time.", rich_help_panel=_PANEL)]
RegressOn = Annotated[
    str | None,
    Option(
        help="For supervised: theta, the mix, by default; or z, the mean of the tokens' topics.", rich_help_panel=_PANEL
    ),
]
Alpha = Annotated[float | None, Option(help=f"Fix the prior on topic mixes at this number per topic. {_LEARNED}")]
Eta = Annotated[float | None, Option(help=f"Fix the prior on topics at this number per word. {_LEARNED}")]


@dataclass(frozen=True)
class ModelChoice:
    """Which model to fit, all but its number of topics."""

    alpha: Alpha = None
    eta: Eta = None
    model: Name = DEFAULT
    seed_words: SeedWords = None
    column: Column = None
    formula: Formula = None
    keywords: Keywords = None
    groups: Groups = None
    content: Content = None
    periods: Periods = None
    regress_on: RegressOn = None

    def build(self, topics: int | None, reading: "Reading") -> "TopicModel":
        from ppl_lda.corpus.formats.files import read_word_groups
        from ppl_lda.models import BUILT_IN

        kind, own_option = _MODELS[self.model]
        given = {option: value for option, value in vars(self).items() if value is not None and option != "model"}
        optional = _OPTIONAL.get(self.model, ["alpha", "eta"])
        foreign = sorted(given.keys() - {own_option, *optional})
        if foreign:
            raise ValueError(f"--model {self.model} takes no {flag(foreign[0])}.")
        if own_option not in (None, *given) and self.model not in _DEFAULT_COLUMN:
            raise ValueError(f"--model {self.model} needs {flag(str(own_option))}.")
        if topics is None and self.model != "labeled":
            raise ValueError("Give the number of topics, such as -k 20.")
        if topics is not None and self.model == "labeled":
            raise ValueError("The labels set -k.")
        word_file = self.seed_words or self.keywords
        words = word_file and read_word_groups(word_file)
        given |= {name: reading.column_name(given[name]) for name in given.keys() & {"column", "content"}}
        arguments = topics, words or given.get(str(own_option))
        named = {option: given[option] for option in optional if option in given}
        return BUILT_IN[kind](*(argument for argument in arguments if argument is not None), **named)
