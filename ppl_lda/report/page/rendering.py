"""The parts of the page, put together. Users' text reaches it escaped or as JSON, and is only ever written as text."""

from dataclasses import dataclass, field
from importlib.resources import files

import numpy as np

from ppl_lda.corpus import Corpus
from ppl_lda.extras import require
from ppl_lda.posterior import Posterior
from ppl_lda.posterior.merging import members
from ppl_lda.report.page import training
from ppl_lda.report.page.documents import Limits, top_documents
from ppl_lda.report.page.map import circles, companions
from ppl_lda.report.page.panels import Finding, panels
from ppl_lda.report.page.values import as_json, rounded
from ppl_lda.report.page.words import topics_of_words, words_by_field
from ppl_lda.wording import counted

_STYLES = ("page", "list", "charts", "documents")
# In the order in which they run.
_SCRIPTS = ("elements", "state", "bars", "curves", "search", "list", "topic", "map", "documents", "panels", "start")


@dataclass
class Extras:
    """What the page shows that the posterior does not hold.

    Attributes:
        findings: the model's readouts, and the effects of columns.
        methods: the methods summary.
        source: a sentence on which documents these are.
        alerts: what the reader should know first.
        left_out: what could not be shown, and why.
    """

    findings: list[Finding] = field(default_factory=list)
    methods: str = ""
    source: str = ""
    alerts: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def render(
    result: Posterior,
    corpus: Corpus | None,
    mixes: np.ndarray | None,
    extras: Extras | None = None,
    limits: Limits | None = None,
) -> str:
    """`mixes` has a row for each document of `corpus`."""
    jinja = require("jinja2", "report")
    extras = extras or Extras()
    documents, cut_documents = top_documents(corpus, mixes, limits or Limits())
    shown_panels, cut_panels = panels(extras.findings, result)
    sizes = result.topic_sizes
    data = {
        "names": result.topic_names,
        "sizes": rounded(sizes, 6),
        "reliability": None if result.reliability is None else rounded(result.reliability),
        "members": members(result.merging, result.n_topics),
        "companions": companions(result),
        "map": circles(result.topic_word, sizes),
        "vocabulary": result.vocabulary,
        "counts": result.word_counts.tolist(),
        "fields": words_by_field(result),
        "uses": topics_of_words(result),
        "documents": documents,
        "panels": shown_panels,
        "training": training.curve(result),
    }
    environment = jinja.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(_asset("page.html")).render(
        result=result,
        extras=extras,
        counted=counted,
        ending=training.ending(result),
        left_out=[*cut_documents, *cut_panels, *extras.left_out],
        data=data,
        json=as_json(data),
        style="\n".join(_asset(f"{name}.css") for name in _STYLES),
        script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")
